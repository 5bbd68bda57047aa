package firn_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/testkit/lossystore"
	"github.com/firnid/firn/store"
)

func twoMembers(t *testing.T, newStore func() *lossystore.Store) (a, b *lossystore.Store, both store.Store) {
	t.Helper()
	a, b = newStore(), newStore()
	both = firn.WithWitness(a, b)
	setUp(t, both)
	return a, b, both
}

func TestANarrowerFamilyCannotUndoARecovery(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		must(counter.Create(t.Context(), st, "", "orders:*", 1))
		restore := st.Backup()
		must(counter.Create(t.Context(), st, "", "orders:eu:*", 1))
		first := must(take(t, st, "orders:eu:monday"))
		restore()
		must(recoverWith(t, st, highest("orders:*", first)))
		_, err := counter.Create(t.Context(), st, "", "orders:eu:*", 1) // at every start
		if again, _ := take(t, st, "orders:eu:monday"); again == first {
			t.Errorf("%d was issued twice (create: %v)", again, err)
		}
	})
}

func TestALossInBothMembersStaysOnRecord(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b, both := twoMembers(t, lossystore.NewWithLineage)
		must(counter.Create(t.Context(), both, "", "refunds", 1))
		used := must(take(t, both, "orders"))
		ra, rb := a.Backup(), b.Backup()
		first := must(take(t, both, "refunds"))
		ra()
		rb()
		must(counter.Retire(t.Context(), both, "", "refunds"))
		must(recoverWith(t, both, highest("orders", used)))
		time.Sleep(time.Hour)
		a.FailOver()
		b.FailOver()
		must(recoverWith(t, both, firn.Recovery{NothingLost: true}))
		must(counter.Revive(t.Context(), both, "", "refunds"))
		if again, _ := take(t, both, "refunds"); again == first {
			t.Errorf("%d was issued twice", again)
		}
	})
}

func TestOneStoppedCounterHidesNoNewLoss(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.New()
		setUp(t, st)
		must(counter.Create(t.Context(), st, "", "payments", 1))
		must(counter.Create(t.Context(), st, "", "old", 1))
		must(counter.Retire(t.Context(), st, "", "old"))
		must(recoverWith(t, st, firn.Recovery{HighestCounters: map[string]int64{"orders": 0, "payments": 0}}))
		must(counter.Revive(t.Context(), st, "", "old")) // stopped, and nobody uses it yet
		time.Sleep(30 * 24 * time.Hour)
		restore := st.Backup()
		order := must(take(t, st, "orders"))
		must(take(t, st, "payments"))
		restore()
		plan, err := recoverWith(t, st, firn.Recovery{HighestCounters: map[string]int64{"orders": order, "old": 0}})
		if err == nil || !slices.Equal(plan.Undecided, []string{"payments"}) {
			t.Errorf("got %+v, %v; want a refusal that names payments", plan, err)
		}
	})
}

func TestNewProcessesDoNotStarveARecovery(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		setUp(t, st)
		st.FailOver()
		near, far := st.Another(), st.Another()
		near.Latency, far.Latency = time.Millisecond, 40*time.Millisecond
		var stop atomic.Bool
		done := make(chan struct{})
		go func() { // a server that opens the counter for each request, or pods that restart
			defer close(done)
			for !stop.Load() {
				_, _ = take(t, near, "orders")
				time.Sleep(100 * time.Millisecond)
			}
		}()
		for run := range 3 {
			plan, err := recoverWith(t, far, highest("orders", 5))
			if err != nil {
				t.Errorf("run %d: %v; next %d; %+v", run, err, must(counter.Inspect(t.Context(), st, "", "orders")).Next, plan.Counters)
			}
		}
		stop.Store(true)
		<-done
		time.Sleep(time.Minute)
	})
}

