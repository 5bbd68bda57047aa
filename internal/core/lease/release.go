package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

const (
	releaseTimeout  = 5 * time.Second
	releaseAttempts = 3
)

// forget seals a claim's lane and drops the claim. It returns the ceiling
// that covers all that the claim can have issued.
func (k *Keeper) forget(c *claim) layout.Millis {
	k.claims = slices.DeleteFunc(k.claims, func(other *claim) bool { return other == c })
	return max(c.start, k.Issuer.Revoke(c.worker))
}

// leave ends claims in the background, where a failed release only means that
// the worker comes free later.
func (k *Keeper) leave(ctx context.Context, claims ...*claim) {
	if err := k.releaseAll(ctx, claims); err != nil {
		k.cfg.Logger.Warn("could not release a worker", "error", err)
	}
}

func (k *Keeper) shutDown() {
	ctx, cancel := k.host.WithTimeout(context.Background(), releaseTimeout)
	defer cancel()
	k.releaseErr = k.releaseAll(ctx, k.claims)
	close(k.done)
}

// releaseAll seals every claim before it waits for the store on any.
func (k *Keeper) releaseAll(ctx context.Context, claims []*claim) error {
	claims = slices.Clone(claims)
	ceilings := make([]layout.Millis, len(claims))
	for i, c := range claims {
		ceilings[i] = k.forget(c)
	}
	var first error
	for i, c := range claims {
		if err := k.release(ctx, c, ceilings[i]); err != nil && first == nil {
			first = fmt.Errorf("worker %d stays held until its lease ends: %w", c.worker, err)
		}
	}
	return first
}

// release lowers the ceiling to what was used, so that the next holder need
// not wait, and lets the worker go.
func (k *Keeper) release(ctx context.Context, c *claim, ceiling layout.Millis) (err error) {
	rec := record.Worker{Node: k.cfg.Node, Start: c.start, Ceiling: ceiling, Written: k.now().logical}
	if rec.Written > c.asked {
		// A clock that has leapt past the window is unvetted, and would block this node's restart.
		rec.Written = max(c.written, ceiling)
	}
	for range releaseAttempts {
		if c.unsure {
			if _, _, err = k.reread(ctx, c); err != nil {
				continue
			}
			if c.unsure {
				return nil // The token is gone, so the record is not ours to write.
			}
		}
		_, err = k.swap(ctx, store.SwapRequest{Key: record.WorkerKey(k.cfg.Namespace, c.worker), Version: c.version, Value: rec.Encode()})
		if err == nil {
			k.cfg.Logger.Info("released a worker", "worker", c.worker, "window_start", c.start.Time(), "ceiling", ceiling.Time())
			return nil
		}
		if c.unsure = true; errors.Is(err, store.ErrUnusable) {
			break
		}
	}
	return err
}
