package firn_test

import (
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/testkit/lossystore"
	"github.com/firnid/firn/store"
)

// These tests have settings that were edited apart, and must lose no reservation when they meet.

func reserveOne(t *testing.T, st store.Store, worker int) {
	request := firn.ReservationRequest{Workers: firn.Workers(worker, worker), Grantee: "eu", Logger: quiet}
	must(firn.Reserve(t.Context(), st, request))
}

func wantReservations(t *testing.T, st store.Store, want int) {
	t.Helper()
	if got := must(firn.Inspect(t.Context(), st, "")).Reservations; len(got) != want {
		t.Errorf("got the reservations %+v, want %d", got, want)
	}
}

func TestChangesInARestoredStoreEraseNothingInTheWitness(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := lossystore.New()
		both := firn.WithWitness(a, lossystore.New())
		setUp(t, a)
		restore := a.Backup()
		must(0, require(t, both))
		reserveOne(t, both, 1)
		wantLease(t, both, 1)

		restore()
		reserveOne(t, a, 2)
		for floor := range firn.ID(5) {
			must(setLayout(t, a, firn.Layout{}, floor+1))
		}
		wantNoLease(t, both, firn.ErrWrongStores, "alone", "firn.Recover")
		must(recoverWith(t, both, firn.Recovery{}))
		wantLease(t, both, 11)
		wantReservations(t, a, 2)
		if ns := must(firn.Inspect(t.Context(), a, "")); !ns.WitnessRequired || ns.Floor != 5 {
			t.Errorf("the namespace is %+v", ns)
		}
	})
}

func TestAProcessBringsBackWhatItRemembersAndKeepsWhatCameSince(t *testing.T) {
	// With twenty changes, the backup is older than the settings' history.
	for _, changes := range []firn.ID{0, 20} {
		inBubble(t, func(t *testing.T) {
			st := lossystore.New()
			setUp(t, st)
			restore := st.Backup()
			reserveOne(t, st, 1)
			for floor := range changes {
				must(setLayout(t, st, firn.Layout{}, floor+1))
			}
			running := openOrders(t, st)
			restore()
			reserveOne(t, st, 2)
			_, err := running.Lease(t.Context(), 1)
			wantError(t, err, firn.ErrSetBack)
			wantReservations(t, st, 2)
		})
	}
}

func TestAStoreThatWasDroppedByForceBringsBackWhatOnlyItHas(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := lossystore.New()
		both := firn.WithWitness(a, lossystore.New())
		setUp(t, both)
		restore := a.Backup()
		reserveOne(t, both, 3)
		restore()
		must(0, firn.DropStore(t.Context(), firn.DropRequest{Keep: a, Force: true, Logger: quiet}))
		wantError(t, require(t, both), firn.ErrWrongStores, "firn.Recover")
		must(recoverWith(t, both, firn.Recovery{Guess: true}))
		must(0, require(t, both))
		wantReservations(t, a, 1)
	})
}

func TestAMergeDoesNotBringBackADatabasesStopTime(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := lossystore.New()
		both := firn.WithWitness(a, lossystore.New())
		setUp(t, a)
		database := admin.Reserve{For: "db", Database: true}
		must(operator(a).Reserve(t.Context(), database))
		must(operator(a).StopDatabase(t.Context(), "db", layout.At(time.Now())))
		restore := a.Backup()
		must(operator(a).Reserve(t.Context(), database)) // The function runs again.
		must(0, require(t, both))
		restore()
		must(setLayout(t, a, firn.Layout{}, 1))
		must(recoverWith(t, both, firn.Recovery{}))
		if r := must(firn.Inspect(t.Context(), both, "")).Reservations[0]; !r.Stop.IsZero() {
			t.Errorf("got %+v", r)
		}
	})
}

func TestADamagedRecordRefusesADropBeforeItBegins(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const key = "default/counters/orders"
		a, b := lossystore.New(), lossystore.New()
		both := firn.WithWitness(a, b)
		setUp(t, both)
		b.Put(key, "{")
		wantError(t, drop(t, a, b), firn.ErrBadRecord, key, "delete it from the other")
		b.Delete(key)
		if plan := must(recoverWith(t, both, firn.Recovery{})); !plan.Witnessed {
			t.Errorf("got %+v", plan)
		}
		wantLease(t, both, 1)
	})
}
