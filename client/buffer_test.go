package client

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
	"github.com/firnid/firn/internal/resume"
)

// These tests run in simulated time, so that every duration is exact.

// source counts from 1, and takes 2 ms for a fetch.
type source struct {
	mu    sync.Mutex
	last  int64
	sizes []int
	err   error
}

func (s *source) fetch(n int, _ *hedgeDelay) ([]int64, error) {
	time.Sleep(2 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return nil, s.err
	}
	s.sizes = append(s.sizes, n)
	ids := make([]int64, n)
	for i := range ids {
		s.last++
		ids[i] = s.last
	}
	return ids, nil
}

func (s *source) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

func (s *source) fetched() []int {
	time.Sleep(10 * time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.sizes)
}

func simulate(t *testing.T, test func(*testing.T, *buffer, *source)) {
	synctest.Test(t, func(t *testing.T) {
		src := &source{}
		b := newBuffer(src.fetch, Config{MaxBatchSize: 10_000, MaxAge: time.Second, Timeout: 5 * time.Second})
		b.nextSize = 100 // for round numbers
		test(t, b, src)
		src.fetched()
	})
}

func take(t *testing.T, b *buffer, n int, every time.Duration) (last firn.ID, waited time.Duration) {
	t.Helper()
	for range n {
		time.Sleep(every)
		start := time.Now()
		id, err := b.next(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		last, waited = id, waited+time.Since(start)
	}
	return last, waited
}

func TestSteadyCallerWaitsOnlyOnce(t *testing.T) {
	simulate(t, func(t *testing.T, b *buffer, _ *source) {
		if last, waited := take(t, b, 20_000, 100*time.Microsecond); last != 20_000 || waited != 2*time.Millisecond {
			t.Errorf("reached ID %d, and waited %v", last, waited)
		}
	})
}

func TestBatchesFollowDemand(t *testing.T) {
	simulate(t, func(t *testing.T, b *buffer, src *source) {
		take(t, b, 25_000, 0)
		if got, want := src.fetched(), []int{100, 200, 400, 800, 1600, 3200, 6400, 10_000, 10_000}; !slices.Equal(got, want) {
			t.Errorf("under load: %v, want %v", got, want)
		}
		take(t, b, 100, 100*time.Millisecond)
		if got := src.fetched(); got[len(got)-1] > 4 {
			t.Errorf("after the load: %v", got)
		}
	})
}

func TestOldIDsAreDroppedAndAnIdleClientFetchesNothing(t *testing.T) {
	simulate(t, func(t *testing.T, b *buffer, src *source) {
		take(t, b, 60, 0) // the spare, 101 to 300, is on its way
		if id, _ := take(t, b, 1, time.Second); id != 61 {
			t.Errorf("at the maximum age: %d", id)
		}
		if id, _ := take(t, b, 1, time.Hour); id != 301 || len(src.fetched()) != 3 {
			t.Errorf("after an hour: ID %d, fetches %v", id, src.fetched())
		}
	})
}

func TestTinyMaxAgeStillMakesProgress(t *testing.T) {
	simulate(t, func(t *testing.T, b *buffer, _ *source) {
		b.maxAge = time.Nanosecond
		if id, _ := take(t, b, 3, time.Millisecond); id != 103 {
			t.Errorf("got %d", id)
		}
	})
}

func TestFailureReachesOnlyThoseWhoWait(t *testing.T) {
	simulate(t, func(t *testing.T, b *buffer, src *source) {
		down := errors.New("down")
		take(t, b, 1, 0)
		src.fail(down)
		take(t, b, 99, time.Millisecond) // the prefetch fails unseen
		if _, err := b.next(t.Context()); !errors.Is(err, down) {
			t.Errorf("got %v", err)
		}
		src.fail(nil)

		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		if _, err := b.next(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("past the deadline: %v", err)
		}
		if id, _ := take(t, b, 1, 0); id != 101 {
			t.Errorf("the fetch that was given up on is lost: got %d", id)
		}
	})
}

func TestConcurrentCallersShareEveryIDOnce(t *testing.T) {
	simulate(t, func(t *testing.T, b *buffer, src *source) {
		const callers, each = 300, 200
		ids := make([]firn.ID, callers*each)
		var all sync.WaitGroup
		for own := range slices.Chunk(ids, each) {
			all.Go(func() {
				for i := range own {
					own[i], _ = b.next(t.Context())
				}
			})
		}
		all.Wait()
		slices.Sort(ids)
		if ids[0] != 1 || len(slices.Compact(slices.Clone(ids))) != len(ids) || len(src.fetched()) > 20 {
			t.Errorf("IDs from %d, not all distinct, or too many fetches: %v", ids[0], src.fetched())
		}
	})
}

func TestARareCallerWastesLittle(t *testing.T) {
	simulate(t, func(t *testing.T, b *buffer, src *source) {
		take(t, b, 4, 2*time.Second)
		if got, want := src.fetched(), []int{100, 2, 2, 2}; !slices.Equal(got, want) {
			t.Errorf("fetched %v, want %v", got, want)
		}
		if _, waited := take(t, b, 1000, time.Millisecond); waited > 10*time.Millisecond {
			t.Errorf("when demand came back, waited %v for %v", waited, src.fetched())
		}
	})
}

func TestLosingEveryBatchToOthersEndsAtTheTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBuffer(func(int, *hedgeDelay) ([]int64, error) {
			time.Sleep(4 * time.Second)
			return []int64{1}, nil
		}, Config{MaxBatchSize: 1, MaxAge: time.Hour, Timeout: 5 * time.Second})
		start := time.Now()
		var all sync.WaitGroup
		for range 4 {
			all.Go(func() {
				if _, err := b.next(t.Context()); time.Since(start) > 5*time.Second || err != nil && !errors.Is(err, ErrUnavailable) {
					t.Errorf("after %v: %v", time.Since(start), err)
				}
			})
		}
		all.Wait()
		time.Sleep(time.Minute)
	})
}

func TestAResumedProcessDropsWhatItsTwinMayHold(t *testing.T) {
	for sign, show := range map[string]func(*resume.Mark){
		"the wall clock leaps":   func(m *resume.Mark) { m.Wall += time.Second },
		"the generation changes": func(m *resume.Mark) { m.Generation++ },
	} {
		for spare, wait := range map[string]time.Duration{"on its way": 0, "in hand": 10 * time.Millisecond} {
			t.Run(sign+", with the spare "+spare, func(t *testing.T) {
				simulate(t, func(t *testing.T, b *buffer, _ *source) {
					var resumed atomic.Bool
					b.now = func() resume.Mark {
						now := resume.Now()
						if resumed.Load() {
							show(&now)
						}
						return now
					}
					take(t, b, 60, 0) // The spare is 101 to 300.
					time.Sleep(wait)
					resumed.Store(true)
					if id, _ := take(t, b, 2, 0); id != 302 {
						t.Errorf("the second ID after the resume is %d", id)
					}
				})
			})
		}
	}
}

func TestACallOutlivesAFetchThatBeganBeforeIt(t *testing.T) {
	simulate(t, func(t *testing.T, b *buffer, src *source) {
		take(t, b, 1, 0)
		src.fail(ErrUnavailable)
		take(t, b, 99, 0) // The prefetch has begun, and fails in 2 ms.
		time.AfterFunc(3*time.Millisecond, func() { src.fail(nil) })
		if id, _ := take(t, b, 1, time.Millisecond); id != 101 {
			t.Errorf("got %d", id)
		}
	})
}
