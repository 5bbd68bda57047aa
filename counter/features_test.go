package counter_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func named(t *testing.T, st store.Store, name string, cfg counter.Config) *counter.Counter {
	t.Helper()
	cfg.Logger = quiet
	c := must(counter.Open(t.Context(), st, name, cfg))
	t.Cleanup(func() { c.Close() })
	return c
}

// unreplicated shows every write and acknowledges none, as a primary without its standby does.
type unreplicated struct{ store.Store }

func (u unreplicated) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	_, err := u.Store.Swap(ctx, req)
	return store.SwapResult{}, errors.Join(err, errDown)
}

func TestAReadIsNoAcknowledgement(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := unreplicated{newStore(t, 1)}
		for range 2 {
			for _, err := range []error{
				second(counter.Create(t.Context(), st, "", "users", 1)), second(counter.Raise(t.Context(), st, "", "orders", 5000)),
			} {
				if !errors.Is(err, counter.ErrUnavailable) {
					t.Errorf("got %v", err)
				}
			}
		}
	})
}

func TestAReserveOutlastsItsOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := &flaky{Store: newStore(t, 1)}
		c := open(t, st, counter.Config{BlockSize: 100, Reserve: 10 * time.Minute})
		if s := c.Status(); s.InHand != 100 || s.Issued != 0 {
			t.Fatalf("before its first call: %+v", s)
		}
		for id := range int64(50 * (60 + 600)) {
			if id == 50*60 {
				if st.down.Store(true); c.Status().Lasts < 10*time.Minute || c.Status().Lasts > 20*time.Minute {
					t.Errorf("as the outage begins: %+v", c.Status())
				}
			}
			wantNext(t, c, id+1)
			time.Sleep(20 * time.Millisecond)
		}
		if s := c.Status(); s.Err != nil || s.Issued != 33_000 || s.LeaseFailures == 0 {
			t.Errorf("as it ends: %+v", s)
		}
	})
}

type counted struct {
	store.Store
	swaps atomic.Int32
}

func (c *counted) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	c.swaps.Add(1)
	time.Sleep(time.Millisecond)
	return c.Store.Swap(ctx, req)
}

func TestAStrictCounterLeavesNoGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := &counted{Store: memstore.New()}
		must(counter.Define(t.Context(), st, "", "orders", counter.Definition{Start: 1, Strict: true}))
		a, b := open(t, st, counter.Config{}), open(t, st, counter.Config{})
		for i, c := range []*counter.Counter{a, b, b, a} {
			wantNext(t, c, int64(i+1))
		}

		st.swaps.Store(0)
		ids := make([]int64, 200)
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() { must(0, []*counter.Counter{a, b}[i%2].Fill(t.Context(), ids[2*i:2*i+2])) })
		}
		callers.Wait()
		if slices.Sort(ids); ids[0] != 5 || ids[199] != 204 || len(slices.Compact(ids)) != 200 || st.swaps.Load() > 20 {
			t.Errorf("%d writes gave %v", st.swaps.Load(), ids)
		}
		a.Close()
		wantFailure(t, a, firn.ErrClosed)
		wantNext(t, open(t, st, counter.Config{}), 205)
	})
}

