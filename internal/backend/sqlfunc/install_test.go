package sqlfunc

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/testkit/postgres"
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
	plan := db.install(target)
	_, err = Install(t.Context(), target, twin.DB, sqldb.Postgres, "")
	wantError(t, err, "is reserved already")

	// Nothing tells the twin from the original, until it has a name of its own.
	twin.exec(plan.SQL)
	own, err := Install(t.Context(), target, twin.DB, sqldb.Postgres, "staging")
	check(t, err)
	twin.exec(plan.SQL)
	if twin.install(target); twin.worker() != own.Worker || own.Worker == plan.Worker {
		t.Errorf("the twin has worker %d, and the original %d", twin.worker(), plan.Worker)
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
	if s.name != fixtureName || s.namespace != fixtureSettings.Identity || s.revision != 3 || s.atHome {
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
	sc.Issuer = &issuer{Name: fixtureName, Database: s.database, Place: s.place, Terms: terms}
	text, err := sc.render(sqldb.Postgres)
	check(t, err)
	return text
}
