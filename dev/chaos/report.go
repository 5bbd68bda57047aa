package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"
)

// fact is one line of the report.
type fact struct{ name, value string }

func (r *rig) note(name, format string, args ...any) {
	r.facts = append(r.facts, fact{name, fmt.Sprintf(format, args...)})
}

// miss fails the run, but lets it go on.
func (r *rig) miss(format string, args ...any) {
	r.misses = append(r.misses, fmt.Errorf(format, args...))
}

// report audits a run that has ended, prints it, and returns its misses.
func (r *rig) report(out io.Writer) error {
	var sum counts
	for _, t := range r.tallies {
		c := t.count()
		if sum.falls += c.falls; t.excused {
			continue
		}
		sum.calls, sum.failed, sum.failedStarts = sum.calls+c.calls, sum.failed+c.failed, sum.failedStarts+c.failedStarts
		if c.failed > 0 {
			sum.failure = cmp.Or(sum.failure, t.name+", "+c.failure)
		}
	}
	r.note("calls", "%d, each given %v", sum.calls, r.limit)
	r.note("failed", "%d (%.3f%%)", sum.failed, 100*float64(sum.failed)/float64(max(1, sum.calls)))
	if sum.failed > 0 {
		r.note("", "%s", sum.failure)
	}
	if sum.failedStarts > 0 {
		r.note("starts tried again", "%d", sum.failedStarts)
	}
	if n := r.repeats.Load(); n > 0 {
		r.note("commands run again", "%d", n)
	}
	ids, idExamples := r.ids.audit()
	numbers, numberExamples := r.numbers.audit()
	r.note("checked", "%d IDs, %d counter numbers", r.ids.size(), r.numbers.size())
	r.note("duplicates", "%d IDs, %d counter numbers", ids, numbers)
	for _, example := range slices.Concat(idExamples, numberExamples) {
		r.note("", "%s", example)
	}
	r.note("IDs that did not rise", "%d", sum.falls)

	if ids+numbers > 0 || sum.falls > 0 {
		r.miss("duplicates: %d; IDs that did not rise: %d", ids+numbers, sum.falls)
	}
	if float64(sum.failed) > r.mayFail*float64(sum.calls) {
		r.miss("%d of %d calls failed, and at most %g%% may", sum.failed, sum.calls, 100*r.mayFail)
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, f := range r.facts {
		fmt.Fprintf(w, "%s\t%s\n", f.name, f.value)
	}
	return errors.Join(append(r.misses, w.Flush())...)
}

func spread(times []time.Duration) string {
	if len(times) == 0 {
		return "not measured"
	}
	slices.Sort(times)
	return fmt.Sprintf("median %.2f s, longest %.2f s", times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
}
