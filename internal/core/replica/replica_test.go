package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/testkit/lossystore"
	"github.com/firnid/firn/store"
)

const key = "ns/counters/orders"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func options() Options {
	return Options{Host: host.NewSystem(), Name: "ns", Logger: slog.New(slog.DiscardHandler)}
}

func setOf(a, b store.Store) *Set { return New(NewPair(a, b), options()) }

// members returns two stores that have a namespace.
func members(t *testing.T) (a, b *lossystore.Store) {
	a, b = lossystore.NewWithLineage(), lossystore.NewWithLineage()
	must(0, setOf(a, b).Create(t.Context(), layout.Default, 0))
	return a, b
}

func counterAt(ceiling int64) string {
	return string(record.Counter{Ceiling: ceiling, Stamp: "s"}.Encode())
}

func retire(s record.Settings) (record.Settings, error) {
	s.Retired = true
	return s, nil
}

func refuse(store.SwapRequest) error { return lossystore.ErrDown }

func TestReadingWritesNothing(t *testing.T) {
	a, b := members(t)
	restore := a.Backup()
	must(setOf(a, b).Edit(t.Context(), retire))
	restore()
	before := a.Writes.Load() + b.Writes.Load()
	view := must(setOf(a, b).Read(t.Context()))
	if !view.Retired || view.Pending.Kind != record.Refill || a.Writes.Load()+b.Writes.Load() != before {
		t.Errorf("got %+v", view)
	}
	if alone := must(New(b, options()).Read(t.Context())); !errors.Is(alone.Refusal, errs.ErrWitness) {
		t.Errorf("with one member: %+v", alone)
	}
}

func TestAHalfWrittenEditIsFinishedByTheNextWriter(t *testing.T) {
	a, b := members(t)
	dying := b.Another()
	dying.BeforeSwap = refuse
	if _, err := setOf(a, dying).Edit(t.Context(), retire); !errors.Is(err, lossystore.ErrDown) {
		t.Fatal(err)
	}
	view := must(setOf(b, a).Sync(t.Context()))
	if inSecond := must(New(b, options()).Read(t.Context())); !inSecond.Retired || view.Revision != 2 || view.Pending.Kind != record.NoChange {
		t.Errorf("got %+v, and the second store has %+v", view, inSecond)
	}
}

func TestAnEditThatAnotherHasFinishedIsNotMadeTwice(t *testing.T) {
	a, b := members(t)
	slow := b.Another()
	slow.BeforeSwap = func(store.SwapRequest) error {
		slow.BeforeSwap = nil
		_, err := setOf(a, b).Sync(t.Context())
		return err
	}
	view := must(setOf(a, slow).Edit(t.Context(), func(s record.Settings) (record.Settings, error) {
		s.Eras[0].Floor++
		return s, nil
	}))
	if view.Last().Floor != 1 {
		t.Errorf("got %+v", view)
	}
}

func TestASwapSucceedsOnlyInEveryMember(t *testing.T) {
	a, b := members(t)
	s := setOf(b, a)
	must(s.Sync(t.Context()))
	over := must(s.Get(t.Context(), key)).Copies
	b.Put(key, counterAt(5))
	if _, err := s.Swap(t.Context(), over, []byte(counterAt(10)), 0); !errors.Is(err, store.ErrConflict) || a.Values()[key] == "" {
		t.Errorf("got %v, and the first member has %q", err, a.Values()[key])
	}
}

var refill = Change{Announce: func(s record.Settings) (record.Settings, error) { return membership.Refill(s), nil }}

func TestALossDuringASweepStartsItAgain(t *testing.T) {
	a, b := members(t)
	a.Put(key, counterAt(50))
	s := setOf(a, b)
	sweeps := 0
	must(0, s.Drive(t.Context(), Change{Announce: refill.Announce, Sweep: func(ctx context.Context, v View) (Transition, error) {
		commit, err := s.levelAndCommit(ctx, v)
		if sweeps++; sweeps == 1 {
			b.Delete(key)
			b.FailOver()
		}
		return commit, err
	}}))
	if c, _, _ := s.Counter(t.Context(), "orders"); c.Records[1].Ceiling != 50 || !s.View().Witnessed() {
		t.Errorf("got %+v in %+v", c.Records, s.View())
	}
}

