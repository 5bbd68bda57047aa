package sqlfunc

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/store"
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
	if last := ids[len(ids)-1]; !slices.IsSorted(ids) || ids[0] > eras[1].Floor || !value[time.Time](db,
		`SELECT firn.time($1)`, last).Equal((cut + 1000).Time()) {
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

func TestOneCommandChangesTheLayout(t *testing.T) {
	target, db, reports := newNamespace(t, "default"), newDatabase(t), newDatabase(t)
	db.install(target)
	reader, err := reports.tryInstall(target, Options{ReadOnly: true})
	check(t, err)
	reports.refuses("has no workers")
	var l ledger
	done := db.busy(db.drawInto(&l))
	change := func(spec string, databases ...database) error {
		var all []Database
		for _, d := range databases {
			all = append(all, Database{d.DB, sqldb.Postgres})
		}
		return Change(t.Context(), target, admin.Change{Layout: parse(t, spec), Live: true}, all)
	}
	wantNoStop := func() {
		t.Helper()
		status, err := Database{db.DB, sqldb.Postgres}.Status(t.Context())
		check(t, err)
		view, _, err := target.Inspect(t.Context())
		check(t, err)
		if r, _ := reservation(view.Last(), status.Name); r.Stop != 0 || status.Until != view.Last().Layout.End()-1 {
			t.Fatalf("the function ends at %v, and the store has the stop %v", status.Until, r.Stop)
		}
	}

	wantError(t, change("twitter", db), reader.Name)
	wantError(t, change("twitter", reports), "stop time")
	wantError(t, change("twitter", db, reports, newDatabase(t)), "database 3 of 3")
	if change("js53", db, reports) == nil {
		t.Fatal("a layout whose IDs are lower was accepted")
	}
	wantNoStop()

	// This change passes every check, and then a reader turns up while the function is being stopped.
	intruded := target
	intruded.Store = &afterStop{Store: target.Store, do: func() {
		_, err := target.SetReader(t.Context(), "late", true)
		check(t, err)
	}}
	both := []Database{{db.DB, sqldb.Postgres}, {reports.DB, sqldb.Postgres}}
	wantError(t, Change(t.Context(), intruded, admin.Change{Layout: parse(t, "twitter"), Live: true}, both), "late")
	wantNoStop()
	check(t, Forget(t.Context(), target, "late"))

	for range 2 {
		check(t, change("twitter", db, reports))
		wantNoStop()
	}
	done()
	eras := erasOf(t, target)
	at := eras[1].Start.Add(time.Second)
	db.fakeClock(at)
	id := db.mustDraw(1)[0]
	if got := value[time.Time](reports, `SELECT firn.time($1)`, id); id <= eras[1].Floor || !got.Equal(at) {
		t.Errorf("after the cut-over the reader dates %d at %v, want %v", id, got, at)
	}
	l.wantUnique(t, 1200)
}

// afterStop is a store that does something once, when a stop time has been written.
type afterStop struct {
	store.Store
	once sync.Once
	do   func()
}

func (s *afterStop) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	result, err := s.Store.Swap(ctx, req)
	if err == nil && bytes.Contains(req.Value, []byte(`"stop_ms"`)) {
		s.once.Do(s.do)
	}
	return result, err
}
