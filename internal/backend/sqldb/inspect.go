package sqldb

import (
	"context"
	"database/sql"
	"strings"

	"github.com/firnid/firn/store"
)

// Examine returns the server's risks, and which of the privileges the account
// lacks on the table. column is any of the table's. It writes nothing.
func (s *Server) Examine(ctx context.Context, db *sql.DB, column string, privileges ...string) ([]store.Finding, error) {
	found, err := s.risks(ctx, db)
	if err != nil {
		return nil, err
	}
	err = Do(ctx, db, func(conn *sql.Conn) error {
		if _, err := s.CheckSession(ctx, conn); err != nil {
			return err
		}
		lacking, err := s.lacking(ctx, conn, column, privileges)
		if NoTable(err) {
			return s.inspectAbsent(ctx, conn, &found)
		}
		if list := strings.Join(lacking, ", "); list != "" {
			found.add(store.FindingRights, "this account lacks "+list+" on table "+s.table.String(), "run GRANT "+list+" ON "+s.table.String()+" TO the account")
		}
		return err
	})
	return found, err
}

// lacking relies on EXPLAIN checking a statement's privileges without running it.
func (s *Server) lacking(ctx context.Context, conn *sql.Conn, column string, privileges []string) ([]string, error) {
	table := s.Quote(s.table)
	statements := map[string]string{
		"SELECT": `SELECT * FROM ` + table,
		"INSERT": `INSERT INTO ` + table + ` SELECT * FROM ` + table,
		"UPDATE": `UPDATE ` + table + ` SET ` + column + ` = ` + column,
		"DELETE": `DELETE FROM ` + table,
	}
	var lacking []string
	for _, privilege := range privileges {
		_, err := conn.ExecContext(ctx, `EXPLAIN `+statements[privilege]+` WHERE `+column+` = 'a'`)
		if Denied(err) {
			lacking = append(lacking, privilege)
		} else if err != nil {
			return nil, err
		}
	}
	return lacking, nil
}

func (s *Server) inspectAbsent(ctx context.Context, conn *sql.Conn, found *findings) error {
	if err := s.ConfirmAbsent(ctx, conn, s.table); err != nil || s.Dialect != Postgres {
		return err
	}
	var may bool
	err := conn.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM pg_namespace
		WHERE nspname = COALESCE(NULLIF($1::text, ''), current_schema()) AND has_schema_privilege(oid, 'CREATE'))`, s.table.Schema).Scan(&may)
	if err == nil && !may {
		found.add(store.FindingRights, "table "+s.table.String()+" does not exist and this account may not create it", "create it with an account that may")
	}
	return err
}
