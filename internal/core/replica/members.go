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

// This file has the few writes of the settings that cannot go through Edit,
// because the stores given are not yet, or no longer, the members.

// Create makes the namespace, with every store given as a member. Its error
// matches [store.ErrConflict] if a store has the namespace already.
func (s *Set) Create(ctx context.Context, l layout.Layout, floor int64) error {
	if err := s.CheckFitness(ctx); err != nil {
		return err
	}
	out, err := s.resolve(ctx)
	if err != nil {
		return err
	}
	if out.Problem != membership.NoNamespace {
		return fmt.Errorf("the namespace exists: %w", store.ErrConflict)
	}
	settings := s.firstSettings(l, floor)
	for range s.given {
		settings.Members = append(settings.Members, record.Member{ID: host.Token(s.opt.Host)})
	}
	used, err := s.HasRecords(ctx)
	if err != nil {
		return err
	}
	if used {
		const cause = "the store had records of the namespace, but had lost its settings"
		settings = membership.Break(settings, cause, true, s.Now())
		settings.Pending = record.Change{Kind: record.Refill}
	}
	for side, g := range s.given {
		if err := s.writeRecord(ctx, g, settings.Members[side].ID, settings); err != nil {
			return err
		}
	}
	s.opt.Logger.Warn("created a namespace; its IDs are unique only among generators that share it and its store",
		"layout", l.String(), "identity", settings.Identity)
	return nil
}

func (s *Set) firstSettings(l layout.Layout, floor int64) record.Settings {
	h := s.opt.Host
	return record.Settings{
		Identity:   host.Token(h) + host.Token(h),
		Revision:   1,
		Edits:      []record.Edit{{Revision: 1, ID: host.Token(h)}},
		Eras:       []record.Era{{Layout: l, Floor: floor}},
		LongestTTL: s.ttl,
	}
}

// HasRecords reports whether a member has any worker or counter.
func (s *Set) HasRecords(ctx context.Context) (bool, error) {
	counters := record.CounterPrefixes(s.opt.Name)
	for _, prefix := range append(counters[:], record.WorkerPrefix(s.opt.Name)) {
		l, err := s.list(ctx, store.ListRequest{Prefix: prefix, Limit: 1})
		if err != nil || len(l.keys) > 0 {
			return err == nil, err
		}
	}
	return false, nil
}

// Enlist readies the given store that is no member to become one, and returns its ID.
//
// The store gets a copy of the settings, which do not name it. That has no
// effect until an edit does name it, and by then it is the only store with that ID.
func (s *Set) Enlist(ctx context.Context) (string, error) {
	var id string
	err := s.retry(ctx, func() error {
		if err := s.sync(ctx); err != nil {
			return err
		}
		if s.view.Paired() {
			return ErrOvertaken
		}
		newcomer := s.given[1-s.members[0].side]
		id = newcomer.record.Store
		if id == "" {
			id = host.Token(s.opt.Host)
		}
		return s.enlist(ctx, newcomer, id, s.view.Settings)
	})
	return id, err
}

func (s *Set) enlist(ctx context.Context, newcomer *givenStore, id string, settings record.Settings) error {
	if err := s.writeRecord(ctx, newcomer, id, settings); err != nil {
		return err
	}
	newcomer.id = id
	return nil
}

// Mending is what it takes for the stores given to be used again.
type Mending struct {
	// Replaces is "the store" or "the witness" if that takes the place of a member that is gone.
	Replaces string
	// Merges says that a store was edited alone.
	Merges bool
}

