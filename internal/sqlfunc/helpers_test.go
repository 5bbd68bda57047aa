package sqlfunc

import (
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/backend/sqldb/pgurl"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/store/memstore"
)

var (
	quiet = slog.New(slog.DiscardHandler)

	shared     *postgres.Server
	sharedOnce = sync.OnceValue(func() (err error) {
		shared, err = postgres.Start("", "fsync=off", "wal_level=logical")
		return err
	})
)

func TestMain(m *testing.M) {
	code := m.Run()
	if shared != nil {
		shared.Close()
	}
	for _, server := range mysqlServers {
		server.Close()
	}
	os.Exit(code)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

func parse(t *testing.T, spec string) layout.Layout {
	t.Helper()
	l, err := layout.Parse(spec)
	check(t, err)
	return l
}

func newNamespace(t *testing.T, spec string) admin.Target {
	t.Helper()
	target := admin.Target{Host: host.NewSystem(), Store: memstore.New(), Namespace: "shop", Logger: quiet}
	t.Cleanup(func() { target.Store.Close() })
	_, err := target.Create(t.Context(), parse(t, spec), 0)
	check(t, err)
	return target
}

func erasOf(t *testing.T, target admin.Target) firn.Eras {
	t.Helper()
	ns, err := firn.Inspect(t.Context(), target.Store, target.Namespace)
	check(t, err)
	return ns.Eras
}

type database struct {
	*sql.DB
	t    *testing.T
	name string
}

func connect(t *testing.T, url, name string) database {
	t.Helper()
	pool, err := pgurl.Open(url + "&pool_max_conns=40")
	check(t, err)
	t.Cleanup(func() { pool.DB.Close() })
	return database{pool.DB, t, name}
}

func newDatabaseOn(t *testing.T, server *postgres.Server) database {
	t.Helper()
	name, err := server.CreateDatabase()
	check(t, err)
	return connect(t, postgres.URL(server.Addr(), name), name)
}

func newDatabase(t *testing.T) database {
	t.Helper()
	postgres.Need(t)
	check(t, sharedOnce())
	return newDatabaseOn(t, shared)
}

func (d database) exec(query string, args ...any) {
	d.t.Helper()
	_, err := d.ExecContext(d.t.Context(), query, args...)
	check(d.t, err)
}

func value[T any](d database, query string, args ...any) (v T) {
	d.t.Helper()
	check(d.t, d.QueryRowContext(d.t.Context(), query, args...).Scan(&v))
	return v
}

func (d database) tryInstall(target admin.Target, opt Options) (Result, error) {
	return Install(d.t.Context(), target, Database{d.DB, sqldb.Postgres}, opt)
}

func (d database) installAs(target admin.Target, label string) Result {
	d.t.Helper()
	result, err := d.tryInstall(target, Options{Label: label})
	check(d.t, err)
	return result
}

func (d database) install(target admin.Target) Result {
	d.t.Helper()
	return d.installAs(target, "")
}

func (d database) migrate(spec string) {
	d.t.Helper()
	script, err := Migration(sqldb.Postgres, parse(d.t, spec))
	check(d.t, err)
	d.exec(script)
}

func (d database) worker() int {
	d.t.Helper()
	return value[int](d, `SELECT firn.worker(firn.next())`)
}

func (d database) fails(query, part string, args ...any) {
	d.t.Helper()
	_, err := d.ExecContext(d.t.Context(), query, args...)
	wantError(d.t, err, part)
}

// on connects to the database of the same name on a server, which may have restarted.
func (d database) on(server *postgres.Server) database {
	return connect(d.t, postgres.URL(server.Addr(), d.name), d.name)
}

// byTemplate copies the database, and closes its connections to do so.
func (d database) byTemplate() database {
	d.t.Helper()
	d.SetMaxIdleConns(0)
	defer d.SetMaxIdleConns(2)
	check(d.t, shared.Exec(fmt.Sprintf(`CREATE DATABASE %s_copy TEMPLATE %[1]s`, d.name)))
	return connect(d.t, postgres.URL(shared.Addr(), d.name+"_copy"), d.name+"_copy")
}

// refresh drops the database, and creates it again from a dump.
func (d database) refresh(server *postgres.Server, dump []byte) database {
	d.t.Helper()
	d.Close()
	check(d.t, server.Exec(`DROP DATABASE `+d.name+` WITH (FORCE)`, `CREATE DATABASE `+d.name))
	check(d.t, server.Restore(d.name, dump))
	return d.on(server)
}

// busy calls work from three connections, until the function that it returns is called.
func (d database) busy(work func() error) (stop func()) {
	var wg sync.WaitGroup
	var stopped atomic.Bool
	var begun sync.WaitGroup
	for range 3 {
		begun.Add(1)
		wg.Go(func() {
			err := work()
			begun.Done()
			for last := false; err == nil && !last; err = work() {
				last = stopped.Load()
			}
			if err != nil {
				d.t.Errorf("a call failed under load: %v", err)
			}
		})
	}
	begun.Wait()
	stop = func() {
		stopped.Store(true)
		wg.Wait()
	}
	d.t.Cleanup(stop)
	return stop
}

// drawInto returns work for busy.
func (d database) drawInto(l *ledger) func() error {
	return func() error {
		ids, err := d.draw(200)
		l.add(ids...)
		return err
	}
}

func reserved(t *testing.T, target admin.Target) (names []string) {
	t.Helper()
	ns, err := firn.Inspect(t.Context(), target.Store, target.Namespace)
	check(t, err)
	for _, r := range ns.Reservations {
		names = append(names, r.Grantee)
	}
	return names
}

// draw returns the IDs that came before any error, too.
func (d database) draw(n int) (ids []firn.ID, err error) {
	rows, err := d.QueryContext(d.t.Context(), fmt.Sprintf(`SELECT firn.next() FROM generate_series(1, %d)`, n))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var id firn.ID
		if err := rows.Scan(&id); err != nil {
			return ids, err
		}
		ids = append(ids, id)
	}
	return ids, rows.Err()
}

