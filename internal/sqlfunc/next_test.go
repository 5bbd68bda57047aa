package sqlfunc

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

func TestIDsHaveTheWorkerAndTheTime(t *testing.T) {
	for _, spec := range []string{"default", "js53", "sonyflake", "pgedge", "discord", "time=41,worker=2,sequence=20"} {
		t.Run(spec, func(t *testing.T) {
			target, db := newNamespace(t, spec), newDatabase(t)
			plan, eras := db.install(target), erasOf(t, target)
			at := time.Now().Add(time.Hour).Truncate(time.Second)
			db.fakeClock(at)
			for _, id := range db.mustDraw(20) {
				if f, err := eras.Decode(id); err != nil || !plan.Workers.Has(f.Worker) || !f.Time.Equal(at) {
					t.Fatalf("%d is %+v, %v; want one of %v at %v", id, f, err, plan.Workers, at)
				}
			}
			// Some calls open a tick, some find theirs full, and most do neither.
			db.exec(`DO $$ DECLARE id bigint; BEGIN FOR i IN 1..300 LOOP
				id := firn.next(); ASSERT id = lastval(); END LOOP; END $$`)
		})
	}
}

func TestLastval(t *testing.T) {
	db := newDatabase(t)
	db.install(newNamespace(t, "default"))
	db.SetMaxOpenConns(1)
	db.exec(`CREATE TABLE parcels (id bigint PRIMARY KEY DEFAULT firn.next());
		CREATE TABLE serial_last (id bigint DEFAULT firn.next(), n serial);
		CREATE TABLE serial_first (n serial, id bigint DEFAULT firn.next())`)
	// Defaults run in the order of their columns, and the last one sets lastval().
	for table, column := range map[string]string{"parcels": "id", "serial_last": "n", "serial_first": "id"} {
		want := value[int64](db, `INSERT INTO `+table+` DEFAULT VALUES RETURNING `+column)
		if got := value[int64](db, `SELECT lastval()`); got != want {
			t.Errorf("in %s, lastval() is %d and %s is %d", table, got, column, want)
		}
	}
}

func TestOnlyABusyTickOutlivesItsTime(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	db.install(target)
	eras, at := erasOf(t, target), time.Now().Add(time.Hour).Truncate(time.Second)
	db.fakeClock(at)
	for _, call := range []struct{ clock, want time.Duration }{{0, 0}, {3, 3}, {4, 4}, {9, 4}, {10, 10}, {30, 30},
		{32, 32}} {
		db.setClock(at.Add(call.clock * time.Millisecond))
		if got := timeOf(t, eras, db.mustDraw(1)[0]).Sub(at); got != call.want*time.Millisecond {
			t.Errorf("at %d ms an ID has the time %v, want %d ms", call.clock, got, call.want)
		}
	}
}

func TestUniqueBesideGenerators(t *testing.T) {
	target, db := newNamespace(t, "time=41,worker=3,sequence=5"), newDatabase(t)
	db.install(target)
	var l ledger
	var wg sync.WaitGroup
	for i := range 3 {
		g, err := firn.Open(t.Context(), target.Store,
			firn.Config{Namespace: "shop", Node: fmt.Sprint("n", i), Logger: quiet})
		check(t, err)
		defer g.Close()
		wg.Go(func() {
			for range 10_000 {
				id, err := g.Next(t.Context())
				if err != nil {
					t.Error(err)
					return
				}
				l.add(id)
			}
		})
	}
	db.crowd(&l, 8, 10, 200)
	wg.Wait()
	l.wantUnique(t, 46_000)
}

// A pause between the setvals lets every other connection race with them. In these
// layouts, a few draws past the end of a tick reach the same worker in the next.
func TestSlowSetvalsRepeatNothing(t *testing.T) {
	for _, spec := range []string{"time=41,worker=1,sequence=2", "time=41,sequence=3,worker=4"} {
		target, db := newNamespace(t, spec), newDatabase(t)
		db.install(target)
		db.fakeClock(time.Now())
		db.rewrite(":= setval(", ":= length(pg_sleep(0.001)::text) + setval(")
		var l ledger
		db.crowd(&l, 12, 4, 8)
		l.wantUnique(t, 384)
	}
}

func TestPastATicksRoomAndWithTheClockBack(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	db.install(target)
	eras, at := erasOf(t, target), time.Now().Truncate(time.Millisecond)
	db.fakeClock(at)
	// A tick starts at a scattered count, and holds 3,073 to 4,096 IDs. So these always take three.
	ids := db.mustDraw(9000)
	if got := timeOf(t, eras, ids[8999]).Sub(at); got != 2*time.Millisecond {
		t.Errorf("the last of 9,000 IDs in one millisecond is %v later, want 2ms", got)
	}
	for _, step := range []time.Duration{-time.Hour, 24 * time.Hour, 0, -30 * 365 * 24 * time.Hour} {
		db.setClock(at.Add(step))
		ids = append(ids, db.mustDraw(5000)...)
	}
	if !slices.IsSorted(ids) {
		t.Error("the IDs do not rise")
	}
	(&ledger{ids: ids}).wantUnique(t, 29_000)
}

func TestIDsDoNotGainOnTheClock(t *testing.T) {
	target, db := newNamespace(t, "time=41,worker=2,sequence=1"), newDatabase(t)
	db.install(target)
	ids := db.mustDraw(400)
	if at, now := timeOf(t, erasOf(t, target), ids[399]), time.Now(); at.After(now) {
		t.Errorf("the last ID has the time %v at %v", at, now)
	}
}

