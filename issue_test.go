package firn_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
)

// This one runs on real threads and real time, which the simulation cannot.
func TestConcurrentCallsAcrossRenewalsAndClose(t *testing.T) {
	st := newLink()
	var all []firn.ID
	for range 3 {
		gen := open(t, st, firn.Config{Layout: must(firn.ParseLayout("time=41,worker=2,sequence=7")), Lanes: 3, TTL: 60 * time.Millisecond})
		got := make([][]firn.ID, 8)
		var callers sync.WaitGroup
		for caller := range got {
			callers.Go(func() {
				var err error
				for ids := make([]firn.ID, 1+caller%2*caller*20); !errors.Is(err, firn.ErrClosed); {
					if len(ids) == 1 {
						ids[0], err = gen.Next(t.Context())
					} else {
						err = gen.Fill(t.Context(), ids)
					}
					if err == nil {
						got[caller] = append(got[caller], ids...)
					}
				}
			})
		}
		for n := gen.Status().Counts; n.Renewals < 12 || n.Issued < 10_000; n = gen.Status().Counts {
			time.Sleep(time.Millisecond)
		}
		_ = gen.Close()
		callers.Wait()
		for _, ids := range got {
			wantRising(t, ids...)
			all = append(all, ids...)
		}
	}
	slices.Sort(all)
	wantRising(t, all...)
}

func TestSaturationUsesEveryTickAndSleeps(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for _, lanes := range []int{1, 16} {
			gen, began := open(t, newLink(), firn.Config{Lanes: lanes}), time.Now()
			ids := fill(t, gen, 10*4096*lanes)
			wantRising(t, ids...)
			// Virtual time passes only while every goroutine sleeps.
			if took := time.Since(began); took < 9*time.Millisecond || took > 10*time.Millisecond {
				t.Errorf("%d lanes: ten ticks' worth took %v", lanes, took)
			}
			if last := fields(ids[len(ids)-1]).Time; last.After(time.Now()) {
				t.Errorf("an ID has the future time %v", last)
			}
			if n := gen.Status().Counts; n.Issued != uint64(len(ids)) || n.Exhaustions < 9 || n.Waits < 9 {
				t.Errorf("counts are %+v after %d IDs", n, len(ids))
			}
		}
	})
}

func TestOverrunSleepLosesNoTick(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		gen := open(t, newLink(), firn.Config{})
		useUpTick := func() firn.Fields {
			for {
				if f := fields(next(t, gen)); f.Sequence == 4095 {
					return f
				}
			}
		}
		full := useUpTick()
		time.Sleep(5 * time.Millisecond)
		if f := fields(next(t, gen)); f.Time != full.Time.Add(time.Millisecond) || f.Sequence != 0 {
			t.Errorf("after %+v came %+v, not the next tick in turn", full, f)
		}
		useUpTick()
		time.Sleep(12 * time.Millisecond)
		if f := fields(next(t, gen)); !f.Time.Equal(time.Now()) {
			t.Errorf("at %v an ID has the stale time %v", time.Now(), f.Time)
		}
	})
}

func TestLowRatesSpreadEvenly(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const draws = 50_000
		gen, pauses := open(t, newLink(), firn.Config{}), rand.New(rand.NewPCG(1, 2))
		counts := map[int][]float64{16: make([]float64, 16), 1024: make([]float64, 1024)}
		for range draws {
			time.Sleep(time.Duration(2+pauses.IntN(3)) * time.Millisecond)
			id := next(t, gen)
			for n := range counts {
				counts[n][id%firn.ID(n)]++
			}
		}
		// An even spread passes these limits all but once in 10^12 runs.
		for n, limit := range map[int]float64{16: 95, 1024: 1400} {
			chiSquare, want := 0.0, draws/float64(n)
			for _, got := range counts[n] {
				chiSquare += (got - want) * (got - want) / want
			}
			if chiSquare > limit {
				t.Errorf("id %% %d has chi-square %.0f, above %.0f", n, chiSquare, limit)
			}
		}
		if issued := gen.Status().Counts.Issued; issued != draws {
			t.Errorf("counted %d IDs of %d", issued, draws)
		}
	})
}

