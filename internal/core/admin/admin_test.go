package admin

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firnid/firn/internal/core/errs"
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

var wide = must(layout.Parse("wide"))

func on(stores ...store.Store) Target {
	t := Target{Host: host.NewSystem(), Store: stores[0], Namespace: "ns", Logger: slog.New(slog.DiscardHandler)}
	if len(stores) == 2 {
		t.Store = replica.NewPair(stores[0], stores[1])
	}
	return t
}

// withKeys returns a store that has a namespace with some counters.
func withKeys(tb testing.TB, keys int) *lossystore.Store {
	st := lossystore.NewWithLineage()
	must(on(st).Create(tb.Context(), layout.Layout{}, 0))
	for i := range keys {
		key, name := record.CounterKey("ns", fmt.Sprint("orders:", i))
		st.Put(key, string(record.Counter{Ceiling: int64(i), Stamp: "s", Name: name}.Encode()))
	}
	return st
}

func settingsIn(t *testing.T, target Target) replica.View {
	view, _, err := target.Inspect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return view
}

func wantError(t *testing.T, err, cause error, words string) {
	t.Helper()
	if err == nil || cause != nil && !errors.Is(err, cause) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %v with %q", err, cause, words)
	}
}

func inJune(t *testing.T, test func(*testing.T)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2026, time.June, 1, 0, 0, 0, 0, time.UTC)))
		test(t)
	})
}

// sweeps times each command that goes through every record, at 5 ms from the stores.
func sweeps(tb testing.TB, keys int, logger *slog.Logger) map[string]time.Duration {
	ctx, a, b := tb.Context(), withKeys(tb, keys), lossystore.New()
	a.Latency, b.Latency = 5*time.Millisecond, 5*time.Millisecond
	both, took := on(a, b), map[string]time.Duration{}
	both.Logger = logger
	timed := func(name string, command func() error) {
		began := time.Now()
		if err := command(); err != nil {
			tb.Fatal(name, err)
		}
		took[name] = time.Since(began)
	}
	recovery := func(target Target, r Recovery) func() error {
		return func() error {
			_, err := target.Recover(ctx, r)
			return err
		}
	}
	timed("require", func() error { return both.RequireWitness(ctx) })
	a.Wipe()
	timed("recover", recovery(both, Recovery{}))
	// The drop has to copy every record, as it does after a loss that nobody noticed.
	for key := range a.Values() {
		if strings.Contains(key, "/named/") {
			a.Delete(key)
		}
	}
	timed("drop", func() error { return both.DropWitness(ctx, Drop{}) })
	timed("guess", recovery(on(a), Recovery{Guess: true}))
	if left := len(must(on(a).Counters(ctx))); left != keys {
		tb.Errorf("%d of %d counters are left", left, keys)
	}
	return took
}

// The time is virtual, so this counts round trips. The benchmark has the processor's share too.
func TestSweepsOverlapTheirWritesAndShowProgress(t *testing.T) {
	inJune(t, func(t *testing.T) {
		const keys = 640
		for name, took := range sweeps(t, keys, slog.New(slog.DiscardHandler)) {
			if took > keys*5*time.Millisecond/8 {
				t.Errorf("%s took %v", name, took)
			}
		}
		a, b := withKeys(t, keys), lossystore.New()
		b.Latency = 200 * time.Millisecond
		var log strings.Builder
		slow := on(a, b)
		slow.Logger = slog.New(slog.NewTextHandler(&log, nil))
		must(0, slow.RequireWitness(t.Context()))
		if !strings.Contains(log.String(), "of=640") {
			t.Errorf("the log is %q", &log)
		}
	})
}

func BenchmarkSweeps(b *testing.B) {
	for _, keys := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			for b.Loop() {
				for name, took := range sweeps(b, keys, slog.New(slog.DiscardHandler)) {
					b.ReportMetric(took.Seconds(), name+"-s")
				}
			}
		})
	}
}

func TestEachCommandIsFinishedByRunningItAgain(t *testing.T) {
	type command func(*testing.T, Target) error
	require := func(t *testing.T, target Target) error { return target.RequireWitness(t.Context()) }
	for name, c := range map[string]struct {
		run  command
		done func(replica.View) bool
	}{
		"require": {require, replica.View.Witnessed},
		"drop": {
			func(t *testing.T, target Target) error { return target.DropWitness(t.Context(), Drop{}) },
			func(v replica.View) bool { return !v.Paired() },
		},
		"layout": {
			func(t *testing.T, target Target) error {
				_, err := target.Change(t.Context(), Change{Layout: wide})
				return err
			},
			func(v replica.View) bool { return v.Last().Layout == wide },
		},
		"reserve": {
			func(t *testing.T, target Target) error {
				_, err := target.Reserve(t.Context(), Reserve{For: "eu"})
				return err
			},
			func(v replica.View) bool { return len(v.Last().Reservations) == 1 },
		},
	} {
		for survives, failed := int64(0), true; failed; survives++ {
			inJune(t, func(t *testing.T) {
				a, b := withKeys(t, 1), lossystore.New()
				if name != "require" {
					must(0, require(t, on(a, b)))
				}
				dyingA, dyingB := a.Another(), b.Another()
				dyingA.BeforeSwap = func(store.SwapRequest) error {
					if dyingA.Writes.Load()+dyingB.Writes.Load() > survives {
						return lossystore.ErrDown
					}
					return nil
				}
				dyingB.BeforeSwap = dyingA.BeforeSwap
				failed = c.run(t, on(dyingA, dyingB)) != nil
				err := c.run(t, on(a, b))
				if v := settingsIn(t, on(a)); err != nil || !c.done(v) || v.Pending.Kind != record.NoChange || v.Break.At != 0 {
					t.Errorf("%s that died after %d writes: %v, and %+v", name, survives, err, v)
				}
			})
		}
	}
}

