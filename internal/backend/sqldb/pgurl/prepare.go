package pgurl

import (
	"context"
	"database/sql/driver"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/firnid/firn/internal/backend/sqldb"
)

// preparingConn has the server keep the plans of the queries that check their
// own, since a plan costs more to make than to run. It is only for a connection
// that reaches PostgreSQL itself.
type preparingConn struct {
	*stdlib.Conn
	// unprepared is set for the whole pool once a kept plan has failed.
	unprepared *atomic.Bool
}

func (c preparingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if !c.unprepared.Load() && strings.Contains(query, sqldb.StalePlan) {
		withMode := append([]driver.NamedValue{{Value: pgx.QueryExecModeCacheStatement}}, args...)
		rows, err := c.Conn.QueryContext(ctx, query, withMode)
		if !planFailed(err) {
			return rows, err
		}
		c.unprepared.Store(true)
	}
	return c.Conn.QueryContext(ctx, query, args)
}

// planFailed reports a statement that did nothing because it was stale, or was
// missing or there already, as behind a pooler that passes for the server.
func planFailed(err error) bool {
	e, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (e.Code == "26000" || e.Code == "42P05" ||
		e.Code == "22P02" && strings.Contains(e.Message, sqldb.StalePlan))
}
