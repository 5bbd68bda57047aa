package sqlfunc

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

func TestACopyRefusesUntilItHasItsOwnWorkers(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	original := db.install(target)
	// The copy comes with a tick that is open for another hour.
	db.fakeClock(time.Now().Add(time.Hour))
	db.mustDraw(1)
	db.setClock(time.Now())
	copied := db.byTemplate()
	copied.migrate("default")
	copied.refuses("copied, restored or upgraded")
	_, err := Stop(t.Context(), target, copied.DB, 0)
	wantError(t, err, "cannot answer")

	_, err = copied.tryInstall(newNamespace(t, "default"), Options{})
	wantError(t, err, "another namespace")
	_, err = copied.tryInstall(newNamespace(t, "twitter"), Options{Label: "staging"})
	wantError(t, err, "could fall below")
	if copied.exec(`SELECT firn.sandbox()`); original.Workers.Has(copied.worker()) {
		t.Errorf("the sandbox has worker %d of the original", copied.worker())
	}
	if own := copied.install(target); own.Workers.Meets(original.Workers) || !own.Workers.Has(copied.worker()) {
		t.Errorf("the copy has worker %d of %v, and the original has %v", copied.worker(), own.Workers,
			original.Workers)
	}
	copied.installAs(newNamespace(t, "default"), "staging")
}

func TestARestoreInPlaceDoesNotUndoAStop(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	old := db.install(target)
	dump, err := shared.Dump(db.name)
	check(t, err)
	db.SetMaxOpenConns(1) // This session's plans are from before the restore.
	db.mustDraw(1)
	_, err = Stop(t.Context(), target, db.DB, 0)
	check(t, err)
	check(t, shared.Restore(db.name, dump))
	db.refuses("copied, restored or upgraded")
	if own := db.install(target); !own.Workers.Has(db.worker()) || !slices.Equal(own.Alike, []string{old.Name}) {
		t.Errorf("the restored database has worker %d and %+v", db.worker(), own)
	}
}

// startClone starts a server from the disk of another, beside it.
func startClone(t *testing.T, server *postgres.Server) *postgres.Server {
	t.Helper()
	clone, err := server.StartCopy(false)
	check(t, err)
	t.Cleanup(clone.Close)
	return clone
}

func TestAStagingServerThatBeganAsAClone(t *testing.T) {
	need.Long(t)
	server := postgres.New(t, "fsync=off")
	target, production := newNamespace(t, "default"), newDatabaseOn(t, server)
	// In a pool of two, a clone that drew at random would soon be found out.
	installed, err := production.tryInstall(target, Options{Workers: 2})
	check(t, err)
	cloneServer := startClone(t, server)
	staging := production.on(cloneServer)

	// With one clock, one worker would give the same IDs.
	wantNoRepeat := func() {
		t.Helper()
		var l ledger
		at := time.Now().Add(time.Minute)
		for _, db := range []database{production, staging} {
			db.fakeClock(at)
			l.add(db.mustDraw(5000)...)
		}
		l.wantUnique(t, 10_000)
	}
	wantNoRepeat()
	staging.install(target) // One pipeline may serve both.
	wantNoRepeat()
	staging.fails(`SELECT firn.sandbox(clone => true)`, "used its workers")

	own := staging.installAs(target, "staging")
	if own.Workers.Meets(installed.Workers) || own.Replaced != installed.Name {
		t.Fatalf("staging has %+v, and production %+v", own, installed)
	}

	// The dump names production's reservation, and the server has production's identifier.
	dump, err := server.Dump(production.name)
	check(t, err)
	for _, label := range []string{"staging", "", "", ""} {
		staging = staging.refresh(cloneServer, dump)
		staging.refuses("copied, restored or upgraded")
		if own = staging.installAs(target, label); own.Workers.Meets(installed.Workers) {
			t.Fatalf("a refreshed staging has production's workers %v", own.Workers)
		}
		wantNoRepeat()
	}
	if got := reserved(t, target); len(got) != 3 || !slices.Contains(got, installed.Name) || !slices.Contains(got,
		own.Name) {
		t.Errorf("the reservations are %q; want production's, and staging's last under each of its two labels", got)
	}
}