func TestFamilies(t *testing.T) {
	ctx, st := t.Context(), memstore.New()
	must(counter.Define(ctx, st, "", "Invoices:*", counter.Definition{Start: 100, Strict: true, MaxKeys: 2}))
	first := named(t, st, "invoices:2026-12-25", counter.Config{})
	if s := first.Status(); !s.Unstarted || !s.Strict || len(must(counter.List(ctx, st, ""))) != 1 {
		t.Errorf("opening has started it: %+v", s)
	}
	wantNext(t, first, 100)
	wantNext(t, named(t, st, "invoices:tenant:4.2", counter.Config{}), 100)
	wantNext(t, named(t, st, "INVOICES:2026-12-25", counter.Config{}), 101)
	for name, want := range map[string]error{"invoices:third": counter.ErrExhausted, "invoice:1": counter.ErrNotFound, "invoices:*": counter.ErrInvalid} {
		if _, err := counter.Open(ctx, st, name, counter.Config{}); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", name, err, want)
		}
	}

	must(counter.Retire(ctx, st, "", "invoices:*"))
	wantFailure(t, first, firn.ErrRetired)
	if _, err := counter.Create(ctx, st, "", "invoices:2026-12-25", 1); !errors.Is(err, counter.ErrExists) {
		t.Errorf("a retired name could start again: %v", err)
	}
	must(counter.Revive(ctx, st, "", "invoices:*"))
	if wantNext(t, first, 102); must(counter.Inspect(ctx, st, "", "invoices:*")).Keys != 2 {
		t.Error("the family has lost count")
	}
}

// promoted reports a lineage.
type promoted struct {
	store.Store
	lineage string
}

func (p promoted) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	res, err := p.Store.Get(ctx, req)
	res.Lineage = p.lineage
	return res, err
}

func TestBreakPolicies(t *testing.T) {
	ctx, mem := t.Context(), newStore(t, 1)
	before, after := promoted{mem, "first"}, promoted{mem, "second"}
	must(open(t, before, counter.Config{}).Lease(ctx, 10))
	wantNext(t, open(t, before, counter.Config{BlockSize: 100}), 11)

	wantNext(t, open(t, after, counter.Config{BlockSize: 100, OnBreak: counter.Ignore}), 111)
	if _, err := counter.Open(ctx, after, "orders", counter.Config{Logger: quiet}); !errors.Is(err, firn.ErrSetBack) {
		t.Errorf("by default: %v", err)
	}
	skipped := must(open(t, after, counter.Config{BlockSize: 100, OnBreak: counter.Skip}).Next(ctx))
	if skipped < 110_211 {
		t.Errorf("it has skipped only to %d", skipped)
	}
	wantNext(t, open(t, after, counter.Config{BlockSize: 100}), skipped+100)
}

func TestALossThatAGeneratorFindsReachesTheCounters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)))
		st := newStore(t, 1)
		gen := must(firn.Open(t.Context(), st, firn.Config{WorkerRange: firn.Workers(0, 0), Logger: quiet}))
		defer gen.Close()
		c := open(t, st, counter.Config{BlockSize: 10_000})
		wantNext(t, c, 1)
		st.Delete("default/workers/0")
		time.Sleep(11 * time.Second)
		wantFailure(t, c, counter.ErrSetBack)
	})
}

func TestRecover(t *testing.T) {
	ctx, st := t.Context(), newStore(t, 1)
	operator := admin.Target{Host: host.NewSystem(), Store: st, Namespace: "default", Logger: quiet}
	if _, err := operator.Recover(ctx, admin.Recovery{Highest: map[string]int64{"oders": 5}}); !errors.Is(err, counter.ErrNotFound) {
		t.Errorf("a typo gave %v", err)
	}
	known := admin.Recovery{Highest: map[string]int64{"orders": 7_000_000}, DryRun: true}
	plan := must(operator.Recover(ctx, known))
	if next := must(counter.Inspect(ctx, st, "", "orders")).Next; next != 1 || plan.Counters[0].To != 107_000_000 {
		t.Errorf("a dry run left %d, and planned %+v", next, plan)
	}
	known.DryRun = false
	must(operator.Recover(ctx, known))
	wantNext(t, open(t, st, counter.Config{OnBreak: counter.Stop}), 107_000_001)
}

func TestACounterIsASource(t *testing.T) {
	src, ids := open(t, newStore(t, 7), counter.Config{}).AsSource(), make([]firn.ID, 2)
	if must(0, src.Fill(t.Context(), ids)); !slices.Equal(append(ids, must(src.Next(t.Context()))), []firn.ID{7, 8, 9}) {
		t.Errorf("got %v", ids)
	}
}
