package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
)

// maxGap is the longest that callers may have to wait at a cut-over, for the new layout's first tick.
const maxGap = time.Second

// maxAhead bounds the times that hold up a change, since nothing takes a confirmed era back.
const maxAhead = 24 * time.Hour

// changeLive proposes a cut-over, lists the ceilings, and confirms the later of
// the two. A holder reads the namespace after each renewal and before it uses
// it, so that renewal is either in the listing or held back by the proposal.
func (s session) changeLive(ctx context.Context, c Change) error {
	v := s.View()
	if last := v.Last(); last.Live && last.Start >= s.now() {
		return fmt.Errorf("the last live change comes into force at %v; make the next one after that", last.Start)
	}
	p := record.Proposal{Token: host.Token(s.Host), Layout: cmp.Or(c.Layout, v.Last().Layout)}
	lead := s.longestTTL() + max(s.longestTTL()/4, cmp.Or(c.Lead, 2*time.Second))
	if err := reachable(p.Layout, c.Floor, s.now(), lead+floorPatience); err != nil {
		return err
	}
	propose := func() { p.At = max(s.now().Add(lead), p.Layout.Start(p.Layout.FirstTickAbove(c.Floor))) }

	// Most refusals are known without disturbing anybody.
	propose()
	if _, err := s.planEra(ctx, c, p); err != nil {
		return err
	}
	if err := s.turnOn(ctx, func(set *record.Settings) error {
		if set.Proposal.Token != p.Token {
			propose()
			set.Proposal = p
		}
		return nil
	}); err != nil {
		return err
	}
	s.Logger.Info("proposed a cut-over", "at", p.At.Time())

	planned := s.View().Revision
	next, err := s.planEra(ctx, c, p)
	_, editErr := s.Edit(ctx, func(set *record.Settings) error {
		switch {
		case set.Proposal == p:
			// Whatever else was edited meanwhile is not in the plan.
			if set.Proposal = (record.Proposal{}); err == nil && set.Revision == planned {
				set.Eras = append(set.Eras, next)
			}
		case err == nil && !c.made(set.Last()):
			return errOvertaken
		}
		return nil
	})
	if err = cmp.Or(err, editErr); err == nil && !c.made(s.View().Last()) {
		err = errOvertaken
	}
	if err == nil {
		s.Logger.Info("confirmed the cut-over", "at", s.View().Last().Start.Time(), "layout", p.Layout.String())
	}
	return err
}

// planEra lists the workers, and returns the era that a proposal leads to or what is in its way.
func (s session) planEra(ctx context.Context, c Change, p record.Proposal) (record.Era, error) {
	old := s.View().Last()
	workers, err := s.workers(ctx)
	if err != nil {
		return old, err
	}
	if err := s.refuseHolders(workers, func(w namespace.Worker, holder record.Worker) error {
		if err := holder.Traits.Objection(old.Layout, p.Layout); err != nil {
			return fmt.Errorf("%w; restart it without that setting", err)
		}
		if s.View().ExcludesFirstRelease() {
			return nil // Any such claim is about to be given up.
		}
		return isFirstRelease(w, holder)
	}); err != nil {
		return old, err
	}
	for _, r := range old.Reservations {
		if until := max(r.Stop, r.Ended); until.Sub(p.At) > maxAhead {
			return old, fmt.Errorf("the workers %v of %q may be used up to %v, so the cut-over would come over a day from now; wait until then", r.Workers, r.For, until)
		}
	}
	if err := s.refuseFarBreak("cut-over", p.At); err != nil {
		return old, err
	}
	held := 0
	for _, w := range workers {
		if w.Ceiling.Sub(p.At) > s.longestTTL()+old.Layout.TickLength() {
			return old, fmt.Errorf("worker %d of node %q may have been used up to %v, far beyond the cut-over at %v; fix that node's clock, and wait until then",
				w.Number, w.Node, w.Ceiling, p.At)
		}
		if w.Held {
			held++
		}
	}

	cut := old.Layout.Finish(old.Layout.TickAt(max(p.At, s.highest(workers, everyWorker))))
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
			errors.New("the new layout's ticks are too long to take over without a gap; stop the generators, and make the change without --live"))
	case room < held:
		return old, fmt.Errorf("%w: %d in namespace %q, and %s leaves room for %d", errs.ErrWorkersHeld, held, s.Namespace, l.Describe(), room)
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
