package sqldb

import (
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
)

// Durable is an SQL condition for PostgreSQL. It is always true. It makes its
// statement's commit wait for the disk and for any synchronous standby, and
// lets through the warning that such a wait was cancelled. It lasts for one
// transaction, so it works behind a pooler.
const Durable = `set_config('client_min_messages', 'warning', true) || set_config('synchronous_commit',
	CASE current_setting('synchronous_commit') WHEN 'remote_apply' THEN 'remote_apply' ELSE 'on' END, true) <> ''`

// Returning runs a PostgreSQL write that returns one row, or [sql.ErrNoRows].
// It succeeds only if the write has committed.
//
// The row comes before the outcome of the commit, and [sql.Row.Scan] drops that
// outcome if ctx ends in between. And a driver that cancels the statement when
// ctx ends is told of success, though no synchronous standby has the write.
func Returning(ctx context.Context, conn *sql.Conn, dest []any, query string, args ...any) error {
	var unreplicated atomic.Bool
	ctx = context.WithValue(ctx, unreplicatedKey{}, &unreplicated)
	write := func() error { return conn.QueryRowContext(ctx, query, args...).Scan(dest...) }
	err := write()
	if hasCode(err, "40001") {
		err = readCommitted(ctx, conn, write)
	}
	switch {
	case err != nil:
		return err
	case unreplicated.Load():
		return errors.New("the wait for a synchronous standby was cancelled, so a failover could lose the write")
	}
	return ctx.Err()
}

// readCommitted runs write at the level where the writers of a row queue. At a
// stricter default, all but one of them fail each time.
func readCommitted(ctx context.Context, conn *sql.Conn, write func() error) error {
	// The timeout frees the row from a client that vanishes before its commit.
	_, err := conn.ExecContext(ctx, `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5s'`)
	if err == nil {
		err = write()
	}
	if err == nil {
		_, err = conn.ExecContext(ctx, `COMMIT`)
	}
	if err != nil {
		if _, failed := conn.ExecContext(ctx, `ROLLBACK`); failed != nil {
			discard(conn)
		}
	}
	return err
}

type unreplicatedKey struct{}

// MarkUnreplicated fails the call of [Returning] whose statement has ctx. It is
// for a driver's hook: the server says so only in a warning, which [sql] hides.
func MarkUnreplicated(ctx context.Context) {
	if unreplicated, ok := ctx.Value(unreplicatedKey{}).(*atomic.Bool); ok {
		unreplicated.Store(true)
	}
}
