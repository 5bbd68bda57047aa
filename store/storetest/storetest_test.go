package storetest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

// shared is one of many connections to a memory store.
type shared struct{ *memstore.Store }

func (shared) Close() error { return nil }

func TestMemstore(t *testing.T) {
	t.Parallel()
	mem := memstore.New()
	Run(t, Harness{
		Open:   func(*testing.T) store.Store { return shared{mem} },
		Delete: func(_ *testing.T, key string) { mem.Delete(key) },
		TTL:    300 * time.Millisecond,
	})
}

func TestOptionalPartsMayBeMissing(t *testing.T) {
	mem := memstore.New()
	for _, c := range []check{{"Lineage", lineage}, {"Roots", roots}} {
		runCheck(t, c, 0, func() store.Store { return struct{ store.Store }{shared{mem}} }, mem.Delete)
	}
}

// broken is a memory store with one planted fault.
type broken struct {
	shared
	swap func(context.Context, *memstore.Store, store.SwapRequest) (store.SwapResult, error)
	read func(*store.Entry)
	// lineage, if set, is called for each Get.
	lineage func() string
	hidden  bool // from Roots
}

func (b broken) Roots(ctx context.Context) ([]string, error) {
	if b.hidden {
		return nil, nil
	}
	return b.shared.Roots(ctx)
}

func (b broken) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	if b.swap == nil {
		return b.shared.Swap(ctx, req)
	}
	return b.swap(ctx, b.Store, req)
}

func (b broken) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	res, err := b.shared.Get(ctx, req)
	if b.read != nil {
		b.read(&res.Entry)
	}
	if b.lineage != nil {
		res.Lineage = b.lineage()
	}
	return res, err
}

func current(ctx context.Context, m *memstore.Store, key string) store.Entry {
	res, _ := m.Get(ctx, store.GetRequest{Key: key})
	return res.Entry
}

func lastWriteWins(ctx context.Context, m *memstore.Store, req store.SwapRequest) (store.SwapResult, error) {
	for {
		req.Version = current(ctx, m, req.Key).Version
		if res, err := m.Swap(ctx, req); !errors.Is(err, store.ErrConflict) {
			return res, err
		}
	}
}

func checkThenWrite(ctx context.Context, m *memstore.Store, req store.SwapRequest) (store.SwapResult, error) {
	if current(ctx, m, req.Key).Version != req.Version {
		return store.SwapResult{}, store.ErrConflict
	}
	time.Sleep(50 * time.Millisecond)
	return lastWriteWins(ctx, m, req)
}

// countsFromOne numbers a key's versions from its creation, as ZooKeeper does.
func countsFromOne() broken {
	counts := map[string]int{}
	return broken{swap: func(ctx context.Context, m *memstore.Store, req store.SwapRequest) (store.SwapResult, error) {
		if current(ctx, m, req.Key).Version == "" {
			counts[req.Key] = 0
		}
		if n, _ := strconv.Atoi(string(req.Version)); n != counts[req.Key] {
			return store.SwapResult{}, store.ErrConflict
		}
		counts[req.Key]++
		res, err := lastWriteWins(ctx, m, req)
		res.Version = store.Version(strconv.Itoa(counts[req.Key]))
		return res, err
	}}
}

func overstatesTTL(ctx context.Context, m *memstore.Store, req store.SwapRequest) (store.SwapResult, error) {
	res, err := m.Swap(ctx, req)
	res.TTL *= 1000
	return res, err
}

func neverReleases(ctx context.Context, m *memstore.Store, req store.SwapRequest) (store.SwapResult, error) {
	asked := req.TTL
	req.TTL = time.Hour
	res, err := m.Swap(ctx, req)
	res.TTL = asked
	return res, err
}

func ignoresContext(_ context.Context, m *memstore.Store, req store.SwapRequest) (store.SwapResult, error) {
	return m.Swap(context.Background(), req)
}

func TestCatchesBrokenStores(t *testing.T) {
	t.Parallel()
	var all sync.WaitGroup
	for _, tc := range []struct {
		fault, check string
		store        broken
	}{
		{"the last write wins", "StaleVersion", broken{swap: lastWriteWins}},
		{"a create is not atomic", "ConcurrentCreate", broken{swap: checkThenWrite}},
		{"a swap is not atomic", "ConcurrentSwap", broken{swap: checkThenWrite}},
		{"versions start again after a delete", "RecreatedKey", countsFromOne()},
		{"the lease is shorter than reported", "Expiry", broken{swap: overstatesTTL}},
		{"a release keeps the lease", "Release", broken{swap: neverReleases}},
		{"the context is ignored", "EndedContext", broken{swap: ignoresContext}},
		{"the value ends with the lease", "Expiry", broken{read: func(e *store.Entry) {
			if !e.Held {
				*e = store.Entry{Key: e.Key}
			}
		}}},
		{"only Get has a lineage", "Lineage", broken{lineage: func() string { return "a" }}},
		{"roots are missing", "Roots", broken{hidden: true}},
		{"long values are cut", "Values", broken{read: func(e *store.Entry) { e.Value = e.Value[:min(len(e.Value), 255)] }}},
	} {
		mem := memstore.New()
		tc.store.shared = shared{mem}
		c := checks[slices.IndexFunc(checks, func(c check) bool { return c.name == tc.check })]
		all.Go(func() {
			var r recorder
			defer func() {
				if r.failure == "" {
					t.Errorf("%s passes a store where %s", tc.check, tc.fault)
				}
				t.Logf("%s: %s", tc.fault, r.failure)
			}()
			runCheck(&r, c, 20*time.Millisecond, func() store.Store { return tc.store }, mem.Delete)
		})
	}
	all.Wait()
}

type recorder struct{ failure string }

func (*recorder) Helper()        {}
func (*recorder) Cleanup(func()) {}
func (r *recorder) Fatalf(format string, args ...any) {
	r.failure = fmt.Sprintf(format, args...)
	runtime.Goexit()
}
