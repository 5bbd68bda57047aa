package sqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/sqlstore"
)

func callersMySQL(t *testing.T, db *sqltest.Database, params string) *sql.DB {
	pool, err := sql.Open("mysql", "admin:test-password@tcp("+db.Server.Addr()+")/"+db.Name+"?"+params)
	must(t, err)
	pool.SetMaxOpenConns(8)
	pool.SetMaxIdleConns(8)
	t.Cleanup(func() { pool.Close() })
	return pool
}

func TestPoolWithoutAutocommitIsRefused(t *testing.T) {
	t.Parallel()
	db := sqltest.MariaDB.Database(t)
	must(t, create(t, open(t, db.URL()), "a"))
	st, err := sqlstore.New(callersMySQL(t, db, "autocommit=0"), sqlstore.Options{})
	must(t, err)
	wantUnusable(t, create(t, st, "b"), "autocommit=1")
	_, err = get(t, st, "a")
	wantUnusable(t, err, "autocommit=1")
}

type scanFunc func()

func (f scanFunc) Scan(any) error { f(); return nil }

// PostgreSQL sends a write's row even if the commit then fails.
func TestFailedCommitIsNoSuccess(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres.Database(t)
	db.Run(t, "CREATE TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)", "INSERT INTO once VALUES (1)")
	for _, interrupt := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		scanned := false
		err := sqldb.Do(ctx, db.DB, func(conn *sql.Conn) error {
			return sqldb.Returning(ctx, conn, []any{scanFunc(func() {
				if scanned = true; interrupt {
					cancel()
					time.Sleep(100 * time.Millisecond) // lets database/sql queue up to close the rows
				}
			})}, "INSERT INTO once VALUES ($1) RETURNING n", 1)
		})
		cancel()
		if !scanned || err == nil {
			t.Errorf("context ended: %t; got a row: %t; error: %v", interrupt, scanned, err)
		}
	}
}

// These checks reconfigure their server, so they take turns on one of their own.
func TestServerSettings(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.DatabaseOn(t, kind.Private(t))
		t.Run("TLS", func(t *testing.T) { checkTLS(t, db) })
		t.Run("crash", func(t *testing.T) { checkCrash(t, db) })
		t.Run("replica", func(t *testing.T) { checkReplica(t, db) })
		t.Run("warnings", func(t *testing.T) { checkWarnings(t, db) })
		if kind == sqltest.Postgres {
			t.Run("standby", func(t *testing.T) { checkCancelledWaitForStandby(t, db) })
			return
		}
		db.Run(t, "DROP TABLE firn_records")
		t.Run("lineage", func(t *testing.T) { checkMySQLLineage(t, db.Server.(*mariadb.Server), kind) })
		t.Run("killed wait", func(t *testing.T) { checkKilledWaitForReplica(t, kind.DatabaseOn(t, db.Server)) })
		t.Run("stall", func(t *testing.T) { checkStalledWritesDoNotPileUp(t, kind.DatabaseOn(t, db.Server)) })
		t.Run("modes", func(t *testing.T) { checkUnusualModes(t, db) })
	})
}

// A job that cancels slow statements makes PostgreSQL acknowledge a commit that
// no standby has.
func checkCancelledWaitForStandby(t *testing.T, db *sqltest.Database) {
	// The second statement would silence the server's only word of it.
	db.Run(t, "ALTER TABLE firn_records SET LOGGED", "ALTER ROLE postgres SET client_min_messages = error")
	db.AwaitAbsentReplica(t)
	st := open(t, db.URL())
	sqltest.WantError(t, db.CancellingWaits(t, nil, func() error { return create(t, st, "unreplicated") }), "synchronous standby")
}

