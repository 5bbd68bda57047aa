package firn_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
)

// narrow has 16 workers of 16 IDs a millisecond.
var narrow = must(firn.ParseLayout("time=41,worker=4,sequence=4"))

func TestLanesFollowDemand(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		gen := open(t, newLink(), firn.Config{Layout: narrow, MaxLanes: 8})
		keepIssuing(t, time.Minute, gen)
		if lanes := gen.Status().Lanes; len(lanes) != 1 {
			t.Errorf("a quiet generator has %d lanes", len(lanes))
		}
		began := time.Now()
		wantRising(t, fill(t, gen, 128_000)...)
		if took, lanes := time.Since(began), gen.Status().Lanes; took > 1100*time.Millisecond || len(lanes) != 8 {
			t.Errorf("a second's work for 8 lanes took %v on %d", took, len(lanes))
		}
		keepIssuing(t, 61*time.Second, gen)
		if lanes := gen.Status().Lanes; len(lanes) != 1 {
			t.Errorf("a minute after the burst it has %d lanes", len(lanes))
		}
	})
}

func TestLanesOnDemandMakeRoomForNewcomers(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		hog := open(t, st, firn.Config{Layout: must(firn.ParseLayout("time=41,worker=3,sequence=1,tick=100ms")), MaxLanes: 8})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go func() { _ = hog.Fill(ctx, make([]firn.ID, 1e5)) }()
		time.Sleep(10 * time.Second)
		if lanes := hog.Status().Lanes; len(lanes) != 6 {
			t.Errorf("it has %d of 8 workers", len(lanes))
		}
		for range 7 {
			open(t, st, firn.Config{})
		}
	})
}

func slowBy(st *link, latency time.Duration) *link {
	st.onSwap = func(_ store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
		time.Sleep(latency)
		return swap()
	}
	return st
}

func TestAThousandLanesOnASlowStore(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, began := slowBy(newLink(), 40*time.Millisecond), time.Now()
		gen := open(t, st, firn.Config{Lanes: 1024})
		if took := time.Since(began); took > 400*time.Millisecond {
			t.Errorf("Open took %v", took)
		}
		keepIssuing(t, 35*time.Second, gen)
		if s := gen.Status(); len(s.Lanes) != 1024 || slices.ContainsFunc(s.Lanes, func(l firn.Lane) bool { return l.FenceIn < 15*time.Second }) {
			t.Errorf("it has %d lanes, or one is late", len(s.Lanes))
		}
		must(0, gen.Close())
		if slices.ContainsFunc(must(firn.Inspect(t.Context(), st, "")).Workers, func(w firn.Worker) bool { return w.Held }) {
			t.Error("Close left a worker held")
		}
	})
}

func TestOpenGoesOnWhileOthersMakeProgress(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		var starters sync.WaitGroup
		for range 40 {
			starters.Go(func() {
				gen, err := tryOpen(t, st, firn.Config{WorkerRange: only7, TTL: time.Second})
				if err != nil {
					t.Error(err)
				}
				time.Sleep(500 * time.Millisecond)
				_ = gen.Close()
			})
		}
		starters.Wait()
	})
}

func TestOpenOutwaitsALongQueue(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		st.silent.Store(true)
		time.AfterFunc(20*time.Second, func() { st.silent.Store(false) })
		next(t, open(t, st, firn.Config{TTL: 3 * time.Second}))
	})
}

func TestSmallCallsPassBulkJobs(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		gen := open(t, newLink(), firn.Config{})
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		for range 64 {
			go func() {
				for ids := make([]firn.ID, 10_000); gen.Fill(ctx, ids) == nil; {
					continue
				}
			}()
		}
		time.Sleep(10 * time.Millisecond)
		for _, n := range []int{1, 2, 16, 100} {
			began := time.Now()
			if fill(t, gen, n); time.Since(began) > 10*time.Millisecond {
				t.Errorf("%d IDs took %v", n, time.Since(began))
			}
		}
	})
}
