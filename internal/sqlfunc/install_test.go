package sqlfunc

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/store"
)

func (d database) worker() int {
	d.t.Helper()
	return value[int](d, `SELECT firn.worker(firn.next())`)
}

func TestInstallingTwice(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	first := db.install(target)
	db.fakeClock(time.Now().Add(time.Hour))
	before := db.mustDraw(1)[0]
	db.exec(first.SQL)
	if second := db.install(target); second.Worker != first.Worker || second.Name != first.Name || db.mustDraw(1)[0] <= before {
		t.Errorf("installing again gave %d as %q, after %d as %q, or set the IDs back", second.Worker, second.Name, first.Worker, first.Name)
	}
	_, err := Install(t.Context(), newNamespace(t, "default"), db.DB, sqldb.Postgres, "")
	wantError(t, err, "another namespace")
}

func TestAMigrationInASecondDatabase(t *testing.T) {
	target, db, staging := newNamespace(t, "default"), newDatabase(t), newDatabase(t)
	plan, err := Prepare(t.Context(), target, db.DB, "app")
	check(t, err)
	for _, d := range []database{db, staging} {
		d.exec(`BEGIN;` + plan.SQL + `CREATE TABLE t (id bigint DEFAULT firn.next()); COMMIT`)
	}
	staging.refuses("has no worker")

	own, err := Install(t.Context(), target, staging.DB, sqldb.Postgres, "app")
	check(t, err)
	staging.exec(plan.SQL)
	if db.worker() != plan.Worker || staging.worker() != own.Worker || own.Worker == plan.Worker {
		t.Errorf("the workers are %d and %d, want %d and another", db.worker(), staging.worker(), plan.Worker)
	}
}

func TestACopyAndARestoreRefuse(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	plan := db.install(target)
	dump, err := shared.Dump(db.name)
	check(t, err)

	db.Close()
	check(t, shared.Exec(fmt.Sprintf(`CREATE DATABASE %s_copy TEMPLATE %[1]s`, db.name)))
	copied := connect(t, postgres.URL(shared.Addr(), db.name+"_copy"), db.name+"_copy")
	copied.exec(plan.SQL)
	copied.refuses("copied, restored or upgraded")
	_, err = Stop(t.Context(), target, copied.DB, 0)
	wantError(t, err, "cannot answer")
	if own := copied.install(target); own.Replaces != plan.Name || copied.worker() == plan.Worker {
		t.Errorf("the copy has worker %d, and replaces %q", copied.worker(), own.Replaces)
	}

	// The dump knows nothing of this stop.
	db = connect(t, postgres.URL(shared.Addr(), db.name), db.name)
	db.SetMaxOpenConns(1) // This session's plans are from before the restore.
	db.mustDraw(1)
	_, err = Stop(t.Context(), target, db.DB, 0)
	check(t, err)
	check(t, shared.Restore(db.name, dump))
	db.exec(plan.SQL)
	db.refuses("copied, restored or upgraded")
	if db.install(target); db.worker() != plan.Worker {
		t.Errorf("the restored database has worker %d, want %d", db.worker(), plan.Worker)
	}
}

