package firn_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

func setLive(t *testing.T, st store.Store, l firn.Layout, floor firn.ID) (firn.Namespace, error) {
	t.Helper()
	return firn.SetLayout(t.Context(), st, firn.LayoutChange{Layout: l, Floor: floor, Live: true, Logger: quiet})
}

// during runs job while the generators issue without a failure, and returns their IDs.
func during(t *testing.T, job func(), gens ...*firn.Generator) []firn.ID {
	t.Helper()
	done := make(chan struct{})
	go func() {
		defer close(done)
		job()
	}()
	defer func() { <-done }()
	return keepIssuing(t, time.Minute, gens...)
}

func TestLiveChangeThereAndBack(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		cut := newLink()
		st := firn.WithWitness(cut.another(), newLink())
		gens := []*firn.Generator{open(t, st, firn.Config{Lanes: 3}), open(t, st, firn.Config{TTL: time.Second})}
		began := time.Now()
		ids := during(t, func() {
			must(setLive(t, st, wide, 0))
			if took := time.Since(began); took < 30*time.Second || took > 40*time.Second {
				t.Errorf("the change took %v", took)
			}
		}, gens...)
		for range 8 {
			gens = append(gens, open(t, st, firn.Config{}))
		}
		if s := gens[0].Status(); s.Layout != wide || len(s.Lanes) != 3 || s.Counts.Claims != 3 {
			t.Errorf("after the change: %+v", s)
		}
		ids = append(ids, during(t, func() { must(setLive(t, st, must(firn.ParseLayout("default")), 0)) }, gens...)...)

		ns := must(firn.Inspect(t.Context(), st, ""))
		if len(ns.Eras) != 3 || ns.Eras[1].Layout != wide {
			t.Fatalf("the eras are %+v", ns.Eras)
		}
		for _, id := range ids {
			f := must(ns.Eras.Decode(id))
			lowest, highest, err := ns.Eras.Bounds(f.Time, f.Time.Add(time.Millisecond))
			if _, made := ns.Issuer(id); !made || err != nil || id < lowest || id > highest {
				t.Fatalf("ID %d reads as %+v, between %d and %d (%v); made by a known node: %t", id, f, lowest, highest, err, made)
			}
		}
	})
}

func TestLiveChangeOfEpochUnderACoaster(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		cut := newLink()
		st, early := cut.another(), must(firn.ParseLayout("time=41,worker=10,sequence=12,epoch=2020-01-01"))
		coaster, gen := open(t, cut, coasting), open(t, st, firn.Config{})
		cut.down.Store(true)
		before := next(t, gen)
		during(t, func() { must(setLive(t, st, early, 0)) }, coaster, gen)
		cut.down.Store(false)
		keepIssuing(t, time.Second, coaster, gen)

		eras := coaster.Status().Eras
		if old, fresh := must(eras.Decode(before)), must(eras.Decode(next(t, coaster))); old.Time.Year() != 2026 || time.Since(fresh.Time) > time.Millisecond {
			t.Errorf("the IDs read as %+v and %+v", old, fresh)
		}
	})
}

func TestLiveFloor(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		gen := open(t, st, firn.Config{Layout: must(firn.ParseLayout("default")), WorkerRange: only7})
		floor := must(firn.Layout{}.Compose(firn.Fields{Time: time.Now().Add(50 * time.Second), Worker: 9}))
		during(t, func() {
			must(setLive(t, st, firn.Layout{}, floor))
			wantRising(t, floor, next(t, gen))
		}, gen)
	})
}

func TestBoundsAfterAFloorFarAboveTheOldEra(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, twitter := newLink(), must(firn.ParseLayout("twitter"))
		must(setLayout(t, st, firn.Layout{}, 0))
		eras, from := must(setLive(t, st, twitter, 2e18)).Eras, time.Now().AddDate(1, 0, 0)
		got, _, err := eras.Bounds(from, from.Add(time.Hour))
		if want, _, _ := twitter.Bounds(from, from.Add(time.Hour)); got != want || err != nil {
			t.Errorf("the lowest ID is %d (%v), want %d", got, err, want)
		}
	})
}

func TestLiveChangeNamesWhatIsInItsWay(t *testing.T) {
	for word, cfg := range map[string]firn.Config{
		"names its layout":      {Layout: must(firn.ParseLayout("default"))},
		"names the workers 0-9": {WorkerRange: firn.Workers(0, 9)},
		"far beyond":            {Now: skewedBy(time.Hour).now},
	} {
		inBubble(t, func(t *testing.T) {
			st := newLink()
			cfg.Node = "pod-a"
			gen := open(t, st, cfg)
			before := st.read("default/namespace")
			_, err := setLive(t, st, wide, 0)
			if wantError(t, err, nil, word, "pod-a"); st.read("default/namespace") != before {
				t.Errorf("the record became %s", st.read("default/namespace"))
			}
			keepIssuing(t, time.Minute, gen)
		})
	}
}

