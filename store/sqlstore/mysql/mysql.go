// Package mysql opens Firn's SQL store on MySQL or MariaDB, with
// go-sql-driver. If you have a [database/sql.DB] already, give it to
// [sqlstore.New].
package mysql

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"log/slog"

	"github.com/firnid/firn/internal/backend/sqldb/myurl"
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

// Store is a [store.Store] in a MySQL or MariaDB table.
type Store struct {
	records *sqlstore.Store
	db      *sql.DB
}

// Open returns a store for a URL of the form
//
//	mysql://USER[:PASSWORD]@HOST[:PORT]/DATABASE[?NAME=VALUE&...]
//
// The scheme may also be mariadb. The parameters are password_file,
// password_env, table, socket, connect_timeout, pool_max_conns, tls, ca_file,
// cert_file, key_file and server_name.
//
// Open does not connect, so a wrong password shows at the first call.
func Open(_ context.Context, url string, opts Options) (*Store, error) {
	pool, err := myurl.Open(url)
	if err != nil {
		return nil, err
	}
	records, err := sqlstore.New(pool.DB, sqlstore.Options{Table: cmp.Or(pool.Table, opts.Table), Name: pool.Name, Logger: opts.Logger})
	if err != nil {
		return nil, errors.Join(err, pool.DB.Close())
	}
	return &Store{records, pool.DB}, nil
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
