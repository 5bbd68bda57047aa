package storefault

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/firnid/firn/store"
)

// tap counts a generator's calls, and lets a test time a fault to one write.
type tap struct {
	store.Store
	calls, lists atomic.Int64
	// listed counts the records in the listings.
	listed atomic.Int64
	// writes and acks count the swaps of worker records.
	writes, acks atomic.Int64
	// trap stands in for those swaps until it reports that its fault has struck.
	trap atomic.Pointer[trap]
}

type trap func(context.Context, store.SwapRequest) (res store.SwapResult, struck bool, err error)

func (t *tap) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	t.calls.Add(1)
	return t.Store.Get(ctx, req)
}

func (t *tap) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	t.calls.Add(1)
	t.lists.Add(1)
	res, err := t.Store.List(ctx, req)
	t.listed.Add(int64(len(res.Entries)))
	return res, err
}

func (t *tap) Swap(ctx context.Context, req store.SwapRequest) (res store.SwapResult, err error) {
	t.calls.Add(1)
	if !strings.Contains(req.Key, "/workers/") {
		return t.Store.Swap(ctx, req)
	}
	t.writes.Add(1)
	if set := t.trap.Load(); set == nil {
		res, err = t.Store.Swap(ctx, req)
	} else {
		var struck bool
		if res, struck, err = (*set)(ctx, req); struck {
			t.trap.Store(nil)
		}
	}
	if err == nil {
		t.acks.Add(1)
	}
	return res, err
}

func (t *tap) sprung() bool { return t.trap.Load() == nil }
