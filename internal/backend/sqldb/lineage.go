package sqldb

import (
	"context"
	"database/sql"
)

// The text of a lineage is a stored format: a change would pass for a restore.

const noLineage = `NULLIF('a', 'a')`

// FindLineage makes later statements report a lineage, if the server shows all
// of it to this account. A part would differ from what other accounts see.
func (s *Server) FindLineage(ctx context.Context, db *sql.DB) error {
	if s.lookAlike() != "" {
		return nil
	}
	lineage := s.postgresLineage()
	if s.Dialect == MySQL {
		vars, err := mysqlVariables(ctx, db)
		if withheld(err) || err == nil && vars.manyWriters() {
			return nil // Each writer would report its own.
		}
		if err != nil {
			return err
		}
		lineage = s.mysqlLineage()
	}
	err := db.QueryRowContext(ctx, s.Select(lineage)).Scan(new(sql.NullString))
	if err == nil {
		s.lineage = lineage
	} else if !withheld(err) {
		return err
	}
	return nil
}

// Lineage is an SQL expression for [store.GetResult]'s field of that name. It
// is NULL if the server cannot tell, and while the table does not exist.
func (s *Server) Lineage() string { return s.lineage }

// HasLineage reports whether FindLineage found one.
func (s *Server) HasLineage() bool { return s.lineage != noLineage }

// postgresLineage names the cluster, the timeline, the database and the table.
// It takes the timeline from the log, since the control file has a promotion
// only after the next checkpoint.
func (s *Server) postgresLineage() string {
	return `(SELECT 'postgres:' || system_identifier
		|| ':' || CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END
		|| ':' || (SELECT oid FROM pg_database WHERE datname = current_database())
		|| ':' || to_regclass('` + s.Quote(s.table) + `')::oid FROM pg_control_system())`
}

// StalePlan is in the text of each statement that may be prepared, and in the error of one that must not be run again.
const StalePlan = "firn: stale plan"

// PlanIsCurrent is an SQL condition for PostgreSQL that is true or fails. A kept
// plan stays on its table after another of that name has come first on the search path.
func (s *Server) PlanIsCurrent() string {
	if s.lookAlike() != "" {
		return `true`
	}
	name := `'` + s.Quote(s.table) + `'`
	return `(CASE WHEN to_regclass(` + name + `) = ` + name + `::regclass THEN 'true' ELSE '` + StalePlan + `' END)::boolean`
}

// mysqlLineage names the server and the second in which the table was created.
// MariaDB takes that from the file, so a chmod or a chown changes it too: a
// needless break, but it has no other sign of a restored dump.
func (s *Server) mysqlLineage() string {
	server := `'mysql:', @@server_uuid`
	if s.mariaDB() { // Its server_uid changes with the network card.
		server = `'mariadb:', @@server_id`
	}
	return `(SELECT CAST(CONCAT(` + server + `, ':', FLOOR(UNIX_TIMESTAMP(MAX(create_time)))) AS BINARY) ` + s.tableEntry() + `)`
}

// tableEntry is the FROM and WHERE of the table's row in MySQL's catalogue.
func (s *Server) tableEntry() string {
	schema := `DATABASE()`
	if s.table.Schema != "" {
		schema = `'` + s.table.Schema + `'`
	}
	return `FROM information_schema.tables WHERE table_schema = ` + schema + ` AND table_name = '` + s.table.Name + `'`
}

// Select puts SELECT before the rest of a query that has the lineage. MySQL
// gives a table's age in the session's zone, where an hour can occur twice.
func (s *Server) Select(rest string) string {
	switch {
	case s.mariaDB():
		return `SET STATEMENT time_zone = '+00:00' FOR SELECT ` + rest
	case s.Dialect == MySQL && s.lookAlike() == "":
		return `SELECT /*+ SET_VAR(time_zone = '+00:00') */ ` + rest
	}
	return `SELECT ` + rest
}
