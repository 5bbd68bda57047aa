package firn_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/testkit/lossystore"
	"github.com/firnid/firn/store"
)

func operator(st store.Store) admin.Target {
	return admin.Target{Host: host.NewSystem(), Store: st, Namespace: "default", Logger: quiet}
}

// setUp creates the default namespace with the counter "orders".
func setUp(t *testing.T, st store.Store) {
	t.Helper()
	must(firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{}))
	must(counter.Create(t.Context(), st, "", "orders", 1))
}

func require(t *testing.T, st store.Store) error {
	return firn.RequireWitness(t.Context(), st, firn.WitnessRequest{Logger: quiet})
}

func drop(t *testing.T, keep, drop store.Store) error {
	return firn.DropStore(t.Context(), firn.DropRequest{Keep: keep, Drop: drop, Logger: quiet})
}

func recoverWith(t *testing.T, st store.Store, r firn.Recovery) (firn.RecoveryPlan, error) {
	r.Logger = quiet
	return firn.Recover(t.Context(), st, r)
}

func openOrders(t *testing.T, st store.Store) *counter.Counter {
	t.Helper()
	c := must(counter.Open(t.Context(), st, "orders", counter.Config{Logger: quiet}))
	t.Cleanup(func() { _ = c.Close() })
	return c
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

func wantLease(t *testing.T, st store.Store, want int64) {
	t.Helper()
	if first, err := lease(t, st); err != nil || first != want {
		t.Fatalf("the block begins at %d (%v), want %d", first, err, want)
	}
}

func wantNoLease(t *testing.T, st store.Store, cause error, words ...string) {
	t.Helper()
	_, err := lease(t, st)
	wantError(t, err, cause, words...)
}

func TestWitnessMakesUpForEitherStore(t *testing.T) {
	for side := range 2 {
		for _, wiped := range []bool{false, true} {
			inBubble(t, func(t *testing.T) {
				stores := []*lossystore.Store{lossystore.New(), lossystore.New()}
				restore := stores[side].Wipe
				st := firn.WithWitness(stores[0], stores[1])
				setUp(t, st)
				gen := open(t, st, firn.Config{WorkerRange: firn.Workers(0, 1)})
				if !wiped {
					restore = stores[side].Backup()
				}
				wantLease(t, st, 1)
				keepIssuing(t, time.Minute, gen)

				restore()
				keepIssuing(t, 11*time.Second, gen)
				began := time.Now()
				newcomer := open(t, firn.WithWitness(stores[1], stores[0]), firn.Config{WorkerRange: firn.Workers(0, 1)})
				if wantLease(t, st, 11); time.Since(began) > 0 {
					t.Errorf("newcomers waited %v", time.Since(began))
				}
				// The generator has refilled the store, so now the other may go.
				stores[1-side].Wipe()
				keepIssuing(t, time.Minute, gen, newcomer)
				wantLease(t, st, 21)
				if s := gen.Status(); !s.Witness || s.Counts.SetBacks == 0 || s.Counts.Claims != 1 || s.Counts.Breaks != 0 {
					t.Errorf("it ended as %+v", s)
				}
			})
		}
	}
}

func TestWitnessCostsAtMostTwiceTheCalls(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		cost := func(links ...*link) (calls int64) {
			st := store.Store(links[0])
			if len(links) == 2 {
				st = firn.WithWitness(links[0], links[1])
			}
			setUp(t, st)
			must(0, open(t, st, firn.Config{}).Close())
			time.Sleep(time.Second)
			for _, l := range links {
				l.requests.Store(0)
			}
			gen := open(t, st, firn.Config{})
			wantLease(t, st, 1)
			time.Sleep(61 * time.Second)
			must(0, gen.Close())
			for _, l := range links {
				calls += l.requests.Load()
			}
			return calls
		}
		if one, two := cost(newLink()), cost(newLink(), newLink()); two > 2*one {
			t.Errorf("%d calls with one store, and %d with two", one, two)
		}
	})
}

