// Package sqltest lets one test run on PostgreSQL, MariaDB and MySQL, on
// servers that the tests of a package share.
package sqltest

import (
	"database/sql"
	"flag"
	"sync"
	"testing"

	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

// Server is what the kinds of server have in common.
type Server interface {
	Addr() string
	Open(database string) (*sql.DB, error)
	CreateDatabase() (string, error)
	WriteFile(name string, content []byte) (string, error)
	Restart() error
	RestartWith(settings ...string) error
	Stop()
	Kill()
	Close()
}

// Kind is a kind of server.
type Kind struct {
	Name string
	// URL leads the administrator to a database. Add parameters with '&'.
	URL func(addr, database string) string

	need   func(testing.TB)
	start  func() (Server, error)
	once   sync.Once
	shared Server
	err    error
}

// The kinds of server.
var (
	Postgres = &Kind{Name: "PostgreSQL", URL: postgres.URL, need: postgres.Need, start: func() (Server, error) { return postgres.Start("") }}
	MariaDB  = &Kind{Name: "MariaDB", URL: mariadb.URL, need: mariadb.Need, start: func() (Server, error) { return mariadb.Start("") }}
	MySQL    = &Kind{Name: "MySQL", URL: mariadb.URL, need: mariadb.NeedMySQL, start: func() (Server, error) { return mariadb.StartMySQL("") }}
)

// Main is the TestMain of a package that uses shared servers.
func Main(m *testing.M) {
	// These tests mostly wait, so more than one may share a core. The command line overrides this.
	_ = flag.Set("test.parallel", "6")
	m.Run()
	for _, k := range []*Kind{Postgres, MariaDB, MySQL} {
		if k.shared != nil && k.err == nil {
			k.shared.Close()
		}
	}
}

// Each runs test on PostgreSQL and MariaDB, in parallel with other tests.
func Each(t *testing.T, test func(*testing.T, *Kind)) { On(t, test, Postgres, MariaDB) }

// All is [Each] with MySQL too, which takes several seconds to start.
func All(t *testing.T, test func(*testing.T, *Kind)) { On(t, test, Postgres, MariaDB, MySQL) }

// On is [Each] on the given kinds.
func On(t *testing.T, test func(*testing.T, *Kind), kinds ...*Kind) {
	t.Parallel()
	for _, k := range kinds {
		t.Run(k.Name, func(t *testing.T) {
			t.Parallel()
			k.need(t)
			test(t, k)
		})
	}
}

// Shared returns the package's server, which no test may stop or reconfigure.
func (k *Kind) Shared(tb testing.TB) Server {
	tb.Helper()
	k.need(tb)
	k.once.Do(func() { k.shared, k.err = k.start() })
	Must(tb, k.err)
	return k.shared
}

// Private starts a server that ends with the test, which makes that a long one.
func (k *Kind) Private(tb testing.TB) Server {
	tb.Helper()
	need.Long(tb)
	k.need(tb)
	s, err := k.start()
	Must(tb, err)
	tb.Cleanup(s.Close)
	return s
}

// Database is a database of one test, with the administrator's connections.
type Database struct {
	*sql.DB
	Kind   *Kind
	Server Server
	Name   string
}

// Database makes an empty database on the shared server.
func (k *Kind) Database(tb testing.TB) *Database {
	tb.Helper()
	return k.DatabaseOn(tb, k.Shared(tb))
}

// DatabaseOn makes an empty database on s.
func (k *Kind) DatabaseOn(tb testing.TB, s Server) *Database {
	tb.Helper()
	name, err := s.CreateDatabase()
	Must(tb, err)
	db, err := s.Open(name)
	Must(tb, err)
	db.SetMaxIdleConns(0) // a kept connection would not survive a restart
	tb.Cleanup(func() { db.Close() })
	return &Database{db, k, s, name}
}

// URL leads the administrator to the database. Add parameters with '&'.
func (d *Database) URL() string { return d.Via(d.Server.Addr()) }

// Via is URL through a proxy or a pooler.
func (d *Database) Via(addr string) string { return d.Kind.URL(addr, d.Name) }

// Run executes statements that must succeed.
func (d *Database) Run(tb testing.TB, statements ...string) {
	tb.Helper()
	for _, statement := range statements {
		if _, err := d.Exec(statement); err != nil {
			tb.Fatalf("%s: %v", statement, err)
		}
	}
}

// Text returns the one value that a query yields.
func (d *Database) Text(tb testing.TB, query string) string {
	tb.Helper()
	var text string
	if err := d.QueryRow(query).Scan(&text); err != nil {
		tb.Fatalf("%s: %v", query, err)
	}
	return text
}

// Must ends the test if err is not nil.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
