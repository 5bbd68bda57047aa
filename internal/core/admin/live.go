package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
)

// maxGap is the longest that callers may have to wait at a cut-over, for the new layout's first tick.
const maxGap = time.Second

// maxAhead bounds the times that hold up a change, since nothing takes a confirmed era back.
const maxAhead = 24 * time.Hour

// changeLive proposes a cut-over, lists the ceilings, and confirms the later of
// the two. A holder reads the namespace after each renewal and before it uses
// it, so that renewal is either in the listing or held back by the proposal.
func (s session) changeLive(ctx context.Context, c Change) error {
	l := cmp.Or(c.Layout, s.View().Last().Layout)
	lead := s.longestTTL() + max(s.longestTTL()/4, cmp.Or(c.Lead, 2*time.Second))
	propose := func() record.Change {
		at := max(s.now().Add(lead), l.Start(l.FirstTickAbove(c.Floor)))
		return record.Change{Kind: record.LiveLayout, Layout: l, At: at}
	}
	if err := s.refuseComingEra(s.View().Settings); err != nil {
		return err
	}
	if err := reachable(l, c.Floor, s.now(), lead+floorPatience); err != nil {
		return err
	}
	// Most refusals are known without disturbing anybody.
	if _, err := s.planEra(ctx, c, propose()); err != nil || c.DryRun {
		return err
	}
	err := s.Drive(ctx, replica.Change{
		Announce: func(before record.Settings) (record.Settings, error) {
			if c.made(before.Last()) {
				return before, replica.ErrDone
			}
			if cmp.Or(c.Layout, before.Last().Layout) != l {
				return before, errStartOver
			}
			return membership.Announce(before, propose()), cmp.Or(s.refuseRetired(before), s.refuseComingEra(before))
		},
		Sweep: func(ctx context.Context, announced replica.View) (replica.Transition, error) {
			s.Logger.Info("proposed a cut-over", "at", announced.Pending.At.Time())
			next, err := s.planEra(ctx, c, announced.Pending)
			return withEras(append(announced.Clone().Eras, next)), err
		},
	})
	if err == nil {
		s.Logger.Info("confirmed the cut-over", "at", s.View().Last().Start.Time(), "layout", l.String())
	}
	return err
}

// planEra lists the workers, and returns the era that a proposal leads to or what is in its way.
func (s session) planEra(ctx context.Context, c Change, p record.Change) (record.Era, error) {
	settings, err := s.premises(c)
	old := settings.Last()
	if err != nil {
		return old, err
	}
	workers, err := s.workers(ctx)
	if err != nil {
		return old, err
	}
	if err := s.refuseHolders(workers, func(_ replica.Worker, holder record.Worker) error {
		if err := holder.Traits.Objection(old.Layout, p.Layout); err != nil {
			return fmt.Errorf("%w; restart it without that setting", err)
		}
		return nil
	}); err != nil {
		return old, err
	}
	for _, r := range old.Reservations {
		if until := max(r.Stop, r.Ended); until.Sub(p.At) > maxAhead {
			return old, fmt.Errorf("the workers %v of %q may be used up to %v, "+
				"so the cut-over would come over a day from now; wait until then", r.Workers, r.For, until)
		}
	}
	if err := s.refuseFarBreak("cut-over", p.At); err != nil {
		return old, err
	}
	held := 0
	for _, w := range workers {
		if w.Ceiling.Sub(p.At) > s.longestTTL()+old.Layout.TickLength() {
			return old, fmt.Errorf("worker %d of node %q may have been used up to %v, "+
				"far beyond the cut-over at %v; fix that node's clock, and wait until then",
				w.Number, w.Node, w.Ceiling, p.At)
		}
		if w.Held {
			held++
		}
	}

	cut := old.Layout.Finish(old.Layout.TickAt(max(p.At, highest(settings, workers, everyWorker))))
	next, err := follow(old, p.Layout, cut)
	if err != nil {
		return old, err
	}
	next.Above = max(next.Above, c.Floor)
	next.Floor, next.Start, next.Live = next.Above, cut, true
	l := next.Layout
	first := max(l.FirstTickAbove(next.Floor), l.TickAt(cut)+1)
	switch room := freeOf(next).Size(); {
	case first > l.LastTick() || l.Start(first).Sub(cut) > min(maxGap, 2*l.TickLength()):
		return old, cmp.Or(reachable(l, next.Floor, cut+1, 0),
			errors.New("the new layout's ticks are too long to take over without a gap; "+
				"stop the generators, and make a change that is not live"))
	case room < held:
		return old, fmt.Errorf("%w: %d in namespace %q, and %s leaves room for %d",
			errs.ErrWorkersHeld, held, s.Namespace, l.Describe(), room)
	}
	return next, nil
}

// freeOf returns the workers that every one of the eras has and does not reserve.
func freeOf(eras ...record.Era) layout.Ranges {
	free := layout.Ranges{everyWorker}
	for _, era := range eras {
		free = free.Without(layout.Range{First: era.Layout.Workers(), Last: everyWorker.Last})
		for _, r := range era.Reservations {
			if r.Ended == 0 {
				free = free.Without(r.Workers)
			}
		}
	}
	return free
}

// AwaitEra returns once a namespace's last era is in force.
func (t Target) AwaitEra(ctx context.Context, era record.Era) error {
	for era.Live && era.Start >= t.now() {
		left := (era.Start + 1).Sub(t.now())
		t.Logger.Info("waiting for the cut-over", "left", left.Round(time.Second).String())
		if _, err := t.Host.Wait(ctx, nil, min(left, 5*time.Second)); err != nil {
			return fmt.Errorf("the change is confirmed, and comes into force by itself at %v: %w", era.Start, err)
		}
	}
	return nil
}
