package counter_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firnid/firn/counter"
)

func TestRestartsLoseFewerNumbersThanAreUsed(t *testing.T) {
	for _, length := range []time.Duration{30 * time.Second, 2 * time.Minute, 9 * time.Minute, time.Hour} {
		synctest.Test(t, func(t *testing.T) {
			const perSecond, restarts = 20, 10
			random, st := rand.New(rand.NewPCG(1, uint64(length))), newStore(t, 1)
			var servers [3]*counter.Counter
			for i := range servers {
				servers[i] = open(t, st, counter.Config{})
			}
			count := int64(length.Seconds() * perSecond)
			var highest int64
			for i := range count {
				if every := count / (restarts + 1); i > 0 && i%every == 0 {
					stopped := &servers[i/every%3]
					_ = (*stopped).Close()
					*stopped = open(t, st, counter.Config{})
				}
				highest = max(highest, must(servers[random.IntN(3)].Next(t.Context())))
				time.Sleep(time.Second / perSecond)
			}
			t.Logf("%d numbers in %v reached %d", count, length, highest)
			if highest > 2*count {
				t.Error("that is over twice the count")
			}
		})
	}
}

func TestABusyCounterSoonHasLargeBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var last int64
		slow := func(_ context.Context, size int64) (counter.Block, error) {
			time.Sleep(5 * time.Millisecond)
			last += size
			return counter.Block{First: last - size + 1, Last: last}, nil
		}
		c := must(counter.New(slow, "orders", counter.Config{}))
		defer c.Close()
		for range 1_000_000 {
			must(c.Next(t.Context()))
		}
		if leases := c.Status().Leases; leases > 25 {
			t.Errorf("the first million numbers took %d blocks", leases)
		}
		time.Sleep(time.Second) // The last fetch ends.
	})
}

func TestAnIdleReserveHasNoGoroutineAndWakesWithItsNextNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := newStore(t, 1)
		counters := make([]*counter.Counter, 200)
		before := runtime.NumGoroutine()
		for i := range counters {
			counters[i] = open(t, st, counter.Config{Reserve: time.Hour})
		}
		c := counters[0]
		wantNext(t, c, 1)
		time.Sleep(time.Minute)
		if more := runtime.NumGoroutine() - before; more > len(counters)/2 {
			t.Errorf("idle counters keep %d goroutines", more)
		}
		// These stay short of the tenth of the block at which the next is fetched anyway.
		for want := range int64(600) {
			wantNext(t, c, want+2)
			time.Sleep(time.Second / 20)
		}
		if status := c.Status(); status.Lasts < time.Hour || status.Issued != 601 {
			t.Errorf("after half a minute of use: %+v", status)
		}
	})
}
