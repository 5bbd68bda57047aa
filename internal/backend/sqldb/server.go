package sqldb

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/store"
)

// Server is what a process knows of the server that has one of its tables.
type Server struct {
	Dialect
	table   Table
	version string
	lineage string // an SQL expression, which may be noLineage

	// flowing says that no write has been abandoned since the server was last
	// seen to have few waiting.
	flowing atomic.Bool
}

// Identify asks the server what it is, and what it can tell this account.
func Identify(ctx context.Context, db *sql.DB, t Table) (*Server, error) {
	s := &Server{table: t}
	err := db.QueryRowContext(ctx, "SELECT version()").Scan(&s.version)
	switch {
	case err != nil:
		return nil, err
	case strings.HasPrefix(s.version, "PostgreSQL "):
		s.Dialect = Postgres
	case s.version != "" && s.version[0] >= '0' && s.version[0] <= '9':
		s.Dialect = MySQL
	default:
		return nil, fmt.Errorf("%w: the server is %.60q, not PostgreSQL, MySQL or MariaDB", store.ErrUnusable, s.version)
	}
	s.lineage = noLineage
	return s, nil
}

func (s *Server) mariaDB() bool { return s.Dialect == MySQL && strings.Contains(s.version, "MariaDB") }

// lookAlike names a product that only speaks the dialect, or returns "".
func (s *Server) lookAlike() string {
	for _, p := range []struct{ sign, name string }{
		{"TiDB", "TiDB"}, {"Vitess", "Vitess"}, {"PlanetScale", "Vitess"}, {"OceanBase", "OceanBase"},
		{"-YB-", "YugabyteDB"}, {"Redshift", "Redshift"}, {"Greenplum", "Greenplum"},
	} {
		if strings.Contains(s.version, p.sign) {
			return p.name
		}
	}
	return ""
}

// Clock is an SQL expression for the server's time in Unix microseconds.
func (d Dialect) Clock() string {
	if d == Postgres {
		// now() would be stale by however long the statement waited for a lock.
		return `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint`
	}
	return `TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6))`
}

// Session is what a reply says of the server that it came from.
type Session struct {
	Micros  int64
	Fitness string
	Lineage sql.NullString
}

// SessionColumns is the select list of a [Session]: clock, fitness and lineage.
func (s *Server) SessionColumns() string {
	return s.Clock() + ` AS clock, ` + s.fitness() + ` AS fitness, ` + s.lineage + ` AS lineage`
}

// Now is the server's clock.
func (s Session) Now() time.Time { return time.UnixMicro(s.Micros) }

// fitness is an SQL expression that says whether a session can be trusted with
// reads and writes. It is never empty, which MariaDB can take for NULL.
func (d Dialect) fitness() string {
	if d == Postgres {
		return `CASE WHEN pg_is_in_recovery() THEN 'replica' ELSE 'fit' END`
	}
	// Some releases give these variables as numbers, and some as words.
	return `CASE WHEN CONCAT(@@read_only) NOT IN ('0', 'OFF') OR CONCAT(@@innodb_read_only) NOT IN ('0', 'OFF') THEN 'replica'
		WHEN CONCAT(@@autocommit) IN ('0', 'OFF') THEN 'autocommit' ELSE 'fit' END`
}

// Check refuses a replica, and a session that would not commit.
func (s Session) Check() error {
	switch s.Fitness {
	case "fit":
		return nil
	case "replica":
		return ErrReplica
	}
	return errAutocommit
}

// CheckSession reads a [Session] and checks it.
func (s *Server) CheckSession(ctx context.Context, conn *sql.Conn) (Session, error) {
	var ses Session
	if err := conn.QueryRowContext(ctx, s.Select(s.SessionColumns())).Scan(&ses.Micros, &ses.Fitness, &ses.Lineage); err != nil {
		return Session{}, err
	}
	return ses, ses.Check()
}