func TestADeadChangerStopsNobody(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		gen, dying := open(t, st, firn.Config{}), st.another()
		// It dies once its announcement has landed.
		dying.onSwap = func(_ store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
			dying.down.Store(true)
			return swap()
		}
		_, err := setLive(t, dying, wide, 0)
		wantError(t, err, errDown)
		if ns := must(firn.Inspect(t.Context(), st, "")); ns.Change != "live_layout" {
			t.Fatalf("the namespace is %+v", ns)
		}
		keepIssuing(t, 2*time.Minute, gen, open(t, st, firn.Config{}))
		if ns := must(firn.Inspect(t.Context(), st, "")); ns.Changing || gen.Status().Layout == wide {
			t.Errorf("the namespace is %+v", ns)
		}
	})
}

func TestReservation(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		ctx, st := t.Context(), newLink()
		must(setLayout(t, st, must(firn.ParseLayout("time=41,worker=2,sequence=20")), 0))
		must(0, open(t, st, firn.Config{Node: "pod-a", WorkerRange: firn.Workers(1, 1)}).Close())
		gen, half := open(t, st, firn.Config{Node: "pod-a"}), layout.Range{Last: 1}
		_, err := operator(st).Reserve(ctx, admin.Reserve{Workers: &layout.Range{Last: 3}, For: "everything"})
		wantError(t, err, firn.ErrWorkersHeld, "pod-a", "no free worker to move to")

		var grant admin.Grant
		ids := during(t, func() { grant = must(operator(st).Reserve(ctx, admin.Reserve{Workers: &half, For: "old fleet"})) }, gen)
		for _, id := range ids {
			if f := must(gen.Status().Eras.Decode(id)); half.Has(f.Worker) && f.Time.After(grant.Above.Time()) {
				t.Fatalf("%+v is inside %+v", f, grant.Reservation)
			}
		}
		open(t, st, firn.Config{})
		_, err = tryOpen(t, st, firn.Config{})
		wantError(t, err, firn.ErrNoWorker, "2 are reserved")

		// No worker is free in both eras, so each holder claims a second one beforehand.
		var ns firn.Namespace
		during(t, func() { ns = must(setLive(t, st, must(firn.ParseLayout("time=41,worker=3,sequence=19")), 0)) }, gen)
		if got := ns.Reservations[0].Workers; got != firn.Workers(2*half.First, 2*half.Last+1) {
			t.Fatalf("the workers %v became %v", half, got)
		}
		until := layout.At(time.Now().Add(20 * time.Second))
		must(operator(st).Unreserve(ctx, layout.Range{First: 2 * half.First, Last: 2*half.Last + 1}, until))
		back := open(t, st, firn.Config{WorkerRange: firn.Workers(2*half.First, 2*half.First)})
		if f := must(ns.Eras.Decode(next(t, back))); !f.Time.After(until.Time()) {
			t.Errorf("%+v is not above %v", f, until)
		}
	})
}

func TestAReservationThatIsRepeatedInALayoutWithFewerWorkersStartsAboveTheirIDs(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		must(setLayout(t, st, must(firn.ParseLayout("time=41,worker=3,sequence=19")), 0))
		request := firn.ReservationRequest{Workers: firn.Workers(0, 0), Grantee: "old fleet", Logger: quiet}
		must(firn.Reserve(t.Context(), st, request))
		time.Sleep(time.Minute)
		neighbour := open(t, st, firn.Config{WorkerRange: firn.Workers(1, 1)})
		id := next(t, neighbour)
		must(0, neighbour.Close())

		narrower := must(firn.ParseLayout("time=41,worker=2,sequence=20"))
		must(setLayout(t, st, narrower, 0))
		again := must(firn.Reserve(t.Context(), st, request))
		if f := must(narrower.Decode(id)); f.Worker != 0 || f.Time.After(again.Above) {
			t.Errorf("%+v has been issued, and the grant is %+v", f, again)
		}
	})
}

func TestAHolderThatSleptThroughAReservationMovesOn(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		sleeper := st.another()
		gen := open(t, sleeper, firn.Config{})
		worker := must(gen.Status().Eras.Decode(next(t, gen))).Worker
		reserved := layout.Range{First: worker, Last: worker}
		sleeper.down.Store(true)
		time.Sleep(time.Minute)
		must(operator(st).Reserve(t.Context(), admin.Reserve{Workers: &reserved, For: "old fleet"}))
		must(operator(st).Unreserve(t.Context(), reserved, layout.At(time.Now().Add(23*time.Hour))))
		sleeper.down.Store(false)
		time.Sleep(time.Minute)
		if got := must(gen.Status().Eras.Decode(next(t, gen))).Worker; got == worker {
			t.Errorf("worker %d is still another's", got)
		}
	})
}

