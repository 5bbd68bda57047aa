// Package postgres opens Firn's SQL store on PostgreSQL, with pgx. If you
// have a [database/sql.DB] already, give it to [sqlstore.New].
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/firnid/firn/internal/backend/sqldb/pgurl"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/sqlstore"
)

// Options are the settings of a [Store]. The zero value is ready to use.
type Options struct {
	// Table is as in [sqlstore.Options]. A URL's table parameter overrides it.
	Table string
	// Logger is as in [sqlstore.Options].
	Logger *slog.Logger
}

// Store is a [store.Store] in a PostgreSQL table.
type Store struct {
	records *sqlstore.Store
	db      *sql.DB
}

// Open returns a store for a URL of the form
//
//	postgres://USER[:PASSWORD]@HOST[:PORT][,HOST...]/DATABASE[?NAME=VALUE&...]
//
// It takes libpq's parameters and PG* variables, and also password_file,
// password_env, table, pool_max_conns, and in place of the ssl parameters tls,
// ca_file, cert_file, key_file and server_name. Of several hosts it uses the
// primary.
//
// Open does not connect, so a wrong password shows at the first call.
func Open(_ context.Context, url string, opts Options) (*Store, error) {
	pool, err := pgurl.Open(url)
	if err != nil {
		return nil, err
	}
	if pool.Table != "" {
		opts.Table = pool.Table
	}
	return newStore(pool.DB, pool.Name, opts)
}

// New returns a store on a pool that leads to the primary server. Closing the
// store leaves the pool open.
func New(pool *pgxpool.Pool, opts Options) (*Store, error) {
	if pool == nil {
		return nil, fmt.Errorf("%w: postgres.New needs a pool, not nil", store.ErrUnusable)
	}
	config := pool.Config().ConnConfig
	name := fmt.Sprintf("postgres://%s@%s:%d/%s", config.User, config.Host, config.Port, config.Database)
	return newStore(stdlib.OpenDBFromPool(pool), name, opts)
}

func newStore(db *sql.DB, name string, opts Options) (*Store, error) {
	records, err := sqlstore.New(db, sqlstore.Options{Table: opts.Table, Name: name, Logger: opts.Logger})
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &Store{records, db}, nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	return s.inner().Get(ctx, req)
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	return s.inner().List(ctx, req)
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	return s.inner().Swap(ctx, req)
}

// Roots implements [store.RootLister].
func (s *Store) Roots(ctx context.Context) ([]string, error) { return s.inner().Roots(ctx) }

// ServerID implements [store.ServerNamer].
func (s *Store) ServerID(ctx context.Context) (string, error) { return s.inner().ServerID(ctx) }

// MuteLossWarning implements [store.LossWarner].
func (s *Store) MuteLossWarning() { s.inner().MuteLossWarning() }

// Examine is [sqlstore.Store.Examine].
func (s *Store) Examine(ctx context.Context) ([]store.Finding, error) {
	return s.inner().Examine(ctx)
}

// Close closes the connections that the store opened.
func (s *Store) Close() error {
	if s.inner() == nil {
		return nil
	}
	return errors.Join(s.records.Close(), s.db.Close())
}

// inner is nil for a Store that was never opened, and then refuses each call.
func (s *Store) inner() *sqlstore.Store {
	if s == nil {
		return nil
	}
	return s.records
}
