package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// floorPatience is how far ahead of the clock a floor may be and still be
// waited for. A layout change leaves it up to a crashed holder's TTL ahead.
const floorPatience = time.Minute

// acquire makes one attempt to claim the missing lanes, and schedules the next.
func (k *Keeper) acquire(ctx context.Context) error {
	err := k.claimLanes(ctx)
	var pause time.Duration
	switch {
	case err == nil:
	case errors.Is(err, store.ErrConflict):
		k.losses++
		pause = k.lossPause.Next(k.host)
		k.progressAt = k.host.Mono()
	case awaitsOthers(err) && k.hasLane():
		// A listing costs the store more than a renewal, and a spare lane can wait.
		pause = host.Jitter(k.host, k.cfg.TTL, 2)
	case awaitsOthers(err):
		pause = host.Jitter(k.host, min(k.cfg.TTL/10, time.Second), 2)
	default:
		pause = k.retryPause()
	}
	k.claimAt = k.host.Mono().Add(pause)
	return err
}

func (k *Keeper) claimLanes(ctx context.Context) error {
	// In a fleet's start, most swaps that are lost would otherwise cost two more reads. Settings that
	// are a moment old do no harm, because a claim is used only if the read after it finds them unchanged.
	retrying := k.lostSwap && k.namespaceErr == nil
	k.lostSwap = false
	if !retrying {
		if err := k.confirm(ctx); err != nil {
			return err
		}
	}
	now, pool, err := k.readCandidates(ctx, retrying)
	if err != nil {
		return err
	}
	fresh, err := k.newClaims(pool, now)
	if len(fresh) > 0 {
		k.claims = append(k.claims, fresh...)
		err = k.write(ctx, fresh, now)
	}
	won := 0
	for _, t := range fresh {
		switch {
		case t.seen != nil:
			won++
		case !errors.Is(t.failure, store.ErrConflict):
			t.retryAt = k.host.Mono().Add(k.retryPause())
		case !k.view.Paired():
			// With one store, a lost swap has written nothing.
			k.claims = slices.DeleteFunc(k.claims, func(other *tenure) bool { return other == t })
		}
	}
	k.note(func(r *Report) { r.WorkersHeld = min(pool.held+won, k.allowed.Size()) })
	if won == 0 {
		k.lostSwap = errors.Is(err, store.ErrConflict)
		return err
	}
	confirmErr := k.confirm(ctx)
	k.writeHints(ctx)
	for _, t := range fresh {
		if t.unconfirmed != nil {
			t.retryAt = k.host.Mono().Add(k.retryPause())
		}
	}
	return cmp.Or(confirmErr, err)
}

// newClaims returns a claim for each missing lane, as far as the candidates go.
func (k *Keeper) newClaims(pool *candidates, now instant) (fresh []*tenure, err error) {
	l, have := k.layoutAt(now.logical), k.staying()
	if k.lacksPresentClaim() {
		have = 0 // This lane is not a spare one.
	}
	for want := min(k.missingLanes(), atOnce); len(fresh) < want; {
		onDemand := have+len(fresh) >= k.cfg.Lanes
		if onDemand && (pool.free()-1)*freeShare < pool.usable {
			k.demand.lanes = have + len(fresh)
			k.demand.refusedUntil = now.mono.Add(k.cfg.QuietFor)
			return fresh, nil
		}
		w, ok := pool.chooseWorker(k.host.Uint64(), k.losses)
		if !ok {
			return fresh, pool.noneFree(now.logical)
		}
		start, renewed := l.Start(l.TickAt(now.logical))-1, false
		for _, t := range k.claims {
			if t.worker == w.Number {
				// Even if a store has forgotten it, no two lanes may share a worker's time.
				start = max(start, t.acked)
				renewed = renewed || t.state != leaving
			}
		}
		if renewed || start.Sub(now.logical) > k.cfg.Policy.MaxWait {
			continue
		}
		if w.Copies == nil {
			w = replica.NewWorker(w.Number, k.stores.Absent(record.WorkerKey(k.cfg.Namespace, w.Number)))
		}
		c := newClaim(w, k.self+"-"+host.Token(k.host), k.cfg.MaxCoast > 0, start)
		fresh = append(fresh, &tenure{claim: c, ttl: k.cfg.TTL})
	}
	return fresh, nil
}

// readWorkers is one of the ways to read some or all of the workers.
type readWorkers func(context.Context) (listing, error)

// readAndCheck reads workers and, if the clock is fit to claim with, returns the candidates among them.
func (k *Keeper) readAndCheck(ctx context.Context, read readWorkers) (instant, *candidates, error) {
	asked := k.host.Mono()
	found, err := read(ctx)
	if err != nil {
		return instant{}, nil, err
	}
	// Read after the listing, the clock is not behind any record that it wrote itself.
	now, ref := k.now(), found.reference(k.self)
	if err := k.checkSkew(now, now.wall.Add(-now.mono.Sub(asked)), ref); err != nil {
		return instant{}, nil, err
	}
	for _, w := range found.workers {
		if w.Err != nil && k.allowed.Has(w.Number) {
			k.skip(w.Number, w.Err)
		}
	}
	if !k.started {
		if err := k.checkRestart(found.workers, now.wall, ref); err != nil {
			return instant{}, nil, err
		}
		now.logical = max(now.logical, k.Issuer.Reached())
	}
	if err := k.checkFloor(now.logical); err != nil {
		return instant{}, nil, err
	}
	k.noteCrowd(found, now)
	return now, k.candidatesIn(found, now), nil
}