func TestWrongStoresAreRefused(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b, other := newLink(), newLink(), newLink()
		setUp(t, a)
		setUp(t, other)
		_, err := tryOpen(t, firn.WithWitness(a, a.another()), firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "the store itself")
		_, err = tryOpen(t, firn.WithWitness(a, other), firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "two ID spaces")

		both := firn.WithWitness(a, b)
		must(0, require(t, both))
		_, err = tryOpen(t, firn.WithWitness(a, newLink()), firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "the witness is empty", "Check its address")
		_, err = tryOpen(t, struct{ store.Store }{both}, firn.Config{})
		wantError(t, err, store.ErrUnusable, "wrap each")
		_, err = tryOpen(t, firn.WithWitness(both, other), firn.Config{})
		wantError(t, err, store.ErrUnusable, "one witness")
		_, err = setLayout(t, a, wide, 0)
		wantError(t, err, firn.ErrWrongStores, "requires its witness")
	})
}

func TestAWitnessThatIsOnlyGivenIsNotWrittenTo(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b, j := lossystore.New(), lossystore.New(), new(journal)
		setUp(t, a)
		gen := open(t, firn.WithWitness(a, b), firn.Config{OnEvent: j.add})
		keepIssuing(t, time.Minute, gen)
		j.want(t, firn.EventWitnessUnused)
		if b.Writes.Load() != 0 || gen.Status().Witness {
			t.Errorf("the witness has %v", b.Values())
		}
	})
}

func TestMovingToAnotherStore(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		old, fresh := newLink(), newLink()
		both := firn.WithWitness(old, fresh)
		setUp(t, old)
		alone := open(t, old, firn.Config{Node: "not yet"})
		wantLease(t, old, 1)
		gen := open(t, both, firn.Config{})
		wantError(t, require(t, both), firn.ErrWorkersHeld, "not yet", "has no witness")
		wantError(t, drop(t, fresh, old), firn.ErrWrongStores, "the only one")

		must(0, alone.Close())
		must(0, require(t, both))
		_, err := tryOpen(t, old, firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "requires its witness")
		wantNoLease(t, fresh, firn.ErrWrongStores)
		keepIssuing(t, 20*time.Second, gen)

		for range 2 {
			must(0, drop(t, fresh, old))
		}
		_, err = tryOpen(t, old, firn.Config{})
		wantError(t, err, firn.ErrWrongStores, "has left this store")
		keepIssuing(t, time.Minute, gen, open(t, fresh, firn.Config{}))
		wantLease(t, fresh, 11)
		if s := gen.Status(); s.Witness || s.Counts.Claims != 1 {
			t.Errorf("it ended as %+v", s)
		}

		// The dropped store may become a member again, so its silence is an outage.
		old.down.Store(true)
		time.Sleep(time.Minute)
		wantRefused(t, gen, firn.ErrFenced, "has been dropped, start without it")
	})
}

func TestDroppingADeadStoreIsABreak(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := newLink(), newLink()
		both := firn.WithWitness(a, b)
		setUp(t, both)
		gen := open(t, both, coasting)
		force := firn.DropRequest{Keep: a, Drop: b, Force: true, Logger: quiet}
		wantError(t, firn.DropStore(t.Context(), force), firn.ErrWrongStores, "answers")

		b.silent.Store(true)
		keepIssuing(t, time.Minute, gen)
		must(0, firn.DropStore(t.Context(), force))
		keepIssuing(t, 2*time.Minute, gen)
		if gen.Status().Coasting {
			t.Errorf("it still coasts: %+v", gen.Status())
		}
		wantNoLease(t, a, firn.ErrSetBack, "dropped by force")
		must(recoverWith(t, a, firn.Recovery{NothingLost: true}))
		wantLease(t, a, 1)
	})
}

func TestAClaimThatOnlyADroppedStoreHasIsNoProofOfALoss(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.New(), lossystore.New()
		both := firn.WithWitness(a, b)
		setUp(t, both)
		must(0, drop(t, a, b))
		holder := open(t, both, firn.Config{WorkerRange: only7})
		next(t, holder)

		// A process that had not heard of the drop began a claim, and never used it.
		time.Sleep(time.Second)
		now := layout.At(time.Now())
		stray := record.Worker{Holder: "stray", Node: "late", Start: now, Ceiling: now.Add(30 * time.Second), Written: now}
		must(b.Swap(t.Context(), store.SwapRequest{Key: record.WorkerKey("default", 7), Value: stray.Encode()}))
		must(0, require(t, both))

		time.Sleep(time.Minute)
		next(t, holder)
		wantLease(t, both, 1)
		if ns := must(firn.Inspect(t.Context(), both, "")); !ns.LastBreak.IsZero() {
			t.Errorf("nothing was lost, and there is a break: %s", ns.LastBreakCause)
		}
	})
}

