package sqlstore_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	pgserver "github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/sqlstore"
	"github.com/firnid/firn/store/sqlstore/mysql"
	"github.com/firnid/firn/store/sqlstore/postgres"
	"github.com/firnid/firn/store/storetest"
)

func TestMain(m *testing.M) { sqltest.Main(m) }

var must = sqltest.Must

func openURL(url string, log *slog.Logger) (store.Store, error) {
	if strings.HasPrefix(url, "postgres") {
		return postgres.Open(context.Background(), url, postgres.Options{Logger: log})
	}
	return mysql.Open(context.Background(), url, mysql.Options{Logger: log})
}

func open(tb testing.TB, url string) store.Store {
	tb.Helper()
	st, err := openURL(url, nil)
	must(tb, err)
	tb.Cleanup(func() { st.Close() })
	return st
}

func get(tb testing.TB, st store.Store, key string) (store.Entry, error) {
	res, err := st.Get(tb.Context(), store.GetRequest{Key: key})
	return res.Entry, err
}

func create(tb testing.TB, st store.Store, key string) error {
	_, err := st.Swap(tb.Context(), store.SwapRequest{Key: key, Value: []byte(`{"é":"😀"}`), TTL: time.Hour})
	return err
}

func wantUnusable(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	sqltest.WantError(tb, err, parts...)
	if !errors.Is(err, store.ErrUnusable) {
		tb.Errorf("not marked as unusable: %v", err)
	}
}

func deleteKey(db *sqltest.Database, key string) error {
	_, err := db.Exec("DELETE FROM firn_records WHERE name = '" + key + "'")
	return err
}

func conform(t *testing.T, db *sqltest.Database, open func(*testing.T) store.Store) {
	storetest.Run(t, storetest.Harness{
		Open:   open,
		Delete: func(t *testing.T, key string) { must(t, deleteKey(db, key)) },
		TTL:    500 * time.Millisecond,
	})
}

func pooler(t *testing.T, db *sqltest.Database) string {
	return db.Server.(*pgserver.Server).Pooler(t)
}

func TestConformance(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		conform(t, db, func(t *testing.T) store.Store { return open(t, db.URL()) })
	})
}

func TestConformanceBehindPgBouncer(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres.Database(t)
	url := db.Via(pooler(t, db))
	conform(t, db, func(t *testing.T) store.Store { return open(t, url) })
}

// An application's pool has settings that suit the application, not Firn.
func TestConformanceOnCallersPgxPool(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres.Database(t)
	pool, err := pgxpool.New(t.Context(), db.URL()+"&default_transaction_isolation=serializable&timezone=Asia/Kathmandu")
	must(t, err)
	t.Cleanup(pool.Close)
	conform(t, db, func(t *testing.T) store.Store {
		st, err := postgres.New(pool, postgres.Options{})
		must(t, err)
		return st
	})
	must(t, pool.Ping(t.Context()))
}

func TestConformanceOnCallersMySQLPool(t *testing.T) {
	sqltest.On(t, conformOnCallersMySQLPool, sqltest.MariaDB, sqltest.MySQL)
}

func conformOnCallersMySQLPool(t *testing.T, kind *sqltest.Kind) {
	db := kind.Database(t)
	pool := callersMySQL(t, db, "clientFoundRows=true&parseTime=true&charset=latin1&time_zone=%27%2B05:45%27&sql_mode=%27ANSI,NO_BACKSLASH_ESCAPES%27")
	conform(t, db, func(t *testing.T) store.Store {
		st, err := sqlstore.New(pool, sqlstore.Options{})
		must(t, err)
		return st
	})
	must(t, pool.Ping())
}

func TestManyCreateTheTableAtOnce(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		for round := range 4 {
			table := fmt.Sprint("round", round)
			var wg sync.WaitGroup
			start := make(chan struct{})
			for i := range 8 {
				st := open(t, db.URL()+"&table="+table)
				_, err := get(t, st, "connect")
				must(t, err)
				wg.Go(func() {
					defer st.Close()
					<-start
					if err := create(t, st, fmt.Sprint("k", i)); err != nil {
						t.Error(err)
					}
				})
			}
			close(start)
			wg.Wait()
			if n := db.Text(t, "SELECT count(*) FROM "+table); n != "8" {
				t.Errorf("%s rows, want 8", n)
			}
		}
	})
}

