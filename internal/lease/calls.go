package lease

import (
	"context"
	"fmt"
	"time"

	"github.com/firnid/firn/store"
)

// minPatience gives a store time to connect even under a very short TTL.
const minPatience = 2 * time.Second

// timeout bounds one request. Before a fence it is half of the time left, so
// that a request that hangs leaves time for another.
func (k *Keeper) timeout() time.Duration {
	now := k.host.Mono()
	var left time.Duration
	for _, c := range k.claims {
		if c.granted && c.fence.Sub(now) > left {
			left = c.fence.Sub(now)
		}
	}
	if left > 0 {
		return max(left/2, k.cfg.TTL/30)
	}
	return max(k.cfg.TTL/3, minPatience)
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