func (d database) mustDraw(n int) []firn.ID {
	d.t.Helper()
	ids, err := d.draw(n)
	check(d.t, err)
	return ids
}

func (d database) refuses(part string) {
	d.t.Helper()
	_, err := d.draw(1)
	wantError(d.t, err, part)
}

// rewrite edits the installed functions, until the next install.
func (d database) rewrite(old, replacement string) {
	d.t.Helper()
	d.exec(value[string](d, `SELECT string_agg(replace(pg_get_functiondef(oid), $1, $2), ';') FROM pg_proc
		WHERE pronamespace = 'firn'::regnamespace AND strpos(prosrc, $1) > 0`, old, replacement))
}

// fakeClock gives the installed functions a clock that only setClock moves.
func (d database) fakeClock(at time.Time) {
	d.t.Helper()
	d.exec(`CREATE SEQUENCE IF NOT EXISTS public.micros;
		CREATE OR REPLACE FUNCTION public.fake_clock() RETURNS timestamptz LANGUAGE sql
		AS $$ SELECT to_timestamp(pg_sequence_last_value('public.micros') / 1e6) $$`)
	d.setClock(at)
	if value[bool](d, `SELECT strpos(prosrc, 'clock_timestamp') > 0 FROM pg_proc WHERE oid = 'firn.next'::regproc`) {
		d.rewrite("clock_timestamp()", "public.fake_clock()")
	}
}

func (d database) setClock(at time.Time) {
	d.t.Helper()
	d.exec(`SELECT setval('public.micros', $1)`, at.Truncate(time.Millisecond).UnixMicro()+500)
}

// ledger gathers IDs from many goroutines.
type ledger struct {
	mu  sync.Mutex
	ids []firn.ID
}

func (l *ledger) add(ids ...firn.ID) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ids = append(l.ids, ids...)
}

func (l *ledger) wantUnique(t *testing.T, atLeast int) {
	t.Helper()
	slices.Sort(l.ids)
	all := len(l.ids)
	if l.ids = slices.Compact(l.ids); len(l.ids) != all || all < atLeast {
		t.Fatalf("%d of %d IDs are distinct; want all, and at least %d", len(l.ids), all, atLeast)
	}
}

// crowd draws from several connections at once. Each one's IDs must rise within a statement.
func (d database) crowd(l *ledger, connections, rounds, n int) {
	var wg sync.WaitGroup
	for range connections {
		wg.Go(func() {
			for range rounds {
				ids, err := d.draw(n)
				if l.add(ids...); err != nil || !slices.IsSorted(ids) {
					d.t.Errorf("drawing: %v; in order: %v", err, slices.IsSorted(ids))
					return
				}
			}
		})
	}
	wg.Wait()
}

func timeOf(t *testing.T, eras firn.Eras, id firn.ID) time.Time {
	t.Helper()
	fields, err := eras.Decode(id)
	check(t, err)
	return fields.Time
}
