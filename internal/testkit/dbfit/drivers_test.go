package dbfit

import (
	"database/sql"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"

	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/internal/testkit/sqltest"
)

func TestMain(m *testing.M) { sqltest.Main(m) }

var must = sqltest.Must

// session is one connection.
type session struct {
	postgres bool
	param    string // the first placeholder
	exec     func(query string, args ...any) error
	scan     func(dest any, query string, args ...any) error
}

// eachDriver runs test on every way that a value travels: typed or as text,
// prepared or spliced into the statement.
func eachDriver(t *testing.T, test func(*testing.T, session)) {
	t.Parallel()
	for _, mode := range []string{"cache_statement", "exec", "simple_protocol"} {
		url := func(t *testing.T) string {
			return sqltest.Postgres.URL(sqltest.Postgres.Shared(t).Addr(), "postgres") + "&default_query_exec_mode=" + mode
		}
		t.Run("pgx native "+mode, func(t *testing.T) { test(t, native(t, url(t))) })
		t.Run("pgx through sql "+mode, func(t *testing.T) {
			db, err := sql.Open("pgx", url(t))
			must(t, err)
			test(t, standard(t, db, session{postgres: true, param: "$1"}))
		})
	}
	for name, interpolate := range map[string]bool{"prepared": false, "interpolated": true} {
		t.Run("mysql "+name, func(t *testing.T) {
			config := sqltest.MariaDB.Shared(t).(*mariadb.Server).Config("firn")
			config.InterpolateParams = interpolate
			connector, err := mysql.NewConnector(config)
			must(t, err)
			test(t, standard(t, sql.OpenDB(connector), session{param: "?"}))
		})
	}
}

func standard(t *testing.T, db *sql.DB, s session) session {
	db.SetMaxOpenConns(1)
	t.Cleanup(func() { db.Close() })
	s.exec = func(query string, args ...any) error {
		_, err := db.Exec(query, args...)
		return err
	}
	s.scan = func(dest any, query string, args ...any) error { return db.QueryRow(query, args...).Scan(dest) }
	return s
}

func native(t *testing.T, url string) session {
	conn, err := pgx.Connect(t.Context(), url)
	must(t, err)
	t.Cleanup(func() { conn.Close(t.Context()) })
	return session{
		postgres: true, param: "$1",
		exec: func(query string, args ...any) error {
			_, err := conn.Exec(t.Context(), query, args...)
			return err
		},
		scan: func(dest any, query string, args ...any) error {
			return conn.QueryRow(t.Context(), query, args...).Scan(dest)
		},
	}
}