func TestDatabasesFromOneDiskImage(t *testing.T) {
	server := postgres.New(t, "fsync=off")
	target, db := newNamespace(t, "default"), newDatabaseOn(t, server)
	image, err := server.StartCopy(false)
	check(t, err)
	defer image.Close()
	twin := connect(t, postgres.URL(image.Addr(), db.name), db.name)
	named := func(d database, label string) Plan {
		plan, err := Install(t.Context(), target, d.DB, sqldb.Postgres, label)
		check(t, err)
		return plan
	}

	// One pipeline gives both the same migration, and then the same name.
	plan, err := Prepare(t.Context(), target, db.DB, "app")
	check(t, err)
	db.exec(plan.SQL)
	twin.exec(plan.SQL)
	twin.refuses("has no worker")
	own := named(twin, "app")
	twin.exec(plan.SQL)
	if db.worker() != plan.Worker || twin.worker() != own.Worker || own.Worker == plan.Worker || !slices.Equal(own.Alike, []string{plan.Name}) {
		t.Errorf("the original has worker %d, and the twin %d beside %q", db.worker(), twin.worker(), own.Alike)
	}

	// Nothing tells a later image from the original, until it has a name of its own.
	later, err := server.StartCopy(false)
	check(t, err)
	defer later.Close()
	clone := connect(t, postgres.URL(later.Addr(), db.name), db.name)
	rename, err := Prepare(t.Context(), target, db.DB, "new")
	check(t, err)
	if clone.exec(rename.SQL); clone.worker() == rename.Worker {
		t.Error("a clone took the worker of the original's new name")
	}
	if own := named(clone, "staging"); clone.worker() != own.Worker || own.Worker == plan.Worker {
		t.Errorf("the clone has worker %d, and the original %d", clone.worker(), plan.Worker)
	}

	// A restart costs no worker, and a script for the installed name outlasts it.
	_, err = Stop(t.Context(), target, db.DB, 0)
	check(t, err)
	resume, err := Prepare(t.Context(), target, db.DB, "")
	check(t, err)
	server.Kill()
	check(t, server.Restart())
	db = connect(t, postgres.URL(server.Addr(), db.name), db.name)
	if db.exec(resume.SQL); db.worker() != plan.Worker || named(db, "app").Name != plan.Name {
		t.Errorf("after a restart the worker is %d, want %d still", db.worker(), plan.Worker)
	}
}

func TestACopyOfTheSchemaAlone(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	first := db.install(target)
	// This is what pg_dump --schema-only --no-acl keeps.
	db.exec(`TRUNCATE firn.installation; ALTER SEQUENCE firn.home RESTART;
		REVOKE ALL ON SCHEMA firn FROM PUBLIC; REVOKE ALL ON ALL SEQUENCES IN SCHEMA firn FROM PUBLIC;
		GRANT ALL ON ALL FUNCTIONS IN SCHEMA firn TO PUBLIC; SELECT pg_sleep(0.002)`)
	db.exec(first.SQL)
	db.refuses("copied, restored or upgraded")
	db.install(target)
	db.exec(fmt.Sprintf(`CREATE ROLE %s; SET LOCAL ROLE %[1]s; SELECT firn.next()`, db.name+"app"))
	if value[bool](db, `SELECT has_function_privilege($1, 'firn.stop(text, bigint, bigint)', 'EXECUTE')`, db.name+"app") {
		t.Error("every role may call firn.stop")
	}

	db.exec(`TRUNCATE firn.installation`) // So do cleaners between tests.
	if plan := db.install(target); db.worker() != plan.Worker {
		t.Errorf("the worker is %d, want %d", db.worker(), plan.Worker)
	}
}

func TestACopyWithItsCursorAheadRefuses(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	db.install(target)
	db.fakeClock(time.Now().Add(time.Hour))
	db.mustDraw(1)
	db.setClock(time.Now())
	db.Close()
	check(t, shared.Exec(fmt.Sprintf(`CREATE DATABASE %s_copy TEMPLATE %[1]s`, db.name)))
	connect(t, postgres.URL(shared.Addr(), db.name+"_copy"), "").refuses("copied, restored or upgraded")
}

func TestAMigrationThatRollsBack(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	old := db.install(target)
	db.exec(strings.Replace(value[string](db, `SELECT pg_get_functiondef('firn.next'::regproc)`), "firn.next", "public.old_next", 1))
	plan, err := Prepare(t.Context(), target, db.DB, "other")
	check(t, err)
	tx, err := db.BeginTx(t.Context(), nil)
	check(t, err)
	_, err = tx.Exec(plan.SQL)
	check(t, err)
	during := db.worker()
	check(t, tx.Rollback())
	if after := db.worker(); during != old.Worker || after != old.Worker {
		t.Errorf("the worker is %d during the migration and %d after it, want %d", during, after, old.Worker)
	}

	_, err = Install(t.Context(), target, db.DB, sqldb.Postgres, "other")
	check(t, err)
	_, err = db.Exec(`SELECT public.old_next()`)
	wantError(t, err, "stop time")
}