// A holder that wakes after a restore must not find its old window in the survivor.
func TestADropMergesOverAStaleToken(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.New(), lossystore.New()
		both := firn.WithWitness(a, b)
		setUp(t, both)
		pausedA, pausedB := a.Another(), b.Another()
		paused := open(t, firn.WithWitness(pausedA, pausedB), firn.Config{WorkerRange: only7})
		restore := a.Backup()
		pausedA.Down.Store(true)
		time.Sleep(31 * time.Second)
		successor := open(t, both, firn.Config{WorkerRange: only7})
		last := fields(next(t, successor)).Time
		must(0, successor.Close())

		restore()
		must(0, drop(t, a, b))
		pausedA.Down.Store(false)
		must(0, paused.Close())
		if w := must(firn.Inspect(t.Context(), a, "")).Workers[0]; w.Ceiling.Before(last) {
			t.Errorf("the survivor has %+v, though the worker was used at %v", w, last)
		}
	})
}

func TestAProcessStillAsksAStoreThatWasDropped(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.New(), lossystore.New()
		both := firn.WithWitness(a, b)
		setUp(t, both)
		running := openOrders(t, both)
		must(0, drop(t, a, b))
		must(running.Lease(t.Context(), 10))
		restore := a.Backup()
		b.Wipe()
		must(0, require(t, both))
		wantLease(t, both, 11)
		restore()
		if got := must(running.Lease(t.Context(), 10)); got.First != 21 {
			t.Errorf("got %v", got)
		}
	})
}

// asleepUntil holds each write back until a time, as if its sender had been paused.
type asleepUntil struct {
	store.Store
	wake atomic.Int64
}

func (s *asleepUntil) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	time.Sleep(time.Until(time.Unix(0, s.wake.Load())))
	return s.Store.Swap(context.WithoutCancel(ctx), req)
}

func TestAHolderThatSleptThroughARestoreSkipsItsSuccessorsTime(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.NewWithLineage(), lossystore.NewWithLineage()
		oneWorker := must(firn.ParseLayout("time=41,worker=0,sequence=12"))
		must(firn.CreateNamespace(t.Context(), a, firn.NamespaceConfig{Layout: oneWorker}))

		slow := &asleepUntil{Store: a}
		sleeper := open(t, firn.WithWitness(slow, b), firn.Config{Node: "sleeper"})
		next(t, sleeper)
		slow.wake.Store(time.Now().Add(32 * time.Second).UnixNano())
		must(0, require(t, firn.WithWitness(a, b)))
		restore := a.Backup()

		time.Sleep(31 * time.Second)
		ahead := func() time.Time { return time.Now().Add(3 * time.Second) }
		successor := open(t, firn.WithWitness(a, b), firn.Config{Node: "successor", Now: ahead})
		used := fill(t, successor, 20_000)
		must(0, successor.Close())
		restore()

		// The sleeper's first write reaches only the restored store. Its clock then passes the successor's IDs.
		time.Sleep(time.Until(must(oneWorker.Decode(used[10_000])).Time))
		id, err := sleeper.Next(t.Context())
		if errors.Is(err, firn.ErrFenced) {
			// The refill has copied that write first, so the sleeper must wait for its ceiling to pass.
			time.Sleep(time.Minute)
			id, err = sleeper.Next(t.Context())
		}
		if err != nil || id <= slices.Max(used) {
			t.Errorf("got %d (%v), and the successor has used %d to %d", id, err, used[0], slices.Max(used))
		}
	})
}

func TestAnInterruptedJoinLosesNoChangeOfLayout(t *testing.T) {
	// The join dies at each of its writes in turn.
	for survives := range int64(7) {
		inBubble(t, func(t *testing.T) {
			a, b := lossystore.New(), lossystore.New()
			must(firn.CreateNamespace(t.Context(), a, firn.NamespaceConfig{}))
			dyingA, dyingB := a.Another(), b.Another()
			dyingA.BeforeSwap = func(store.SwapRequest) error {
				if dyingA.Writes.Load()+dyingB.Writes.Load() > survives {
					return lossystore.ErrDown
				}
				return nil
			}
			dyingB.BeforeSwap = dyingA.BeforeSwap
			_ = require(t, firn.WithWitness(dyingA, dyingB))

			want := wide
			if _, err := setLayout(t, a, wide, 0); err != nil {
				wantError(t, err, firn.ErrWrongStores, "requires its witness")
				want = must(firn.ParseLayout("default"))
			}
			if got := open(t, firn.WithWitness(a, b), firn.Config{}).Status().Layout; got != want {
				t.Errorf("after %d writes the layout is %v, want %v", survives, got, want)
			}
		})
	}
}

