package sqlfunc

import (
	"slices"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
)

func TestNoIDPassesTheStop(t *testing.T) {
	target, db := newNamespace(t, "js53"), newDatabase(t)
	db.install(target)
	r, err := Stop(t.Context(), target, db.DB, time.Hour)
	check(t, err)
	if again, err := Stop(t.Context(), target, db.DB, 2*time.Hour); err != nil || again.Stop != r.Stop {
		t.Fatalf("a second stop gave %v, %v; want %v still", again.Stop, err, r.Stop)
	}

	// The clock stands before the stop, and the IDs run ahead of it.
	db.fakeClock((r.Stop - 3).Time())
	var last firn.ID
	for range 1000 {
		ids, err := db.draw(1)
		if err != nil {
			wantError(t, err, "stop time")
			break
		}
		last = ids[0]
	}
	if at := timeOf(t, erasOf(t, target), last); layout.At(at) != r.Stop {
		t.Errorf("the last ID has the time %v, want %v", at, r.Stop)
	}
	for range 50 {
		db.refuses("stop time")
	}
}

func TestAStopCoversWhatWasIssuedAhead(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	db.install(target)
	db.fakeClock(time.Now().Add(time.Hour))
	at := timeOf(t, erasOf(t, target), db.mustDraw(1)[0])
	db.setClock(time.Now())
	if r, err := Stop(t.Context(), target, db.DB, 0); err != nil || r.Stop != layout.At(at) {
		t.Errorf("the stop is %v, %v; want %v", r.Stop, err, at)
	}
	db.refuses("stop time")
}

func TestAnOldSnapshotSeesTheStop(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	db.install(target)
	conn, err := db.Conn(t.Context())
	check(t, err)
	defer conn.Close()
	_, err = conn.ExecContext(t.Context(), `BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT firn.next()`)
	check(t, err)
	_, err = Stop(t.Context(), target, db.DB, 0)
	check(t, err)
	_, err = conn.ExecContext(t.Context(), `SELECT pg_sleep(0.002); SELECT firn.next()`)
	wantError(t, err, "stop time")
}

func TestALiveChangeFailsNoInsert(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	db.install(target)
	change := admin.Change{Layout: parse(t, "twitter"), Live: true}
	_, err := target.Change(t.Context(), change)
	wantError(t, err, "stop time")

	// The calls run through the stop, the change and the install.
	var l ledger
	done := db.busy(db.drawInto(&l))
	r, err := Stop(t.Context(), target, db.DB, 10*time.Minute)
	check(t, err)
	view, err := target.Change(t.Context(), change)
	check(t, err)
	db.install(target)
	done()
	cut := view.Last().Start
	if cut < r.Stop {
		t.Fatalf("the cut-over is at %v, before the stop at %v", cut, r.Stop)
	}

	db.migrate("default") // It must not bring the old era back.
	db.fakeClock((cut - 1).Time())
	ids := db.mustDraw(20_000) // These run ahead, across the cut-over.
	for _, at := range []layout.Millis{cut, cut + 10, cut + 1000} {
		db.setClock(at.Time())
		ids = append(ids, db.mustDraw(10)...)
	}
	eras := erasOf(t, target)
	for _, id := range ids {
		if late := layout.At(timeOf(t, eras, id)) > cut; late != (id > eras[1].Floor) {
			t.Fatalf("%d has the time %v, and the cut-over is at %v", id, timeOf(t, eras, id), cut)
		}
	}
	if last := ids[len(ids)-1]; !slices.IsSorted(ids) || ids[0] > eras[1].Floor || !value[time.Time](db, `SELECT firn.time($1)`, last).Equal((cut + 1000).Time()) {
		t.Errorf("the IDs from %d to %d do not rise across %d", ids[0], last, eras[1].Floor)
	}
	l.add(ids...)
	l.wantUnique(t, 20_300)
}

func TestAChangeWhileStopped(t *testing.T) {
	for name, change := range map[string]func(last firn.ID) admin.Change{
		"layout": func(firn.ID) admin.Change { return admin.Change{Layout: parse(t, "wide")} },
		"floor":  func(last firn.ID) admin.Change { return admin.Change{Floor: int64(last) + 60_000<<22} },
	} {
		t.Run(name, func(t *testing.T) {
			target, db := newNamespace(t, "default"), newDatabase(t)
			db.install(target)
			// The database's clock is an hour behind, so only the install can lift its IDs.
			behind := time.Now().Add(-time.Hour)
			db.fakeClock(behind)
			last := db.mustDraw(1)[0]
			_, err := Stop(t.Context(), target, db.DB, 0)
			check(t, err)
			view, err := target.Change(t.Context(), change(last))
			check(t, err)
			db.install(target)
			db.fakeClock(behind)
			era := view.Last()
			id := int64(db.mustDraw(1)[0])
			if _, worker, _, _ := era.Layout.Split(id); id <= era.Floor || id <= int64(last) || !era.Reservations[0].Workers.Has(worker) {
				t.Errorf("got %d of worker %d after %d, in %+v", id, worker, last, era)
			}
		})
	}
}

func TestNoInstallUndoesAStopThatTheStoreMayHave(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	installed := db.install(target)
	stop := func() {
		_, err := Stop(t.Context(), target, db.DB, 0)
		check(t, err)
		db.exec(`SELECT pg_sleep(0.002)`)
	}

	// This install has reserved, and a stop comes before it writes to the database.
	s, err := survey(t.Context(), db.DB)
	check(t, err)
	view, _, err := target.Inspect(t.Context())
	check(t, err)
	sc := newScript(view.Settings)
	sc.Issuer, err = newIssuer(view.Settings, s.Name, s.location, s.now)
	check(t, err)
	stop()
	wantError(t, s.apply(t.Context(), db.DB, view.Settings, sc, s.state), "overtook")
	db.migrate("default")
	db.refuses("stop time")

	// A stop that was interrupted may yet reach the store.
	_, err = tell(t.Context(), db.DB, installed.Name, 0, true)
	check(t, err)
	_, err = db.tryInstall(target, Options{})
	wantError(t, err, "was interrupted")

	stop()
	db.install(target)
	db.mustDraw(1)
}

func TestWorkersThatWereGivenBack(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	old := db.install(target)
	r, err := Stop(t.Context(), target, db.DB, 0)
	check(t, err)
	ended, err := target.Unreserve(t.Context(), r.Workers, r.Stop+60_000)
	check(t, err)
	if db.install(target); old.Workers.Has(db.worker()) {
		t.Errorf("the database has the workers %v again, which are not free until %v", old.Workers, ended.Ended)
	}
	wantError(t, Forget(t.Context(), target, old.Name), "knows no database")
}
