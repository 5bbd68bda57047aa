package sqlstore

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/store"
)

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	var res store.GetResult
	err := s.do(ctx, req.Validate(), func(conn *sql.Conn, stmts *statements) error {
		found, err := s.read(ctx, conn, stmts, stmts.get, req.Key)
		if err != nil {
			return err
		}
		res = store.GetResult{Entry: store.Entry{Key: req.Key}, Now: found.Now}
		if len(found.Entries) > 0 {
			res.Entry = found.Entries[0]
		}
		return nil
	})
	return res, err
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	var res store.ListResult
	err := s.do(ctx, req.Validate(), func(conn *sql.Conn, stmts *statements) (err error) {
		res, err = s.read(ctx, conn, stmts, stmts.list, strings.ReplaceAll(req.Prefix, "_", "!_")+"%")
		return err
	})
	res.Entries = slices.DeleteFunc(res.Entries, func(e store.Entry) bool {
		return strings.Contains(strings.TrimPrefix(e.Key, req.Prefix), "/")
	})
	return res, err
}

// read takes an absent table for an empty one, so that reading creates nothing.
func (s *Store) read(ctx context.Context, conn *sql.Conn, stmts *statements, query, arg string) (store.ListResult, error) {
	res, err := queryEntries(ctx, conn, query, arg)
	if !sqldb.NoTable(err) {
		return res, err
	}
	if err := stmts.dialect.ConfirmAbsent(ctx, conn, s.table); err != nil {
		return store.ListResult{}, err
	}
	now, err := checkSession(ctx, conn, stmts)
	return store.ListResult{Now: now}, err
}

func queryEntries(ctx context.Context, conn *sql.Conn, query, arg string) (store.ListResult, error) {
	rows, err := conn.QueryContext(ctx, query, arg)
	if err != nil {
		return store.ListResult{}, err
	}
	defer rows.Close()
	var (
		entries      []store.Entry
		micros       int64
		unfit        string
		key, version sql.NullString
		value        []byte
		held         sql.NullBool
	)
	for rows.Next() {
		if err := rows.Scan(&micros, &unfit, &key, &value, &version, &held); err != nil {
			return store.ListResult{}, err
		}
		if key.Valid {
			entries = append(entries, store.Entry{Key: key.String, Value: value, Version: store.Version(version.String), Held: held.Bool})
		}
	}
	if err := rows.Err(); err != nil {
		return store.ListResult{}, err
	}
	if err := sqldb.Check(unfit); err != nil {
		return store.ListResult{}, err
	}
	return store.ListResult{Entries: entries, Now: time.UnixMicro(micros)}, nil
}

// checkSession returns the server's clock, if the session can be trusted.
func checkSession(ctx context.Context, conn *sql.Conn, stmts *statements) (time.Time, error) {
	var micros int64
	var unfit string
	if err := conn.QueryRowContext(ctx, stmts.session).Scan(&micros, &unfit); err != nil {
		return time.Time{}, err
	}
	return time.UnixMicro(micros), sqldb.Check(unfit)
}
