package sqldb

import (
	"context"
	"database/sql"
	"strings"

	"github.com/firnid/firn/store"
)

// Each name in a lineage is a stored format: a change would pass for a restore.
// A better name goes in front of the others; see [store.SameLineage].

const noLineage = `NULLIF('a', 'a')`

// FindLineage makes later statements report a lineage, if the server shows it to this account.
func (s *Server) FindLineage(ctx context.Context, db *sql.DB) error {
	if s.lookAlike() != "" {
		return nil
	}
	var err error
	if s.Dialect == MySQL {
		err = s.findMySQLLineage(ctx, db)
	} else {
		err = s.findPostgresLineage(ctx, db)
	}
	if withheld(err) {
		return nil
	}
	return err
}

func (s *Server) findPostgresLineage(ctx context.Context, db *sql.DB) error {
	// The control file would have a promotion only after the next checkpoint.
	const timeline = `CASE WHEN NOT pg_is_in_recovery() THEN left(pg_walfile_name(pg_current_wal_lsn()), 8) END`
	err := s.tryLineage(ctx, db, s.postgresLineage(timeline))
	if hasCode(err, "55000", "0A000") {
		// Aurora shows nobody its log. A mere lack of privilege must not come
		// here, since this account's lineage would then differ from the others'.
		err = s.tryLineage(ctx, db, s.postgresLineage(`''`))
	}
	return err
}

func (s *Server) findMySQLLineage(ctx context.Context, db *sql.DB) error {
	vars, err := mysqlVariables(ctx, db)
	if err != nil || vars.manyWriters() { // Each writer would report its own.
		return err
	}
	return s.tryLineage(ctx, db, s.mysqlLineage())
}

func (s *Server) tryLineage(ctx context.Context, db *sql.DB, lineage string) error {
	err := db.QueryRowContext(ctx, s.Select(lineage)).Scan(new(sql.NullString))
	if err == nil {
		s.lineage = lineage
	}
	return err
}

// Lineage is an SQL expression for [store.GetResult]'s field of that name. It
// is NULL if the server cannot tell, and while the table does not exist.
func (s *Server) Lineage() string { return s.lineage }

// HasLineage reports whether FindLineage found one.
func (s *Server) HasLineage() bool { return s.lineage != noLineage }

// postgresLineage names the cluster, the timeline, the database and the table.
// A branch or a restore on Neon keeps all four, and changes a timeline of Neon's own.
func (s *Server) postgresLineage(timeline string) string {
	table := `':' || (SELECT oid FROM pg_database WHERE datname = current_database())
		|| ':' || to_regclass('` + s.Quote(s.table) + `')::oid`
	neon := `'neon:' || NULLIF(current_setting('neon.timeline_id', true), '') || ` + table + ` || ' '`
	return `(SELECT COALESCE(` + neon + `, '')
		|| 'postgres:' || system_identifier || ':' || ` + timeline + ` || ` + table + ` FROM pg_control_system())`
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

// mysqlLineage names the server, and when the table and its trigger were created.
//
// A restored dump changes the table's time, but so do OPTIMIZE and ALTER TABLE,
// and on MariaDB a chmod. Only a dump creates the trigger again, so its time
// comes first if the table has the trigger and this account may see it.
func (s *Server) mysqlLineage() string {
	product, server := `mysql`, `@@server_uuid`
	if s.mariaDB() { // Its server_uid changes with the network card.
		product, server = `mariadb`, `@@server_id`
	}
	trigger := `(SELECT CONCAT('` + product + triggerKind + `', ` + server + `,
		':', FLOOR(100 * UNIX_TIMESTAMP(MAX(created))))
		FROM information_schema.triggers WHERE event_object_schema = ` + s.schema() + `
		AND event_object_table = '` + s.table.Name + `' AND trigger_name = '` + s.trigger().Name + `')`
	table := `(SELECT CONCAT('` + product + `:', ` + server + `, ':', FLOOR(UNIX_TIMESTAMP(MAX(create_time))))
		` + s.tableEntry() + `)`
	return `NULLIF(CAST(CONCAT_WS(' ', ` + trigger + `, ` + table + `) AS BINARY), SPACE(0))`
}

const triggerKind = "-trigger:"

// TriggerEvent is what a lineage's trigger runs on.
type TriggerEvent string

// A store never deletes, and a ticket server updates only when it is set up or repaired.
const (
	StoreTrigger  TriggerEvent = "DELETE"
	TicketTrigger TriggerEvent = "UPDATE"
)

func (s *Server) trigger() Table { return s.table.Suffixed("_lineage") }

// createTrigger makes a trigger that does nothing.
func (s *Server) createTrigger(event TriggerEvent) string {
	return `CREATE TRIGGER ` + s.Quote(s.trigger()) + ` BEFORE ` + string(event) +
		` ON ` + s.Quote(s.table) + ` FOR EACH ROW DO 0`
}

// AddTrigger gives a new table the trigger of its lineage. Many accounts may
// not, and the lineage is safe without it.
func (s *Server) AddTrigger(ctx context.Context, conn *sql.Conn, event TriggerEvent) {
	if s.Dialect == MySQL && s.HasLineage() {
		_, _ = conn.ExecContext(ctx, s.createTrigger(event))
	}
}

// LineageFindings reports a lineage that is missing, or that maintenance would change.
func (s *Server) LineageFindings(ctx context.Context, db *sql.DB, event TriggerEvent) ([]store.Finding, error) {
	if err := s.FindLineage(ctx, db); err != nil {
		return nil, err
	}
	var found findings
	if !s.HasLineage() {
		found.add(store.FindingUnknown,
			"the server shows this account no lineage, so a new process cannot notice a restore or a failover",
			"run firn recover after each")
		return found, nil
	}
	var lineage sql.NullString
	err := db.QueryRowContext(ctx, s.Select(s.lineage)).Scan(&lineage)
	if s.Dialect == MySQL && lineage.Valid && !strings.Contains(lineage.String, triggerKind) {
		found.add(store.FindingAdvice,
			"this account sees no trigger "+s.trigger().String()+", so OPTIMIZE or ALTER TABLE would count as a restore",
			"as an administrator, run "+s.createTrigger(event)+
				" and GRANT TRIGGER ON "+s.table.String()+" TO the account")
	}
	return found, err
}

// tableEntry is the FROM and WHERE of the table's row in MySQL's catalogue.
func (s *Server) tableEntry() string {
	return `FROM information_schema.tables WHERE table_schema = ` + s.schema() +
		` AND table_name = '` + s.table.Name + `'`
}

func (s *Server) schema() string {
	if s.table.Schema == "" {
		return `DATABASE()`
	}
	return `'` + s.table.Schema + `'`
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
