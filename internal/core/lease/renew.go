package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/store"
)

// renew makes one attempt to extend a claim, and schedules the next.
func (k *Keeper) renew(ctx context.Context, c *claim) error {
	wasGranted, wasSure := c.granted, !c.unsure
	err := k.extend(ctx, c)
	switch {
	case err == nil:
		k.failing = false
		if wasGranted {
			k.note(func(r *Report) { r.Renewals++ })
		}
		// Identity is checked once a round, however many lanes there are.
		if !c.granted || k.host.Mono().Sub(k.checkedAt) > c.ttl/6 {
			err = k.checkNamespace(ctx)
		}
		if c.granted && slices.Contains(k.claims, c) {
			return nil
		}
	case wasSure && errors.Is(err, store.ErrConflict):
		return nil // Still due: the next attempt reads the record.
	case wasGranted && ctx.Err() == nil && slices.Contains(k.claims, c):
		k.note(func(r *Report) { r.RenewalFailures++ })
		if !k.failing {
			k.failing = true
			left := max(0, c.fence.Sub(k.host.Mono())).Round(time.Millisecond)
			k.cfg.Alert(alert.New(alert.RenewalFailed, c.worker, fmt.Errorf("cannot renew worker %d, whose fence closes in %v: %w", c.worker, left, err)))
		}
	}
	c.renewAt = min(c.renewAt, k.host.Mono())
	c.retryAt = k.host.Mono().Add(k.retryPause())
	return err
}

func (k *Keeper) extend(ctx context.Context, c *claim) error {
	if c.unsure {
		if err := k.settle(ctx, c); err != nil {
			return err
		}
	}
	now := k.now()
	if err := k.vet(ctx, now); err != nil {
		return err
	}
	if err := k.hold(ctx, c, now, now.logical); err != nil {
		return err
	}
	if c.granted {
		k.grant(c)
	}
	return nil
}

// settle returns nil if the claim is still ours. One that is not, it ends.
func (k *Keeper) settle(ctx context.Context, c *claim) error {
	rec, standing, err := k.reread(ctx, c)
	switch {
	case err != nil || standing == ours:
		return err
	case standing == setBack:
		err = fmt.Errorf("the record of worker %d is missing, damaged or older than one that the store acknowledged, so IDs may repeat; find out whether the store was restored or edited",
			c.worker)
		k.leave(ctx, c)
		k.setBack(c.worker, err)
		return err
	case !c.granted:
		k.forget(c)
		return fmt.Errorf("the claim on worker %d did not hold: %w", c.worker, store.ErrConflict)
	}
	k.forget(c)
	k.claimAt = min(k.claimAt, max(k.host.Mono(), k.quarantine))
	err = fmt.Errorf("worker %d passed to node %q after its lease ended", c.worker, rec.Node)
	if rec.Start == c.start {
		err = fmt.Errorf("worker %d was taken back by a layout change after its lease ended", c.worker)
	}
	k.cfg.Alert(alert.New(alert.WorkerLost, c.worker, err))
	return err
}

// vet keeps a clock that has stepped far ahead out of the record, where it
// would strand the worker in the future.
func (k *Keeper) vet(ctx context.Context, now instant) error {
	if err := issue.CheckClock(k.namespace.Layout, now.logical); err != nil {
		return err
	}
	k.vetted = min(k.vetted, now.offset())
	if k.cfg.MaxSkew < 0 || now.offset().Sub(k.vetted) <= min(k.cfg.MaxSkew/4, time.Second) {
		return nil
	}
	found, err := k.survey(ctx)
	if err != nil {
		return err
	}
	return k.checkSkew(now, now.wall, found.reference(k.self))
}
