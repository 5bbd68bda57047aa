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
	"github.com/firnid/firn/store"
)

// These tests run in synctest's virtual time, so their durations are exact.

var errDown = errors.New("connection refused")

// flaky puts faults between a counter and its store.
type flaky struct {
	store.Store
	latency     time.Duration
	down, hung  atomic.Bool
	loseReplies atomic.Int32
}

func (f *flaky) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	time.Sleep(f.latency)
	switch {
	case f.hung.Load():
		<-ctx.Done()
		return store.SwapResult{}, ctx.Err()
	case f.down.Load():
		return store.SwapResult{}, errDown
	}
	res, err := f.Store.Swap(ctx, req)
	if f.loseReplies.Add(-1) >= 0 {
		return store.SwapResult{}, errors.New("connection reset")
	}
	return res, err
}

type events struct {
	mu    sync.Mutex
	kinds []firn.EventKind
}

func (e *events) add(ev firn.Event) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.kinds = append(e.kinds, ev.Kind)
}

func (e *events) want(t *testing.T, kinds ...firn.EventKind) {
	t.Helper()
	synctest.Wait()
	e.mu.Lock()
	defer e.mu.Unlock()
	if !slices.Equal(e.kinds, kinds) {
		t.Errorf("events %v, want %v", e.kinds, kinds)
	}
}

func wantTook(t *testing.T, want time.Duration, call func()) {
	t.Helper()
	began := time.Now()
	call()
	if took := time.Since(began); took != want {
		t.Fatalf("took %v, want %v", took, want)
	}
}

func TestNoCallerWaitsInTheSteadyState(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := open(t, &flaky{Store: newStore(t, 1), latency: 50 * time.Millisecond}, counter.Config{MaxBlockSize: 100})
		for id := int64(1); id <= 300; id++ { // The blocks grow meanwhile.
			time.Sleep(time.Millisecond)
			wantNext(t, c, id)
		}
		for id := int64(301); id <= 1300; id++ {
			time.Sleep(time.Millisecond)
			wantTook(t, 0, func() { wantNext(t, c, id) })
		}
		time.Sleep(time.Second) // The last fetch ends.
	})
}

func TestAnOutageIsSurvivedWhileTheBlocksLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen events
		st := &flaky{Store: newStore(t, 1)}
		c := open(t, st, counter.Config{MaxBlockSize: 10, OnEvent: seen.add})
		wantNext(t, c, 1)
		wantNext(t, c, 2)
		synctest.Wait()
		st.down.Store(true)
		for id := int64(3); id <= 20; id++ {
			wantNext(t, c, id)
		}

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantTook(t, time.Second, func() {
			if _, err := c.Next(ctx); !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, errDown) {
				t.Errorf("with a deadline: %v", err)
			}
		})
		wantTook(t, 9*time.Second, func() { wantFailure(t, c, counter.ErrUnavailable) })
		wantTook(t, 0, func() { wantFailure(t, c, errDown) })
		if _, err := c.Lease(t.Context(), 5); !errors.Is(err, counter.ErrUnavailable) || !errors.Is(err, errDown) {
			t.Errorf("Lease: %v", err)
		}

		st.down.Store(false)
		time.Sleep(time.Second)
		seen.want(t, firn.EventRenewalFailed, firn.EventRecovered)
		wantNext(t, c, 21)
	})
}

func TestAHungStoreHoldsNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := &flaky{Store: newStore(t, 1)}
		c := open(t, st, counter.Config{})
		st.hung.Store(true)
		wantTook(t, 10*time.Second, func() { wantFailure(t, c, counter.ErrUnavailable) })
		c.Close()

		c = open(t, st, counter.Config{})
		time.AfterFunc(time.Second, func() { c.Close() })
		wantTook(t, time.Second, func() { wantFailure(t, c, firn.ErrClosed) })
	})
}

func TestCloseAbandonsTheIDsInHand(t *testing.T) {
	c := open(t, newStore(t, 1), counter.Config{})
	wantNext(t, c, 1)
	c.Close()
	wantFailure(t, c, firn.ErrClosed)
	if _, err := c.Lease(t.Context(), 1); !errors.Is(err, firn.ErrClosed) {
		t.Errorf("Lease: %v", err)
	}
}

func TestALostReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := &flaky{Store: newStore(t, 1)}
		st.loseReplies.Store(1)
		if info, err := counter.Create(t.Context(), st, "", "users", 7); err != nil || info.Next != 7 {
			t.Errorf("Create did not know its own write: %v, %v", info, err)
		}
		st.loseReplies.Store(2)
		wantNext(t, open(t, st, counter.Config{BlockSize: 100}), 1) // It knows its own writes, and wastes no block.
	})
}

func TestASetBackIsRefusedUntilTheCounterIsRecovered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen events
		ctx, st := t.Context(), newStore(t, 1)
		backup := read(t, st).Value
		c := open(t, st, counter.Config{BlockSize: 100, OnBreak: counter.Stop, OnEvent: seen.add})
		wantNext(t, c, 1)
		overwrite(t, st, backup)

		if _, err := c.Lease(ctx, 1); !errors.Is(err, counter.ErrSetBack) {
			t.Fatalf("Lease: %v", err)
		}
		wantFailure(t, c, counter.ErrSetBack) // 2 to 100 were in hand
		trusting := counter.Config{OnBreak: counter.Ignore, Logger: quiet}
		if _, err := counter.Open(ctx, st, "orders", trusting); !errors.Is(err, counter.ErrSetBack) {
			t.Fatalf("another process ignores the proof: %v", err)
		}

		plan := must(firn.Recover(ctx, st, firn.Recovery{Guess: true, Logger: quiet}))
		wantNext(t, c, plan.Counters["orders"]+1)
		seen.want(t, firn.EventBreak, firn.EventStoreSetBack, firn.EventRecovered)
	})
}

func TestALostRecordIsASetBack(t *testing.T) {
	ctx, st := t.Context(), newStore(t, 100)
	c := open(t, st, counter.Config{OnBreak: counter.Stop})
	st.Delete(key)
	wantFailure(t, c, counter.ErrSetBack)
	if _, err := counter.Create(ctx, st, "", "orders", 1); !errors.Is(err, counter.ErrExists) {
		t.Fatalf("the process has not put back what it knew: %v", err)
	}
	wantFailure(t, c, counter.ErrSetBack)
	plan := must(firn.Recover(ctx, st, firn.Recovery{Guess: true, Logger: quiet}))
	wantNext(t, c, plan.Counters["orders"]+1)
}

// tape is a source that counts on from wherever it is put.
type tape struct {
	mu    sync.Mutex
	last  int64
	sizes []int64
}

func (s *tape) lease(_ context.Context, size int64) (counter.Block, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last += size
	s.sizes = append(s.sizes, size)
	return counter.Block{First: s.last - size + 1, Last: s.last}, nil
}

func onSource(t *testing.T, src counter.Source, cfg counter.Config) *counter.Counter {
	t.Helper()
	cfg.Logger = quiet
	c, err := counter.New(src, "orders", cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func TestASourceThatWasSetBackIsRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen events
		src := &tape{last: 5000}
		c := onSource(t, src.lease, counter.Config{MaxBlockSize: 1000, OnEvent: seen.add})
		wantNext(t, c, 5001)
		src.last = 0
		if err := c.Fill(t.Context(), make([]int64, 2000)); !errors.Is(err, counter.ErrSetBack) {
			t.Fatalf("Fill: %v", err)
		}
		for range 100 {
			wantFailure(t, c, counter.ErrSetBack)
		}
		src.last = 9000
		wantNext(t, c, 9002) // 9001 was the probe
		seen.want(t, firn.EventStoreSetBack, firn.EventRecovered)
	})
}

func TestASenselessBlockIsRefused(t *testing.T) {
	for _, b := range []counter.Block{{First: -5, Last: 1}, {First: 5, Last: 4}, {First: 1, Last: 11}} {
		c := onSource(t, func(context.Context, int64) (counter.Block, error) { return b, nil }, counter.Config{BlockSize: 10})
		wantFailure(t, c, counter.ErrInvalid)
	}
}

func TestBlocksFollowDemand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src := new(tape)
		c := onSource(t, src.lease, counter.Config{BlockSize: 10, MaxBlockSize: 60})
		for id := int64(1); id <= 250; id++ {
			wantNext(t, c, id)
			time.Sleep(time.Millisecond)
			if id > 150 {
				time.Sleep(time.Hour)
			}
		}
		synctest.Wait()
		if want := []int64{10, 10, 10, 11, 16, 21, 30, 41, 56, 28, 14, 10, 10}; !slices.Equal(src.sizes, want) {
			t.Errorf("sizes %v, want %v", src.sizes, want)
		}
	})
}
