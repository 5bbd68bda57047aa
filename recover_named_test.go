package firn_test

import (
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/lossystore"
)

func TestAProcessKnowsThatADeadStoreHasRejoined(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b, running := twoMembers(t, lossystore.New)
		b.Down.Store(true)
		must(0, firn.DropStore(t.Context(), firn.DropRequest{Keep: a, Force: true, Logger: quiet}))
		must(recoverWith(t, a, firn.Recovery{NothingLost: true}))
		restore := a.Backup()
		time.Sleep(time.Hour)
		b.Down.Store(false)
		must(0, require(t, firn.WithWitness(a, b)))
		must(take(t, running, "orders"))

		restore()
		b.Down.Store(true)
		_, err := take(t, running, "orders")
		wantError(t, err, lossystore.ErrDown)
	})
}

func TestNothingLostLetsNoNarrowerFamilyStartLow(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		must(counter.Create(t.Context(), st, "", "orders:*", 1))
		must(counter.Create(t.Context(), st, "", "idle", 1))
		restore := st.Backup()
		must(counter.Create(t.Context(), st, "", "orders:eu:*", 1))
		first := must(take(t, st, "orders:eu:monday"))
		restore()
		r := highest("orders:*", first)
		r.NothingLost = true
		must(recoverWith(t, st, r))
		_, err := counter.Create(t.Context(), st, "", "orders:eu:*", 1)
		if again, _ := take(t, st, "orders:eu:monday"); again == first {
			t.Errorf("%d was issued twice (create: %v)", again, err)
		}
	})
}

func TestNothingLostIsNotAboutANamedFamily(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.New()
		must(counter.Create(t.Context(), st, "", "orders:*", 1))
		must(counter.Create(t.Context(), st, "", "idle", 1))
		restore := st.Backup()
		first := must(take(t, st, "orders:monday"))
		restore()
		r := highest("orders:*", first)
		_, err := recoverWith(t, st, r)
		wantError(t, err, firn.ErrSetBack, `"idle"`)
		r.NothingLost = true
		must(recoverWith(t, st, r))
		if again := must(take(t, st, "orders:monday")); again <= first {
			t.Errorf("%d was issued twice", again)
		}
	})
}

func TestNothingLostIsNotAboutANamedCounter(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.New()
		setUp(t, st)
		must(counter.Create(t.Context(), st, "", "idle", 1))
		used := must(take(t, st, "orders"))
		restore := st.Backup()
		holder := openOrders(t, st)
		held := must(holder.Lease(t.Context(), 10))
		restore()
		r := highest("orders", used)
		r.NothingLost = true
		must(recoverWith(t, st, r))
		if again := must(take(t, st, "orders")); again >= held.First && again <= held.Last {
			t.Errorf("%d is in the held block %v", again, held)
		}
	})
}
