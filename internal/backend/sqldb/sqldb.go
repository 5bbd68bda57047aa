// Package sqldb holds what the SQL store and the ticket servers share: telling
// PostgreSQL from MySQL, reading their errors, and making sure that a write
// is durable. It imports no driver.
package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

// Dialect is a family of servers that speak the same SQL.
type Dialect int

// The supported dialects.
const (
	Postgres Dialect = iota + 1
	MySQL            // MariaDB too
)

var (
	// ErrReplica reports a server that takes no writes.
	ErrReplica = errors.New("the server is a read-only replica, whose reads may be stale; connect to the primary")

	errAutocommit = fmt.Errorf("%w: the connection has autocommit off, so its writes would be lost; add autocommit=1 to its DSN", store.ErrUnusable)
)

// maxAttempts bounds the repeats of work that the server rolled back.
const maxAttempts = 20

// Do runs work on one connection. It repeats work that the server rolled back
// in favour of another transaction.
func Do(ctx context.Context, db *sql.DB, work func(*sql.Conn) error) error {
	backoff := host.Backoff{First: 2 * time.Millisecond, Limit: 40 * time.Millisecond}
	for attempt := 1; ; attempt++ {
		err := once(ctx, db, work)
		if attempt == maxAttempts || !rolledBack(err) || backoff.Wait(ctx, host.NewSystem()) != nil {
			return err
		}
	}
}

func once(ctx context.Context, db *sql.DB, work func(*sql.Conn) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	err = work(conn)
	if errors.Is(err, ErrReplica) || errors.Is(err, errAutocommit) || refusedWrite(err) {
		// Drop the connection: after a failover a new one reaches the new
		// primary, and without autocommit this one has a transaction open.
		discard(conn)
	}
	return err
}

func discard(conn *sql.Conn) { _ = conn.Raw(func(any) error { return driver.ErrBadConn }) }
