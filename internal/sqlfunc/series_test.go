package sqlfunc

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn/gapless"
	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/sqlserver"
)

// books is a database with the functions of gapless numbers, and what its dialect spells its own way.
type books struct {
	database
	server                                 *sqlserver.Server
	series                                 func(name string) gapless.Series
	create, resume, grant, revoke, killOwn string
	// setClock sets the clock of a transaction that has just begun.
	setClock func(time.Time) string
	// newUser returns the connections of a user who may call functions, and that user's name.
	newUser func() (database, string)
}

func inEachDialect(t *testing.T, crashes bool, test func(*testing.T, books)) {
	migrate := func(db database, dialect sqldb.Dialect) {
		script, err := Migration(dialect, layout.Default)
		check(db.t, err)
		db.run(dialect, script)
	}
	t.Run("PostgreSQL", func(t *testing.T) {
		db, server := newDatabase(t), shared
		if crashes {
			server = postgres.New(t, "fsync=off", "deadlock_timeout=50ms")
			db = newDatabaseOn(t, server)
		}
		migrate(db, sqldb.Postgres)
		db.rewrite("now()", "coalesce(nullif(current_setting('test.now', true), '')::timestamptz, now())")
		test(t, books{
			database: db, server: server.Server, series: gapless.Postgres,
			create:   `SELECT firn.create_series($1, $2, $3, $4)`,
			resume:   `SELECT firn.continue_series($1, $2, $3, $4::text::date)`,
			grant:    `SELECT firn.grant_series($1, $2)`,
			revoke:   `SELECT firn.revoke_series($1, $2)`,
			killOwn:  `SELECT pg_terminate_backend(pg_backend_pid())`,
			setClock: func(at time.Time) string { return `SET LOCAL test.now = '` + at.Format(time.RFC3339) + `'` },
			newUser: func() (database, string) {
				// What is granted to a role holds for its members.
				role := db.name + "clerks"
				db.exec(fmt.Sprintf(`CREATE ROLE %s; CREATE ROLE %[1]s1 LOGIN PASSWORD '%s' IN ROLE %[1]s`, role,
					postgres.Password))
				url := strings.Replace(postgres.URL(server.Addr(), db.name), "//"+postgres.User, "//"+role+"1", 1)
				return connect(t, url, db.name), role
			},
		})
	})
	onMySQL(t, func(t *testing.T, server *mariadb.Server) {
		db := newMySQLDatabase(t, server)
		migrate(db, sqldb.MySQL)
		test(t, books{
			database: db, server: server.Server, series: gapless.MySQL,
			create:   `CALL firn_create_series(?, ?, ?, ?)`,
			resume:   `CALL firn_continue_series(?, ?, ?, ?)`,
			grant:    `CALL firn_grant_series(?, ?)`,
			revoke:   `CALL firn_revoke_series(?, ?)`,
			killOwn:  `KILL CONNECTION_ID()`,
			setClock: func(at time.Time) string { return fmt.Sprint(`SET timestamp = `, at.Unix()) },
			newUser: func() (database, string) {
				user := db.name + "clerk"
				db.exec(fmt.Sprintf(`CREATE USER %s IDENTIFIED BY '%s'`, user, mariadb.Password))
				db.exec(fmt.Sprintf(`GRANT EXECUTE ON %s.* TO %s`, db.name, user))
				url := strings.Replace(mariadb.URL(server.Addr(), db.name), "//"+mariadb.User, "//"+user, 1)
				return connectMySQL(t, url, db.name), user
			},
		})
	})
}

// commit draws one number in a transaction of its own, at a time or for a date.
func (b books) commit(series, scope string, at, day time.Time) (number string, err error) {
	tx, err := b.BeginTx(b.t.Context(), nil)
	check(b.t, err)
	defer tx.Rollback() //nolint:errcheck // It follows a commit, or an error that says more.
	if at.IsZero() {
		number, err = b.series(series).NextOn(b.t.Context(), tx, scope, day)
	} else if _, err = tx.Exec(b.setClock(at)); err == nil {
		number, err = b.series(series).Next(b.t.Context(), tx, scope)
	}
	if err != nil {
		return "", err
	}
	return number, tx.Commit()
}

var someDay = time.Date(2026, 12, 29, 0, 0, 0, 0, time.UTC)

