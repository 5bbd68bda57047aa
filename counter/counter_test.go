package counter_test

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

const key = "default/counters/orders"

var quiet = slog.New(slog.DiscardHandler)

func newStore(t *testing.T, start int64) *memstore.Store {
	t.Helper()
	st := memstore.New()
	if _, err := counter.Create(t.Context(), st, "", "orders", start); err != nil {
		t.Fatal(err)
	}
	return st
}

func open(t *testing.T, st store.Store, cfg counter.Config) *counter.Counter {
	t.Helper()
	cfg.Logger = quiet
	c, err := counter.Open(t.Context(), st, "orders", cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func wantNext(t *testing.T, c *counter.Counter, want int64) {
	t.Helper()
	if got, err := c.Next(t.Context()); got != want || err != nil {
		t.Fatalf("Next = %d, %v; want %d", got, err, want)
	}
}

func wantFailure(t *testing.T, c *counter.Counter, want error) {
	t.Helper()
	if got, err := c.Next(t.Context()); !errors.Is(err, want) {
		t.Fatalf("Next = %d, %v; want %v", got, err, want)
	}
}

func read(t *testing.T, st store.Store) store.Entry {
	t.Helper()
	got, err := st.Get(t.Context(), store.GetRequest{Key: key})
	if err != nil {
		t.Fatal(err)
	}
	return got.Entry
}

func overwrite(t *testing.T, st store.Store, value []byte) {
	t.Helper()
	if _, err := st.Swap(t.Context(), store.SwapRequest{Key: key, Version: read(t, st).Version, Value: value}); err != nil {
		t.Fatal(err)
	}
}

func TestOneProcessLeavesNoGap(t *testing.T) {
	for _, size := range []int64{1, 7, 0} {
		c := open(t, newStore(t, 0), counter.Config{MaxBlockSize: size})
		ids := make([]int64, 33)
		for next := int64(0); next < 500; next += 34 {
			wantNext(t, c, next)
			if err := c.Fill(t.Context(), ids); err != nil || ids[0] != next+1 || ids[32] != next+33 {
				t.Fatalf("Fill after %d = %v, %v", next, ids, err)
			}
		}
	}
}

func TestProcessesAndGoroutinesShareNoID(t *testing.T) {
	st := newStore(t, 1)
	var (
		wg  sync.WaitGroup
		mu  sync.Mutex
		all []int64
	)
	for range 4 {
		c := open(t, st, counter.Config{BlockSize: 3, MaxBlockSize: 50, Timeout: time.Hour})
		for range 4 {
			wg.Go(func() {
				var mine, leased []int64
				for i := range 100 {
					id, nextErr := c.Next(t.Context())
					batch := make([]int64, i%20)
					b, leaseErr := c.Lease(t.Context(), 2)
					if err := errors.Join(nextErr, leaseErr, c.Fill(t.Context(), batch)); err != nil || b.Len() != 2 {
						t.Errorf("block %v: %v", b, err)
					}
					mine, leased = append(append(mine, id), batch...), append(leased, b.First, b.Last)
				}
				if !slices.IsSorted(mine) {
					t.Error("one caller's IDs do not rise")
				}
				mu.Lock()
				defer mu.Unlock()
				all = slices.Concat(all, mine, leased)
			})
		}
	}
	wg.Wait()
	slices.Sort(all)
	if issued, distinct := len(all), len(slices.Compact(all)); distinct != issued {
		t.Errorf("%d IDs, %d distinct", issued, distinct)
	}
}

func TestTheEndOfInt64IsNotWrapped(t *testing.T) {
	st := newStore(t, math.MaxInt64-1)
	c := open(t, st, counter.Config{})
	wantNext(t, c, math.MaxInt64-1)
	wantNext(t, c, math.MaxInt64)
	wantFailure(t, c, counter.ErrExhausted)
	if _, err := counter.Raise(t.Context(), st, "", "orders", math.MaxInt64); !errors.Is(err, counter.ErrLowered) {
		t.Errorf("Raise: %v", err)
	}
	if infos, err := counter.List(t.Context(), st, ""); err != nil || !infos[0].Exhausted || infos[0].Next != math.MaxInt64 {
		t.Errorf("List = %v, %v", infos, err)
	}
}

func second[T any](_ T, err error) error { return err }

func TestCreateRaiseAndList(t *testing.T) {
	ctx, st := t.Context(), newStore(t, 100)
	for i, c := range []struct{ got, want error }{
		{second(counter.Create(ctx, st, "Default", " ORDERS\r\n", 1)), counter.ErrExists},
		{second(counter.Open(ctx, st, "ordres", counter.Config{})), counter.ErrNotFound},
		{second(counter.Open(ctx, st, "orders", counter.Config{Namespace: "other"})), counter.ErrNotFound},
		{second(counter.Raise(ctx, st, "", "ordres", 5)), counter.ErrNotFound},
		{second(counter.Raise(ctx, st, "", "orders", 99)), counter.ErrLowered},
		{second(counter.Raise(ctx, st, "", "orders", 100)), nil},
		{second(counter.Raise(ctx, st, "", "Orders", 500)), nil},
		{second(counter.Create(ctx, st, "", "invoices", 0)), nil},
		{second(counter.Create(ctx, st, "other", "users", 1)), firn.ErrNoNamespace},
		{second(firn.CreateNamespace(ctx, st, firn.NamespaceConfig{Name: "other"})), nil},
		{second(counter.Create(ctx, st, "other", "users", 1)), nil},
	} {
		if !errors.Is(c.got, c.want) {
			t.Errorf("call %d: %v, want %v", i, c.got, c.want)
		}
	}
	want := []counter.Info{{Name: "invoices"}, {Name: "orders", Next: 500}}
	if got, err := counter.List(ctx, st, ""); err != nil || !slices.Equal(got, want) {
		t.Errorf("List = %v, %v", got, err)
	}
	wantNext(t, open(t, st, counter.Config{}), 500)
}

func TestBadArgumentsAreRefused(t *testing.T) {
	ctx, st := t.Context(), newStore(t, 1)
	c := open(t, st, counter.Config{})
	var (
		noContext context.Context
		noCounter *counter.Counter
		zero      counter.Counter
	)
	for i, err := range []error{
		second(counter.Create(ctx, st, "", "a b", 1)),
		second(counter.Create(ctx, st, "a b", "a", 1)),
		second(counter.Create(ctx, st, "", "", 1)),
		second(counter.Create(ctx, st, "", "a", -1)),
		second(counter.Create(ctx, nil, "", "a", 1)),
		second(counter.Raise(ctx, st, "", "orders", math.MinInt64)),
		second(counter.List(noContext, st, "")),
		second(counter.New(nil, "a", counter.Config{})),
		second(counter.Open(ctx, st, "orders", counter.Config{BlockSize: -1})),
		second(counter.Open(ctx, st, "orders", counter.Config{BlockSize: counter.MaxBlockSize + 1})),
		second(counter.Open(ctx, st, "orders", counter.Config{BlockSize: 10, MaxBlockSize: 9})),
		second(counter.Open(ctx, st, "orders", counter.Config{Timeout: 10})),
		second(c.Lease(ctx, 0)),
		second(c.Lease(ctx, counter.MaxBlockSize+1)),
		second(c.Next(noContext)),
		second(noCounter.Next(ctx)),
		second(zero.Next(ctx)),
		second(zero.Lease(ctx, 1)),
	} {
		if !errors.Is(err, counter.ErrInvalid) {
			t.Errorf("call %d: %v", i, err)
		}
	}
	if err := errors.Join(noCounter.Close(), zero.Close(), c.Fill(ctx, nil)); err != nil {
		t.Error(err)
	}
	wantNext(t, c, 1)
}

func TestAnUnreadableRecordIsLeftAlone(t *testing.T) {
	ctx, st := t.Context(), newStore(t, 1)
	c := open(t, st, counter.Config{})
	const later = `{"format":4}`
	overwrite(t, st, []byte(later))
	infos, err := counter.List(ctx, st, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{
		second(c.Next(ctx)), infos[0].Err,
		second(counter.Raise(ctx, st, "", "orders", 5)),
		second(counter.Create(ctx, st, "", "orders", 5)),
	} {
		if !errors.Is(err, firn.ErrBadRecord) || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("error %v", err)
		}
	}
	if got := read(t, st).Value; string(got) != later {
		t.Errorf("the record became %s", got)
	}
}

func TestNextAllocatesNothing(t *testing.T) {
	c := open(t, newStore(t, 1), counter.Config{BlockSize: 10_000})
	wantNext(t, c, 1)
	if allocs := testing.AllocsPerRun(500, func() { _, _ = c.Next(t.Context()) }); allocs != 0 {
		t.Errorf("%v allocations", allocs)
	}
}
