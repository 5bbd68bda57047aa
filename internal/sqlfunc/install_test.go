package sqlfunc

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/store"
)

func TestInstallingTwice(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	first := db.install(target)
	db.fakeClock(time.Now().Add(time.Hour))
	before, worker := db.mustDraw(1)[0], db.worker()
	if second := db.install(target); second.Name != first.Name || db.worker() != worker || db.mustDraw(1)[0] <= before {
		t.Errorf("installing again gave %+v after %+v, or changed the worker, or set the IDs back", second, first)
	}
	_, err := db.tryInstall(newNamespace(t, "default"), Options{})
	wantError(t, err, "another namespace")
	_, err = db.tryInstall(target, Options{ReadOnly: true})
	wantError(t, err, "has the workers")
}

func TestThePoolSuitsTheLayout(t *testing.T) {
	for _, c := range []struct {
		spec  string
		taken layout.Range
		size  int
		want  string
	}{
		{"default", layout.Range{}, 0, "1008-1023"},
		{"default", layout.Range{First: 1023, Last: 1023}, 0, "992-1007"},
		{"default", layout.Range{First: 5, Last: 1023}, 0, "0-3"},
		{"default", layout.Range{}, 100, "900-999"},
		{"js53", layout.Range{}, 0, "60-63"},
		{"time=41,worker=2,sequence=12", layout.Range{}, 0, "2-3"},
	} {
		l := parse(t, c.spec)
		if got, err := choosePool(l, layout.Ranges{l.AllWorkers()}.Without(c.taken),
			c.size); err != nil || got.String() != c.want {
			t.Errorf("%+v: got %v, %v", c, got, err)
		}
	}
	_, err := choosePool(layout.Default, layout.Ranges{{First: 7, Last: 8}}, 0)
	wantError(t, err, "no 2 free workers in a row")
}

func TestOneMigrationForEveryEnvironment(t *testing.T) {
	script, err := Migration(sqldb.Postgres, layout.Default)
	check(t, err)
	if strings.ContainsAny(script, "%?") {
		t.Error("the script has a character that drivers take for a placeholder")
	}
	target, production, laptop := newNamespace(t, "default"), newDatabase(t), newDatabase(t)
	for _, db := range []database{production, laptop} {
		db.exec(`BEGIN;` + script + `CREATE TABLE t (id bigint DEFAULT firn.next()); COMMIT`)
		db.refuses("has no workers")
	}
	_, err = production.tryInstall(newNamespace(t, "wide"), Options{})
	wantError(t, err, "other layouts")
	installed := production.install(target)
	production.fails(`SELECT firn.sandbox()`, "may be production")
	production.fails(`SELECT firn.sandbox(clone => true)`, "may be production")
	production.migrate("wide")
	if !installed.Workers.Has(production.worker()) {
		t.Errorf("production has worker %d, want one of %v", production.worker(), installed.Workers)
	}

	laptop.exec(`SELECT firn.sandbox(); SELECT firn.sandbox();` + script + `INSERT INTO t SELECT
		FROM generate_series(1, 5000)`)
	if n := value[int](laptop, `SELECT count(DISTINCT id) FROM t
		WHERE firn.time(id) > now() - interval '1 hour'`); n != 5000 {
		t.Errorf("a sandbox gave %d distinct IDs of today, want 5000", n)
	}
	laptop.byTemplate().mustDraw(1) // as parallel tests do

	// A laptop's dump may be what production starts from.
	dump, err := shared.Dump(laptop.name)
	check(t, err)
	fresh := newDatabase(t).refresh(shared, dump)
	fresh.refuses("no workers of its own")
	if own := fresh.install(target); !own.Workers.Has(fresh.worker()) {
		t.Errorf("after an install the worker is %d, want one of %v", fresh.worker(), own.Workers)
	}
}

func TestADumpOfTheSchemaAlone(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	db.install(target)
	dump, err := shared.Dump(db.name, "--schema-only", "--no-acl")
	check(t, err)
	for _, start := range []func(database){
		func(d database) { d.exec(`SELECT firn.sandbox()`) },
		func(d database) { d.install(target) },
	} {
		loaded := newDatabase(t).refresh(shared, dump)
		loaded.refuses("no workers of its own")
		start(loaded)
		role := loaded.name + "app"
		loaded.exec(`CREATE ROLE ` + role + `; SET LOCAL ROLE ` + role + `; SELECT firn.next() FROM generate_series(1, 9)`)
		if _, err := loaded.Exec(`SET LOCAL ROLE ` + role + `; SELECT firn.sandbox()`); !sqldb.Denied(err) {
			t.Errorf("another role's call of firn.sandbox() gave %v", err)
		}
	}
}

func TestNewWorkersUnderLoad(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	old := db.install(target)
	db.exec(strings.Replace(value[string](db, `SELECT pg_get_functiondef('firn.next'::regproc)`), "firn.next",
		"public.old_next", 1))
	var l ledger
	done := db.busy(db.drawInto(&l))
	// These statements are slow enough to be under way when the function is replaced.
	slowDone := db.busy(func() error {
		_, err := db.Exec(`SELECT firn.next(), pg_sleep(0.01) FROM generate_series(1, 30)`)
		return err
	})
	wider, err := db.tryInstall(target, Options{Workers: 64})
	check(t, err)
	done()
	slowDone()
	l.wantUnique(t, 1200)
	if wider.Workers.Size() != 64 || !wider.Workers.Has(db.worker()) || wider.Replaced != old.Name {
		t.Errorf("got %+v and worker %d, after %+v", wider, db.worker(), old)
	}
	db.fails(`SELECT public.old_next()`, "stop time")
	check(t, Forget(t.Context(), target, old.Name))
	if got := reserved(t, target); !slices.Equal(got, []string{wider.Name}) {
		t.Errorf("the reservations are %q", got)
	}
}