// claimable returns the workers to claim from now, and how many are reserved. Before
// a cut-over those are the ones that both eras allow. There may be none, so a
// holder that is on its way out looks to the new era, and a newcomer to the old.
func (k *Keeper) claimable(now instant) (open layout.Ranges, reserved int) {
	terms, maxWait := k.terms(now.logical), k.cfg.Policy.MaxWait
	if slices.ContainsFunc(k.claims, func(t *tenure) bool { return t.state == holding && t.outgoing }) {
		terms = terms[len(terms)-1:]
	}
	open, reserved = openWorkers(k.allowed, terms, now.logical, maxWait)
	if len(open) > 0 {
		return open, reserved
	}
	return openWorkers(k.allowed, terms[:1], now.logical, maxWait)
}

// candidatesIn returns the candidates among the workers that were read. It does no I/O.
func (k *Keeper) candidatesIn(found listing, now instant) *candidates {
	node, maxWait := k.cfg.Node, k.cfg.Policy.MaxWait
	open, reserved := k.claimable(now)
	// A process that starts can wait for its own worker. One that runs has calls to serve.
	callsWait := k.started && !k.hasLane()
	if found.drawn != nil {
		c := newCandidates(found.workers, found.drawn, node, now.logical, maxWait)
		if c.usable < open.Size() {
			c.held = max(k.crowd.hints.Held, k.crowd.seenHeld)
		}
		if callsWait {
			return c.ready(k.terms(now.logical), now.logical)
		}
		return c
	}
	c := newCandidates(found.workers, open, node, now.logical, maxWait)
	c.reserved = reserved
	if callsWait {
		if ready := c.ready(k.terms(now.logical), now.logical); ready.free() >= k.missingLanes() {
			return ready
		}
	}
	newcomer := len(c.own) == 0 && k.losses == 0 && k.staying() == 0
	if newcomer && len(found.workers) > k.cfg.Crowd {
		// The node's next start looks only among these.
		for round := range homeRounds {
			near := newCandidates(found.workers, k.draw(open, round), node, now.logical, maxWait)
			if near.suffices(round) {
				near.held = c.held
				return near
			}
		}
	}
	return c
}

// checkRestart applies the clock-back policy across a restart, which shows as
// a record of this node that was written in the future.
func (k *Keeper) checkRestart(workers []replica.Worker, now layout.Millis, ref reference) error {
	policy := k.cfg.Policy
	var latest *replica.Worker
	for i, w := range workers {
		if w.Err != nil || w.Node != k.cfg.Node || !k.allowed.Has(w.Number) {
			continue
		}
		if isFree(w, now, policy.MaxWait) && w.Written.Sub(now) <= policy.MaxWait {
			return nil
		}
		if w.Written.Sub(now) > policy.MaxWait && (latest == nil || w.Written > latest.Written) {
			latest = &workers[i]
		}
	}
	if latest == nil {
		return nil
	}
	behind := latest.Written.Sub(now)
	switch {
	case ref.confirms(now, latest.Written, max(policy.MaxWait, time.Second)):
		k.skip(latest.Number, fmt.Errorf("this node wrote the record of worker %d at %v, which is %v in the future, "+
			"and %s says that the clock is right now",
			latest.Number, latest.Written, behind, ref.source))
	case policy.Borrow && behind <= policy.MaxBorrow && latest.Held:
		k.Issuer.SkipTo(latest.Written)
	case policy.Borrow && behind <= policy.MaxBorrow:
		k.Issuer.SkipTo(latest.Ceiling)
	default:
		remedy := "fix the clock, wait for it, or set the clock-back policy to borrow"
		if policy.Borrow {
			remedy = fmt.Sprintf("at most %v may be borrowed, so fix the clock", policy.MaxBorrow)
		}
		return fmt.Errorf("%w: it is %v before node %q last wrote to worker %d; %s; "+
			"if the clock is right now, use another node name",
			errs.ErrClockBehind, behind, k.cfg.Node, latest.Number, remedy)
	}
	return nil
}

// checkFloor reports why the namespace has no ID for the time now, if it has none.
func (k *Keeper) checkFloor(now layout.Millis) error {
	term := k.terms(now)[0]
	if ahead := term.From.Sub(now); ahead > k.cfg.Policy.MaxWait {
		return fmt.Errorf("the namespace changes to %s in %v", term.Layout.Describe(), ahead)
	}
	l, floor := term.Layout, term.Floor
	if err := issue.CheckClock(l, now); err != nil {
		return err
	}
	switch ahead := l.Start(l.FirstTickAbove(floor) - 1).Sub(now); {
	case ahead > floorPatience:
		return fmt.Errorf("%w: it is %v before the namespace's floor, ID %d; fix the clock",
			errs.ErrClockBehind, ahead, floor)
	case ahead > k.cfg.Policy.MaxWait:
		return fmt.Errorf("the clock reaches the namespace's floor, ID %d, in %v", floor, ahead)
	}
	return nil
}

// skip reports, once, that a worker is passed over.
func (k *Keeper) skip(worker int, why error) {
	if !k.skipped[worker] {
		k.skipped[worker] = true
		k.alert(alert.New(alert.RecordSkipped, worker, why))
	}
}
