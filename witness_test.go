package firn_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

func operator(st store.Store) admin.Target {
	return admin.Target{Host: host.NewSystem(), Store: st, Namespace: "default", Logger: quiet}
}

func guardOf(st store.Store) *namespace.Guard {
	return namespace.New(st, namespace.Options{Host: host.NewSystem(), Name: "default", Logger: quiet})
}

// backup returns a function that sets the store back to how it is now.
func (l *link) backup() (restore func()) {
	keys := func() (keys []string) {
		for _, prefix := range []string{"default/", "default/workers/", "default/counters/", "default/named/"} {
			for _, entry := range must(l.Store.List(context.Background(), store.ListRequest{Prefix: prefix})).Entries {
				keys = append(keys, entry.Key)
			}
		}
		return keys
	}
	saved := map[string]string{}
	for _, key := range keys() {
		saved[key] = l.read(key)
	}
	return func() {
		for _, key := range keys() {
			l.Delete(key)
		}
		for key, value := range saved {
			l.write(key, value)
		}
	}
}

// lease takes a block of ten as a new process would, and returns its first number.
func lease(t *testing.T, st store.Store) (int64, error) {
	t.Helper()
	c, err := counter.Open(t.Context(), st, "orders", counter.Config{Logger: quiet})
	if err != nil {
		return 0, err
	}
	defer c.Close()
	b, err := c.Lease(t.Context(), 10)
	return b.First, err
}

func ledger(t *testing.T, st store.Store, policy block.Policy) *block.Ledger {
	return ledgerOf(t, st, "orders", policy)
}

func ledgerOf(t *testing.T, st store.Store, name string, policy block.Policy) *block.Ledger {
	l := block.NewLedger(block.Place{Host: host.NewSystem(), Store: st, Namespace: "default", Name: name, OnBreak: policy, Logger: quiet})
	t.Cleanup(l.Close)
	return l
}

func wantLease(t *testing.T, st store.Store, from, to int64) {
	t.Helper()
	if first, err := lease(t, st); err != nil || first < from || first > to {
		t.Fatalf("the block begins at %d (%v), want %d to %d", first, err, from, to)
	}
}

func TestWitnessMakesUpForEitherStore(t *testing.T) {
	for side := range 2 {
		for _, wiped := range []bool{false, true} {
			inBubble(t, func(t *testing.T) {
				links := []*link{newLink(), newLink()}
				restore := links[side].backup()
				st := firn.WithWitness(links[0], links[1])
				gen := open(t, st, firn.Config{WorkerRange: firn.Workers(0, 1)})
				must(counter.Create(t.Context(), st, "", "orders", 1))
				if !wiped {
					restore = links[side].backup()
				}
				wantLease(t, st, 1, 1)
				keepIssuing(t, time.Minute, gen)

				restore()
				keepIssuing(t, 11*time.Second, gen)
				began := time.Now()
				newcomer := open(t, firn.WithWitness(links[1], links[0]), firn.Config{WorkerRange: firn.Workers(0, 1)})
				if wantLease(t, st, 11, 11); time.Since(began) > 0 {
					t.Errorf("newcomers waited %v", time.Since(began))
				}
				keepIssuing(t, time.Minute, gen, newcomer)
				if s := gen.Status(); !s.Witness || s.Counts.SetBacks == 0 || s.Counts.Claims != 1 || s.Counts.Breaks == 0 {
					t.Errorf("it ended as %+v", s)
				}
			})
		}
	}
}

func TestWitnessCostsTwiceTheCalls(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		cost := func(links ...*link) (calls int64) {
			st := store.Store(links[0])
			if len(links) == 2 {
				st = firn.WithWitness(links[0], links[1])
			}
			must(0, open(t, st, firn.Config{}).Close())
			must(counter.Create(t.Context(), st, "", "orders", 1))
			time.Sleep(time.Second)
			for _, l := range links {
				l.requests.Store(0)
			}
			gen := open(t, st, firn.Config{})
			wantLease(t, st, 1, 1)
			time.Sleep(61 * time.Second)
			must(0, gen.Close())
			for _, l := range links {
				calls += l.requests.Load()
			}
			return calls
		}
		if one, two := cost(newLink()), cost(newLink(), newLink()); two != 2*one {
			t.Errorf("%d calls with one store, and %d with two", one, two)
		}
	})
}