func TestASweepDoesNotRaceABusyCounter(t *testing.T) {
	a, b := members(t)
	a.Put(key, counterAt(50))
	busy, ceiling := b.Another(), int64(50)
	busy.BeforeSwap = func(req store.SwapRequest) error {
		if req.Key == key { // A grant gets in before each of the sweep's writes.
			ceiling++
			a.Put(key, counterAt(ceiling))
			b.Put(key, counterAt(ceiling))
		}
		return nil
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := setOf(a, busy).Drive(ctx, refill); err != nil || b.Values()[key] != counterAt(51) {
		t.Errorf("got %v, and %s", err, b.Values()[key])
	}
}

func TestAFailedChangeIsWithdrawn(t *testing.T) {
	s, failure := setOf(members(t)), errors.New("a holder is in the way")
	err := s.Drive(t.Context(), Change{
		Announce: func(before record.Settings) (record.Settings, error) {
			return membership.Announce(before, record.Change{Kind: record.StoppedLayout}), nil
		},
		Sweep: func(context.Context, View) (Transition, error) { return nil, failure },
	})
	if view := must(s.Read(t.Context())); !errors.Is(err, failure) || view.Pending.Kind != record.NoChange {
		t.Errorf("got %v, and %+v", err, view)
	}
}

func TestARunningProcessFinishesWhatADeadOneAnnounced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := members(t)
		a.Put(key, counterAt(50))
		opt := options()
		opt.Life = t.Context()
		running := New(NewPair(a, b), opt)
		must(setOf(a, b).Edit(t.Context(), refill.Announce))
		for range 13 {
			must(running.Sync(t.Context()))
			time.Sleep(10 * time.Second)
		}
		if view := must(running.Sync(t.Context())); view.Pending.Kind != record.NoChange || b.Values()[key] != counterAt(50) {
			t.Errorf("got %+v, and %v", view, b.Values())
		}
	})
}

func TestAStoreThatWasGivenUpIsStillAsked(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := members(t)
		running := setOf(a, b)
		must(running.Sync(t.Context()))
		b.Down.Store(true)
		must(0, New(a, options()).Abandon(t.Context(), false))
		must(running.Sync(t.Context()))
		restore := a.Backup()

		b.Down.Store(false)
		operator := setOf(a, b)
		id := must(operator.Enlist(t.Context()))
		must(operator.Edit(t.Context(), func(s record.Settings) (record.Settings, error) { return membership.Add(s, id), nil }))
		restore()
		time.Sleep(time.Minute)
		if view := must(running.Sync(t.Context())); !view.Paired() {
			t.Errorf("got %+v", view)
		}
	})
}

func TestAStoreThatHasShownALaterMembershipIsNotTakenForDead(t *testing.T) {
	a, b := members(t)
	b.Down.Store(true)
	must(0, New(a, options()).Abandon(t.Context(), false))
	restore := a.Backup()
	b.Down.Store(false)
	operator := setOf(a, b)
	must(operator.Sync(t.Context()))
	id := must(operator.Enlist(t.Context()))
	add := func(s record.Settings) (record.Settings, error) { return membership.Add(s, id), nil }
	must(0, operator.Drive(t.Context(), Change{Announce: add}))
	restore()

	// The newcomer sees the loss, and fails to record it.
	newcomer := setOf(a, b)
	a.BeforeSwap = refuse
	if _, err := newcomer.Sync(t.Context()); !errors.Is(err, lossystore.ErrDown) {
		t.Fatal(err)
	}
	a.BeforeSwap = nil
	b.Down.Store(true)
	if view, err := newcomer.Sync(t.Context()); !errors.Is(err, lossystore.ErrDown) {
		t.Errorf("got %+v, %v", view, err)
	}
}

func TestAnEarlierNamespacesMembershipDoesNotKeepAStoreAlive(t *testing.T) {
	a, b := members(t)
	pair := NewPair(a, b)
	earlier := New(pair, options())
	drop := func(s record.Settings) (record.Settings, error) { return membership.Drop(s, s.Members[1].ID), nil }
	must(0, earlier.Drive(t.Context(), Change{Announce: drop}))
	id := must(earlier.Enlist(t.Context()))
	add := func(s record.Settings) (record.Settings, error) { return membership.Add(s, id), nil }
	must(0, earlier.Drive(t.Context(), Change{Announce: add}))
	a.Wipe()
	b.Wipe()

	running := New(pair, options())
	must(0, running.Create(t.Context(), layout.Default, 0))
	must(running.Sync(t.Context()))
	b.Down.Store(true)
	must(0, New(a, options()).Abandon(t.Context(), false))
	if _, err := running.Sync(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAStoreThatWasGivenUpGetsNoRestOnceTheOtherHasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := members(t)
		running := setOf(a, b)
		must(running.Sync(t.Context()))
		b.Down.Store(true)
		must(0, New(a, options()).Abandon(t.Context(), false))
		must(running.Sync(t.Context()))

		// The store comes back empty, joins under a new ID, and becomes the only member.
		b.Down.Store(false)
		b.Wipe()
		operator := setOf(a, b)
		id := must(operator.Enlist(t.Context()))
		add := func(s record.Settings) (record.Settings, error) { return membership.Add(s, id), nil }
		must(0, operator.Drive(t.Context(), Change{Announce: add}))
		drop := func(s record.Settings) (record.Settings, error) { return membership.Drop(s, s.Members[0].ID), nil }
		must(0, operator.Drive(t.Context(), Change{Announce: drop}))

		if _, err := running.Sync(t.Context()); errors.Is(err, errs.ErrWitness) {
			t.Errorf("the process was told that it has the wrong stores: %v", err)
		}
		if view := must(running.Sync(t.Context())); !view.HasMember(id) {
			t.Errorf("got %+v", view)
		}
	})
}