func TestAnIdleHolderOfALostKeyFollowsTheRecovery(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		must(counter.Create(t.Context(), st, "", "orders:*", 1))
		restore := st.Backup()
		idle := must(counter.Open(t.Context(), st, "orders:monday", counter.Config{Logger: quiet}))
		defer idle.Close()
		held := must(idle.Lease(t.Context(), 5))
		restore()
		must(recoverWith(t, st, highest("orders:*", held.Last)))
		time.Sleep(time.Hour)
		if _, err := idle.Lease(t.Context(), 1); err != nil {
			t.Errorf("holder: %v", err)
		}
		if _, err := take(t, st, "orders:monday"); err != nil {
			t.Errorf("new process: %v", err)
		}
	})
}

// hangingWrites is a store that can stop answering writes alone.
type hangingWrites struct {
	store.Store
	on atomic.Bool
}

func (h *hangingWrites) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	if h.on.Load() {
		<-ctx.Done()
		return store.SwapResult{}, ctx.Err()
	}
	return h.Store.Swap(ctx, req)
}

func TestADeadStoreThatOnlyReadsHoldsNothingUp(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.NewWithLineage(), &hangingWrites{Store: lossystore.NewWithLineage()}
		a.Latency = time.Millisecond
		both := firn.WithWitness(a, b)
		setUp(t, both)
		running := openOrders(t, both)
		b.on.Store(true)
		must(0, firn.DropStore(t.Context(), firn.DropRequest{Keep: a, Force: true, Logger: quiet}))
		must(recoverWith(t, a, firn.Recovery{NothingLost: true}))
		time.Sleep(time.Minute)
		for range 3 {
			began := time.Now()
			_, err := running.Lease(t.Context(), 1)
			if took := time.Since(began); err != nil || took > time.Second {
				t.Errorf("lease took %v: %v", took, err)
			}
		}
		began := time.Now()
		gen, err := tryOpen(t, both, firn.Config{})
		if took := time.Since(began); err != nil || took > time.Second {
			t.Errorf("Open took %v: %v", took, err)
		}
		if err == nil {
			_ = gen.Close()
		}
		time.Sleep(time.Minute)
	})
}

func TestADroppedStoreKeepsARestartedDatabaseReserved(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, _, both := twoMembers(t, lossystore.New)
		database := admin.Reserve{For: "db", Database: true}
		must(operator(both).Reserve(t.Context(), database))
		must(operator(both).StopDatabase(t.Context(), "db", layout.At(time.Now())))
		restore := a.Backup()
		must(operator(both).Reserve(t.Context(), database)) // The function runs again.
		restore()
		must(0, firn.DropStore(t.Context(), firn.DropRequest{Keep: a, Force: true, Logger: quiet}))
		must(recoverWith(t, both, firn.Recovery{Guess: true}))
		if r := must(firn.Inspect(t.Context(), both, "")).Reservations[0]; !r.Stop.IsZero() {
			t.Errorf("got %+v", r)
		}
	})
}

func TestRaisingAKeyKeepsTheMarginForItsHolder(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		must(counter.Create(t.Context(), st, "", "orders:x", 1))
		holder := must(counter.Open(t.Context(), st, "orders:x", counter.Config{Logger: quiet}))
		defer holder.Close()
		must(counter.Define(t.Context(), st, "", "orders:*", counter.Definition{Start: 1, Strict: true}))
		must(counter.Raise(t.Context(), st, "", "orders:x", 100))
		restore := st.Backup()
		used := must(holder.Next(t.Context()))
		time.Sleep(time.Second)
		restore()
		must(recoverWith(t, st, highest("orders:*", used)))
		if x, y := must(take(t, st, "orders:x")), must(holder.Next(t.Context())); x == y {
			t.Errorf("%d was issued twice", x)
		}
	})
}

func TestANewCounterInheritsNoRecoveredLoss(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		setUp(t, st)
		must(recoverWith(t, st, highest("orders", 0)))
		time.Sleep(24 * time.Hour)
		st.FailOver()
		must(counter.Create(t.Context(), st, "", "fresh", 1))
		if _, err := recoverWith(t, st, firn.Recovery{NothingLost: true}); err != nil {
			t.Error(err)
		}
	})
}

