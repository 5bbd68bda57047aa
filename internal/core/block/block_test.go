package block

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/internal/testkit/lossystore"
	"github.com/firnid/firn/store"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

var quiet = slog.New(slog.DiscardHandler)

func storesOf(st store.Store) *replica.Set {
	return replica.New(st, replica.Options{Host: host.NewSystem(), Name: "ns", Logger: quiet})
}

func ledgerOn(t *testing.T, st store.Store) *Ledger {
	l := NewLedger(Place{Host: host.NewSystem(), Store: st, Namespace: "ns", Name: "orders", Logger: quiet, Timeout: time.Second})
	t.Cleanup(l.Close)
	return l
}

// strictPair returns two members that have a strict counter.
func strictPair(t *testing.T) (a, b *lossystore.Store) {
	a, b = lossystore.New(), lossystore.New()
	both := replica.NewPair(a, b)
	must(0, storesOf(both).Create(t.Context(), layout.Default, 0))
	must(ledgerOn(t, both).Create(t.Context(), time.Second, Spec{Start: 1, Strict: true}))
	return a, b
}

func TestStrictServersTakeTurns(t *testing.T) {
	const servers, length = 8, 4 * time.Second
	for name, rests := range map[string][]time.Duration{
		"all busy":           make([]time.Duration, servers),
		"one lightly loaded": append(make([]time.Duration, servers-1), 700*time.Millisecond),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				a, b := strictPair(t)
				numbers, slowest := make([][]int64, servers), make([]time.Duration, servers)
				var running sync.WaitGroup
				for i := range servers {
					ownA, ownB := a.Another(), b.Another()
					// No two servers are quite as far from the stores.
					ownA.Latency, ownB.Latency = 5*time.Millisecond+time.Duration(i)*100*time.Microsecond, 5*time.Millisecond
					var d Dispenser
					d.Init(Config{
						Host: host.NewSystem(), Source: ledgerOn(t, replica.NewPair(ownA, ownB)).Lease,
						Name: "orders", MinSize: 1, MaxSize: 1, Timeout: 3 * time.Second, Alert: func(alert.Event) {},
					})
					d.Start(true, 0)
					running.Go(func() {
						defer d.Close()
						for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(rests[i]) {
							began := time.Now()
							n, err := d.Next(t.Context())
							if err != nil {
								t.Errorf("server %d: %v", i, err)
							}
							numbers[i], slowest[i] = append(numbers[i], n), max(slowest[i], time.Since(began))
						}
					})
				}
				running.Wait()

				all := slices.Sorted(slices.Values(slices.Concat(numbers...)))
				if last := all[len(all)-1]; last != int64(len(all)) || len(slices.Compact(all)) != int(last) {
					t.Errorf("%d calls reached %d", len(all), last)
				}
				var turns []int
				for i, own := range numbers {
					if rests[i] == 0 {
						turns = append(turns, len(own))
					}
				}
				t.Logf("%d numbers, turns %v, slowest calls %v", len(all), turns, slowest)
				if slices.Max(turns) > 2*slices.Min(turns) {
					t.Errorf("the busy servers had %v turns", turns)
				}
			})
		})
	}
}

func TestAWriteThatDiedHalfWayHoldsOthersUpOnlyUntilItsTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := strictPair(t)
		dying := b.Another()
		dying.BeforeSwap = func(store.SwapRequest) error { return lossystore.ErrDown }
		if _, err := ledgerOn(t, replica.NewPair(a, dying)).Lease(t.Context(), 1); err == nil {
			t.Fatal("one store's word was taken")
		}
		began := time.Now()
		got := must(ledgerOn(t, replica.NewPair(a, b)).Lease(t.Context(), 1))
		if waited := time.Since(began); got.First != 2 || waited < time.Second || waited > 2*time.Second {
			t.Errorf("got %v after %v", got, waited)
		}
	})
}

func TestAnEditDuringAWriteCostsNoNumber(t *testing.T) {
	a, b := strictPair(t)
	slow := b.Another()
	slow.BeforeSwap = func(store.SwapRequest) error {
		slow.BeforeSwap = nil
		other := storesOf(replica.NewPair(a, b))
		other.NoteTTL(time.Minute)
		_, err := other.Sync(context.Background())
		return err
	}
	before := a.Writes.Load()
	if got := must(ledgerOn(t, replica.NewPair(a, slow)).Lease(t.Context(), 1)); got.First != 1 || a.Writes.Load()-before != 3 {
		t.Errorf("got %v after %d writes; want two of the counter and one of the settings", got, a.Writes.Load()-before)
	}
}

func TestAGuessFollowsThePace(t *testing.T) {
	const now = layout.Millis(1_800_000_000_000)
	// A thousand numbers a second, for an hour since the backup.
	var usage record.Usage
	at := now.Add(-time.Hour - time.Minute)
	for range 60 {
		at = at.Add(time.Second)
		usage = used(usage, 1000, 1000, at)
	}
	if got, lost := Guess(0, usage, now), int64(1000*3600); got < 9*lost || got > 11*lost {
		t.Errorf("the guess is %d, and %d were lost", got, lost)
	}
	if got := Guess(math.MaxInt64-5, usage, now); got != math.MaxInt64 {
		t.Errorf("at the end the guess is %d", got)
	}
}

func TestAboveCoversTheBlocksInHand(t *testing.T) {
	usage := record.Usage{Written: 1, Block: 10}
	for _, c := range []struct {
		rec           record.Counter
		highest, want int64
	}{
		{record.Counter{Ceiling: 5, Strict: true}, 70, 70},
		{record.Counter{Ceiling: 90, Strict: true}, 70, 90},
		{record.Counter{Ceiling: 70, Usage: usage}, 70, 100_000_070},
		{record.Counter{Ceiling: 90, Usage: record.Usage{Block: 5_000_000}}, 70, 500_000_090},
		{record.Counter{Ceiling: -1, Usage: usage}, math.MaxInt64, math.MaxInt64},
	} {
		if got := Above(c.rec, c.highest); got != c.want {
			t.Errorf("%+v with %d in use gave %d, want %d", c.rec, c.highest, got, c.want)
		}
	}
}
