package pgurl

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/firnid/firn/internal/backend/sqldb"
)

// standbyWatch notices a commit whose wait for a synchronous standby was
// cancelled, as by pg_cancel_backend. The server reports success all the same.
type standbyWatch struct{}

const unreplicatedKey = "firn/unreplicated"

// notice goes by the routine's name, since the message is translated.
func (standbyWatch) notice(conn *pgconn.PgConn, n *pgconn.Notice) {
	if n.Routine == "SyncRepWaitForLSN" {
		conn.CustomData()[unreplicatedKey] = true
	}
}

// TraceQueryStart implements [pgx.QueryTracer].
func (standbyWatch) TraceQueryStart(ctx context.Context, conn *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	delete(conn.PgConn().CustomData(), unreplicatedKey)
	return ctx
}

// TraceQueryEnd implements [pgx.QueryTracer].
func (standbyWatch) TraceQueryEnd(ctx context.Context, conn *pgx.Conn, _ pgx.TraceQueryEndData) {
	if conn.PgConn().CustomData()[unreplicatedKey] != nil {
		sqldb.MarkUnreplicated(ctx)
	}
}
