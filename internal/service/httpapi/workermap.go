package httpapi

import (
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/text/report"
)

// maxPageWorkers bounds the size of the status page.
const maxPageWorkers = 16384

// workerMap is the status page's picture of the worker space. Only workers
// with a record are drawn one by one, so a layout of a billion costs no more.
type workerMap struct {
	Columns, Rows int
	Barred        []area // outside this server's range
	Reservations  []area
	Cells         []workerCell
	InUse         []workerCell // the cells that are not free

	Total, Mine, Others, Cooling, Reserved, Unreadable, Free int
	Omitted                                                  int // records beyond maxPageWorkers
}

type area struct{ X, Y, Width, Height int }

type workerCell struct {
	firn.Worker
	X, Y  int
	Class string // in page.css
	State string
}

func newWorkerMap(ns *firn.Namespace, status firn.Status, now time.Time) *workerMap {
	m := &workerMap{Total: ns.Layout.Workers()}
	m.Columns = min(m.Total, max(64, 2<<((ns.Layout.WorkerBits()+1)/2)))
	m.Rows = m.Total / m.Columns
	first, last := service.AllowedWorkers(status.WorkerRange, ns.Layout)
	m.Barred = append(m.cover(0, first), m.cover(last+1, m.Total)...)

	for _, r := range ns.Reservations {
		first, last, _ := r.Workers.Limits()
		m.Reservations = append(m.Reservations, m.cover(first, last+1)...)
		m.Reserved += last - first + 1
	}

	mine := map[int]bool{}
	for _, lane := range status.Lanes {
		mine[lane.Worker] = true
	}
	for _, w := range ns.Workers {
		if w.Number >= m.Total { // left over from an earlier layout
			continue
		}
		cell := workerCell{Worker: w, X: w.Number % m.Columns, Y: w.Number / m.Columns}
		if report.WorkerState(firn.Worker{Number: w.Number}, ns.Reservations, now) == "reserved" {
			if !w.Held && w.Err == nil {
				continue
			}
			m.Reserved-- // It is counted below, as a holder that has yet to move out.
		}
		switch {
		case w.Err != nil:
			cell.Class, cell.State = "unreadable", "unreadable"
			m.Unreadable++
		case w.Held && mine[w.Number] && w.Node == status.Node:
			cell.Class, cell.State = "mine", "held by this server"
			m.Mine++
		case w.Held:
			cell.Class, cell.State = "held", "held"
			m.Others++
		case w.Ceiling.After(now):
			cell.Class, cell.State = "cooling", "cooling down"
			m.Cooling++
		default:
			cell.Class, cell.State = "used", "free"
		}
		if len(m.Cells) == maxPageWorkers {
			m.Omitted++
			continue
		}
		m.Cells = append(m.Cells, cell)
		if cell.Class != "used" {
			m.InUse = append(m.InUse, cell)
		}
	}
	m.Free = m.Total - m.Mine - m.Others - m.Cooling - m.Reserved - m.Unreadable
	return m
}

// cover returns up to three areas that cover the workers from from up to, but
// not including, to.
func (m *workerMap) cover(from, to int) []area {
	var areas []area
	for from < to {
		a := area{X: from % m.Columns, Y: from / m.Columns, Height: 1}
		a.Width = min(m.Columns-a.X, to-from)
		if a.Width == m.Columns {
			a.Height = (to - from) / m.Columns
		}
		areas = append(areas, a)
		from += a.Width * a.Height
	}
	return areas
}
