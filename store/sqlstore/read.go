package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"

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
		res = store.GetResult{Entry: store.Entry{Key: req.Key}, Now: found.Now, Lineage: found.Lineage}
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
		pattern := strings.ReplaceAll(req.Prefix, "_", "!_") + "%"
		switch {
		case req.IsPage():
			end := strings.TrimSuffix(req.Prefix, "/") + "0" // '0' follows the slash.
			res, err = s.read(ctx, conn, stmts, stmts.page, max(req.After, req.Prefix), end, pattern+"/%", req.Limit)
		case req.Limit > 0:
			res, err = s.read(ctx, conn, stmts, stmts.list+" LIMIT "+strconv.Itoa(req.Limit), pattern)
		default:
			res, err = s.read(ctx, conn, stmts, stmts.list, pattern)
		}
		res.Paged = req.IsPage()
		res.Partial = req.Limit > 0 && len(res.Entries) == req.Limit
		return err
	})
	res.Entries = slices.DeleteFunc(res.Entries, func(e store.Entry) bool {
		return strings.Contains(strings.TrimPrefix(e.Key, req.Prefix), "/")
	})
	return res, err
}

// Roots implements [store.RootLister].
func (s *Store) Roots(ctx context.Context) ([]string, error) {
	var roots []string
	err := s.do(ctx, nil, func(conn *sql.Conn, stmts *statements) error {
		found, err := s.read(ctx, conn, stmts, stmts.roots)
		for _, e := range found.Entries {
			roots = append(roots, e.Key)
		}
		return err
	})
	return roots, err
}

// read takes an absent table for an empty one, so that reading creates nothing.
func (s *Store) read(ctx context.Context, conn *sql.Conn, stmts *statements, query string, args ...any) (store.ListResult, error) {
	res, err := queryEntries(ctx, conn, query, args)
	if !sqldb.NoTable(err) {
		return res, err
	}
	if err := stmts.server.ConfirmAbsent(ctx, conn, s.table); err != nil {
		return store.ListResult{}, err
	}
	session, err := stmts.server.CheckSession(ctx, conn)
	return store.ListResult{Now: session.Now()}, err
}

func queryEntries(ctx context.Context, conn *sql.Conn, query string, args []any) (store.ListResult, error) {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return store.ListResult{}, err
	}
	defer rows.Close()
	var (
		entries      []store.Entry
		session      sqldb.Session
		key, version sql.NullString
		value        []byte
		held         sql.NullBool
	)
	for rows.Next() {
		if err := rows.Scan(&session.Micros, &session.Fitness, &session.Lineage, &key, &value, &version, &held); err != nil {
			return store.ListResult{}, err
		}
		if key.Valid {
			entries = append(entries, store.Entry{Key: key.String, Value: value, Version: store.Version(version.String), Held: held.Bool})
		}
	}
	if err := cmp.Or(rows.Err(), session.Check()); err != nil {
		return store.ListResult{}, err
	}
	return store.ListResult{Entries: entries, Now: session.Now(), Lineage: session.Lineage.String}, nil
}