func TestBatchesDoNotStarveSingleCalls(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		gen := open(t, newLink(), firn.Config{Layout: must(firn.ParseLayout("js53"))})
		for range 16 {
			go func() {
				for ids := make([]firn.ID, 1000); gen.Fill(t.Context(), ids) == nil; {
					continue
				}
			}()
		}
		for range 100 {
			time.Sleep(1300 * time.Microsecond)
			began := time.Now()
			next(t, gen)
			if waited := time.Since(began); waited > 2*time.Millisecond {
				t.Fatalf("one ID took %v", waited)
			}
		}
	})
}

func TestCallsDoNotAllocate(t *testing.T) {
	gen, ctx, ids := open(t, newLink(), firn.Config{Lanes: 64}), t.Context(), make([]firn.ID, 100)
	if allocs := testing.AllocsPerRun(5000, func() {
		must(gen.Next(ctx))
		must(0, gen.Fill(ctx, ids))
	}); allocs != 0 {
		t.Errorf("%v allocations a call", allocs)
	}
}

func TestFailedFillLeavesNoIDs(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		gen, ids := open(t, newLink(), firn.Config{}), make([]firn.ID, 100_000)
		ctx, cancel := context.WithTimeout(t.Context(), 3500*time.Microsecond)
		defer cancel()
		wantError(t, gen.Fill(ctx, ids), context.DeadlineExceeded, "sequence is used up")
		if slices.Max(ids) != 0 {
			t.Error("the slice still has IDs")
		}
	})
}

func TestEveryLayoutIssues(t *testing.T) {
	specs := append(firn.Presets(),
		"time=31,worker=4,sequence=8,tick=1s", "time=20,sequence=12,worker=4,tick=1m", "time=63,sequence=0",
		"time=16,worker=17,sequence=30,tick=24h", "time=50,worker=3,sequence=10,epoch=0001-01-01", "time=33,worker=30,sequence=0,tick=7ms")
	for _, spec := range specs {
		t.Run(spec, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				l := must(firn.ParseLayout(spec))
				gen := open(t, newLink(), firn.Config{Layout: l})
				ids := append(fill(t, gen, 600), next(t, gen))
				wantRising(t, ids...)
				f := must(l.Decode(ids[600]))
				if age := time.Since(f.Time); age < 0 || age >= l.Tick() || f.Worker != gen.Status().Lanes[0].Worker {
					t.Errorf("at %v on %+v the last ID has %+v", time.Now(), gen.Status().Lanes, f)
				}
			})
		})
	}
}

func TestZeroIsNeverIssued(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		l := must(firn.ParseLayout("time=41,worker=1,sequence=1,epoch=2026-06-01"))
		if id := next(t, open(t, newLink(), firn.Config{Layout: l, WorkerRange: firn.Workers(0, 0)})); id != 1 {
			t.Errorf("the epoch's first ID is %d", id)
		}
	})
}

func TestUnopenedGenerator(t *testing.T) {
	for _, gen := range []*firn.Generator{nil, {}} {
		_, err := gen.Next(t.Context())
		for _, err := range []error{err, gen.Fill(t.Context(), make([]firn.ID, 1)), gen.Status().Err} {
			wantError(t, err, nil, "firn.Open")
		}
	}
}

func TestNilContext(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		var none context.Context
		st := newLink()
		_, openErr := firn.Open(none, st, firn.Config{})
		_, inspectErr := firn.Inspect(none, st, "")
		_, changeErr := firn.SetLayout(none, st, firn.LayoutChange{})
		// More IDs than one tick has, since only a wait consults the context.
		fillErr := open(t, st, firn.Config{}).Fill(none, make([]firn.ID, 5000))
		for _, err := range []error{openErr, inspectErr, changeErr, fillErr} {
			wantError(t, err, nil, "context is nil")
		}
	})
}
