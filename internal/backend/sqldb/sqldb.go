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
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/store"
)

// Dialect is a family of servers that speak the same SQL.
type Dialect int

// The supported dialects.
const (
	Postgres Dialect = iota + 1
	MySQL            // MariaDB too
)

// Detect asks the server which dialect it speaks.
func Detect(ctx context.Context, db *sql.DB) (Dialect, error) {
	var version string
	if err := db.QueryRowContext(ctx, "SELECT version()").Scan(&version); err != nil {
		return 0, err
	}
	switch {
	case strings.HasPrefix(version, "PostgreSQL "):
		return Postgres, nil
	case version != "" && version[0] >= '0' && version[0] <= '9':
		return MySQL, nil
	}
	return 0, fmt.Errorf("%w: the server is %.60q, not PostgreSQL, MySQL or MariaDB", store.ErrUnusable, version)
}

// Unfit is an SQL expression that says why a session can be trusted with
// neither reads nor writes. [Check] reads its value.
func (d Dialect) Unfit() string {
	if d == Postgres {
		return `CASE WHEN pg_is_in_recovery() THEN 'replica' ELSE '' END`
	}
	// Some releases give these variables as numbers, and some as words.
	return `CASE WHEN CONCAT(@@read_only) NOT IN ('0', 'OFF') OR CONCAT(@@innodb_read_only) NOT IN ('0', 'OFF') THEN 'replica'
		WHEN CONCAT(@@autocommit) IN ('0', 'OFF') THEN 'autocommit' ELSE '' END`
}

var (
	// ErrReplica reports a server that takes no writes.
	ErrReplica = errors.New("the server is a read-only replica, whose reads may be stale; connect to the primary")

	errAutocommit = fmt.Errorf("%w: the connection has autocommit off, so its writes would be lost; add autocommit=1 to its DSN", store.ErrUnusable)
)

// Check turns the value of [Dialect.Unfit] into an error.
func Check(unfit string) error {
	switch unfit {
	case "":
		return nil
	case "replica":
		return ErrReplica
	}
	return errAutocommit
}

// Durable is an SQL condition for PostgreSQL. It is always true, and makes its
// statement's commit wait for the disk and for any synchronous standby. It
// lasts for one transaction, so it works behind a pooler.
const Durable = `set_config('synchronous_commit',
	CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true) <> ''`

// Returning runs a PostgreSQL write that returns one value, or [sql.ErrNoRows].
// It succeeds only if the write has committed.
//
// The row comes before the outcome of the commit, and [sql.Row.Scan] drops that
// outcome if ctx ends in between. And a driver that cancels the statement when
// ctx ends is told of success, though no synchronous standby has the write.
func Returning(ctx context.Context, conn *sql.Conn, dest any, query string, args ...any) error {
	var unreplicated atomic.Bool
	if err := conn.QueryRowContext(context.WithValue(ctx, unreplicatedKey{}, &unreplicated), query, args...).Scan(dest); err != nil {
		return err
	}
	if unreplicated.Load() {
		return errors.New("the wait for a synchronous standby was cancelled, so a failover could lose the write")
	}
	return ctx.Err()
}

type unreplicatedKey struct{}

// MarkUnreplicated fails the call of [Returning] whose statement has ctx. It is
// for a driver's hook: the server says so only in a warning, which [sql] hides.
func MarkUnreplicated(ctx context.Context) {
	if unreplicated, ok := ctx.Value(unreplicatedKey{}).(*atomic.Bool); ok {
		unreplicated.Store(true)
	}
}

// maxAttempts bounds the repeats of work that the server rolled back.
const maxAttempts = 20

// Do runs work on one connection. It repeats work that the server rolled back
// in favour of another transaction.
func Do(ctx context.Context, db *sql.DB, work func(*sql.Conn) error) error {
	for attempt := 1; ; attempt++ {
		err := once(ctx, db, work)
		if attempt == maxAttempts || !rolledBack(err) {
			return err
		}
		select {
		case <-time.After(rand.N(time.Duration(attempt) * 2 * time.Millisecond)):
		case <-ctx.Done():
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
		_ = conn.Raw(func(any) error { return driver.ErrBadConn })
	}
	return err
}
