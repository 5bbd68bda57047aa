package firn_test

import (
	"maps"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/lossystore"
	"github.com/firnid/firn/store"
)

// take returns a counter's next number, as a new process would.
func take(t *testing.T, st store.Store, name string) (int64, error) {
	c, err := counter.Open(t.Context(), st, name, counter.Config{Logger: quiet})
	if err != nil {
		return 0, err
	}
	defer c.Close()
	return c.Next(t.Context())
}

func wantNumber(t *testing.T, st store.Store, name string, want int64) {
	t.Helper()
	if got, err := take(t, st, name); got != want || err != nil {
		t.Errorf("%s gave %d (%v), want %d", name, got, err, want)
	}
}

// withStrict returns a store that has strict counters or families.
func withStrict(t *testing.T, names ...string) *lossystore.Store {
	st := lossystore.NewWithLineage()
	for _, name := range names {
		must(counter.Define(t.Context(), st, "", name, counter.Definition{Start: 1, Strict: true}))
	}
	return st
}

func TestALosslessFailoverLeavesNoGap(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders")
		running := openOrders(t, st)
		must(running.Next(t.Context()))
		st.FailOver()
		_, err := running.Next(t.Context())
		wantError(t, err, counter.ErrSetBack, "restored", "NothingLost")

		must(recoverWith(t, st, firn.Recovery{NothingLost: true}))
		if got := must(running.Next(t.Context())); got != 2 {
			t.Errorf("got %d", got)
		}
	})
}

func TestNumbersInHandOutlastAFailover(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		setUp(t, st)
		running := must(counter.Open(t.Context(), st, "orders", counter.Config{BlockSize: 100, MaxBlockSize: 100, Logger: quiet}))
		defer running.Close()
		must(running.Next(t.Context()))
		st.FailOver()
		for want := int64(2); want <= 100; want++ {
			if got, err := running.Next(t.Context()); got != want {
				t.Fatalf("got %d (%v), want %d", got, err, want)
			}
			time.Sleep(time.Second)
		}
		_, err := running.Next(t.Context())
		wantError(t, err, counter.ErrSetBack)
	})
}

func TestProofOfALossOutweighsAnOperatorsWord(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders")
		restore := st.Backup()
		running := openOrders(t, st)
		must(running.Lease(t.Context(), 50))
		restore()
		must(recoverWith(t, st, firn.Recovery{NothingLost: true}))
		_, err := running.Next(t.Context())
		wantError(t, err, counter.ErrSetBack, "had reached 50")
		wantNoLease(t, st, counter.ErrSetBack, "had reached 50")
		_, err = recoverWith(t, st, firn.Recovery{NothingLost: true})
		wantError(t, err, firn.ErrSetBack, "for certain")

		must(recoverWith(t, st, firn.Recovery{HighestCounters: map[string]int64{"orders": 20}}))
		wantNumber(t, st, "orders", 51)
	})
}

func TestANumberThatWasLeasedAndNotUsedIsNotTakenAfterALoss(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders")
		running := openOrders(t, st)
		restore := st.Backup()
		wantNumber(t, st, "orders", 1)
		restore()
		// It wins number 1 again, and only then sees the restore.
		_, err := running.Next(t.Context())
		wantError(t, err, counter.ErrSetBack)
		must(recoverWith(t, st, firn.Recovery{HighestCounters: map[string]int64{"orders": 1}}))
		if got := must(running.Next(t.Context())); got != 2 {
			t.Errorf("got %d", got)
		}
	})
}

func TestTheSameBackupCanBeRestoredTwice(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders")
		restore := st.Backup()
		for highest := range int64(3) {
			restore()
			wantNoLease(t, st, counter.ErrSetBack)
			must(recoverWith(t, st, firn.Recovery{HighestCounters: map[string]int64{"Orders": highest}}))
			wantNumber(t, st, "orders", highest+1)
		}
	})
}

func TestEachCounterStaysStoppedUntilItIsDecided(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders", "refunds")
		before := st.Values()
		plan, err := recoverWith(t, st, firn.Recovery{})
		wantError(t, err, firn.ErrSetBack, "nothing was changed")
		if len(plan.Undecided) != 2 || !maps.Equal(st.Values(), before) {
			t.Errorf("got %+v", plan)
		}

		st.FailOver()
		_, err = recoverWith(t, st, firn.Recovery{HighestCounters: map[string]int64{"orders": 7}})
		wantError(t, err, firn.ErrSetBack, `"refunds"`, "stay stopped")
		wantNumber(t, st, "orders", 8)
		_, err = take(t, st, "refunds")
		wantError(t, err, counter.ErrSetBack)

		// The store may have lost more since, so the counter that runs must be spoken for again.
		rest := firn.Recovery{HighestCounters: map[string]int64{"refunds": 3}}
		_, err = recoverWith(t, st, rest)
		wantError(t, err, firn.ErrSetBack, `"orders"`, "nothing was changed")
		rest.NothingLost = true
		must(recoverWith(t, st, rest))
		wantNumber(t, st, "orders", 9)
		wantNumber(t, st, "refunds", 4)
		if ns := must(firn.Inspect(t.Context(), st, "")); ns.AwaitsRecovery {
			t.Errorf("the namespace is %+v", ns)
		}
	})
}

func TestWhatIsDecidedForAFamilyHoldsForGood(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders:*")
		restore := st.Backup()
		wantNumber(t, st, "orders:monday", 1)
		restore()
		time.Sleep(25 * time.Hour)
		_, err := take(t, st, "orders:monday")
		wantError(t, err, counter.ErrSetBack)

		must(recoverWith(t, st, firn.Recovery{HighestCounters: map[string]int64{"orders:*": 40, "orders:tuesday": 90}}))
		time.Sleep(25 * time.Hour)
		wantNumber(t, st, "orders:monday", 41)
		wantNumber(t, st, "orders:tuesday", 91)
	})
}

func TestARecoveryPassesTheBlocksInHand(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		setUp(t, st)
		restore := st.Backup()
		running := openOrders(t, st)
		used := make([]int64, 300_000)
		must(0, running.Fill(t.Context(), used))
		time.Sleep(time.Second)
		held := must(counter.Inspect(t.Context(), st, "", "orders")).Next - 1
		restore()
		plan := must(recoverWith(t, st, firn.Recovery{HighestCounters: map[string]int64{"orders": used[len(used)-1]}}))
		if first := must(lease(t, st)); first <= held || first != plan.Counters["orders"]+1 {
			t.Errorf("it goes on at %d after %+v, and a process holds up to %d", first, plan, held)
		}
	})
}

func TestReserveAndUnreserve(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		gen := open(t, st, firn.Config{WorkerRange: firn.Workers(7, 8)})
		held := gen.Status().Lanes[0].Worker
		last := fields(next(t, gen)).Time
		workers := firn.Workers(held, held)
		r := must(firn.Reserve(t.Context(), st, firn.ReservationRequest{Workers: workers, Grantee: "eu", Logger: quiet}))
		if r.Above.Before(last) || fields(next(t, gen)).Worker == held {
			t.Errorf("got %+v, and the worker was used at %v", r, last)
		}
		must(0, firn.Unreserve(t.Context(), st, "", workers, time.Now()))
		next(t, open(t, st, firn.Config{WorkerRange: workers}))
	})
}
