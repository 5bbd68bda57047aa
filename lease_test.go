package firn_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
)

func TestStoreIsUsedOnlyToRenew(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		gen := open(t, st, firn.Config{OnEvent: j.add})
		atStart := st.requests.Load()
		for range 610 {
			next(t, gen)
			time.Sleep(100 * time.Millisecond)
		}
		s := gen.Status()
		if requests := st.requests.Load() - atStart; s.Counts.Renewals != 6 || requests != 12 || s.TTL != 30*time.Second || s.FenceIn < 17*time.Second {
			t.Errorf("%d requests in 61 s, and %+v", requests, s)
		}
		j.want(t)
	})
}

func TestOutageUnder17SecondsIsInvisible(t *testing.T) {
	for _, hangs := range []bool{false, true} {
		for from := time.Duration(0); from < 11*time.Second; from += 250 * time.Millisecond {
			inBubble(t, func(t *testing.T) {
				st := newLink()
				gen, broken := open(t, st, firn.Config{}), &st.down
				if hangs {
					broken = &st.silent
				}
				time.AfterFunc(from, func() { broken.Store(true) })
				time.AfterFunc(from+16990*time.Millisecond, func() { broken.Store(false) })
				for range 1600 {
					if _, err := gen.Next(t.Context()); err != nil {
						t.Fatalf("outage from %v, hanging %t: %v", from, hangs, err)
					}
					time.Sleep(20 * time.Millisecond)
				}
			})
		}
	}
}

func TestFenceClosesAndOpensAgain(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		gen := open(t, st, firn.Config{OnEvent: j.add})
		st.down.Store(true)
		time.Sleep(27*time.Second - 1)
		before := next(t, gen)
		time.Sleep(time.Nanosecond)
		wantRefused(t, gen, firn.ErrFenced, "connection refused")

		time.Sleep(time.Minute)
		st.down.Store(false)
		time.Sleep(time.Second)
		after := next(t, gen)
		wantRising(t, before, after)
		if n := gen.Status().Counts; fields(after).Worker != fields(before).Worker || n.Fences != 1 || n.RefusedFenced != 1 || n.RenewalFailures == 0 {
			t.Errorf("went from %+v to %+v, with %+v", fields(before), fields(after), n)
		}
		j.want(t, firn.EventRenewalFailed, firn.EventFenced, firn.EventRecovered)
	})
}

func TestStoreTimeoutIsNotTheCallersTimeout(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		gen := open(t, st, firn.Config{})
		st.silent.Store(true)
		time.Sleep(time.Minute)
		if _, err := gen.Next(t.Context()); !errors.Is(err, firn.ErrFenced) || errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		began := time.Now()
		if wantError(t, gen.Close(), nil, "until its lease ends"); time.Since(began) > 5*time.Second {
			t.Errorf("Close took %v", time.Since(began))
		}
	})
}

func TestFenceCountsTheGrantedTTLFromTheRequest(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		st.onSwap = func(_ store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
			res, err := swap()
			res.TTL /= 3
			time.Sleep(2 * time.Second)
			return res, err
		}
		if s := open(t, st, firn.Config{}).Status(); s.FenceIn != 7*time.Second || s.TTL != 10*time.Second {
			t.Errorf("the fence closes in %v of a TTL of %v", s.FenceIn, s.TTL)
		}
	})
}

func TestLostRepliesKeepTheWorker(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, began := newLink(), time.Now()
		var swaps atomic.Int32
		st.onSwap = func(_ store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
			res, err := swap()
			if swaps.Add(1)%3 != 0 {
				return store.SwapResult{}, errDown
			}
			return res, err
		}
		gen := open(t, st, firn.Config{WorkerRange: only7})
		if waited := time.Since(began); waited > 2*time.Second {
			t.Errorf("waited %v for its own claim to end", waited)
		}
		for range 100 {
			next(t, gen)
			time.Sleep(time.Second)
		}
		must(0, gen.Close())
		if w := must(firn.Inspect(t.Context(), st, "")).Workers[0]; w.Held || gen.Status().Counts.Claims != 1 {
			t.Errorf("ended as %+v, with %+v", w, gen.Status().Counts)
		}
	})
}

