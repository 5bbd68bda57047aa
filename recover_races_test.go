package firn_test

import (
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/lossystore"
	"github.com/firnid/firn/store"
)

// These tests try the ways in which a counter could get past a break without a recovery's word on it.

func highest(name string, n int64) firn.Recovery {
	return firn.Recovery{HighestCounters: map[string]int64{name: n}}
}

func wantStopped(t *testing.T, st store.Store, name string) {
	t.Helper()
	_, err := take(t, st, name)
	wantError(t, err, counter.ErrSetBack)
}

func TestARecoveryPassesABlockThatIsLargerThanTheBackupKnew(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		setUp(t, st)
		must(openOrders(t, st).Lease(t.Context(), 1))
		restore := st.Backup()
		held := must(openOrders(t, st).Lease(t.Context(), 1_000_000))
		restore()
		must(recoverWith(t, st, highest("orders", held.First)))
		if first := must(lease(t, st)); first <= held.Last {
			t.Errorf("it goes on at %d, inside %v", first, held)
		}
	})
}

func TestCreatingOrRaisingACounterEndsNoBreak(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "refunds")
		restore := st.Backup()
		must(counter.Create(t.Context(), st, "", "orders", 1))
		wantLease(t, st, 1)
		restore()
		// A program that creates its counters at every start does this.
		must(counter.Create(t.Context(), st, "", "orders", 1))
		wantStopped(t, st, "orders")
		must(counter.Raise(t.Context(), st, "", "refunds", 5))
		wantStopped(t, st, "refunds")
	})
}

func TestCreatingAKeyDoesNotUndoWhatWasDecidedForItsFamily(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders:*")
		must(recoverWith(t, st, highest("orders:*", 40)))
		_, err := counter.Create(t.Context(), st, "", "orders:monday", 1)
		wantError(t, err, counter.ErrLowered, "above 40")
		wantNumber(t, st, "orders:monday", 41)
	})
}

func TestALostKeyDoesNotStartBeforeTheRecoveryHasReachedIt(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders:*")
		slow, tried := st.Another(), false
		slow.BeforeSwap = func(req store.SwapRequest) error {
			if strings.Contains(string(req.Value), "tuesday") && !tried {
				tried = true
				time.Sleep(time.Second)
				wantStopped(t, st, "orders:tuesday")
			}
			return nil
		}
		must(recoverWith(t, slow, firn.Recovery{HighestCounters: map[string]int64{"orders:*": 40, "orders:tuesday": 90}}))
		wantNumber(t, st, "orders:tuesday", 91)
	})
}

func TestARetiredCounterKeepsItsLoss(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders", "refunds")
		must(counter.Retire(t.Context(), st, "", "refunds"))
		must(recoverWith(t, st, highest("orders", 0)))
		st.FailOver()
		must(recoverWith(t, st, firn.Recovery{NothingLost: true}))
		must(counter.Revive(t.Context(), st, "", "refunds"))
		wantStopped(t, st, "refunds")
		// That break is over, so the others must be spoken for again.
		recovery := highest("refunds", 7)
		recovery.NothingLost = true
		must(recoverWith(t, st, recovery))
		wantNumber(t, st, "refunds", 8)
		wantNumber(t, st, "orders", 1)
	})
}

func TestAnOldBreakDoesNotStandInForANewLoss(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders")
		st.FailOver()
		skipping := must(counter.Open(t.Context(), st, "orders", counter.Config{OnBreak: counter.Skip, Logger: quiet}))
		defer skipping.Close()
		must(skipping.Next(t.Context()))
		// The break stays open, though no counter is stopped. Then an operator learns of a loss.
		_, err := recoverWith(t, st, firn.Recovery{})
		wantError(t, err, firn.ErrSetBack, `"orders"`)
	})
}

func TestAStoreThatWasRestoredCannotRefillOneThatWasWiped(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.NewWithLineage(), lossystore.NewWithLineage()
		both := firn.WithWitness(a, b)
		setUp(t, both)
		a.FailOver()
		b.Wipe()
		if plan := must(recoverWith(t, both, firn.Recovery{DryRun: true})); plan.Witnessed || len(plan.Undecided) != 1 {
			t.Errorf("got %+v", plan)
		}
	})
}

func TestAStoreThatWasDroppedByForceDoesNotPassForAWitness(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.NewWithLineage(), lossystore.NewWithLineage()
		both := firn.WithWitness(a, b)
		setUp(t, both)
		restore := a.Backup()
		must(0, firn.DropStore(t.Context(), firn.DropRequest{Keep: a, Force: true, Logger: quiet}))
		must(recoverWith(t, a, firn.Recovery{NothingLost: true}))
		wantLease(t, both, 1)
		restore()
		wantStopped(t, both, "orders")
	})
}

func TestARestoreDuringTheRehearsalIsNotTakenForLossless(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders")
		restore := st.Backup()
		wantNumber(t, st, "orders", 1)
		slow := st.Another()
		slow.BeforeList = func(store.ListRequest) {
			slow.BeforeList = nil
			restore()
		}
		_, err := recoverWith(t, slow, firn.Recovery{NothingLost: true})
		wantError(t, err, firn.ErrSetBack, "during the recovery")
		wantStopped(t, st, "orders")
	})
}

func TestAnIdleProcessDoesNotStopTheCountersAgainAfterARecovery(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders")
		restore := st.Backup()
		must(0, open(t, st, firn.Config{}).Close()) // This edits the longest TTL.
		idle := openOrders(t, st)
		must(idle.Next(t.Context()))
		restore()
		must(recoverWith(t, st, highest("orders", 1)))
		time.Sleep(time.Hour)
		if got := must(idle.Next(t.Context())); got != 2 {
			t.Errorf("got %d", got)
		}
	})
}

func TestBriefProcessesFinishARefill(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.NewWithLineage(), lossystore.NewWithLineage()
		a.Latency, b.Latency = 2*time.Millisecond, 2*time.Millisecond
		both := firn.WithWitness(a, b)
		setUp(t, both)
		a.FailOver()
		wantLease(t, both, 1)
		b.FailOver()
		wantLease(t, both, 11)
	})
}
