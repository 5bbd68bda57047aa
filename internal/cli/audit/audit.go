// Package audit finds the duplicates among any number of IDs, exactly and in
// bounded memory. It sorts the IDs in runs, spills each run to a temporary file,
// and merges the runs.
package audit

import (
	"context"
	"errors"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/text/decode"
)

const (
	// MaxPlaces is how many places of one duplicate are reported.
	MaxPlaces = 10
	// MaxSources is how many sources a [Place] can tell apart.
	MaxSources = 1 << 20
	// MaxLine is the highest line of a [Place].
	MaxLine = 1<<lineBits - 1

	lineBits      = 43
	defaultRunLen = 1 << 21
)

// Place is where an ID stood. The caller gives the fields their meaning.
type Place struct {
	Source int
	Line   int64
}

// Duplicate is an ID that stood in more than one place.
type Duplicate struct {
	// ID has the form that it was first added in. A UUID and a ULID with the
	// same bits are one ID.
	ID    decode.ID
	Count int64
	// Places holds the first [MaxPlaces], in the order that they were added.
	// It is valid only during the call that reports it.
	Places []Place
}

// Summary counts what was audited.
type Summary struct {
	IDs      int64
	Distinct int64
	// Duplicated counts the distinct IDs that stood in more than one place.
	Duplicated int64
}

// Options tune an [Auditor]. The zero value is the default.
type Options struct {
	// Dir holds the temporary files. Empty means the system's directory.
	Dir string
	// RunLen is how many IDs are sorted in memory at once, at 48 bytes each.
	RunLen int
	// Progress, if set, is called now and then during Finish.
	Progress func(done, total int64)
}

// Auditor collects IDs and then reports the duplicates. It is not safe for
// concurrent use.
type Auditor struct {
	progress     func(done, total int64)
	narrow, wide sorter // 64-bit and 128-bit IDs
	total        int64
}

var errPlace = errors.New("audit: too many sources or lines")

// New returns an empty Auditor. Close it to free its temporary files; the
// system frees them too when the process ends, however it ends.
func New(opts Options) *Auditor {
	if opts.RunLen <= 0 {
		opts.RunLen = defaultRunLen
	}
	s := sorter{dir: opts.Dir, runLen: opts.RunLen, scratch: new([]entry)}
	a := &Auditor{progress: opts.Progress, narrow: s, wide: s}
	a.wide.wide = true
	return a
}

// Add records one ID.
func (a *Auditor) Add(id decode.ID, at Place) error {
	if !at.valid() {
		return errPlace
	}
	a.total++
	e, s := entry{hi: id.Hi, lo: id.Lo, place: at.pack()}, &a.wide
	switch id.Form {
	case decode.Int64:
		s = &a.narrow
	case decode.ULID:
		e.place |= ulidBit
	}
	return s.add(e)
}

// AddBatch records IDs that stood on consecutive lines from first on.
func (a *Auditor) AddBatch(ids []firn.ID, first Place) error {
	if !first.valid() || first.Line > MaxLine-int64(len(ids)) {
		return errPlace
	}
	a.total += int64(len(ids))
	place := first.pack()
	for _, id := range ids {
		if err := a.narrow.add(entry{hi: uint64(id), place: place}); err != nil {
			return err
		}
		place += nextLine
	}
	return nil
}

// Finish reports each duplicate, in ascending order with the 64-bit IDs first.
// It stops at the first error from report. No ID may be added afterwards.
func (a *Auditor) Finish(ctx context.Context, report func(Duplicate) error) (Summary, error) {
	var sum Summary
	for _, s := range []*sorter{&a.narrow, &a.wide} {
		g := grouper{wide: s.wide, sum: &sum, report: report}
		err := s.drain(func(sorted []entry) error {
			if a.progress != nil {
				a.progress(sum.IDs, a.total)
			}
			if err := ctx.Err(); err != nil {
				return err
			}
			return g.add(sorted)
		})
		if err == nil {
			err = g.endGroup()
		}
		if err != nil {
			return sum, err
		}
	}
	return sum, nil
}

// Close frees the temporary files.
func (a *Auditor) Close() error {
	return errors.Join(a.narrow.close(), a.wide.close())
}

// grouper finds the stretches of equal IDs in a sorted stream.
type grouper struct {
	wide   bool
	sum    *Summary
	report func(Duplicate) error

	first  entry // of the present stretch
	count  int64
	places []Place
}

func (g *grouper) add(sorted []entry) error {
	g.sum.IDs += int64(len(sorted))
	for _, e := range sorted {
		if g.count > 0 && e.hi == g.first.hi && e.lo == g.first.lo {
			if g.count++; g.count == 2 {
				g.places = append(g.places[:0], unpack(g.first.place))
			}
			if g.count <= MaxPlaces {
				g.places = append(g.places, unpack(e.place))
			}
			continue
		}
		if g.count > 1 {
			if err := g.endGroup(); err != nil {
				return err
			}
		}
		g.first, g.count = e, 1
		g.sum.Distinct++
	}
	return nil
}

func (g *grouper) endGroup() error {
	if g.count < 2 {
		return nil
	}
	g.sum.Duplicated++
	id := decode.ID{Hi: g.first.hi, Lo: g.first.lo}
	switch {
	case g.first.place&ulidBit != 0:
		id.Form = decode.ULID
	case g.wide:
		id.Form = decode.UUID
	}
	return g.report(Duplicate{ID: id, Count: g.count, Places: g.places})
}
