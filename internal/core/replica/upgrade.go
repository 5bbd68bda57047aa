package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/store"
)

// ErrAwaitsUpgrade says that the namespace is in an earlier format, and that a generator still uses it.
var ErrAwaitsUpgrade = errs.KindOf(ErrMendable, "the namespace awaits its upgrade")

// upgraded returns settings of an earlier format with what their counters add to them.
func (s *Set) upgraded(ctx context.Context, settings record.Settings) (record.Settings, error) {
	if err := s.mayUpgrade(ctx); err != nil {
		return settings, err
	}
	counters, err := s.Counters(ctx)
	return s.withLegacyDoubts(settings, counters), err
}

// mayUpgrade refuses to stop the generators of an earlier release unasked.
func (s *Set) mayUpgrade(ctx context.Context) error {
	if s.opt.UpgradeRegardless {
		return nil
	}
	workers, err := s.Workers(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(workers, func(w Worker) bool { return w.Held })
	if at < 0 {
		return nil
	}
	return fmt.Errorf("%w: %q has the format of an earlier release, which still holds worker %d on node %q; "+
		"stop those processes, or %v, which makes them stop issuing",
		ErrAwaitsUpgrade, s.opt.Name, workers[at].Number, workers[at].Node, remedy.Upgrade)
}

// adoptLegacyCounters gives a record to a namespace that has none, if it has
// counters of an earlier format: those needed none. It has the caller read again.
func (s *Set) adoptLegacyCounters(ctx context.Context, out membership.Outcome) error {
	for _, g := range s.given {
		s.members = []*givenStore{g}
		counters, err := s.Counters(ctx)
		if err != nil {
			return err
		}
		if len(counters) == 0 {
			continue
		}
		workers, err := s.Workers(ctx)
		if err != nil {
			return err
		}
		// A worker, or a counter in the present format, shows that there was a record, which the store has lost.
		if len(workers) > 0 || slices.ContainsFunc(counters, func(c Counter) bool { return !c.Legacy }) {
			continue
		}

		settings := s.firstSettings(layout.Default, 0)
		id := host.Token(s.opt.Host)
		settings.Members = []record.Member{{ID: id}}
		settings.Pending = record.Change{Kind: record.Upgrade}
		settings = s.withLegacyDoubts(settings, counters)
		if err := s.writeRecord(ctx, g, id, settings); err != nil {
			return err
		}
		return fmt.Errorf("the namespace has just been given its record: %w", store.ErrConflict)
	}
	return s.explain(out)
}

// withLegacyDoubts records a break if only a counter's own record shows it, as it could in the earlier formats.
func (s *Set) withLegacyDoubts(settings record.Settings, counters []Counter) record.Settings {
	for _, c := range counters {
		for _, one := range c.Copies {
			found := s.given[one.side].reply
			if record.LegacyDoubt(one.Value, found.Entry.Value, found.Lineage) {
				cause := fmt.Sprintf("the record of counter %q is from before a restore or a failover", c.Called)
				return membership.Break(settings, cause, false, s.Now())
			}
		}
	}
	return settings
}