func TestABreakMovesWithTheNamespace(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.NewWithLineage(), lossystore.NewWithLineage()
		setUp(t, a)
		restore := a.Backup()
		wantLease(t, a, 1)
		restore()
		must(0, require(t, firn.WithWitness(a, b)))
		must(0, drop(t, b, a))
		wantNoLease(t, b, firn.ErrSetBack, "restored")
	})
}

func TestANamespaceThatIsCreatedWithAWitnessRequiresIt(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := lossystore.New()
		setUp(t, firn.WithWitness(a, lossystore.New()))
		wantNoLease(t, a, firn.ErrWrongStores, "requires its witness")
	})
}

func TestACreationThatReachedOneStoreIsFinishedByTheNext(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.New(), lossystore.New()
		b.BeforeSwap = func(store.SwapRequest) error { return lossystore.ErrDown }
		_, err := firn.CreateNamespace(t.Context(), firn.WithWitness(a, b), firn.NamespaceConfig{})
		wantError(t, err, lossystore.ErrDown)
		b.BeforeSwap = nil
		setUp(t, firn.WithWitness(a, b))
		wantLease(t, firn.WithWitness(a, b), 1)

		// Once something has been granted, an empty store is for a recovery to accept.
		_, err = firn.CreateNamespace(t.Context(), firn.WithWitness(a, lossystore.New()), firn.NamespaceConfig{})
		wantError(t, err, firn.ErrWrongStores, "is empty")
	})
}

func TestAnotherFleetsWitnessDoesNotPassForTheFirst(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := lossystore.NewWithLineage()
		blue, green := firn.WithWitness(a, lossystore.New()), firn.WithWitness(a, lossystore.New())
		setUp(t, blue)
		gen, running := open(t, blue, firn.Config{}), openOrders(t, blue)
		_, err := recoverWith(t, green, firn.Recovery{})
		wantError(t, err, firn.ErrWorkersHeld, "Check the address")

		must(0, gen.Close())
		restore := a.Backup()
		if plan := must(recoverWith(t, green, firn.Recovery{})); plan.Replaces != "the witness" {
			t.Errorf("got %+v", plan)
		}
		wantLease(t, green, 1)
		_, err = running.Lease(t.Context(), 10)
		wantError(t, err, firn.ErrWrongStores, "not one of the two stores")

		restore()
		_, err = running.Lease(t.Context(), 10)
		wantError(t, err, firn.ErrWrongStores, "not one of the two stores")
		wantLease(t, green, 11)
		wantNoLease(t, blue, firn.ErrWrongStores)
	})
}

// onServer is a store that names its server.
type onServer struct {
	store.Store
	server string
}

func (s onServer) ServerID(context.Context) (string, error) { return s.server, nil }

func TestTwoStoresOnOneServerAreNoPair(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := onServer{lossystore.New(), "one"}, onServer{lossystore.New(), "one"}
		_, err := firn.CreateNamespace(t.Context(), firn.WithWitness(a, b), firn.NamespaceConfig{})
		wantError(t, err, firn.ErrWrongStores, "one server")
		setUp(t, a)
		wantError(t, require(t, firn.WithWitness(a, b)), firn.ErrWrongStores, "one server")
		b.server = "two"
		must(0, require(t, firn.WithWitness(a, b)))
	})
}

func TestALossBeforeTheWitnessIsFilledIsABreak(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := lossystore.NewWithLineage(), lossystore.New()
		setUp(t, a)
		restore := a.Backup()
		wantLease(t, a, 1)
		slow := a.Another()
		slow.BeforeList = func(req store.ListRequest) {
			if strings.HasSuffix(req.Prefix, "/counters/") {
				slow.BeforeList = nil
				restore()
			}
		}
		must(0, require(t, firn.WithWitness(slow, b)))
		wantNoLease(t, firn.WithWitness(a, b), firn.ErrSetBack)
	})
}
