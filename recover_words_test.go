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

// These tests are of what an operator tells a recovery. The stores have no lineage, so nothing else shows the loss.

func TestANamedFamilyMovesThoughAnotherKeyCoversTheNumber(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b, both := twoMembers(t, lossystore.New)
		must(counter.Create(t.Context(), both, "", "visits:*", 1))
		must(take(t, both, "visits:monday"))
		restoreA, restoreB := a.Backup(), b.Backup()
		first := must(take(t, both, "visits:tuesday"))
		restoreA()
		restoreB()

		r := highest("visits:*", first)
		_, err := recoverWith(t, both, r)
		wantError(t, err, firn.ErrSetBack, `"orders"`)
		r.NothingLost = true
		plan := must(recoverWith(t, both, r))
		if again := must(take(t, both, "visits:tuesday")); again <= first {
			t.Errorf("got %d after %d and %+v", again, first, plan)
		}
	})
}

func TestANamedCounterClearsABlockThatWasFetchedAhead(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b, both := twoMembers(t, lossystore.New)
		holder := openOrders(t, both)
		used := must(holder.Next(t.Context()))
		restoreA, restoreB := a.Backup(), b.Backup()
		for writes := a.Writes.Load(); a.Writes.Load() == writes; time.Sleep(time.Millisecond) {
			used = must(holder.Next(t.Context()))
		}
		restoreA()
		restoreB()
		must(recoverWith(t, both, highest("orders", used)))
		if got := must(take(t, both, "orders")); got < 100_000_000 {
			t.Errorf("got %d, and another process has reached %d with blocks in hand", got, used)
		}
	})
}

func TestAFormattedCounterIsRecoveredByItsOwnName(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders")
		definition := counter.Definition{Start: 1, Strict: true, Format: counter.Format{Pattern: "{scope}-{N}"}}
		must(counter.Define(t.Context(), st, "", "tickets", definition))
		r := highest("tickets", 7)
		r.NothingLost = true
		must(recoverWith(t, st, r))
		f := must(counter.OpenFormatted(t.Context(), st, "tickets", counter.Config{Logger: quiet}))
		defer f.Close()
		if got := must(f.Next(t.Context(), counter.Document{Scope: "acme"})); got != "acme-8" {
			t.Errorf("got %s", got)
		}
	})
}

func TestAHighestIDMakesClaimsWait(t *testing.T) {
	for _, witness := range []bool{false, true} {
		inBubble(t, func(t *testing.T) {
			st := store.Store(lossystore.New())
			if witness {
				st = firn.WithWitness(st, lossystore.New())
			}
			must(firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{}))
			id := next(t, must(tryOpen(t, st, firn.Config{})))
			time.Sleep(time.Second)
			plan := must(recoverWith(t, st, firn.Recovery{HighestID: id, NothingLost: !witness}))
			if plan.Witnessed || time.Until(plan.ClaimsWaitUntil) < 30*time.Second {
				t.Errorf("with a witness %t, got %+v", witness, plan)
			}
		})
	}
}

func TestAFamilyUnderAStrictOneIsStrict(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "orders:*")
		_, err := counter.Create(t.Context(), st, "", "orders:eu:*", 1)
		wantError(t, err, counter.ErrInvalid, `"orders:eu:*" must be strict`)
		must(counter.Define(t.Context(), st, "", "orders:eu:*", counter.Definition{Start: 1, Strict: true}))
	})
}

func TestAnInterruptedRecoveryIsNoProofAgainstItsRepetition(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := withStrict(t, "invoices")
		must(counter.Create(t.Context(), st, "", "orders", 1))
		r := highest("orders", 5)
		r.NothingLost = true
		dying := st.Another()
		dying.BeforeSwap = func(req store.SwapRequest) error {
			if !strings.HasSuffix(req.Key, "/namespace") {
				return lossystore.ErrDown
			}
			return nil
		}
		_, err := recoverWith(t, dying, r)
		wantError(t, err, lossystore.ErrDown, "run again")
		must(recoverWith(t, st, r))
		if got := must(take(t, st, "invoices")); got != 1 {
			t.Errorf("got %d", got)
		}
	})
}

func TestABlockThatWasLeasedAfterTheLossIsDroppedHoweverLongTheRecoveryTakes(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.New()
		setUp(t, st)
		restore := st.Backup()
		old := openOrders(t, st)
		used := make([]int64, 5)
		must(0, old.Fill(t.Context(), used))
		must(0, old.Close())
		restore()

		// The pod's generator renews during the sweep, and so hears of the break before it is certain.
		next(t, must(tryOpen(t, st, firn.Config{})))
		pod := openOrders(t, st)
		must(pod.Next(t.Context()))
		slow := st.Another()
		slow.BeforeSwap = func(req store.SwapRequest) error {
			if !strings.HasSuffix(req.Key, "/namespace") {
				time.Sleep(11 * time.Second)
			}
			return nil
		}
		r := highest("orders", used[4])
		r.NothingLost = true
		must(recoverWith(t, slow, r))
		time.Sleep(time.Minute)
		if got := must(pod.Next(t.Context())); got <= used[4] {
			t.Errorf("got %d, and %v are in use", got, used)
		}
	})
}

func TestARecoveryWantsNoHolderBelowLostIDsThatAreAhead(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.New()
		oneWorker := must(firn.ParseLayout("time=41,worker=0,sequence=12"))
		must(firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{Layout: oneWorker}))
		restore := st.Backup()
		fast := must(tryOpen(t, st, firn.Config{Now: func() time.Time { return time.Now().Add(50 * time.Second) }}))
		lost := fill(t, fast, 20_000)
		must(0, fast.Close())
		restore()

		pod := must(tryOpen(t, st, firn.Config{}))
		top := lost[len(lost)-1]
		_, err := recoverWith(t, st, firn.Recovery{HighestID: top})
		wantError(t, err, firn.ErrWorkersHeld, "stop every generator now")

		must(0, pod.Close())
		plan := must(recoverWith(t, st, firn.Recovery{HighestID: top}))
		if made := must(oneWorker.Decode(top)).Time; !plan.ClaimsWaitUntil.After(made) {
			t.Errorf("claims wait until %v, and the lost IDs reach %v", plan.ClaimsWaitUntil, made)
		}
	})
}
