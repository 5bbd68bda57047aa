package sqldb

import (
	"context"
	"database/sql"
	"fmt"
)

// MaxStalled is how many statements may be stuck on a MySQL table before a
// process that has given up on one, or is new, stops adding to them.
const MaxStalled = 8

// Written is the outcome of a write on MySQL.
type Written struct {
	Session
	// Rows is how many rows changed. If none did, nothing was acknowledged.
	Rows int64
	// ID is the value that the statement gave to LAST_INSERT_ID, if Rows > 0.
	ID int64
}

// Write runs a MySQL write. It succeeds only if the write has committed.
func (s *Server) Write(ctx context.Context, conn *sql.Conn, query string, args ...any) (Written, error) {
	// MySQL would take a write without autocommit, or from an administrator on a replica.
	ses, err := s.CheckSession(ctx, conn)
	if err == nil {
		err = s.checkFlow(ctx, conn)
	}
	if err != nil {
		return Written{}, err
	}
	w := Written{Session: ses}
	err = s.exec(ctx, conn, &w, query, args)
	if hasCode(err, "1665") {
		// binlog_format=STATEMENT cannot log read committed. This lasts for one transaction.
		if _, err = conn.ExecContext(ctx, `SET TRANSACTION ISOLATION LEVEL REPEATABLE READ`); err == nil {
			err = s.exec(ctx, conn, &w, query, args)
		}
	}
	switch {
	case hasCode(err, "1317", "1969"):
		err = fmt.Errorf("the write was killed, perhaps while it waited for a replica: %w", err)
	case err != nil && code(err) == "":
		s.flowing.Store(false)
	case err == nil && s.HasLineage() && !w.Lineage.Valid: // The table has only just appeared.
		w.Session, err = s.CheckSession(ctx, conn)
	}
	return w, err
}

func (s *Server) exec(ctx context.Context, conn *sql.Conn, w *Written, query string, args []any) error {
	if s.mariaDB() {
		// KILL QUERY ends MariaDB's wait for a semi-synchronous replica, and a lone
		// statement then reports success. In a block the kill stops the next one.
		block := `BEGIN NOT ATOMIC ` + query + `; ` + s.Select(`ROW_COUNT(), LAST_INSERT_ID(), `+s.lineage) + `; END`
		return conn.QueryRowContext(ctx, block, args...).Scan(&w.Rows, &w.ID, &w.Lineage)
	}
	result, err := conn.ExecContext(ctx, query, args...)
	if err != nil {
		return err
	}
	if w.Rows, err = result.RowsAffected(); err != nil {
		return err
	}
	w.ID, err = result.LastInsertId()
	return err
}

// checkFlow refuses to add to a pile of stuck writes. One that waits for a
// replica or a lock keeps its connection after its client has gone, so retries
// would soon use up max_connections. An account sees its own statements.
func (s *Server) checkFlow(ctx context.Context, conn *sql.Conn) error {
	if s.flowing.Load() {
		return nil
	}
	var waiting, stuck int
	err := conn.QueryRowContext(ctx, `SELECT COUNT(*), COUNT(CASE WHEN time >= 2 THEN 1 END) FROM information_schema.processlist
		WHERE id <> CONNECTION_ID() AND db = DATABASE() AND INSTR(info, '`+s.Quote(s.table)+`') > 0`).Scan(&waiting, &stuck)
	switch {
	case err != nil && code(err) == "":
		return err
	case stuck > 0 && waiting >= MaxStalled:
		return fmt.Errorf("%d statements on table %s are stuck in the server, so this one was not sent; look for a missing semi-synchronous replica, a lock or a full disk",
			waiting, s.table)
	}
	// A server that has no such list counts as flowing.
	s.flowing.Store(stuck == 0)
	return nil
}