func TestWrongStoresAreRefused(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b, other := newLink(), newLink(), newLink()
		must(0, open(t, other, firn.Config{}).Close())
		_, err := tryOpen(t, firn.WithWitness(a, a.another()), firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "the store itself")
		_, err = tryOpen(t, firn.WithWitness(a, other), firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "two ID spaces")

		both := firn.WithWitness(a, b)
		must(0, open(t, both, firn.Config{}).Close())
		_, err = tryOpen(t, firn.WithWitness(a, newLink()), firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "the witness is empty", "firn recover")
		_, err = tryOpen(t, struct{ store.Store }{both}, firn.Config{})
		wantError(t, err, store.ErrUnusable, "wrap each")
		_, err = tryOpen(t, firn.WithWitness(both, other), firn.Config{})
		wantError(t, err, store.ErrUnusable, "one witness")
		_, err = setLayout(t, a, wide, 0)
		wantError(t, err, firn.ErrWrongStores, "needs both")

		refilled := firn.WithWitness(newLink(), b)
		must(operator(refilled).Recover(t.Context(), admin.Recovery{}))
		next(t, open(t, refilled, firn.Config{}))
	})
}

func TestMovingToAnotherStore(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		ctx, old, fresh := t.Context(), newLink(), newLink()
		both := firn.WithWitness(old, fresh)
		alone := open(t, old, firn.Config{Node: "not yet"})
		must(counter.Create(ctx, old, "", "orders", 1))
		wantLease(t, old, 1, 1)
		gen := open(t, both, firn.Config{WorkerRange: firn.Workers(0, 0)})
		wantError(t, operator(both).RequireWitness(ctx), firn.ErrWorkersHeld, "not yet", "has no witness")

		must(0, alone.Close())
		must(0, operator(both).RequireWitness(ctx))
		_, err := tryOpen(t, old, firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "requires its witness")
		_, err = lease(t, fresh)
		wantError(t, err, firn.ErrWrongStores)
		keepIssuing(t, 20*time.Second, gen)

		for range 2 {
			must(0, operator(firn.WithWitness(fresh, old)).DropWitness(ctx))
		}
		_, err = tryOpen(t, old, firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "has left this store")
		old.down.Store(true)
		keepIssuing(t, time.Minute, gen, open(t, fresh, firn.Config{}))
		if wantLease(t, fresh, 11, 11); gen.Status().Witness {
			t.Error("it still has a witness")
		}
	})
}

func TestADropThatReachesOnlyTheDroppedStore(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := newLink(), newLink()
		gen := open(t, firn.WithWitness(a, b), firn.Config{})
		dying := a.another()
		dying.onSwap = func(req store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
			if strings.Contains(string(req.Value), `"dropped"`) {
				return store.SwapResult{}, errDown
			}
			return swap()
		}
		wantError(t, operator(firn.WithWitness(dying, b)).DropWitness(t.Context()), errDown)
		keepIssuing(t, time.Minute, gen)
		if ns := must(firn.Inspect(t.Context(), a, "")); ns.Witness || !ns.LastBreak.IsZero() {
			t.Errorf("the namespace is %+v", ns)
		}
	})
}

func TestDroppingADeadStoreIsABreak(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := newLink(), newLink()
		both := firn.WithWitness(a, b)
		gen := open(t, both, coasting)
		must(counter.Create(t.Context(), both, "", "orders", 1))
		must(0, operator(both).RequireWitness(t.Context()))
		b.silent.Store(true)
		keepIssuing(t, time.Minute, gen)
		must(0, operator(a).DropDeadWitness(t.Context()))
		keepIssuing(t, 2*time.Minute, gen)
		if wantLease(t, a, 100_000, 2_000_000); gen.Status().Coasting {
			t.Errorf("it still coasts: %+v", gen.Status())
		}
	})
}

