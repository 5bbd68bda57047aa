package pgurl

import (
	"context"
	"database/sql/driver"
	"errors"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// preparingConn has the server keep its queries' plans, which cost more to
// make than to run. It is only for a connection that reaches PostgreSQL itself.
type preparingConn struct {
	*stdlib.Conn
	// pooled is set for the whole pool if a pooler shows itself after all.
	pooled *atomic.Bool
}

func (c preparingConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	if !c.pooled.Load() {
		rows, err := c.Conn.QueryContext(ctx, query, append([]driver.NamedValue{{Value: pgx.QueryExecModeCacheStatement}}, args...))
		// These say that the statement is missing or exists already, so it has not run.
		if e, ok := errors.AsType[*pgconn.PgError](err); !ok || e.Code != "26000" && e.Code != "42P05" {
			return rows, err
		}
		c.pooled.Store(true)
	}
	return c.Conn.QueryContext(ctx, query, args)
}