func TestAStaleDropLeavesAStoreThatHasJoinedAgain(t *testing.T) {
	a, b := withKeys(t, 1), lossystore.New()
	must(0, on(a, b).RequireWitness(t.Context()))
	slow := a.Another()
	slow.BeforeList = func(store.ListRequest) {
		slow.BeforeList = nil
		must(0, on(a, b).DropWitness(t.Context(), Drop{}))
		must(0, on(a, b).RequireWitness(t.Context()))
	}
	wantError(t, on(slow, b).DropWitness(t.Context(), Drop{}), errs.ErrWitness, "another command")
	if v := settingsIn(t, on(a, b)); !v.Witnessed() {
		t.Errorf("got %+v", v)
	}
}

func TestTwoDropsNeverLeaveNoStore(t *testing.T) {
	a, b := withKeys(t, 1), lossystore.New()
	must(0, on(a, b).RequireWitness(t.Context()))
	slow := a.Another()
	slow.BeforeList = func(store.ListRequest) {
		if settingsIn(t, on(a)).Pending.Kind != record.DropStore {
			return
		}
		slow.BeforeList = nil
		wantError(t, on(b, a).DropWitness(t.Context(), Drop{}), errs.ErrWitness, "the other store that is being dropped")
	}
	must(0, on(slow, b).DropWitness(t.Context(), Drop{}))
	wantError(t, on(b, a).DropWitness(t.Context(), Drop{}), errs.ErrWitness, "the only one")
	wantError(t, on(b).DropWitness(t.Context(), Drop{Force: true}), errs.ErrWitness, "has left this store")
}

func TestARecoveryDoesNotSpeakForALaterLoss(t *testing.T) {
	st := withKeys(t, 1)
	st.FailOver()
	slow := st.Another()
	slow.BeforeSwap = func(req store.SwapRequest) error {
		if strings.Contains(req.Key, "/named/") {
			slow.BeforeSwap = nil
			st.FailOver()
		}
		return nil
	}
	_, err := on(slow).Recover(t.Context(), Recovery{NothingLost: true})
	wantError(t, err, errs.ErrSetBack, "again during the recovery")
	if v, c := settingsIn(t, on(st)), must(on(st).Counter(t.Context(), "orders:0")); !v.Break.Open() || c.Follows(v.Break) {
		t.Errorf("got %+v after %+v", c, v.Break)
	}
}

func TestADryRunWritesNothing(t *testing.T) {
	inJune(t, func(t *testing.T) {
		a, b := withKeys(t, 1), lossystore.New()
		must(0, on(a, b).RequireWitness(t.Context()))
		a.FailOver()
		before, empty := a.Values(), lossystore.New()
		must(0, on(a, b).DropWitness(t.Context(), Drop{DryRun: true}))
		must(0, on(a).DropWitness(t.Context(), Drop{DryRun: true, Force: true}))
		must(on(a, b).Change(t.Context(), Change{Layout: wide, DryRun: true}))
		must(on(a, b).Recover(t.Context(), Recovery{Guess: true, DryRun: true}))
		plan := must(on(a, empty).Recover(t.Context(), Recovery{DryRun: true}))
		if !maps.Equal(a.Values(), before) || empty.Writes.Load() != 0 || plan.Replaces != "the witness" {
			t.Errorf("got %+v, and %v", plan, a.Values())
		}
	})
}

func TestAChangeOfLayoutWaitsForItsReaders(t *testing.T) {
	inJune(t, func(t *testing.T) {
		target := on(withKeys(t, 0))
		must(target.SetReader(t.Context(), "reports", true))
		must(target.Change(t.Context(), Change{Floor: 5}))
		_, err := target.Change(t.Context(), Change{Layout: wide})
		wantError(t, err, nil, `"reports"`)
		must(target.Change(t.Context(), Change{Layout: wide, Databases: []string{"reports"}}))
		if v := must(target.SetReader(t.Context(), "reports", false)); v.Readers != nil {
			t.Errorf("got %+v", v)
		}
	})
}
