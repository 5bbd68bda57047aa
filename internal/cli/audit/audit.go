// Package audit finds the duplicates and the gaps among any number of IDs and formatted numbers, exactly and in
// bounded memory.
package audit

import (
	"context"
	"errors"
	"strconv"

	"github.com/firnid/firn/internal/extsort"
	"github.com/firnid/firn/internal/text/decode"
)

const (
	// MaxPlaces is how many places of one duplicate are reported.
	MaxPlaces = 10
	// MaxSources is how many sources a [Place] can tell apart.
	MaxSources = 1 << 20
	// MaxLine is the highest line of a [Place].
	MaxLine = 1<<lineBits - 1

	lineBits = 43
	// ulidBit marks a packed place whose ID was spelt as a ULID.
	ulidBit = 1
)

// Place is where an ID stood. The caller gives the fields their meaning.
type Place struct {
	Source int
	Line   int64
}

var errPlace = errors.New("audit: too many sources or lines")

// pack returns, from the high bits to the low, the source, the line and room for ulidBit.
func (p Place) pack() (uint64, error) {
	if uint(p.Source) >= MaxSources || uint64(p.Line) > MaxLine {
		return 0, errPlace
	}
	return (uint64(p.Source)<<lineBits | uint64(p.Line)) << 1, nil
}

func unpack(place uint64) Place {
	return Place{Source: int(place >> 1 >> lineBits), Line: int64(place >> 1 & MaxLine)}
}

// Duplicate is an ID or a number that stood in more than one place.
type Duplicate struct {
	// Text is its usual spelling. A UUID and a ULID with the same bits are one ID, in the form that came first.
	Text  string
	Count int64
	// Places holds the first [MaxPlaces], in the order that they were added.
	// It is valid only during the call that reports it.
	Places []Place
}

// Gap is a stretch of numbers that are missing between two of one series. The 64-bit IDs are one series.
type Gap struct {
	First, Last string
	Count       int64
}

// Report gets the findings. An error from it ends the audit.
type Report struct {
	Duplicate func(Duplicate) error
	// Gap is nil unless gaps are wanted.
	Gap func(Gap) error
	// Progress, if set, is called now and then.
	Progress func(done, total int64)
}

// Summary counts what was audited.
type Summary struct {
	IDs      int64
	Distinct int64
	// Duplicated counts the distinct IDs that stood in more than one place.
	Duplicated int64
	// Missing counts the numbers in the Gaps that were reported.
	Gaps, Missing uint64
}

// Auditor collects IDs and numbers, and then reports on them. It is not safe for concurrent use.
type Auditor struct {
	// The keys are a 64-bit ID, a 128-bit ID, and a series' index with a number.
	narrow, wide, formatted extsort.Sorter
	series                  seriesTable
	total                   int64
}

// New returns an empty Auditor, whose dir and runLen are as in [extsort.Sorter]. Close it to free its temporary files;
// the system frees them too when the process ends, however it ends.
func New(dir string, runLen int) *Auditor {
	s := extsort.Sorter{Dir: dir, RunLen: runLen}
	return &Auditor{narrow: s, wide: s, formatted: s}
}

// Add records one ID.
func (a *Auditor) Add(id decode.ID, at Place) error {
	place, err := at.pack()
	if err != nil {
		return err
	}
	a.total++
	sorter := &a.wide
	switch id.Form {
	case decode.Int64:
		sorter = &a.narrow
	case decode.ULID:
		place |= ulidBit
	}
	return sorter.Add(extsort.Entry{Hi: id.Hi, Lo: id.Lo, Value: place})
}

// AddNumber records one formatted number. After an error that matches [ErrAmbiguous] the audit can go on.
func (a *Auditor) AddNumber(n *Number, at Place) error {
	place, err := at.pack()
	if err != nil {
		return err
	}
	index, err := a.series.add(n)
	if err != nil {
		return err
	}
	a.total++
	return a.formatted.Add(extsort.Entry{Hi: uint64(index), Lo: uint64(n.n), Value: place})
}

// Finish reports on the 64-bit IDs, the 128-bit IDs and then each series, in ascending order.
// Nothing may be added afterwards.
func (a *Auditor) Finish(ctx context.Context, report Report) (Summary, error) {
	var sum Summary
	for _, g := range []grouper{
		{sorter: &a.narrow, spell: spellNarrow, between: betweenNarrow},
		{sorter: &a.wide, spell: spellWide},
		{sorter: &a.formatted, spell: a.spellFormatted, between: betweenFormatted},
	} {
		g.sum, g.report = &sum, report
		if err := g.run(ctx, a.total); err != nil {
			return sum, err
		}
	}
	return sum, nil
}

// Close frees the temporary files.
func (a *Auditor) Close() {
	a.narrow.Close()
	a.wide.Close()
	a.formatted.Close()
}

func spellNarrow(e extsort.Entry) string { return strconv.FormatUint(e.Hi, 10) }

func spellWide(e extsort.Entry) string {
	id := decode.ID{Hi: e.Hi, Lo: e.Lo, Form: decode.UUID}
	if e.Value&ulidBit != 0 {
		id.Form = decode.ULID
	}
	return id.String()
}

func (a *Auditor) spellFormatted(e extsort.Entry) string {
	return a.series.list[e.Hi].Spell(int64(e.Lo))
}

func betweenNarrow(below, above extsort.Entry) (first, last extsort.Entry, count uint64) {
	return extsort.Entry{Hi: below.Hi + 1}, extsort.Entry{Hi: above.Hi - 1}, above.Hi - below.Hi - 1
}

func betweenFormatted(below, above extsort.Entry) (first, last extsort.Entry, count uint64) {
	if below.Hi == above.Hi {
		count = above.Lo - below.Lo - 1
	}
	return extsort.Entry{Hi: below.Hi, Lo: below.Lo + 1}, extsort.Entry{Hi: above.Hi, Lo: above.Lo - 1}, count
}
