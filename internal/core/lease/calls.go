package lease

import (
	"context"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

// minPatience gives a store time to connect even under a very short TTL.
const minPatience = 2 * time.Second

// untilFence returns how long the last lane can still issue, or zero.
func (k *Keeper) untilFence() (left time.Duration) {
	now := k.host.Mono()
	for _, c := range k.claims {
		if c.granted {
			left = max(left, c.fence.Sub(now))
		}
	}
	return left
}

// timeout bounds one request. It and retryPause shrink as the fence nears, so
// that an outage that ends just before it still goes unnoticed.
func (k *Keeper) timeout() time.Duration {
	if left := k.untilFence(); left > 0 {
		return max(left/2, k.cfg.TTL/600)
	}
	return max(k.cfg.TTL/3, minPatience)
}

// retryPause is the wait after a failed attempt.
func (k *Keeper) retryPause() time.Duration {
	pause := min(k.cfg.TTL/30, 500*time.Millisecond)
	if left := k.untilFence(); left > 0 {
		pause = min(pause, max(left/4, pause/20))
	}
	return host.Jitter(k.host, pause, 2)
}

func (k *Keeper) get(ctx context.Context, key string) (store.Entry, error) {
	ctx, cancel := k.host.WithTimeout(ctx, k.timeout())
	defer cancel()
	res, err := k.store.Get(ctx, store.GetRequest{Key: key})
	return res.Entry, describe("reading", key, err)
}

func (k *Keeper) list(ctx context.Context, prefix string) (store.ListResult, error) {
	ctx, cancel := k.host.WithTimeout(ctx, k.timeout())
	defer cancel()
	res, err := k.store.List(ctx, store.ListRequest{Prefix: prefix})
	return res, describe("listing", prefix, err)
}

func (k *Keeper) swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	ctx, cancel := k.host.WithTimeout(ctx, k.timeout())
	defer cancel()
	res, err := k.store.Swap(ctx, req)
	return res, describe("writing", req.Key, err)
}

func describe(verb, key string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, key, err)
}
