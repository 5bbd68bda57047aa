package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/firnid/firn/internal/cli/audit"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/report"
)

// maxSeriesShown is how many series the summary lists.
const maxSeriesShown = 10

// report prints the findings and then the summary. It returns exitFailed unless the check passed.
func (c *checker) report(ctx context.Context) error {
	findings := audit.Report{
		Duplicate: c.printDuplicate,
		Progress:  func(done, total int64) { c.app.console.progress("compared", done, total) },
	}
	if c.gaps {
		if c.auditor.DoubtsCounter() {
			return errors.New("the last digits may be a date and not the count, so gaps cannot be told; " +
				"give --format, such as --format '{N:4}/{YYYY}'")
		}
		findings.Gap = c.printGap
	}
	sum, err := c.auditor.Finish(ctx, findings)
	if err != nil {
		return err
	}
	lateStarts := c.printLateStarts()
	if sum.Duplicated > 0 || sum.Gaps > 0 || lateStarts > 0 {
		fmt.Fprintln(c.in.out)
	}
	if err := c.summary(sum).print(c.in.out); err != nil {
		return err
	}
	if sum.Duplicated > 0 || sum.Gaps > 0 || c.unchecked() != "" || c.gaps && c.seen.wide > 0 {
		return exitFailed
	}
	return nil
}

func (c *checker) printDuplicate(d audit.Duplicate) error {
	out := c.in.out
	fmt.Fprintf(out, "%s stands %d times:", printable(d.Text), d.Count)
	for _, place := range d.Places {
		fmt.Fprintf(out, " %s:%d", c.names[place.Source], place.Line)
	}
	if more := d.Count - int64(len(d.Places)); more > 0 {
		fmt.Fprintf(out, " and %d more", more)
	}
	return out.WriteByte('\n')
}

func (c *checker) printGap(g audit.Gap) error {
	line := g.First + " is missing"
	if g.Count > 1 {
		line = fmt.Sprintf("%s to %s are missing (%s)", g.First, g.Last, plural(g.Count, "number"))
	}
	_, err := fmt.Fprintln(c.in.out, printable(line))
	return err
}

// printLateStarts names the series that begin above 1. That is no gap, because an export may begin anywhere.
func (c *checker) printLateStarts() (count int) {
	for _, s := range c.auditor.Series() {
		if c.gaps && s.Lowest > 1 {
			count++
			fmt.Fprintln(c.in.out, printable(s.Spell(s.Lowest)), "is the first of its series in the input")
		}
	}
	return count
}

// unchecked lists what the findings do not cover.
func (c *checker) unchecked() string {
	var parts []string
	add := func(count int64, noun string) {
		if count > 0 {
			parts = append(parts, plural(count, noun))
		}
	}
	add(c.in.badLines, "bad line")
	add(c.in.badFiles, "unreadable file")
	add(c.emptyFiles, "empty file")
	add(c.roundedFiles, "rounded file")
	return strings.Join(parts, ", ")
}

func (c *checker) summary(sum audit.Summary) table {
	unchecked := c.unchecked()
	nothingFound := "none"
	if unchecked != "" {
		nothingFound = "unknown, because not everything was checked"
	}
	duplicates := nothingFound
	if sum.Duplicated > 0 {
		duplicates = fmt.Sprintf("%s, with %s", plural(sum.Duplicated, "ID"), plural(sum.IDs-sum.Distinct, "repeat"))
	}
	t := table{{"checked", plural(sum.IDs, "ID")}, {"duplicates", duplicates}}
	switch {
	case sum.Gaps > 0:
		missing := int64(min(sum.Missing, math.MaxInt64))
		t.add("missing", fmt.Sprintf("%s, in %s", plural(missing, "number"), plural(int64(sum.Gaps), "gap")))
	case c.gaps && c.seen.wide > 0:
		t.add("missing", "unknown, because UUIDs and ULIDs are in no series")
	case c.gaps:
		t.add("missing", nothingFound)
	}
	if unchecked != "" {
		t.add("not checked", unchecked)
	}
	if c.in.nulls > 0 {
		t.add("NULL or empty", plural(c.in.nulls, "row"))
	}
	series := c.auditor.Series()
	for _, s := range series[:min(len(series), maxSeriesShown)] {
		t.add("series", s.Spell(s.Lowest)+" to "+s.Spell(s.Highest))
	}
	if more := len(series) - maxSeriesShown; more > 0 {
		t.add("series", fmt.Sprintf("and %d more", more))
	}
	c.seen.describe(&t, &c.decoder)
	return t
}

// span is the range of the IDs seen, and of their times.
type span struct {
	narrow, wide    int64 // counts of 64-bit and 128-bit IDs
	lowest, highest decode.ID
	first, last     time.Time // of the 128-bit IDs that have a time
}

func (s *span) add(id decode.ID) {
	if id.Form == decode.Int64 {
		s.narrow++
		if s.narrow == 1 {
			s.lowest.Hi = id.Hi
		}
		s.lowest.Hi, s.highest.Hi = min(s.lowest.Hi, id.Hi), max(s.highest.Hi, id.Hi)
		return
	}
	s.wide++
	if t := id.Time(); !t.IsZero() {
		if s.first.IsZero() || t.Before(s.first) {
			s.first = t
		}
		if t.After(s.last) {
			s.last = t
		}
	}
}

func (s *span) describe(t *table, decoder *decode.Decoder) {
	if s.narrow > 0 {
		t.add("64-bit", fmt.Sprintf("%s, from %s to %s", plural(s.narrow, "ID"), s.lowest, s.highest))
		t.add("time span", s.narrowTimes(decoder))
	}
	if s.wide > 0 {
		t.add("128-bit", plural(s.wide, "ID"))
	}
	if !s.first.IsZero() {
		t.add("time span", report.Time(s.first)+" to "+report.Time(s.last))
	}
}

func (s *span) narrowTimes(decoder *decode.Decoder) string {
	first, firstErr := decoder.Decode(s.lowest)
	last, lastErr := decoder.Decode(s.highest)
	if err := cmp.Or(lastErr, firstErr); err != nil {
		return "unknown: " + err.Error()
	}
	note := "layout " + layoutNames(decoder.LayoutOf(s.lowest.Int64()), decoder.LayoutOf(s.highest.Int64()))
	if last.Implausible || last.Guessed {
		note += ": " + string(appendDoubt(nil, &last))
	}
	return fmt.Sprintf("%s to %s (%s)", report.Time(first.Time), report.Time(last.Time), note)
}
