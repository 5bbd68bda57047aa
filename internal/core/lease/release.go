package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

const (
	releaseTimeout  = 5 * time.Second
	releaseAttempts = 3
	// releasesAtOnce lets a thousand lanes go within releaseTimeout on a slow store.
	releasesAtOnce = 64
)

// releaseUnwanted releases the claims that have been replaced, have run out or are spare,
// and reports whether there were any.
func (k *Keeper) releaseUnwanted(ctx context.Context, now instant) bool {
	staying := func(t *tenure) bool {
		return t.state == holding && !t.outgoing && now.mono < t.fence && t.begins <= now.logical
	}
	replaced, kept := slices.ContainsFunc(k.claims, staying), 0
	var gone []*tenure
	for _, t := range k.claims {
		if staying(t) {
			kept++
		}
		ranOut := t.state == leaving && now.mono >= t.end
		superseded := replaced && (t.state == leaving || t.outgoing)
		spare := staying(t) && kept > k.demand.lanes
		if ranOut || superseded || spare {
			gone = append(gone, t)
		}
	}
	k.leave(ctx, gone...)
	return len(gone) > 0
}

func (k *Keeper) leaveEnded(ctx context.Context) {
	k.leave(ctx, slices.DeleteFunc(slices.Clone(k.claims), func(t *tenure) bool { return t.state != ended })...)
}

// leave ends claims in the background, where a failed release only means that
// the worker comes free later.
func (k *Keeper) leave(ctx context.Context, claims ...*tenure) {
	if len(claims) == 0 {
		return
	}
	ctx, cancel := k.host.WithTimeout(ctx, k.timeout())
	defer cancel()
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
func (k *Keeper) releaseAll(ctx context.Context, claims []*tenure) error {
	claims = slices.Clone(claims)
	used := make([]layout.Millis, len(claims))
	for i, t := range claims {
		used[i] = k.Issuer.Seal(t.token)
		t.claim = t.moveOn(false)
	}
	k.claims = slices.DeleteFunc(k.claims, func(t *tenure) bool { return slices.Contains(claims, t) })

	failures, runners := make([]error, len(claims)), min(len(claims), releasesAtOnce)
	host.Each(k.host, runners, func(first int) {
		for i := first; i < len(claims); i += runners {
			if err := k.release(ctx, claims[i], used[i]); err != nil {
				failures[i] = fmt.Errorf("worker %d stays held until its lease ends: %w", claims[i].worker, err)
			}
		}
	})
	return cmp.Or(failures...)
}

// release lets the worker go in each store that still has the token.
func (k *Keeper) release(ctx context.Context, t *tenure, used layout.Millis) (err error) {
	seen := t.seen
	for range releaseAttempts {
		if seen == nil {
			found, _, readErr := k.stores.Worker(ctx, t.worker)
			if readErr != nil {
				err = readErr
				continue
			}
			seen = &found
		}
		if t.cloned || t.judge(*seen).cloned {
			return nil // The clone may have used more of the window than this process.
		}
		err = nil
		for i, rec := range seen.Records {
			if rec.Holder != t.token {
				continue
			}
			rec = k.released(t, rec, used)
			if k.wasResumed() {
				return nil // Another copy of this process may have used more of the window.
			}
			err = cmp.Or(err, k.stores.SwapOne(ctx, seen.Copies[i], rec.Encode()))
			if err == nil && i == len(seen.Records)-1 {
				k.cfg.Logger.Info("released a worker",
					"worker", t.worker, "window_start", rec.Start.Time(), "ceiling", rec.Ceiling.Time())
			}
		}
		seen = nil
		if err == nil || errors.Is(err, store.ErrUnusable) {
			break
		}
	}
	return err
}

// released lowers the ceiling to what was used, so that the next holder need not wait.
func (k *Keeper) released(t *tenure, rec record.Worker, used layout.Millis) record.Worker {
	rec.Holder = ""
	rec.Ceiling = max(rec.Start, used)
	rec.Written = k.now().logical
	if rec.Written > t.asked {
		// A clock that has leapt past the window has not been checked, and would block this node's restart.
		rec.Written = max(t.written, rec.Ceiling)
	}
	return rec
}