// The server is set so that an ordinary client's write would be lost.
func checkCrash(t *testing.T, db *sqltest.Database) {
	if db.Kind == sqltest.Postgres {
		must(t, db.Server.RestartWith("synchronous_commit=off", "wal_writer_delay=10s"))
	} else {
		db.Run(t, "SET GLOBAL autocommit = 0")
	}
	var version store.Version
	for _, value := range []string{"inserted", "updated"} {
		res, err := open(t, db.URL()).Swap(t.Context(), store.SwapRequest{Key: "crash", Version: version, Value: []byte(value)})
		must(t, err)
		version = res.Version
		db.Server.Kill()
		must(t, db.Server.Restart())
		if entry, err := get(t, open(t, db.URL()), "crash"); err != nil || entry.Version != version {
			t.Fatalf("after a crash the %s record is %+v, %v", value, entry, err)
		}
	}
}

func checkReplica(t *testing.T, db *sqltest.Database) {
	running := open(t, db.URL())
	must(t, create(t, running, "before"))
	promote := "SET GLOBAL read_only = 0"
	if db.Kind == sqltest.Postgres {
		_, err := db.Server.WriteFile("data/standby.signal", nil)
		must(t, err)
		must(t, db.Server.Restart())
		promote = "SELECT pg_promote()"
		_, _ = get(t, running, "before") // uses up the connection that the restart broke
	} else {
		db.Run(t, "SET GLOBAL read_only = 1")
	}

	fresh := open(t, db.URL())
	_, err := get(t, fresh, "before")
	wantUnusable(t, err, "replica", "primary")
	_, err = fresh.List(t.Context(), store.ListRequest{Prefix: "a/"})
	wantUnusable(t, err, "replica")
	_, err = get(t, open(t, db.URL()+"&table=absent"), "before")
	wantUnusable(t, err, "replica")
	sqltest.WantError(t, create(t, fresh, "during"), "read-only")

	_, err = get(t, running, "before")
	sqltest.WantError(t, err, "replica")
	if errors.Is(err, store.ErrUnusable) {
		t.Errorf("a failover is worth waiting for, but got %v", err)
	}
	if db.Kind == sqltest.Postgres {
		primary := sqltest.Postgres.Shared(t).Addr()
		_, err := get(t, open(t, db.Kind.URL(db.Server.Addr()+","+primary, "postgres")), "a")
		must(t, err)
	}
	db.Run(t, promote)
	must(t, create(t, running, "after"))
}

func checkWarnings(t *testing.T, db *sqltest.Database) {
	warnings := func() string {
		var log sqltest.Log
		st, err := openURL(db.URL(), log.Logger())
		must(t, err)
		defer st.Close()
		for range 2 {
			_, err = get(t, st, "a")
			must(t, err)
		}
		return log.String()
	}
	if got := warnings(); got != "" {
		t.Errorf("a safe server gave %s", got)
	}
	want := []string{"fsync is off", "is unlogged"}
	if db.Kind == sqltest.Postgres {
		db.Run(t, "ALTER TABLE firn_records SET UNLOGGED")
		must(t, db.Server.RestartWith("fsync=off"))
	} else {
		want = []string{"innodb_flush_log_at_trx_commit is 2", "sync_binlog is 0", "uses MyISAM"}
		db.Run(t, "ALTER TABLE firn_records ENGINE=MyISAM")
		must(t, db.Server.RestartWith("innodb-flush-log-at-trx-commit=2", "log-bin=log", "sync-binlog=0"))
	}
	wantFindings(t, open(t, db.URL()), want...)
	got := warnings()
	for _, cause := range want {
		if strings.Count(got, cause) != 1 {
			t.Errorf("want one warning that %s in:\n%s", cause, got)
		}
	}
}

func checkUnusualModes(t *testing.T, db *sqltest.Database) {
	db.Run(t, "SET GLOBAL binlog_format = 'STATEMENT'", "SET GLOBAL TRANSACTION ISOLATION LEVEL READ COMMITTED")
	if db.Kind == sqltest.MariaDB {
		db.Run(t, "SET GLOBAL sql_mode = 'EMPTY_STRING_IS_NULL,STRICT_ALL_TABLES'")
	}
	st := open(t, db.URL())
	must(t, create(t, st, "a"))
	entry, err := get(t, st, "a")
	must(t, err)
	_, err = st.Swap(t.Context(), store.SwapRequest{Key: "a", Version: entry.Version, Value: []byte("v")})
	must(t, err)
}