// Mend does what only an operator may. It puts a store that is no member in the
// place of a member that is gone, under a new ID, so that any other store with
// the old one is refused from then on. And it merges settings that were edited apart.
func (s *Set) Mend(ctx context.Context, dryRun bool) (mending Mending, err error) {
	err = s.retry(ctx, func() error {
		out, err := s.resolve(ctx)
		if err != nil {
			return err
		}
		hasMember := slices.ContainsFunc(out.Sides, func(side int) bool { return side != membership.Missing })
		replaceable := out.Problem == membership.LacksMember && s.GivenTwo() && hasMember
		if out.Problem != membership.Diverged && !replaceable {
			return s.explain(out)
		}
		s.useMembers(out)

		merged, twoSpaces := out.Settings, false
		for side, c := range s.copies() {
			if membership.Diverges(c, out.Settings, slices.Contains(out.Sides, side)) {
				merged, mending.Merges = membership.Merge(merged, c.Settings, s.Now()), true
				twoSpaces = twoSpaces || c.StandsAlone() && !out.Settings.Paired()
			}
		}
		if out.Problem == membership.LacksMember {
			mending.Replaces = s.stranger(out).place()
			if err := s.mayReplace(ctx, out); err != nil {
				return err
			}
		} else if twoSpaces {
			return fmt.Errorf("%w: each of the two stores takes itself for the only one of namespace %q, "+
				"so they are two ID spaces; name only the one to keep", errs.ErrWitness, s.opt.Name)
		}
		if dryRun {
			return nil
		}
		return s.writeMended(ctx, out, merged)
	})
	return mending, err
}

// mayReplace refuses to replace a member that others still use. They would be
// refused, but only until the store that says so was restored.
func (s *Set) mayReplace(ctx context.Context, out membership.Outcome) error {
	workers, err := s.Workers(ctx)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(workers, func(w Worker) bool { return w.Held })
	if at < 0 {
		return s.CheckFitness(ctx)
	}
	return fmt.Errorf("%w: %s is not a store of namespace %q, and node %q holds worker %d with the one that is. "+
		"Check the address. If that very store was emptied, that process refills it within seconds. "+
		"If it is gone for good, %v", errs.ErrWorkersHeld, s.stranger(out).place(), s.opt.Name,
		workers[at].Node, workers[at].Number, remedy.DropDeadStore)
}

func (s *Set) writeMended(ctx context.Context, out membership.Outcome, merged record.Settings) error {
	next := membership.Refill(merged)
	if gone := slices.Index(out.Sides, membership.Missing); gone >= 0 {
		id := host.Token(s.opt.Host)
		if err := s.enlist(ctx, s.stranger(out), id, out.Settings); err != nil {
			return err
		}
		next = membership.Replace(merged, merged.Members[gone].ID, id, s.Now())
	}
	// The write below takes on each store's lineage, so a restore must be recorded with it.
	for _, loss := range out.Losses {
		next = membership.Lose(next, loss, s.Now())
	}
	return s.writeEdit(ctx, merged, next)
}

// Abandon keeps the one store that was given, and gives every other up for dead.
func (s *Set) Abandon(ctx context.Context, dryRun bool) error {
	return s.retry(ctx, func() error {
		out, err := s.resolve(ctx)
		if err != nil {
			return err
		}
		survivor := s.given[0]
		switch settings := out.Settings; {
		case settings.Identity == "" || !settings.HasMember(survivor.record.Store):
			return s.explain(out)
		case !settings.Paired() && len(settings.Former) == 0:
			return fmt.Errorf("%w: namespace %q has no witness in this store", errs.ErrWitness, s.opt.Name)
		case dryRun:
			return nil
		}
		s.useMembers(out)
		if !out.Settings.Paired() {
			_, err := s.Edit(ctx, func(before record.Settings) (record.Settings, error) {
				if before.Paired() {
					return before, ErrOvertaken
				}
				return membership.Abandon(before, survivor.id, s.Now()), nil
			})
			return err
		}
		if out.Settings.Legacy() {
			if err := s.mayUpgrade(ctx); err != nil {
				return err
			}
		}
		return s.writeEdit(ctx, out.Settings, membership.Abandon(out.Settings, survivor.id, s.Now()))
	})
}

func (s *Set) writeEdit(ctx context.Context, before, after record.Settings) error {
	next, err := membership.Revise(before, after, host.Token(s.opt.Host))
	if err != nil {
		return err
	}
	if err := s.writeSettings(ctx, next); err != nil {
		return err
	}
	s.adopt(next, true)
	return nil
}