// A witness cannot make up for what it never had.
func TestAWitnessCoversOnlyWhatItWasGiven(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newLink()
		a.lineage = "first"
		must(0, open(t, a, firn.Config{}).Close())
		must(counter.Create(t.Context(), a, "", "orders", 1))
		restore := a.backup()
		wantLease(t, a, 1, 1)
		restore()
		a.lineage = "second"
		wantLease(t, firn.WithWitness(a, newLink()), 100_000, 2_000_000)
	})
}

func TestAProcessNeverGuessesThatItsWitnessWasDropped(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, later := newLink(), newLink()
		first := firn.WithWitness(a, newLink())
		must(0, open(t, first, firn.Config{}).Close())
		must(0, operator(first).DropWitness(t.Context()))
		restore := a.backup()
		must(0, open(t, firn.WithWitness(a, later), firn.Config{}).Close())
		restore()
		later.down.Store(true)
		if _, err := tryOpen(t, firn.WithWitness(a, later), firn.Config{}); !errors.Is(err, errDown) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAProcessWithTwoDroppedStoresIsRefused(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		x, y, z := newLink(), newLink(), newLink()
		must(setLayout(t, x, firn.Layout{}, 0))
		must(0, operator(firn.WithWitness(y, x)).DropWitness(t.Context()))
		must(0, operator(firn.WithWitness(z, y)).DropWitness(t.Context()))
		_, err := tryOpen(t, firn.WithWitness(x, y), firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "has left")
	})
}

func TestALateJoinerOnAForkErasesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, fork, witness := newLink(), newLink(), newLink()
		must(setLayout(t, st, firn.Layout{}, 0))
		fork.write("default/namespace", st.read("default/namespace"))
		fork.onSwap = func(_ store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
			fork.onSwap = nil
			must(operator(firn.WithWitness(st, witness)).Reserve(t.Context(), admin.Reserve{For: "eu"}))
			return swap()
		}
		_, _ = tryOpen(t, firn.WithWitness(fork, witness), firn.Config{Now: skewedBy(time.Second).now})
		if ns := must(firn.Inspect(t.Context(), witness, "")); len(ns.Reservations) != 1 {
			t.Errorf("the witness has %+v", ns)
		}
	})
}

// A holder that wakes after a restore must not find its old window in the survivor.
func TestADropMergesOverAStaleToken(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := newLink(), newLink()
		pausedA, pausedB := a.another(), b.another()
		paused := open(t, firn.WithWitness(pausedA, pausedB), firn.Config{WorkerRange: only7})
		restore := a.backup()
		pausedA.down.Store(true)
		pausedB.down.Store(true)
		time.Sleep(31 * time.Second)
		successor := open(t, firn.WithWitness(a, b), firn.Config{WorkerRange: only7})
		last := fields(next(t, successor)).Time
		must(0, successor.Close())

		restore()
		must(0, operator(firn.WithWitness(a, b)).DropWitness(t.Context()))
		pausedA.down.Store(false)
		pausedB.down.Store(false)
		must(0, paused.Close())
		if w := must(firn.Inspect(t.Context(), a, "")).Workers[0]; w.Ceiling.Before(last) {
			t.Errorf("the survivor has %+v, though the worker was used at %v", w, last)
		}
	})
}

// Until the witness is required, a process may have won something in one store only.
// readOnly refuses every write.
type readOnly struct{ *link }

func (readOnly) Swap(context.Context, store.SwapRequest) (store.SwapResult, error) {
	return store.SwapResult{}, store.ErrUnusable
}

