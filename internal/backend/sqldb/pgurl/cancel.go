package pgurl

import (
	"context"
	"database/sql/driver"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// cancelGrace is far longer than a statement takes, and short enough that
// abandoned connections do not fill a pooler.
const cancelGrace = 250 * time.Millisecond

// graceConnector holds back the cancel requests that go to a pooler.
//
// pgx sends one, in the background, for every call that outlives its context.
// PgBouncer 1.18 exits if the statement still runs and the request's own
// connection breaks, as when the network fails or this process ends. After the
// grace only a blocked statement still runs, and that one must be cancelled or
// it would keep a server connection.
type graceConnector struct {
	driver.Connector
	grace      time.Duration
	direct     atomic.Bool // the newest connection reached PostgreSQL itself
	unprepared atomic.Bool // see preparingConn
}

type connectingKey struct{}

// directKey marks a connection that reached PostgreSQL itself.
const directKey = "firn.direct"

func newGraceConnector(config pgx.ConnConfig, grace time.Duration, opts ...stdlib.OptionOpenDB) *graceConnector {
	c := &graceConnector{grace: grace}
	c.unprepared.Store(config.StatementCacheCapacity == 0)
	config.DialFunc = c.delayCancels(config.DialFunc)
	config.AfterConnect = c.detectPooler
	c.Connector = stdlib.GetConnector(config, opts...)
	return c
}

// Connect marks its own dials. Any other dial carries a cancel request.
func (c *graceConnector) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := c.Connector.Connect(context.WithValue(ctx, connectingKey{}, true))
	if pg, ok := conn.(*stdlib.Conn); ok && pg.Conn().PgConn().CustomData()[directKey] == true {
		return preparingConn{pg, &c.unprepared}, nil
	}
	return conn, err
}

func (c *graceConnector) delayCancels(dial pgconn.DialFunc) pgconn.DialFunc {
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		if ctx.Value(connectingKey{}) == nil && !c.direct.Load() {
			select {
			case <-time.After(c.grace):
			case <-ctx.Done():
				return nil, ctx.Err()
			}
		}
		return dial(ctx, network, addr)
	}
}

// detectPooler relies on a pooler making up the process ID that it gives at login.
func (c *graceConnector) detectPooler(ctx context.Context, conn *pgconn.PgConn) error {
	result := conn.ExecParams(ctx, "SELECT pg_backend_pid()", nil, nil, nil, nil).Read()
	if result.Err != nil {
		return result.Err
	}
	given := strconv.FormatUint(uint64(conn.PID()), 10)
	direct := len(result.Rows) == 1 && len(result.Rows[0]) == 1 && string(result.Rows[0][0]) == given
	c.direct.Store(direct)
	conn.CustomData()[directKey] = direct
	return nil
}