func TestTheMarginAllowsForAReserve(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		setUp(t, st)
		server := func() *counter.Counter {
			c := must(counter.Open(t.Context(), st, "orders", counter.Config{Reserve: time.Hour, Logger: quiet}))
			t.Cleanup(func() { _ = c.Close() })
			return c
		}
		busy := server()
		restore := st.Backup()
		batch := make([]int64, 200_000)
		must(0, busy.Fill(t.Context(), batch))
		time.Sleep(time.Minute)
		standby := server()
		time.Sleep(time.Minute)
		restore()
		plan := must(recoverWith(t, st, highest("orders", batch[len(batch)-1])))
		if n := must(standby.Next(t.Context())); n >= plan.Counters["orders"] {
			t.Errorf("the counter goes on at %d, and the standby gives %d", plan.Counters["orders"], n)
		}
	})
}

func TestTheMarginAllowsForTheReserveOfALostKey(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.NewWithLineage()
		must(counter.Create(t.Context(), st, "", "orders:*", 1))
		server := func(key string) *counter.Counter {
			c := must(counter.Open(t.Context(), st, key, counter.Config{Reserve: time.Hour, Logger: quiet}))
			t.Cleanup(func() { _ = c.Close() })
			return c
		}
		server("orders:sunday")
		restore := st.Backup()
		batch := make([]int64, 200_000)
		must(0, server("orders:monday").Fill(t.Context(), batch))
		time.Sleep(time.Minute)
		standby := server("orders:monday")
		time.Sleep(time.Minute)
		restore()
		plan := must(recoverWith(t, st, highest("orders:*", batch[len(batch)-1])))
		if n := must(standby.Next(t.Context())); n >= plan.Counters["orders:*"] {
			t.Errorf("the key goes on at %d, and the standby gives %d", plan.Counters["orders:*"], n)
		}
	})
}

func TestAnOpenBreakHidesNoLaterLoss(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := lossystore.New()
		for _, name := range []string{"orders:*", "payments", "old"} {
			must(counter.Define(t.Context(), st, "", name, counter.Definition{Start: 1, Strict: true}))
		}
		witness := lossystore.New()
		must(0, require(t, firn.WithWitness(st, witness)))
		must(0, firn.DropStore(t.Context(), firn.DropRequest{Keep: st, Force: true, Logger: quiet}))
		_, _ = recoverWith(t, st, firn.Recovery{HighestCounters: map[string]int64{"orders:*": 0, "payments": 0}}) // This leaves old.
		time.Sleep(30 * 24 * time.Hour)
		restore := st.Backup()
		order := must(take(t, st, "orders:x"))
		must(take(t, st, "payments"))
		restore()
		plan, err := recoverWith(t, st, firn.Recovery{HighestCounters: map[string]int64{"orders:*": order, "old": 0}})
		if err == nil || !slices.Equal(plan.Undecided, []string{"payments"}) {
			t.Errorf("got %+v, %v; want a refusal that names payments", plan, err)
		}
	})
}

func TestARunningProcessOpensNewKeysAfterAForcedDrop(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b, running := twoMembers(t, lossystore.New)
		must(counter.Create(t.Context(), running, "", "visits:*", 1))
		b.Down.Store(true)
		must(0, firn.DropStore(t.Context(), firn.DropRequest{Keep: a, Force: true, Logger: quiet}))
		must(recoverWith(t, a, firn.Recovery{NothingLost: true}))
		wantNumber(t, running, "visits:monday", 1)

		// A new process cannot tell that the silent store is the dead one.
		_, err := take(t, firn.WithWitness(a, b), "visits:tuesday")
		wantError(t, err, lossystore.ErrDown)
	})
}

func TestADroppedStoreDoesNotPassForTheNamespace(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b, _ := twoMembers(t, lossystore.New)
		must(firn.Inspect(t.Context(), b, ""))
		must(0, firn.DropStore(t.Context(), firn.DropRequest{Keep: a, Drop: b, Logger: quiet}))
		_, err := firn.Inspect(t.Context(), b, "")
		wantError(t, err, firn.ErrWrongStores, "has left this store")
	})
}