func TestCancelledStatementsLeaveNoLock(t *testing.T) {
	target, db := newNamespace(t, "js53"), newDatabase(t)
	db.install(target)
	db.rewrite(":= setval(", ":= length(pg_sleep(0.001)::text) + setval(")
	hasty := connect(t, postgres.URL(shared.Addr(), db.name)+"&statement_timeout=15", db.name)
	var l ledger
	var wg sync.WaitGroup
	for range 4 {
		wg.Go(func() {
			for range 15 {
				ids, err := hasty.draw(10_000)
				if l.add(ids...); err == nil || !strings.Contains(err.Error(), "57014") {
					t.Errorf("got %v, want a cancellation", err)
				}
			}
		})
	}
	db.crowd(&l, 2, 5, 10)
	wg.Wait()
	l.wantUnique(t, 100)

	// Nor does a transaction that stays open keep it.
	tx, err := db.BeginTx(t.Context(), nil)
	check(t, err)
	defer tx.Rollback() //nolint:errcheck // Nothing was written.
	_, err = tx.Exec(`SELECT firn.next() FROM generate_series(1, 200)`)
	check(t, err)
	if n := value[int](db, `SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid
		FROM pg_database WHERE datname = $1)`, db.name); n != 0 {
		t.Errorf("%d advisory locks are held", n)
	}
	db.install(target) // It does not wait for that transaction.
}

func TestOnlyARecentTickSparesAWaitForTheLock(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	db.install(target)
	at := time.Now()
	db.fakeClock(at)
	first := db.mustDraw(1)[0]
	holder, err := db.BeginTx(t.Context(), nil)
	check(t, err)
	defer holder.Rollback() //nolint:errcheck // Nothing was written.
	_, err = holder.Exec(`SELECT pg_advisory_xact_lock($1)`, tickLock)
	check(t, err)

	hasty := connect(t, postgres.URL(shared.Addr(), db.name)+"&statement_timeout=100", db.name)
	db.setClock(at.Add(9 * time.Millisecond))
	if id := db.mustDraw(1)[0]; id != first+1 {
		t.Errorf("got %d after %d", id, first)
	}
	db.setClock(at.Add(10 * time.Millisecond))
	hasty.refuses("statement timeout")
	db.setClock(at.Add(time.Millisecond))
	_, err = hasty.draw(4096)
	wantError(t, err, "statement timeout")
}

func TestBehindPgBouncer(t *testing.T) {
	target, direct := newNamespace(t, "js53"), newDatabase(t)
	db := connect(t, postgres.URL(shared.Pooler(t), direct.name), direct.name)
	db.install(target)
	var l ledger
	db.crowd(&l, 12, 20, 30)
	l.wantUnique(t, 7200)
	_, err := Stop(t.Context(), target, db.DB, time.Minute)
	check(t, err)
}

func TestAnUnprivilegedOwnerAndAnotherRole(t *testing.T) {
	target, db := newNamespace(t, "default"), newDatabase(t)
	as := func(role string) database {
		role = db.name + role
		db.exec(`CREATE ROLE ` + role + ` LOGIN PASSWORD '` + postgres.Password + `'`)
		return connect(t, strings.Replace(postgres.URL(shared.Addr(), db.name), "//"+postgres.User, "//"+role, 1),
			db.name)
	}
	owner, app := as("owner"), as("app")
	db.exec(`ALTER DATABASE ` + db.name + ` OWNER TO ` + db.name + `owner; REVOKE ALL ON FUNCTION pg_control_system FROM PUBLIC`)

	_, err := app.tryInstall(target, Options{})
	wantError(t, err, "connect as the database's owner")
	if ns, _ := firn.Inspect(t.Context(), target.Store, "shop"); len(ns.Reservations) > 0 {
		t.Errorf("a refused install left %v", ns.Reservations)
	}

	owner.install(target)
	owner.exec(`CREATE SCHEMA s; CREATE TABLE s.t (id bigint PRIMARY KEY DEFAULT firn.next());
		GRANT USAGE ON SCHEMA s TO PUBLIC; GRANT INSERT ON s.t TO PUBLIC`)
	app.exec(`INSERT INTO s.t SELECT FROM generate_series(1, 5000)`)
	for _, call := range []string{"halt('x', 0, false)", "sandbox()", "record('{}')", "retire()"} {
		app.fails(`SELECT firn.`+call, "permission denied")
	}
	_, err = Stop(t.Context(), target, owner.DB, time.Minute)
	check(t, err)
}

func TestACrashWithTheClockBack(t *testing.T) {
	need.Long(t)
	server := postgres.New(t)
	target, db := newNamespace(t, "default"), newDatabaseOn(t, server)
	db.install(target)
	at := time.Now()
	db.fakeClock(at)
	db.exec(`CREATE TABLE t (id bigint PRIMARY KEY DEFAULT firn.next())`)
	const insert = `INSERT INTO t SELECT FROM generate_series(1, 5000)`
	reopen := func() {
		server.Kill()
		check(t, server.Restart())
		db = connect(t, postgres.URL(server.Addr(), db.name), db.name)
	}
	for round := range 2 {
		db.exec(insert)
		highest := value[firn.ID](db, `SELECT max(id) FROM t`)
		reopen()
		db.setClock(at.Add(-time.Duration(round) * time.Hour))
		if id := db.mustDraw(1)[0]; id <= highest {
			t.Fatalf("got %d after a crash, and %d is stored", id, highest)
		}
	}

	r, err := Stop(t.Context(), target, db.DB, 0)
	check(t, err)
	reopen()
	db.setClock((r.Stop + 1).Time())
	db.refuses("stop time")
}
