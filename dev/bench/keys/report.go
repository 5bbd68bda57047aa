package main

import (
	"fmt"
	"math"
	"runtime"
	"strings"
	"time"

	"github.com/firnid/firn/dev/bench/internal/chart"
)

// table is the results of one engine.
type table struct {
	engine  engine
	results []result
}

// rate is the rows per second over some stretches.
func (r result) rate(took []time.Duration) float64 {
	var total time.Duration
	for _, d := range took {
		total += d
	}
	return float64(r.rows/stretches*len(took)) / total.Seconds()
}

func mebibytes(n int64) string { return fmt.Sprintf("%.1f", float64(n)/(1<<20)) }

func (s settings) report(tables []table) string {
	var b strings.Builder
	fmt.Fprintf(&b, "Each key gets a new server with a buffer pool of %d MiB and a log of %d MiB. One connection inserts the same rows of about 170 bytes, %d to a durable commit, "+
		"into a table with a secondary index on %d customers. Keys come from one process, and 128-bit keys are stored as 16 bytes. "+
		"Rates are rows a second; sizes and writes are MiB.\n", s.poolMB, logPools*s.poolMB, batchRows, customers)
	for _, t := range tables {
		smallest := int64(math.MaxInt64)
		for _, r := range t.results {
			smallest = min(smallest, r.size.table)
		}
		fmt.Fprintf(&b, "\n**%s %s, %s rows.** %s The smallest table is %.1f times the pool.\n\n",
			t.engine.name, t.results[0].version, chart.Short(float64(t.results[0].rows)), t.engine.note, float64(smallest)/float64(s.poolMB<<20))
		for i, r := range t.results {
			headings, cells := r.row(t.engine)
			if i == 0 {
				fmt.Fprintf(&b, "| %s |\n| --- |%s\n", strings.Join(headings, " | "), strings.Repeat(" ---: |", len(headings)-1))
			}
			fmt.Fprintf(&b, "| %s |\n", strings.Join(cells, " | "))
		}
	}
	fmt.Fprintf(&b, "\nMeasured on %s with `go -C dev run ./bench/keys -rows %d -pool %d`: %d cores, %s/%s.\n",
		time.Now().UTC().Format(time.DateOnly), s.rows, s.poolMB, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	return b.String()
}

func (r result) row(e engine) (headings, cells []string) {
	add := func(heading, cell string) { headings, cells = append(headings, heading), append(cells, cell) }
	const tenth = stretches / 10
	add("Key", r.key.name)
	add("Rate", chart.Short(r.rate(r.took)))
	add("First tenth", chart.Short(r.rate(r.took[:tenth])))
	add("Last tenth", chart.Short(r.rate(r.took[stretches-tenth:])))
	add("Table", mebibytes(r.size.table))
	if !e.clustered {
		add("Primary index", mebibytes(r.size.primary))
	}
	add("Secondary index", mebibytes(r.size.secondary))
	add("Log written", mebibytes(r.work.logBytes))
	if e.clustered {
		add("Pages written", mebibytes(r.work.pageBytes))
		add("Page splits", fmt.Sprint(r.work.splits))
	}
	add("Cache hits", fmt.Sprintf("%.2f%%", 100*(1-float64(r.work.misses)/float64(r.work.requests))))
	return headings, cells
}

func (s settings) draw(tables []table) []byte {
	c := chart.Lines{
		Title:    "Insert rate as the table grows",
		Subtitle: fmt.Sprintf("Rows a second by primary key, with a buffer pool of %d MiB. Higher is better.", s.poolMB),
		XUnit:    "rows in the table",
	}
	for _, t := range tables {
		panel := chart.Panel{Title: t.engine.name}
		for _, r := range t.results {
			series := chart.Series{Name: r.key.name, Highlight: r.key.shape == integer}
			for i := range r.took {
				series.Points = append(series.Points, chart.Point{X: float64(r.rows / stretches * (i + 1)), Y: r.rate(r.took[i : i+1])})
			}
			panel.Series = append(panel.Series, series)
		}
		c.Panels = append(c.Panels, panel)
	}
	return c.SVG()
}
