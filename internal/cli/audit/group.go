package audit

import (
	"context"

	"github.com/firnid/firn/internal/extsort"
)

// grouper finds the groups of equal keys in one sorted stream, and the gaps between them.
type grouper struct {
	sorter *extsort.Sorter
	spell  func(extsort.Entry) string
	// between returns the keys that are missing between two neighbours. It is nil for keys that are in no series.
	between func(below, above extsort.Entry) (first, last extsort.Entry, count uint64)
	sum     *Summary
	report  Report

	// The present group.
	first  extsort.Entry
	count  int64
	places []Place
}

func (g *grouper) run(ctx context.Context, total int64) error {
	err := g.sorter.Each(ctx, func(batch []extsort.Entry) error {
		if g.report.Progress != nil {
			g.report.Progress(g.sum.IDs, total)
		}
		return g.add(batch)
	})
	if err != nil {
		return err
	}
	return g.reportDuplicate()
}

func (g *grouper) add(sorted []extsort.Entry) error {
	g.sum.IDs += int64(len(sorted))
	for _, e := range sorted {
		if g.count > 0 && e.Hi == g.first.Hi && e.Lo == g.first.Lo {
			g.addRepeat(e)
			continue
		}
		if err := g.reportDuplicate(); err != nil {
			return err
		}
		if g.report.Gap != nil && g.between != nil && g.count > 0 {
			if err := g.reportGap(e); err != nil {
				return err
			}
		}
		g.first, g.count = e, 1
		g.sum.Distinct++
	}
	return nil
}

func (g *grouper) addRepeat(e extsort.Entry) {
	g.count++
	if g.count == 2 {
		g.places = append(g.places[:0], unpack(g.first.Value))
	}
	if g.count <= MaxPlaces {
		g.places = append(g.places, unpack(e.Value))
	}
}

func (g *grouper) reportDuplicate() error {
	if g.count < 2 {
		return nil
	}
	g.sum.Duplicated++
	return g.report.Duplicate(Duplicate{Text: g.spell(g.first), Count: g.count, Places: g.places})
}

func (g *grouper) reportGap(next extsort.Entry) error {
	first, last, count := g.between(g.first, next)
	if count == 0 {
		return nil
	}
	g.sum.Gaps++
	g.sum.Missing += count
	return g.report.Gap(Gap{First: g.spell(first), Last: g.spell(last), Count: int64(count)})
}