func TestLeaseEndedEarlyGivesNoDuplicate(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		first := open(t, st, firn.Config{Node: "a", WorkerRange: firn.Workers(7, 8), OnEvent: j.add})
		worker := first.Status().Lanes[0]
		st.down.Store(true)
		st.revoke("default/workers/" + string(rune('0'+worker.Worker)))

		// The rival's clock is ahead, so it takes the worker while the first still issues.
		rival := open(t, st.another(), firn.Config{Node: "b", WorkerRange: firn.Workers(worker.Worker, worker.Worker), Now: skewedBy(29 * time.Second).now})
		ours, theirs := next(t, first), next(t, rival)
		if fields(ours).Time.After(worker.Ceiling) || !fields(theirs).Time.After(worker.Ceiling) {
			t.Errorf("%+v and %+v are not on either side of %v", fields(ours), fields(theirs), worker.Ceiling)
		}

		st.down.Store(false)
		time.Sleep(11 * time.Second)
		resumed := next(t, first)
		if wantRising(t, ours, resumed); fields(resumed).Worker == worker.Worker {
			t.Error("the first holder went on with the rival's worker")
		}
		j.want(t, firn.EventWorkerLost)
	})
}

func TestLostNamespaceStopsTheGenerator(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		gen := open(t, st, firn.Config{OnEvent: j.add})
		original := st.read("default/namespace")
		st.Delete("default/namespace")
		time.Sleep(11 * time.Second)
		wantRefused(t, gen, firn.ErrFenced, "is missing")
		wantRefused(t, gen, firn.ErrSetBack)

		must(firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{}))
		open(t, st, firn.Config{})
		time.Sleep(2 * time.Minute)
		wantRefused(t, gen, firn.ErrFenced, "replaced")

		st.write("default/namespace", original)
		time.Sleep(time.Second)
		next(t, gen)
		j.want(t, firn.EventStoreSetBack, firn.EventFenced, firn.EventRecovered)
	})
}

func TestExtraLanesAreBestEffort(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		other := open(t, st, firn.Config{WorkerRange: firn.Workers(0, 0)})
		gen := open(t, st, firn.Config{WorkerRange: firn.Workers(0, 2), Lanes: 3})
		workers := func() (numbers []int) {
			for _, id := range fill(t, gen, 30_000) {
				numbers = append(numbers, fields(id).Worker)
			}
			slices.Sort(numbers)
			return slices.Compact(numbers)
		}
		if got := workers(); !slices.Equal(got, []int{1, 2}) {
			t.Errorf("issued on %v", got)
		}
		must(0, other.Close())
		time.Sleep(31 * time.Second)
		if got := workers(); !slices.Equal(got, []int{0, 1, 2}) {
			t.Errorf("issued on %v", got)
		}
	})
}

func TestStuckHandlerDoesNotStopRenewals(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, unstick := newLink(), make(chan struct{})
		defer close(unstick)
		gen := open(t, st, firn.Config{OnEvent: func(firn.Event) { <-unstick }})
		st.down.Store(true)
		time.Sleep(12 * time.Second)
		st.down.Store(false)
		time.Sleep(time.Minute)
		next(t, gen)
		must(0, gen.Close())
	})
}

func TestSpareLanesDoNotFailOpen(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		st.onSwap = func(_ store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
			time.Sleep(40 * time.Millisecond)
			return swap()
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		gen := must(firn.Open(ctx, st, firn.Config{Lanes: 64, Logger: quiet}))
		defer gen.Close()
		next(t, gen)
		time.Sleep(10 * time.Second)
		if lanes := len(gen.Status().Lanes); lanes != 64 {
			t.Errorf("it has %d lanes", lanes)
		}
	})
}

// stalledLog takes a minute over each error.
type stalledLog struct{ slog.Handler }

func (stalledLog) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelError }
func (l stalledLog) WithAttrs([]slog.Attr) slog.Handler             { return l }

func (stalledLog) Handle(context.Context, slog.Record) error {
	time.Sleep(time.Minute)
	return nil
}

func TestStalledLogDoesNotHoldUpCalls(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		clock, j := new(skewed), new(journal)
		gen := open(t, newLink(), firn.Config{Now: clock.now, OnEvent: j.add, Logger: slog.New(stalledLog{})})
		clock.step(-time.Hour)
		wantRefused(t, gen, firn.ErrClockBehind)
		clock.step(time.Hour)
		j.want(t, firn.EventClockBehind, firn.EventRecovered)
		time.Sleep(time.Minute)
	})
}