func TestAWorkerThatTheStoreForgot(t *testing.T) {
	target, db := newNamespace(t, "sonyflake"), newDatabase(t)
	key := record.NamespaceKey(target.Namespace)
	backup, err := target.Store.Get(t.Context(), store.GetRequest{Key: key})
	check(t, err)
	newDatabase(t).install(target) // It goes on with the highest worker, which will look free.
	old, at := db.install(target), time.Now().Add(time.Hour)
	db.fakeClock(at)
	before := db.mustDraw(1)[0]
	current, err := target.Store.Get(t.Context(), store.GetRequest{Key: key})
	check(t, err)
	_, err = target.Store.Swap(t.Context(), store.SwapRequest{Key: key, Version: current.Entry.Version, Value: backup.Entry.Value})
	check(t, err)

	plan, err := Install(t.Context(), target, db.DB, sqldb.Postgres, "again")
	check(t, err)
	db.fakeClock(at)
	if id := db.mustDraw(1)[0]; plan.Worker != old.Worker || id <= before {
		t.Errorf("worker %d issued %d, after %d of worker %d", plan.Worker, id, before, old.Worker)
	}
}

func TestADatabaseWithAnAwkwardName(t *testing.T) {
	newDatabase(t).exec(`CREATE DATABASE "o'k $$ ü"`)
	db := connect(t, postgres.URL(shared.Addr(), "o%27k%20%24%24%20%C3%BC"), "")
	if plan := db.install(newNamespace(t, "default")); db.worker() != plan.Worker {
		t.Errorf("%q has worker %d, want %d", plan.Name, db.worker(), plan.Worker)
	}
}

// The fixture is a dump of what format 1 stores, with a cursor in the year 2060.
func TestFormat1(t *testing.T) {
	fixture, err := os.ReadFile("testdata/format1.sql")
	check(t, err)
	db := newDatabase(t)
	db.exec(string(fixture))
	db = connect(t, postgres.URL(shared.Addr(), db.name), db.name)
	s, err := survey(t.Context(), db.DB)
	check(t, err)
	if s.name != fixtureName || s.namespace != fixtureSettings.Identity || s.worker != 1023 || s.revision != 3 || s.atHome {
		t.Fatalf("the fixture reads as %+v", s)
	}
	db.exec(fixtureScript(t, s))
	last := firn.ID(layout.Default.Highest(layout.Default.TickAt(2840140800000)))
	if id := db.mustDraw(1)[0]; id <= last || db.worker() != 1023 {
		t.Errorf("got %d of worker %d, want one of 1023 above %d", id, db.worker(), last)
	}
}

const fixtureName = "shop-0123456789ab"

var fixtureSettings = record.Settings{Identity: "00112233445566778899aabbccddeeff", Revision: 3, Eras: []record.Era{{
	Layout:       layout.Default,
	Reservations: []record.Reservation{{Workers: layout.Range{First: 1023, Last: 1023}, For: fixtureName, Above: 1767225599999, Database: true}},
}}}

func fixtureScript(t *testing.T, s site) string {
	terms, err := newTerms(fixtureSettings, fixtureName, 0)
	check(t, err)
	sc := newScript("shop", fixtureSettings)
	sc.Issuer = &issuer{Name: fixtureName, Database: s.database, Place: s.place, Started: s.started, Worker: 1023, Terms: terms}
	text, err := sc.render(sqldb.Postgres)
	check(t, err)
	return text
}
