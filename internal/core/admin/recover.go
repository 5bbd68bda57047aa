package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
)

// Recovery is what an operator knows after a store may have lost writes.
type Recovery struct {
	// HighestID is the highest 64-bit ID in use, or zero.
	HighestID int64
	// Highest has the highest number in use of some counters, by their names as
	// [record.CounterName] returns them.
	Highest map[string]int64
	// LongestTTL, if not zero, replaces the longest that the namespace has seen.
	LongestTTL time.Duration
	// DryRun only works out the plan.
	DryRun bool
}

// Plan is what a recovery does.
type Plan struct {
	// Witnessed says that the two stores fill each other's gaps, which takes no wait
	// and no margin. That needs a witness that every process has.
	Witnessed bool
	// ClaimsWaitUntil is zero if they need not wait.
	ClaimsWaitUntil layout.Millis
	Counters        []Move
}

// Move is a counter's ceiling before and after.
type Move struct {
	Name     string
	From, To int64
}

// farAhead is when an ID is more likely from another namespace than from a fast clock.
const farAhead = time.Hour

// Recover makes up for whatever the stores may have lost, while everything runs.
// A namespace that has only counters need have no record.
func (t Target) Recover(ctx context.Context, r Recovery) (Plan, error) {
	if r.LongestTTL < 0 || r.LongestTTL > 24*time.Hour {
		return Plan{}, fmt.Errorf("the longest TTL is at most a day, not %v", r.LongestTTL)
	}
	plan, err := t.planRecovery(ctx, r)
	if err != nil || r.DryRun {
		return plan, err
	}
	s := session{t, t.guard(namespace.Options{Refill: true})}
	view, err := s.Read(ctx)
	switch {
	case errors.Is(err, errs.ErrNoNamespace):
	case err != nil:
		return plan, err
	case !plan.Witnessed:
		s.Lost("an operator ran `firn recover`", layout.MaxMillis)
		if _, err = s.Read(ctx); err == nil {
			view, err = s.Amend(ctx, func(n *record.Notes) {
				n.Break.Recovered, n.LongestTTL = true, cmp.Or(r.LongestTTL, n.LongestTTL)
				if n.Break.Until = max(n.Break.Until, plan.ClaimsWaitUntil); r.LongestTTL > 0 {
					n.Break.Until = max(plan.ClaimsWaitUntil, n.Break.At.Add(r.LongestTTL))
				}
				n.Uncovered = n.Break
			})
		}
		if plan.ClaimsWaitUntil = view.Break.Until; err != nil {
			return plan, err
		}
	}
	if view.Witnessed {
		if err := s.CopyAll(ctx); err != nil {
			return plan, err
		}
	}
	err = s.EachCounter(ctx, func(c namespace.Counter) error {
		at := slices.IndexFunc(plan.Counters, func(m Move) bool { return m.Name == c.Called })
		if at < 0 {
			return nil
		}
		c.Ceiling, c.Stamp, c.Lineage = max(c.Ceiling, plan.Counters[at].To), record.NewStamp(host.Token(t.Host), view.Break), ""
		view.Tag(&c.Counter)
		_, err := s.Swap(ctx, c.Copies, c.Encode(), 0)
		plan.Counters[at].To = c.Ceiling
		return err
	})
	return plan, err
}

func (t Target) planRecovery(ctx context.Context, r Recovery) (plan Plan, err error) {
	s := session{t, t.guard(namespace.Options{ReadOnly: true, Refill: true})}
	view, readErr := s.Read(ctx)
	if readErr != nil && !errors.Is(readErr, errs.ErrNoNamespace) {
		return plan, readErr
	}
	counters, err := s.Guard.Counters(ctx)
	switch {
	case err != nil:
		return plan, err
	case readErr != nil && (len(counters) == 0 || r.HighestID != 0):
		return plan, fmt.Errorf("%w; check the name, or if the store has lost it, create it with `firn namespace create --floor` above every ID in use", readErr)
	case view.Paired() && !view.Witnessed:
		return plan, fmt.Errorf("%w: namespace %q has a witness; name both stores, or drop a dead one with `firn witness drop --force`", errs.ErrWitness, t.Namespace)
	}
	plan.Witnessed = view.Witnessed && view.Covered()
	if readErr == nil {
		if plan.ClaimsWaitUntil, err = s.planWait(ctx, r, plan.Witnessed); err != nil {
			return plan, err
		}
	}
	if view.Witnessed && !view.Paired() {
		return plan, fmt.Errorf("%w: the witness has never had namespace %q, so it can make up for nothing; recover without it first", errs.ErrWitness, t.Namespace)
	}

	unknown := maps.Clone(r.Highest)
	for _, c := range counters {
		highest, known := r.Highest[c.Called]
		switch family := record.IsFamily(c.Called); {
		case c.Err != nil:
			return plan, c.Err
		case !family:
			delete(unknown, c.Called)
			if !known {
				highest = c.Ceiling
			}
			if !plan.Witnessed || !c.Copied || !c.Follows(view.Binding()) || highest > c.Ceiling {
				plan.Counters = append(plan.Counters, Move{c.Called, c.Ceiling, block.Beyond(max(c.Ceiling, highest), c.Usage, t.now())})
			}
		}
	}
	if len(unknown) > 0 {
		name := slices.Min(slices.Collect(maps.Keys(unknown)))
		return plan, fmt.Errorf("%w: %q in namespace %q; check the name, or if the store has lost it, create it with a start far above %d",
			block.ErrNotFound, name, t.Namespace, unknown[name])
	}
	return plan, nil
}

// planWait returns a time above every ceiling that may have been lost.
func (s session) planWait(ctx context.Context, r Recovery, witnessed bool) (until layout.Millis, err error) {
	v, now := s.View(), s.now()
	if r.HighestID != 0 {
		l := v.EraOf(r.HighestID).Layout
		tick, number, _, err := l.Split(r.HighestID)
		if err != nil {
			return 0, err
		}
		made := l.Finish(tick)
		if made.Sub(now) > farAhead {
			return 0, fmt.Errorf("ID %d has the time %v in namespace %q; check the ID, or raise the floor above it with `firn layout set --floor`", r.HighestID, made, s.Namespace)
		}
		if now = max(now, made); witnessed && made > s.now() {
			if w, _, err := s.Worker(ctx, number); err != nil || w.Ceiling < made {
				return 0, cmp.Or(err, fmt.Errorf("neither store covers ID %d, whose time is %v; raise the floor above it with `firn layout set --floor`", r.HighestID, made))
			}
		}
	}
	if witnessed {
		return 0, nil
	}
	return now.Add(cmp.Or(r.LongestTTL, v.LongestTTL, namespace.AssumedTTL)), nil
}
