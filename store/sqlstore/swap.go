package sqlstore

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/store"
)

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	// A counter would come back after a delete or a restore; a random version does not.
	res := store.SwapResult{Version: store.Version(rand.Text()), TTL: req.TTL}
	err := s.do(ctx, req.Validate(), func(conn *sql.Conn, stmts *statements) (err error) {
		res.Now, err = write(ctx, conn, stmts, req, res.Version)
		if !sqldb.NoTable(err) {
			return err
		}
		if req.Version != "" {
			return store.ErrConflict
		}
		if err := s.createTable(ctx, conn, stmts); err != nil {
			return err
		}
		res.Now, err = write(ctx, conn, stmts, req, res.Version)
		return err
	})
	if err != nil {
		return store.SwapResult{}, err
	}
	return res, nil
}

// write returns the server's clock once the swap has committed.
func write(ctx context.Context, conn *sql.Conn, stmts *statements, req store.SwapRequest, next store.Version) (time.Time, error) {
	ttlMicros := sql.NullInt64{Int64: (req.TTL - 1).Microseconds() + 1, Valid: req.TTL > 0}
	query, args := stmts.insert, []any{hex.EncodeToString(req.Value), string(next), ttlMicros, req.Key}
	if req.Version != "" {
		query, args = stmts.update, append(args, string(req.Version))
	}
	if stmts.dialect == sqldb.Postgres {
		var micros int64
		err := sqldb.Returning(ctx, conn, &micros, query, args...)
		if errors.Is(err, sql.ErrNoRows) {
			err = store.ErrConflict
		}
		return time.UnixMicro(micros), err
	}

	// MySQL has no RETURNING, and would take a write without autocommit, or
	// from an administrator on a replica.
	now, err := checkSession(ctx, conn, stmts)
	if err != nil {
		return now, err
	}
	result, err := conn.ExecContext(ctx, query, args...)
	if sqldb.Duplicate(err) {
		return now, store.ErrConflict
	}
	if err != nil {
		return now, err
	}
	changed, err := result.RowsAffected()
	if err == nil && changed == 0 {
		err = store.ErrConflict
	}
	return now, err
}

func (s *Store) createTable(ctx context.Context, conn *sql.Conn, stmts *statements) error {
	if err := stmts.dialect.ConfirmAbsent(ctx, conn, s.table); err != nil {
		return err
	}
	_, err := conn.ExecContext(ctx, stmts.create)
	switch {
	case sqldb.Duplicate(err): // Another starter was quicker.
		return nil
	case sqldb.Denied(err):
		return fmt.Errorf("table %s does not exist and this account may not create it; run the DDL in docs/stores.md: %w", s.table, err)
	}
	return err
}