func TestAWitnessThatIsBeingRolledOutIsNoWorseThanNone(t *testing.T) {
	for name, create := range map[string]func(*testing.T, *link){
		"CreatedAlone": func(t *testing.T, a *link) { must(setLayout(t, a, firn.Layout{}, 0)) },
		"CreatedWithAWitnessThatNeverJoined": func(t *testing.T, a *link) {
			_, err := tryOpen(t, firn.WithWitness(a, readOnly{newLink()}), firn.Config{})
			wantError(t, err, store.ErrUnusable, "witness")
			must(0, open(t, a, firn.Config{}).Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				a := newLink()
				a.lineage = "first"
				both := firn.WithWitness(a, newLink())
				create(t, a)
				must(counter.Create(t.Context(), both, "", "orders", 1))
				wantLease(t, both, 1, 1)
				time.Sleep(time.Second)
				restore := a.backup()
				wantLease(t, a, 11, 11)
				restore()
				a.lineage = "second"
				wantLease(t, both, 100_000, 2_000_000)
			})
		})
	}
}

// unjoinable refuses a record that names two stores.
type unjoinable struct{ *link }

func (u unjoinable) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	if ns, err := record.DecodeNamespace(req.Key, req.Value); err == nil && ns.Paired() {
		return store.SwapResult{}, store.ErrUnusable
	}
	return u.link.Swap(ctx, req)
}

// halfJoin leaves a namespace whose witness names both stores, and whose store names none.
func halfJoin(t *testing.T, a *link) (both store.Store) {
	t.Helper()
	b := newLink()
	_, err := tryOpen(t, firn.WithWitness(unjoinable{a}, b), firn.Config{})
	wantError(t, err, store.ErrUnusable, "writing")
	return firn.WithWitness(a, b)
}

func TestABreakDuringAJoiningIsNotCovered(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newLink()
		a.lineage = "first"
		both := halfJoin(t, a)
		a.lineage = "second"
		began := time.Now()
		open(t, both, firn.Config{})
		if waited := time.Since(began); waited < 30*time.Second {
			t.Errorf("the claim waited only %v for holders that the store may have forgotten", waited)
		}
	})
}

func TestAnEditDuringAJoiningIsNotOverwritten(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newLink()
		must(0, open(t, a, firn.Config{}).Close())
		must(operator(a).Reserve(t.Context(), admin.Reserve{Workers: &layout.Range{First: 1, Last: 1}, For: "one"}))
		both := halfJoin(t, a)
		// One edit, which ties with the joining's revision.
		must(guardOf(a).Edit(t.Context(), func(s *record.Settings) error {
			s.Retired = true
			return nil
		}))
		_, err := tryOpen(t, both, firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "alone")
	})
}

func TestAWitnessStaysLateIfEitherStoreSaysSo(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for side := range 2 {
			links := []*link{newLink(), newLink()}
			both := firn.WithWitness(links[0], links[1])
			must(0, open(t, both, firn.Config{}).Close())
			entry := must(links[side].Get(t.Context(), store.GetRequest{Key: "default/namespace"})).Entry
			ns := must(record.DecodeNamespace(entry.Key, entry.Value))
			ns.Native = false
			must(links[side].Swap(t.Context(), store.SwapRequest{Key: entry.Key, Version: entry.Version, Value: ns.Encode()}))
			if must(guardOf(both).Read(t.Context())).Covered() {
				t.Errorf("store %d was overruled", side)
			}
		}
	})
}

func TestAChangeInARestoredStoreErasesNothingInTheWitness(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := newLink()
		both := firn.WithWitness(a, newLink())
		must(setLayout(t, a, firn.Layout{}, 0))
		restore := a.backup()
		must(operator(both).Reserve(t.Context(), admin.Reserve{For: "eu"}))
		must(0, operator(both).RequireWitness(t.Context()))
		restore()
		must(setLayout(t, a, firn.Layout{}, 5))
		open(t, both, firn.Config{})
		if ns := must(firn.Inspect(t.Context(), both, "")); len(ns.Reservations) != 1 || !ns.WitnessRequired || ns.Floor != 5 {
			t.Errorf("the namespace is %+v", ns)
		}
	})
}