func TestOnlyAFirstWriteCreatesTheTable(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		st := open(t, db.URL())
		list, err := st.List(t.Context(), store.ListRequest{Prefix: "a/"})
		if err != nil || len(list.Entries) != 0 || list.Now.IsZero() {
			t.Errorf("List = %+v, %v", list, err)
		}
		if _, err := st.Swap(t.Context(), store.SwapRequest{Key: "a/b", Version: "old", Value: []byte("x")}); !errors.Is(err, store.ErrConflict) {
			t.Errorf("Swap of a lost record: %v", err)
		}
		if _, err := db.Exec("SELECT 1 FROM firn_records"); err == nil {
			t.Error("the table was created")
		}
		must(t, create(t, st, "a/b"))
		if got := db.Text(t, "SELECT value FROM firn_records WHERE name = 'a/b'"); got != `{"é":"😀"}` {
			t.Errorf("an SQL shell shows %q", got)
		}
	})
}

func TestDocumentedDDLServesAnAccountThatMayNotCreateTables(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		heading := "PostgreSQL"
		if kind == sqltest.Postgres {
			db.Run(t, "DO $$ BEGIN CREATE USER firn PASSWORD 'firn-password'; EXCEPTION WHEN duplicate_object THEN END $$",
				"REVOKE CREATE ON SCHEMA public FROM PUBLIC")
		} else {
			heading = "MySQL and MariaDB"
			db.Run(t, "CREATE USER IF NOT EXISTS firn IDENTIFIED BY 'firn-password'")
		}
		url := withAccount(db.URL(), "firn:firn-password")
		wantUnusable(t, create(t, open(t, url), "a"), "denied")

		db.Run(t, sqltest.Documented(t, "../../docs/stores.md", heading)...)
		conform(t, db, func(t *testing.T) store.Store { return open(t, url) })
		wantUnusable(t, create(t, open(t, url+"&table=other"), "a"), "denied")
	})
}

func TestTableInAnotherSchemaIsNotCreatedAgain(t *testing.T) {
	t.Parallel()
	db := sqltest.Postgres.Database(t)
	db.Run(t, "CREATE SCHEMA billing")
	must(t, create(t, open(t, db.URL()+"&search_path=billing"), "a"))

	st := open(t, db.URL())
	_, err := get(t, st, "a")
	wantUnusable(t, err, "table=billing.firn_records")
	wantUnusable(t, create(t, st, "a"), "table=billing.firn_records")

	entry, err := get(t, open(t, db.URL()+"&table=billing.firn_records"), "a")
	if err != nil || !entry.Held {
		t.Errorf("with its schema: %+v, %v", entry, err)
	}
}

func TestSomebodyElsesTableIsRefused(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		db.Run(t, "CREATE TABLE orders (id INT)")
		wantUnusable(t, create(t, open(t, db.URL()+"&table=orders"), "a"), "olumn")
	})
}

func TestZeroValues(t *testing.T) {
	_, err := sqlstore.New(nil, sqlstore.Options{})
	wantUnusable(t, err, "nil")
	_, err = postgres.New(nil, postgres.Options{})
	wantUnusable(t, err, "nil")
	for _, st := range []store.Store{
		&sqlstore.Store{}, &postgres.Store{}, &mysql.Store{}, (*sqlstore.Store)(nil), (*postgres.Store)(nil), (*mysql.Store)(nil),
	} {
		wantUnusable(t, create(t, st, "a"), "not made by")
		must(t, st.Close())
	}
}

func TestNoPackageLinksAnotherDriver(t *testing.T) {
	t.Parallel()
	for pkg, want := range map[string]string{".": "", "./postgres": "pgx", "./mysql": "go-sql-driver", "../../ticket": ""} {
		deps, err := exec.Command("go", "list", "-deps", pkg).Output()
		must(t, err)
		for _, driver := range []string{"pgx", "go-sql-driver"} {
			if got := strings.Contains(string(deps), "/"+driver+"/"); got != (driver == want) {
				t.Errorf("%s links %s: %t", pkg, driver, got)
			}
		}
	}
}
