package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/store"
)

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	// A counter would come back after a delete or a restore; a random version does not.
	next := store.Version(rand.Text())
	var session sqldb.Session
	err := s.do(ctx, req.Validate(), func(conn *sql.Conn, stmts *statements) (err error) {
		session, err = write(ctx, conn, stmts, req, next)
		if !sqldb.NoTable(err) {
			return err
		}
		if req.Version != "" {
			return store.ErrConflict
		}
		if err := s.createTable(ctx, conn, stmts); err != nil {
			return err
		}
		session, err = write(ctx, conn, stmts, req, next)
		return err
	})
	if err != nil {
		return store.SwapResult{}, err
	}
	return store.SwapResult{Version: next, TTL: req.TTL, Now: session.Now(), Lineage: session.Lineage.String}, nil
}

// write returns once the swap has committed.
func write(ctx context.Context, conn *sql.Conn, stmts *statements, req store.SwapRequest, next store.Version) (sqldb.Session, error) {
	ttlMicros := sql.NullInt64{Int64: (req.TTL - 1).Microseconds() + 1, Valid: req.TTL > 0}
	query, args := stmts.insert, []any{hex.EncodeToString(req.Value), string(next), ttlMicros, req.Key}
	if req.Version != "" {
		query, args = stmts.update, append(args, string(req.Version))
	}
	if stmts.server.Dialect == sqldb.Postgres {
		var session sqldb.Session
		err := sqldb.Returning(ctx, conn, []any{&session.Micros, &session.Lineage}, query, args...)
		if errors.Is(err, sql.ErrNoRows) {
			err = store.ErrConflict
		}
		return session, err
	}
	written, err := stmts.server.Write(ctx, conn, query, args...)
	if sqldb.Duplicate(err) || err == nil && written.Rows == 0 {
		err = store.ErrConflict
	}
	return written.Session, err
}

func (s *Store) createTable(ctx context.Context, conn *sql.Conn, stmts *statements) error {
	if err := stmts.server.ConfirmAbsent(ctx, conn, s.table); err != nil {
		return err
	}
	_, err := conn.ExecContext(ctx, stmts.create)
	switch {
	case err == nil:
		stmts.server.AddTrigger(ctx, conn, sqldb.StoreTrigger)
	case sqldb.Duplicate(err): // Another starter was quicker.
		return nil
	case sqldb.Denied(err):
		return fmt.Errorf("table %s does not exist and this account may not create it; run the DDL in docs/stores.md: %w", s.table, err)
	}
	return err
}
