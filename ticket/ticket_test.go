package ticket_test

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/sqltest"
	"github.com/firnid/firn/ticket"
	"github.com/firnid/firn/ticket/ticketurl"
)

func TestMain(m *testing.M) { sqltest.Main(m) }

var must = sqltest.Must

// patient options keep a busy machine from passing for a failed server.
var patient = ticket.Config{Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)}

func tryWith(t *testing.T, cfg ticket.Config, urls ...string) (*ticketurl.Source, error) {
	s, err := ticketurl.Open(t.Context(), strings.Join(urls, ","), cfg)
	t.Cleanup(func() { s.Close() })
	return s, err
}

func try(t *testing.T, urls ...string) (*ticketurl.Source, error) {
	return tryWith(t, patient, urls...)
}

func open(t *testing.T, urls ...string) *ticketurl.Source {
	t.Helper()
	s, err := try(t, urls...)
	must(t, err)
	return s
}

// take returns n IDs, sorted.
func take(t *testing.T, s firn.Source, n int) []firn.ID {
	t.Helper()
	ids := make([]firn.ID, n)
	for i := range ids {
		var err error
		ids[i], err = s.Next(t.Context())
		must(t, err)
	}
	slices.Sort(ids)
	return ids
}

func wantIDs(t *testing.T, got []firn.ID, want ...firn.ID) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got IDs %v, want %v", got, want)
	}
}

func wantError(t *testing.T, err, target error, parts ...string) {
	t.Helper()
	sqltest.WantError(t, err, parts...)
	if !errors.Is(err, target) {
		t.Errorf("got %v, want %v", err, target)
	}
}

func wantDistinct(t *testing.T, ids []firn.ID) {
	t.Helper()
	slices.Sort(ids)
	for i := 1; i < len(ids); i++ {
		if ids[i] == ids[i-1] {
			t.Fatalf("ID %d was issued twice", ids[i])
		}
	}
}

func TestOneServerCountsInOrder(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		url := kind.Database(t).URL()
		s := open(t, url)
		wantIDs(t, take(t, s, 2), 1, 2)
		batch := make([]firn.ID, 3)
		must(t, s.Fill(t.Context(), batch))
		must(t, s.Fill(t.Context(), nil))
		wantIDs(t, batch, 3, 4, 5)
		wantIDs(t, take(t, open(t, url), 1), 6)
		wantIDs(t, take(t, open(t, url+"&table=other"), 1), 1)
	})
}

func TestServersTakeTurns(t *testing.T) {
	t.Parallel()
	a, b, c := sqltest.MariaDB.Database(t), sqltest.Postgres.Database(t), sqltest.MariaDB.Database(t)
	s := open(t, a.URL(), b.URL(), c.URL())
	ids := take(t, s, 6)
	for range 3 {
		batch := make([]firn.ID, 100_000)
		must(t, s.Fill(t.Context(), batch))
		ids = append(ids, batch...)
	}
	ids = append(ids, take(t, s, 3)...)
	slices.Sort(ids)
	for i, id := range ids {
		if id != firn.ID(i+1) {
			t.Fatalf("ID number %d is %d", i+1, id)
		}
	}
}

func TestConcurrentCallsLeaveNoGap(t *testing.T) {
	check := func(t *testing.T, url string) {
		s := open(t, url+"&pool_max_conns=16")
		ids := make([]firn.ID, 16*20)
		var wg sync.WaitGroup
		for mine := range slices.Chunk(ids, 20) {
			wg.Go(func() {
				for batch := range slices.Chunk(mine, 2) {
					if err := s.Fill(t.Context(), batch); err != nil {
						t.Error(err)
					}
				}
				if !slices.IsSorted(mine) {
					t.Errorf("out of order: %v", mine)
				}
			})
		}
		wg.Wait()
		wantDistinct(t, ids)
		if highest := slices.Max(ids); int(highest) != len(ids) {
			t.Errorf("the highest of %d IDs is %d", len(ids), highest)
		}
	}
	t.Run("PgBouncer", func(t *testing.T) {
		t.Parallel()
		db := sqltest.Postgres.Database(t)
		check(t, db.Via(db.Server.(*postgres.Server).Pooler(t)))
	})
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) { check(t, kind.Database(t).URL()) })
}

func TestFloor(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		urls := []string{kind.Database(t).URL(), kind.Database(t).URL()}
		cfg := patient
		cfg.Floor = 1001
		_, err := tryWith(t, cfg, urls...)
		must(t, err)
		wantIDs(t, take(t, open(t, urls...), 2), 1002, 1003)

		cfg.Floor = 1<<62 + 2 // beyond what a float holds exactly
		s, err := tryWith(t, cfg, urls...)
		must(t, err)
		wantIDs(t, take(t, s, 4), 1<<62+3, 1<<62+4, 1<<62+5, 1<<62+6)
	})
}

func TestIDsEndWithoutWrapping(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		cfg := patient
		cfg.Floor = math.MaxInt64 - 2
		s, err := tryWith(t, cfg, kind.Database(t).URL())
		must(t, err)
		batch := make([]firn.ID, 3)
		wantError(t, s.Fill(t.Context(), batch), ticket.ErrExhausted)
		wantIDs(t, batch, 0, 0, 0)
		wantIDs(t, take(t, s, 2), math.MaxInt64-1, math.MaxInt64)
		_, err = s.Next(t.Context())
		wantError(t, err, ticket.ErrExhausted)
	})
}