func TestADatabaseMustBeStoppedBeforeAChange(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		ctx, st := t.Context(), newLink()
		must(setLayout(t, st, firn.Layout{}, 0))
		must(operator(st).Reserve(ctx, admin.Reserve{For: "orders", Database: true}))
		_, err := setLayout(t, st, wide, 0)
		wantError(t, err, nil, "orders", "a stop time")
		wantError(t, operator(st).Retire(ctx), nil, "orders", "a stop time")
		_, err = operator(st).StopDatabase(ctx, "orders", layout.MaxMillis+1)
		wantError(t, err, nil, "out of bounds")

		_, err = operator(st).Unreserve(ctx, layout.Range{First: 1023, Last: 1023}, layout.At(time.Now().AddDate(10, 0, 0)))
		wantError(t, err, nil, "over a day ahead")

		stop := time.Now().Add(5 * time.Minute)
		must(operator(st).StopDatabase(ctx, "orders", layout.At(stop)))
		if era := must(setLive(t, st, wide, 0)).Eras[1]; !era.Start.Equal(stop) {
			t.Errorf("the era began at %v, and the function stopped at %v", era.Start, stop)
		}
		time.Sleep(time.Second)
		must(operator(st).StopDatabase(ctx, "orders", layout.At(stop.AddDate(1, 0, 0))))
		_, err = setLive(t, st, must(firn.ParseLayout("default")), 0)
		wantError(t, err, nil, "orders", "over a day from now")
	})
}

func TestRetirementAndMustExist(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		ctx, st := t.Context(), newLink()
		_, err := tryOpen(t, st, firn.Config{MustExist: true})
		if wantError(t, err, firn.ErrNoNamespace, "firn.CreateNamespace"); len(must(admin.Namespaces(ctx, st))) > 0 {
			t.Error("a namespace was made")
		}
		gen := open(t, st, coasting)
		before := next(t, gen)
		must(0, operator(st).Retire(ctx))
		time.Sleep(11 * time.Second)
		wantRefused(t, gen, firn.ErrRetired, "revive the namespace")
		_, err = tryOpen(t, st, firn.Config{})
		wantError(t, err, firn.ErrRetired)

		must(0, operator(st).Revive(ctx))
		time.Sleep(time.Second)
		wantRising(t, before, next(t, gen))
	})
}

// A store can show a write that its replica does not have yet.
func TestARerunChangeIsAcknowledgedAgain(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		st.onSwap = func(_ store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
			must(swap())
			return store.SwapResult{}, errDown
		}
		for range 2 {
			_, err := setLayout(t, st, wide, 0)
			wantError(t, err, errDown)
		}
	})
}

func TestAHolderThatLosesItsWorkerBeforeACutOverDoesNotSpin(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := &metered{link: newLink()}
		must(setLayout(t, st, must(firn.ParseLayout("time=41,worker=2,sequence=20")), 0))
		must(operator(st).Reserve(t.Context(), admin.Reserve{Workers: &layout.Range{}, For: "another generator"}))
		for i := range 3 {
			open(t, slowly{st}, firn.Config{Node: fmt.Sprint("pod-", i)})
		}
		changed := make(chan error)
		go func() {
			_, err := setLive(t, st.link, must(firn.ParseLayout("time=41,worker=3,sequence=19")), 0)
			changed <- err
		}()
		// By now the holder of worker 1, which the new layout reserves, has a worker of that layout too.
		time.Sleep(12 * time.Second)
		entry := must(st.Get(t.Context(), store.GetRequest{Key: "default/workers/1"})).Entry
		rival := must(record.DecodeWorker(entry.Key, entry.Value))
		rival.Holder, rival.Start, rival.Ceiling = "a-rival", rival.Ceiling, rival.Ceiling+1
		must(st.Swap(t.Context(), store.SwapRequest{Key: entry.Key, Version: entry.Version, Value: rival.Encode(), TTL: time.Minute}))
		must(0, <-changed)
		if read := st.records.Load(); read > 2000 {
			t.Errorf("three holders read %d records", read)
		}
	})
}

// slowly takes time to list, so that a loop of listings ends.
type slowly struct{ store.Store }

func (s slowly) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	time.Sleep(time.Millisecond)
	return s.Store.List(ctx, req)
}