func TestEachStartDrawsAnotherWorker(t *testing.T) {
	need.Long(t)
	server := postgres.New(t, "fsync=off")
	target, db := newNamespace(t, "default"), newDatabaseOn(t, server)
	installed := db.install(target)
	last := db.mustDraw(1)[0]
	for range 3 {
		check(t, server.Restart())
		db = db.on(server)
		id := db.mustDraw(1)[0]
		was, is := value[int](db, `SELECT firn.worker($1)`, last), value[int](db, `SELECT firn.worker($1)`, id)
		if id <= last || is == was || !installed.Workers.Has(is) {
			t.Errorf("after %d of worker %d, a restart gave %d of worker %d", last, was, id, is)
		}
		last = id
	}
	if again := db.install(target); again.Name != installed.Name {
		t.Errorf("after a restart, an install took %q in place of %q", again.Name, installed.Name)
	}

	clone := db.on(startClone(t, server))
	clone.fails(`SELECT firn.sandbox()`, "may be production")
	if clone.exec(`SELECT firn.sandbox(clone => true)`); installed.Workers.Has(clone.worker()) {
		t.Errorf("the sandbox has worker %d of the original", clone.worker())
	}
}

func TestACutOverByLogicalReplication(t *testing.T) {
	target, publisher := newNamespace(t, "default"), newDatabase(t)
	old := publisher.install(target)
	publisher.exec(`CREATE TABLE t (id bigint PRIMARY KEY DEFAULT firn.next()); INSERT INTO t DEFAULT VALUES;
		SELECT firn.create_series('invoices', '{N}'); SELECT firn.number('invoices')`)
	dump, err := shared.Dump(publisher.name, "--schema-only")
	check(t, err)
	subscriber := newDatabase(t).refresh(shared, dump)
	own := subscriber.install(target)

	publisher.exec(`CREATE PUBLICATION everything FOR ALL TABLES`)
	// Within one server, a subscription cannot create its own slot.
	publisher.exec(`SELECT pg_create_logical_replication_slot('move', 'pgoutput')`)
	subscriber.exec(fmt.Sprintf(`CREATE SUBSCRIPTION move CONNECTION '%s' PUBLICATION everything WITH (create_slot = false)`,
		postgres.URL(shared.Addr(), publisher.name)))
	publisher.install(target)
	publisher.exec(`INSERT INTO t SELECT FROM generate_series(1, 99)`)
	_, err = Stop(t.Context(), target, publisher.DB, 0)
	check(t, err)
	const caughtUp = `SELECT count(*) = 100 AND NOT EXISTS (SELECT FROM pg_subscription_rel
		WHERE srsubstate NOT IN ('s', 'r')) FROM t`
	for deadline := time.Now().Add(2 * time.Minute); !value[bool](subscriber,
		caughtUp); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the subscriber did not catch up")
		}
	}
	subscriber.exec(`DROP SUBSCRIPTION move`)

	setvals := value[string](publisher,
		`SELECT string_agg(format('SELECT setval(%L, %s)', schemaname || '.' || sequencename, last_value), ';')
		FROM pg_sequences WHERE last_value IS NOT NULL`)
	if !strings.Contains(setvals, "firn.stop_") {
		t.Fatalf("the cut-over copies only %s", setvals)
	}
	subscriber.exec(setvals)
	subscriber.exec(`INSERT INTO t SELECT FROM generate_series(1, 100)`)
	if worker := subscriber.worker(); !own.Workers.Has(worker) || old.Workers.Has(worker) {
		t.Errorf("after the cut-over the worker is %d, want one of %v", worker, own.Workers)
	}
	if got := value[string](subscriber, `SELECT firn.number('invoices')`); got != "2" {
		t.Errorf("the series goes on with %s", got)
	}
}