func (b books) wantNext(series, scope, want string) {
	b.t.Helper()
	if got, err := b.commit(series, scope, time.Time{}, someDay); err != nil || got != want {
		b.t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestTheSharedVectors(t *testing.T) {
	type vector struct {
		Pattern, Zone, Date, Scope, Text, Error string
		At                                      time.Time
		N                                       int64 `json:",string"`
		FiscalStart                             int   `json:"fiscal_start"`
	}
	var vectors struct {
		Numbers    []vector
		BadFormats []vector `json:"bad_formats"`
		BadCalls   []vector `json:"bad_calls"`
	}
	text, err := os.ReadFile("../text/numfmt/testdata/vectors.json")
	check(t, err)
	check(t, json.Unmarshal(text, &vectors))
	if len(vectors.Numbers) == 0 || len(vectors.BadFormats) == 0 || len(vectors.BadCalls) == 0 {
		t.Fatal("the file lacks vectors")
	}

	inEachDialect(t, false, func(t *testing.T, b books) {
		draw := func(name string, v vector) (string, error) {
			day, _ := time.Parse(time.DateOnly, v.Date) // It is zero if the vector has an instant.
			return b.commit(name, v.Scope, v.At, day)
		}
		for i, v := range vectors.Numbers {
			if v.N == 0 {
				continue // A series begins at 1.
			}
			name, date := fmt.Sprint("n", i), v.Date
			if date == "" {
				zone, err := time.LoadLocation(v.Zone)
				check(t, err)
				date = v.At.In(zone).Format(time.DateOnly)
			}
			b.exec(b.create, name, v.Pattern, v.Zone, v.FiscalStart)
			b.exec(b.resume, name, v.N-1, v.Scope, date)
			if got, err := draw(name, v); err != nil || got != v.Text {
				t.Errorf("%s: got %q, %v; want %q", v.Pattern, got, err, v.Text)
			}
		}
		for _, v := range vectors.BadFormats {
			if _, err := b.Exec(b.create, "bad", v.Pattern, v.Zone, v.FiscalStart); err == nil || !sqldb.Says(err,
				v.Error) {
				t.Errorf("%q: got %v, want an error with %q", v.Pattern, err, v.Error)
			}
		}
		for i, v := range vectors.BadCalls {
			name := fmt.Sprint("c", i)
			b.exec(b.create, name, v.Pattern, v.Zone, v.FiscalStart)
			if got, err := draw(name, v); err == nil || !sqldb.Says(err, v.Error) {
				t.Errorf("%s for %q on %s: got %q, %v; want an error with %q", v.Pattern, v.Scope, v.Date, got, err,
					v.Error)
			}
		}
	})
}

func TestASeriesAndWhoMayDrawFromIt(t *testing.T) {
	inEachDialect(t, false, func(t *testing.T, b books) {
		for _, name := range []string{"invoices", "Invoices", "refunds"} {
			b.exec(b.create, name, "{scope}-{N}", "", 0)
		}
		b.fails(b.create, "exists with another", "invoices", "{scope}/{N}", "", 0)
		b.fails(b.create, "is named with", "in voices", "{N}", "", 0)
		_, err := b.commit("invoice", "a", time.Time{}, someDay)
		wantError(t, err, "there is no s")
		_, err = b.commit("invoices", strings.Repeat("x", 10_000), time.Time{}, someDay)
		wantError(t, err, "1 to 128 bytes")

		b.exec(b.create, "quoted", `"DD"\{YY}{YY}TH\"{N}\`, "", 0)
		b.wantNext("quoted", "", `"DD"\2626TH\"1\`)

		b.exec(b.resume, "invoices", 41, "a", nil)
		b.wantNext("invoices", "a", "a-42")
		b.exec(b.resume, "invoices", 7, "a", nil)
		b.wantNext("INVOICES", "a", "a-43")
		b.wantNext("invoices", "A", "A-1")
		b.wantNext("invoices", "á", "á-1")

		// One scope goes on while another's transaction is open, and a rollback takes the number back.
		open, err := b.BeginTx(t.Context(), nil)
		check(t, err)
		for _, scope := range []string{"a", "c"} {
			_, err = b.series("invoices").Next(t.Context(), open, scope)
			check(t, err)
		}
		b.wantNext("invoices", "A", "A-2")
		b.wantNext("invoices", "b", "b-1")
		b.wantNext("invoices", "d", "d-1")
		check(t, open.Rollback())

		clerk := b
		var name string
		clerk.database, name = b.newUser()
		refused := func(series string) {
			t.Helper()
			_, err := clerk.commit(series, "a", time.Time{}, someDay)
			wantError(t, err, "may not draw")
		}
		refused("invoices")
		clerk.fails(b.grant, "denied", "invoices", name)
		b.exec(b.grant, "invoices", name)
		clerk.wantNext("invoices", "a", "a-44")
		clerk.fails(b.resume, "denied", "invoices", 99, "a", nil)
		refused("refunds")
		b.exec(b.revoke, "invoices", name)
		refused("invoices")
	})
}

// storm has 32 connections at three isolation levels write invoices for three
// scopes. Some roll back and some are killed. Midnight comes, and the server crashes.
type storm struct {
	books
	midnight  time.Time
	committed atomic.Int64
	// acknowledged has each number whose commit succeeded.
	acknowledged sync.Map
}

const stormInvoices = 240

func (s *storm) write(ctx context.Context, level sql.IsolationLevel, random *rand.Rand) error {
	tx, err := s.BeginTx(ctx, &sql.TxOptions{Isolation: level})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It follows a commit, or an error that says more.
	// Around midnight, transactions of both days are under way at once.
	at := s.midnight.Add(time.Duration(s.committed.Load()-stormInvoices/2+random.Int64N(40)-20) * time.Second)
	// The read gives the transaction a snapshot from before its wait.
	for _, statement := range []string{s.setClock(at), `SELECT count(*) FROM unrelated`} {
		if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	number, err := s.series("invoices").Next(ctx, tx, fmt.Sprint("m", random.IntN(3)))
	if err != nil {
		return err
	}
	if _, err := tx.ExecContext(ctx, fmt.Sprintf(`INSERT INTO invoices VALUES ('%s')`, number)); err != nil {
		return err
	}
	switch random.IntN(10) {
	case 0, 1:
		return tx.Rollback()
	case 2:
		_, err := tx.ExecContext(ctx, s.killOwn)
		return err
	}
	if err := tx.Commit(); err != nil {
		return err
	}
	s.acknowledged.Store(number, level)
	s.committed.Add(1)
	return nil
}

func TestNoGapAndNoRepeatInAStorm(t *testing.T) {
	inEachDialect(t, true, func(t *testing.T, b books) {
		b.exec(b.create, "invoices", "{scope}-{YYYY}{MM}{DD}-{N}", "Europe/Berlin", 0)
		// With no unique index, a repeat is stored.
		b.exec(`CREATE TABLE invoices (number VARCHAR(40))`)
		b.exec(`CREATE TABLE unrelated (n INT)`)
		s := &storm{books: b, midnight: time.Date(2026, 12, 31, 23, 0, 0, 0, time.UTC)}
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
		defer cancel()
		levels := []sql.IsolationLevel{sql.LevelReadCommitted, sql.LevelRepeatableRead, sql.LevelSerializable}
		var wg sync.WaitGroup
		var lastErr atomic.Value
		for i := range uint64(32) {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(1, i))
				for s.committed.Load() < stormInvoices && ctx.Err() == nil {
					// Each level has a third of the run to itself, or the weakest would win every race.
					level := levels[min(s.committed.Load()*3/stormInvoices, 2)]
					if err := s.write(ctx, level, random); err != nil {
						lastErr.Store(err.Error())
						time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
					}
				}
			})
		}
		for s.committed.Load() < stormInvoices/4 && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		b.server.Kill()
		restartErr := b.server.Restart()
		wg.Wait()
		if err := cmp.Or(restartErr, ctx.Err()); err != nil {
			t.Fatalf("%v, after %v", err, lastErr.Load())
		}

		b.SetMaxIdleConns(0) // Some were killed.
		numbers, err := collect(ctx, b.DB, func(n *string) []any { return []any{n} }, `SELECT number FROM invoices`)
		check(t, err)
		stored, counts := map[string]bool{}, map[string]int{}
		for _, number := range numbers {
			stored[number] = true
			counts[number[:len("m0-20261231-")]]++
		}
		for series, count := range counts {
			for n := 1; n <= count; n++ {
				if !stored[fmt.Sprint(series, n)] {
					t.Errorf("%s has %d invoices, and none is number %d", series, count, n)
				}
			}
		}
		for number := range s.acknowledged.Range {
			if !stored[number.(string)] {
				t.Errorf("%s was committed, and is lost", number)
			}
		}
		if len(counts) != 6 {
			t.Errorf("want three scopes on two days, and got %v", counts)
		}
	})
}

func TestTheStoredSeriesOfMySQL(t *testing.T) {
	fixture, err := os.ReadFile("testdata/mysql-series.sql")
	check(t, err)
	script, err := Migration(sqldb.MySQL, layout.Default)
	check(t, err)
	onMySQL(t, func(t *testing.T, server *mariadb.Server) {
		db := newMySQLDatabase(t, server)
		db.run(sqldb.MySQL, string(fixture))
		db.run(sqldb.MySQL, script)
		books{database: db, series: gapless.MySQL}.wantNext("invoices", "m42", "INV-m42-2026-000042")
	})
}