func TestWorkersThatTheStoreForgot(t *testing.T) {
	target, db := newNamespace(t, "sonyflake"), newDatabase(t)
	key := record.NamespaceKey(target.Namespace)
	backup, err := target.Store.Get(t.Context(), store.GetRequest{Key: key})
	check(t, err)
	newDatabase(t).install(target) // It goes on with the highest workers, which will look free.
	old, at := db.install(target), time.Now().Add(time.Hour)
	db.fakeClock(at)
	before := db.mustDraw(1)[0]
	current, err := target.Store.Get(t.Context(), store.GetRequest{Key: key})
	check(t, err)
	_, err = target.Store.Swap(t.Context(),
		store.SwapRequest{Key: key, Version: current.Entry.Version, Value: backup.Entry.Value})
	check(t, err)

	again := db.install(target)
	db.fakeClock(at)
	if id := db.mustDraw(1)[0]; again.Workers != old.Workers || id <= before {
		t.Errorf("the workers %v issued %d, after %d of %v", again.Workers, id, before, old.Workers)
	}
}

func TestADatabaseWithAnAwkwardName(t *testing.T) {
	newDatabase(t).exec(`CREATE DATABASE "o'k $$ ü@"`)
	db := connect(t, postgres.URL(shared.Addr(), "o%27k%20%24%24%20%C3%BC%40"), "")
	if r := db.install(newNamespace(t, "default")); !r.Workers.Has(db.worker()) || !strings.HasPrefix(r.Name,
		"o_k______@") {
		t.Errorf("%q has worker %d, want one of %v", r.Name, db.worker(), r.Workers)
	}
}

// load restores a fixture, which is a plain dump, as a database of the namespace.
func load(t *testing.T, fixture, adopt string, target admin.Target) database {
	t.Helper()
	dump, err := os.ReadFile("testdata/" + fixture)
	check(t, err)
	db := newDatabase(t)
	db.exec(string(dump))
	db.Close() // The dump has changed this session's settings.
	db = db.on(shared)
	view, _, err := target.Inspect(t.Context())
	check(t, err)
	db.exec(adopt, view.Identity)
	return db
}

func TestUpgradingFormat1UnderLoad(t *testing.T) {
	for _, fixture := range []string{"format1.sql", "format1-a05fba1.sql"} {
		target := newNamespace(t, "default")
		db := load(t, fixture, `UPDATE firn.installation SET namespace = $1`, target)
		old := value[string](db, `SELECT name FROM firn.installation`)
		_, err := target.Reserve(t.Context(), admin.Reserve{For: old, Database: true})
		check(t, err)
		// This makes the restored copy the original.
		db.exec(`SELECT setval('firn.home', hashtextextended(firn.place(), 0));
			CREATE TABLE t (id bigint PRIMARY KEY DEFAULT firn.next())`)
		done := db.busy(func() error {
			_, err := db.Exec(`INSERT INTO t SELECT FROM generate_series(1, 500)`)
			return err
		})

		db.migrate("default")
		if db.worker() != 1023 {
			t.Errorf("after the migration alone the worker is %d, want 1023 still", db.worker())
		}
		db.fails(`SELECT firn.sandbox()`, "may be production")
		_, err = Stop(t.Context(), target, db.DB, 0)
		wantError(t, err, "run `firn sql install` first")
		upgraded := db.install(target)
		done()
		if upgraded.Replaced != old || upgraded.Workers.Size() != 16 || !upgraded.Workers.Has(db.worker()) {
			t.Errorf("%s: got %+v and worker %d", fixture, upgraded, db.worker())
		}
		if left := value[int](db, `SELECT count(*) FROM pg_sequences
			WHERE sequencename ~ '^(cursor_|home)'`); left != 0 {
			t.Errorf("%d sequences of format 1 are left", left)
		}
		// This is how a migration of format 1 begins. It ends at a later format.
		db.exec(`INSERT INTO firn.installation (format) SELECT 1 WHERE NOT EXISTS (SELECT FROM firn.installation)`)
		if got := value[int](db, `SELECT * FROM firn.installation FOR UPDATE`); got != format {
			t.Errorf("an old migration sees format %d", got)
		}
	}
}

func TestFormat2(t *testing.T) {
	target := newNamespace(t, "default")
	db := load(t, "format2.sql", `SELECT firn.record(jsonb_build_object('namespace', $1::text))`, target)
	db.refuses("no workers of its own")
	if own := db.install(target); !own.Workers.Has(db.worker()) || own.Workers.Has(1023) {
		t.Errorf("the copy has worker %d of %v", db.worker(), own.Workers)
	}
	if got := value[string](db, `SELECT firn.number('invoices', 'm42', '2026-12-29')`); got != "INV-m42-2026-000042" {
		t.Errorf("the series goes on with %s", got)
	}
}