func TestCountersOfAnEarlierFormatGetANamespace(t *testing.T) {
	for lineage, wantBreak := range map[string]bool{"1": false, "before a restore": true} {
		st := lossystore.NewWithLineage()
		st.Put(key, fmt.Sprintf(`{"format":1,"ceiling":"70","stamp":"s","lineage":%q}`, lineage))
		before, s := st.Values(), New(st, options())
		if _, err := s.Read(t.Context()); !errors.Is(err, errs.ErrNoNamespace) || !maps.Equal(st.Values(), before) {
			t.Errorf("reading gave %v", err)
		}
		must(0, s.Finish(t.Context()))
		if s.View().Break.Open() != wantBreak || st.Values()[key] != counterAt(70) {
			t.Errorf("got %+v, and %v", s.View(), st.Values())
		}
	}

	// A worker shows that there was a namespace, and another would be a second ID space.
	st := lossystore.New()
	st.Put(key, `{"format":1,"ceiling":"70","stamp":"s"}`)
	st.Put("ns/workers/1", string(record.Worker{}.Encode()))
	if _, err := New(st, options()).Sync(t.Context()); !errors.Is(err, errs.ErrNoNamespace) {
		t.Errorf("got %v", err)
	}
}

func TestTwoWritersThatDieAreNoLoss(t *testing.T) {
	a, b := members(t)
	dying := b.Another()
	dying.BeforeSwap = refuse
	for _, ttl := range []time.Duration{time.Second, time.Minute} {
		s := setOf(a, dying)
		s.NoteTTL(ttl)
		if _, err := s.Sync(t.Context()); !errors.Is(err, lossystore.ErrDown) {
			t.Fatal(err)
		}
	}
	if view := must(setOf(a, b).Read(t.Context())); view.Pending.Kind != record.NoChange {
		t.Errorf("the witness is taken to have lost writes: %+v", view)
	}
}

func TestTheFirstMemberIsNeverMoreThanOneEditAhead(t *testing.T) {
	for name, c := range map[string]struct {
		lose    func(*lossystore.Store)
		refuses func(present, next string) bool
	}{
		"a witness that is read-only": {(*lossystore.Store).FailOver, func(_, _ string) bool { return true }},
		"and empty":                   {(*lossystore.Store).Wipe, func(_, _ string) bool { return true }},
		"a witness that is full":      {(*lossystore.Store).FailOver, func(present, next string) bool { return len(next) > len(present) }},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := members(t)
			running := setOf(a, b)
			before := must(running.Sync(t.Context())).Revision
			c.lose(b)
			b.BeforeSwap = func(req store.SwapRequest) error {
				if c.refuses(b.Values()[req.Key], string(req.Value)) {
					return lossystore.ErrDown
				}
				return nil
			}
			for range 40 {
				if _, err := running.Sync(t.Context()); !errors.Is(err, lossystore.ErrDown) {
					t.Fatal(err)
				}
			}
			if ahead := must(New(a, options()).Read(t.Context())).Revision - before; ahead > 1 {
				t.Errorf("the first member is %d edits ahead", ahead)
			}
			b.BeforeSwap = nil
			if view := must(running.Sync(t.Context())); !view.Members[1].Behind {
				t.Errorf("got %+v", view)
			}
		})
	}
}

func TestAWriterThatDiesAfterCatchingTheWitnessUpHidesNoLoss(t *testing.T) {
	a, b := lossystore.New(), lossystore.New()
	must(0, setOf(a, b).Create(t.Context(), layout.Default, 0))
	a.Put(key, counterAt(50))
	restore := b.Backup()
	must(setOf(a, b).Edit(t.Context(), retire))

	loseTheSweep := func(ctx context.Context) {
		restore()
		dying, writes := a.Another(), b.Writes.Load()
		dying.BeforeSwap = func(req store.SwapRequest) error {
			if b.Writes.Load() > writes {
				return refuse(req)
			}
			return nil
		}
		if _, err := setOf(dying, b).Sync(ctx); !errors.Is(err, lossystore.ErrDown) {
			t.Errorf("got %v", err)
		}
	}
	s, sweeps := setOf(a, b), 0
	sweep := func(ctx context.Context, v View) (Transition, error) {
		commit, err := s.levelAndCommit(ctx, v)
		if sweeps++; sweeps == 1 {
			loseTheSweep(ctx)
		}
		return commit, err
	}
	must(0, s.Drive(t.Context(), Change{Announce: refill.Announce, Sweep: sweep}))
	if got := b.Values()[key]; got != counterAt(50) {
		t.Errorf("the witness has %q", got)
	}
}
