// Package sqlstore keeps Firn's records in one table of PostgreSQL, MySQL or
// MariaDB. The database's clock decides when a lease ends.
//
// This package imports no driver: it works on a [sql.DB] that you opened. Its
// subpackages postgres and mysql open a URL.
//
// Every statement commits by itself and needs nothing from the session, so the
// store works behind a pooler in transaction mode.
package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/firnid/firn/internal/backend/sqldb"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

// Options are the settings of a [Store]. The zero value is ready to use.
type Options struct {
	// Table is NAME or SCHEMA.NAME, in lower case. The default is
	// "firn_records". The first write creates the table if it is absent.
	Table string
	// Name stands for the server in errors and warnings. The default is
	// "SQL store".
	Name string
	// Logger receives warnings about settings under which the server can lose
	// writes, unless the store has a witness. The default is [slog.Default].
	Logger *slog.Logger
}

// Store is a [store.Store] in an SQL table.
type Store struct {
	db    *sql.DB
	table sqldb.Table
	name  string
	log   *slog.Logger

	stmts       atomic.Pointer[statements] // nil until the server has answered
	introducing chan struct{}              // a lock that a context can give up on
	warned      bool                       // guarded by introducing
	muted       atomic.Bool
	sawPrimary  atomic.Bool
	closed      atomic.Bool
}

// New returns a store on db, which must lead to the primary server. It does no
// I/O: the first call finds out which kind of server that is.
//
// A renewal waits for a connection like any other query, so leave the pool
// some room. Closing the store leaves db open.
func New(db *sql.DB, opts Options) (*Store, error) {
	if db == nil {
		return nil, fmt.Errorf("%w: sqlstore.New needs a database, not nil", store.ErrUnusable)
	}
	table, err := sqldb.ParseTable(opts.Table, "firn_records")
	if err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnusable, err)
	}
	return &Store{
		db:          db,
		table:       table,
		name:        cmp.Or(opts.Name, "SQL store"),
		log:         cmp.Or(opts.Logger, slog.Default()),
		introducing: make(chan struct{}, 1),
	}, nil
}

// Close makes every later call fail.
func (s *Store) Close() error {
	if s != nil {
		s.closed.Store(true)
	}
	return nil
}

// Examine implements [store.Examiner]. It reports unsafe settings and missing privileges.
func (s *Store) Examine(ctx context.Context) ([]store.Finding, error) {
	if err := s.admit(ctx); err != nil {
		return nil, err
	}
	server, err := sqldb.Identify(ctx, s.db, s.table)
	if err != nil {
		return nil, sqldb.Explain(ctx, s.name, err)
	}
	found, err := server.Examine(ctx, s.db, "name", "SELECT", "INSERT", "UPDATE")
	if err != nil {
		return found, sqldb.Explain(ctx, s.name, err)
	}
	more, err := server.LineageFindings(ctx, s.db, sqldb.StoreTrigger)
	return append(found, more...), sqldb.Explain(ctx, s.name, err)
}

// MuteLossWarning implements [store.LossWarner].
func (s *Store) MuteLossWarning() {
	if s != nil {
		s.muted.Store(true)
	}
}

// ServerID implements [store.ServerNamer].
func (s *Store) ServerID(ctx context.Context) (string, error) {
	if err := s.admit(ctx); err != nil {
		return "", err
	}
	server, err := sqldb.Identify(ctx, s.db, s.table)
	if err != nil {
		return "", sqldb.Explain(ctx, s.name, err)
	}
	id, err := server.ID(ctx, s.db)
	return id, sqldb.Explain(ctx, s.name, err)
}

func (s *Store) admit(ctx context.Context) error {
	switch {
	case ctx == nil:
		return errs.ErrNilContext
	case s == nil || s.db == nil:
		return fmt.Errorf("%w: the SQL store was not made by New or Open", store.ErrUnusable)
	case s.closed.Load():
		return fmt.Errorf("%w: %s is closed", store.ErrUnusable, s.name)
	}
	return nil
}

// do runs one request on one connection and explains its error.
func (s *Store) do(ctx context.Context, invalid error, request func(*sql.Conn, *statements) error) error {
	if err := cmp.Or(invalid, s.admit(ctx)); err != nil {
		return err
	}
	stmts, err := s.introduce(ctx)
	if err == nil {
		err = sqldb.Do(ctx, s.db, func(conn *sql.Conn) error { return request(conn, stmts) })
	}
	switch {
	case err == nil || errors.Is(err, store.ErrConflict):
		s.sawPrimary.Store(true)
		return err
	case sqldb.Denied(err):
		s.stmts.Store(nil) // It may be only the lineage that the account can no longer read.
	case errors.Is(err, sqldb.ErrReplica) && !s.sawPrimary.Load():
		// At the start this is a wrong address. Later it is a failover, which passes.
		err = fmt.Errorf("%w: %w", store.ErrUnusable, err)
	}
	return sqldb.Explain(ctx, s.name, err)
}

// introduce learns the server's dialect and warns about its settings, once.
func (s *Store) introduce(ctx context.Context) (*statements, error) {
	if stmts := s.stmts.Load(); stmts != nil {
		return stmts, nil
	}
	select {
	case s.introducing <- struct{}{}:
		defer func() { <-s.introducing }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if stmts := s.stmts.Load(); stmts != nil {
		return stmts, nil
	}
	server, err := sqldb.Identify(ctx, s.db, s.table)
	if err == nil {
		err = server.FindLineage(ctx, s.db)
	}
	if err == nil && !s.warned && !s.muted.Load() {
		err = server.Warn(ctx, s.db, s.log, s.name)
	}
	if err != nil {
		return nil, err
	}
	s.warned = true
	stmts := statementsFor(server, s.table)
	s.stmts.Store(stmts)
	return stmts, nil
}
