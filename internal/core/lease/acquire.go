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
	"github.com/firnid/firn/store"
)

// floorPatience is how far ahead of the clock a floor may be and still be
// waited for. A layout change leaves it up to a crashed holder's TTL ahead.
const floorPatience = time.Minute

// acquire makes one attempt to claim the missing lanes, and schedules the next.
func (k *Keeper) acquire(ctx context.Context) error {
	err := k.claimLanes(ctx)
	pause := k.retryPause()
	switch {
	case errors.Is(err, store.ErrConflict):
		k.losses++
		pause = host.Jitter(k.host, min(2*time.Millisecond<<min(k.losses, 8), k.cfg.TTL/3), 1)
	case awaitsOthers(err) && k.canIssue():
		// A listing costs the store more than a renewal, and a spare lane can wait.
		pause = host.Jitter(k.host, k.cfg.TTL, 2)
	case awaitsOthers(err):
		pause = host.Jitter(k.host, min(k.cfg.TTL/10, time.Second), 2)
	}
	k.claimAt = max(k.quarantine, k.host.Mono().Add(pause))
	return err
}

func (k *Keeper) claimLanes(ctx context.Context) error {
	if err := k.checkNamespace(ctx); err != nil {
		return err
	}
	now, choice, err := k.look(ctx)
	if err != nil {
		return err
	}
	had := len(k.claims)
	defer k.note(func(r *Report) { r.WorkersHeld = choice.held + max(0, len(k.claims)-had) })
	// Claiming many lanes on a slow store must not delay the first one's renewal.
	for stopAt := now.mono.Add(k.cfg.TTL / 3); err == nil && k.wantsLanes() && (len(k.claims) == had || k.host.Mono() < stopAt); {
		w, ok := choice.pick(k.host.Uint64(), k.losses)
		if !ok {
			err = choice.noneFree(now.logical)
		} else if !slices.ContainsFunc(k.claims, func(c *claim) bool { return c.worker == w.Number }) {
			err = k.claim(ctx, w, now)
		}
		// The first lane does not wait for the spare ones. Without it, the choice may be another layout's.
		if err == nil && len(k.claims) > had && !k.canIssue() {
			if err := k.confirm(ctx); !k.canIssue() {
				return err
			}
		}
	}
	return cmp.Or(k.confirm(ctx), err)
}

// confirm turns acknowledged claims into lanes, or has renew try again soon.
func (k *Keeper) confirm(ctx context.Context) error {
	if !slices.ContainsFunc(k.claims, func(c *claim) bool { return c.acknowledged && !c.granted }) {
		return nil
	}
	err := k.checkNamespace(ctx)
	for _, c := range k.claims {
		if !c.granted {
			c.renewAt = k.host.Mono().Add(k.retryPause())
		}
	}
	return err
}

// look lists the workers and, if the clock is fit to claim with, returns the choice.
func (k *Keeper) look(ctx context.Context) (instant, *choice, error) {
	asked := k.host.Mono()
	found, err := k.survey(ctx)
	if err != nil {
		return instant{}, nil, err
	}
	// Read after the listing, the clock is not behind any record that it wrote itself.
	now, ref := k.now(), found.reference(k.self)
	if err := k.checkSkew(now, now.wall.Add(-now.mono.Sub(asked)), ref); err != nil {
		return instant{}, nil, err
	}
	for _, w := range found.workers {
		if w.Err != nil && k.allowed.has(w.Number) {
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
	return now, newChoice(found.workers, k.allowed, k.cfg.Node, now.logical, k.cfg.Policy.MaxWait), nil
}

// claim writes a new holder into a worker's record. A write whose outcome is
// unknown stays among the claims, for renew to settle.
func (k *Keeper) claim(ctx context.Context, w Worker, now instant) error {
	l := k.namespace.Layout
	c := &claim{
		worker: w.Number, token: k.self + "-" + newToken(k.host), version: w.Version, ttl: k.cfg.TTL,
		start: max(w.Ceiling, l.Start(l.TickAt(now.logical))-1), asked: layout.MinMillis,
	}
	err := k.hold(ctx, c, now, max(w.Ceiling, now.logical))
	if err != nil {
		c.retryAt = k.host.Mono().Add(k.retryPause())
	}
	if !errors.Is(err, store.ErrConflict) {
		k.claims = append(k.claims, c)
	}
	return err
}

// checkRestart applies the clock-back policy across a restart, which shows as
// a record of this node that was written in the future.
func (k *Keeper) checkRestart(workers []Worker, now layout.Millis, ref reference) error {
	policy := k.cfg.Policy
	var latest *Worker
	for i, w := range workers {
		if w.Err != nil || w.Node != k.cfg.Node || !k.allowed.has(w.Number) {
			continue
		}
		if w.free(now, policy.MaxWait) && w.Written.Sub(now) <= policy.MaxWait {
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
		k.skip(latest.Number, fmt.Errorf("this node wrote the record of worker %d at %v, which is %v in the future, and %s says that the clock is right now",
			latest.Number, latest.Written, behind, ref.source))
	case policy.Borrow && behind <= policy.MaxBorrow && latest.Held:
		k.Issuer.Resume(latest.Written)
	case policy.Borrow && behind <= policy.MaxBorrow:
		k.Issuer.Resume(latest.Ceiling)
	default:
		remedy := "fix the clock, wait for it, or set the clock-back policy to borrow"
		if policy.Borrow {
			remedy = fmt.Sprintf("at most %v may be borrowed, so fix the clock", policy.MaxBorrow)
		}
		return fmt.Errorf("%w: it is %v before node %q last wrote to worker %d; %s; if the clock is right now, use another node name",
			errs.ErrClockBehind, behind, k.cfg.Node, latest.Number, remedy)
	}
	return nil
}

// checkFloor reports why the namespace has no ID for the time now, if it has none.
func (k *Keeper) checkFloor(now layout.Millis) error {
	l, floor := k.namespace.Layout, k.namespace.Floor
	if err := issue.CheckClock(l, now); err != nil {
		return err
	}
	switch ahead := l.Start(l.FirstTickAbove(floor) - 1).Sub(now); {
	case ahead > floorPatience:
		return fmt.Errorf("%w: it is %v before the namespace's floor, ID %d; fix the clock", errs.ErrClockBehind, ahead, floor)
	case ahead > k.cfg.Policy.MaxWait:
		return fmt.Errorf("the clock reaches the namespace's floor, ID %d, in %v", floor, ahead)
	}
	return nil
}

// skip reports, once, that a worker is passed over.
func (k *Keeper) skip(worker int, why error) {
	if !k.skipped[worker] {
		k.skipped[worker] = true
		k.cfg.Alert(alert.New(alert.RecordSkipped, worker, why))
	}
}