func TestStoredFormat(t *testing.T) {
	t.Parallel()
	dbs := []*sqltest.Database{sqltest.MariaDB.Database(t), sqltest.Postgres.Database(t)}
	for i, name := range []string{"mysql", "postgres"} {
		script, err := os.ReadFile("testdata/format1-" + name + ".sql")
		must(t, err)
		dbs[i].Run(t, sqltest.Statements(string(script))...)
	}
	wantIDs(t, take(t, open(t, dbs[0].URL(), dbs[1].URL()), 4), 7003, 7005, 9002, 9004)

	open(t, dbs[0].URL()+"&table=fresh", dbs[1].URL()+"&table=fresh")
	for _, db := range dbs {
		if fixture, fresh := columns(t, db, "firn_tickets"), columns(t, db, "fresh"); !slices.Equal(fixture, fresh) {
			t.Errorf("%s creates %v, and the fixture has %v", db.Kind.Name, fresh, fixture)
		}
	}
}

func columns(t *testing.T, db *sqltest.Database, table string) []string {
	rows, err := db.Query("SELECT * FROM " + table)
	must(t, err)
	defer rows.Close()
	types, err := rows.ColumnTypes()
	must(t, errors.Join(err, rows.Err()))
	var described []string
	for _, column := range types {
		described = append(described, column.Name()+" "+column.DatabaseTypeName())
	}
	return described
}

func TestDocumentedGrantsSuffice(t *testing.T) {
	sqltest.All(t, func(t *testing.T, kind *sqltest.Kind) {
		db := kind.Database(t)
		heading, account := "MySQL and MariaDB", "CREATE USER IF NOT EXISTS firn IDENTIFIED BY 'test-password'"
		if kind == sqltest.Postgres {
			heading, account = "PostgreSQL", "DO $$ BEGIN CREATE USER firn PASSWORD 'test-password'; EXCEPTION WHEN duplicate_object THEN END $$"
			db.Run(t, "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
		}
		db.Run(t, account)
		url := strings.NewReplacer("//admin:", "//firn:", "//postgres:", "//firn:").Replace(db.URL())
		_, err := try(t, url)
		sqltest.WantError(t, err, "denied")

		open(t, db.URL())
		db.Run(t, sqltest.Documented(t, "../docs/tickets.md", heading)...)
		wantIDs(t, take(t, open(t, url), 2), 1, 2)
	})
}

func TestCallersMySQLPool(t *testing.T) {
	t.Parallel()
	db := sqltest.MariaDB.Database(t)
	with := func(params string) (*ticket.Source, error) {
		pool, err := sql.Open("mysql", "admin:test-password@tcp("+db.Server.Addr()+")/"+db.Name+"?"+params)
		must(t, err)
		t.Cleanup(func() { pool.Close() })
		cfg := patient
		cfg.Floor = 1 << 60
		return ticket.New(t.Context(), []ticket.Server{{DB: pool}}, cfg)
	}
	s, err := with("auto_increment_increment=7&auto_increment_offset=3&clientFoundRows=true&sql_safe_updates=1&sql_mode=%27%27")
	must(t, err)
	wantIDs(t, take(t, s, 2), 1<<60+1, 1<<60+2)
	_, err = with("autocommit=0")
	sqltest.WantError(t, err, "autocommit=1")
}

func TestBadArguments(t *testing.T) {
	one := []ticket.Server{{DB: &sql.DB{}}}
	for want, call := range map[string]struct {
		servers []ticket.Server
		cfg     ticket.Config
	}{
		"not 0":   {},
		"not 65":  {servers: make([]ticket.Server, 65)},
		"nil DB":  {servers: make([]ticket.Server, 1)},
		"floor":   {one, ticket.Config{Floor: -1}},
		"timeout": {one, ticket.Config{Timeout: -1}},
		"a-z":     {servers: []ticket.Server{{DB: one[0].DB, Table: "a;b"}}},
	} {
		_, err := ticket.New(t.Context(), call.servers, call.cfg)
		sqltest.WantError(t, err, want)
	}
	for _, s := range []firn.Source{&ticket.Source{}, (*ticket.Source)(nil), &ticketurl.Source{}, (*ticketurl.Source)(nil)} {
		_, err := s.Next(t.Context())
		sqltest.WantError(t, err, "not made by")
	}
}

func TestEndedOrNilContext(t *testing.T) {
	t.Parallel()
	s := open(t, sqltest.MariaDB.Database(t).URL())
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := s.Next(ctx)
	wantError(t, err, context.Canceled)
	var none context.Context
	_, err = s.Next(none)
	sqltest.WantError(t, err, "context is nil")
	_, err = ticket.New(none, []ticket.Server{{DB: &sql.DB{}}}, ticket.Config{})
	sqltest.WantError(t, err, "context is nil")
	wantIDs(t, take(t, s, 1), 1)
}
