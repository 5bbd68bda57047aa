package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"time"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/store"
)

// Target is a database as a URL names it.
type Target struct {
	Name  string // the URL without its secrets
	Table string // empty: the default

	connectTimeout time.Duration
	maxConns       int
}

// NewTarget takes from u the parameters that both dialects have.
func NewTarget(u *storeconf.URL) (Target, error) {
	t := Target{Name: u.String(), Table: u.Take("table")}
	if _, err := ParseTable(t.Table, "default"); err != nil {
		return Target{}, err
	}
	seconds, err := takeNumber(u, "connect_timeout", 10, 3600)
	if err != nil {
		return Target{}, err
	}
	t.connectTimeout = time.Duration(seconds) * time.Second
	t.maxConns, err = takeNumber(u, "pool_max_conns", 4, 10000)
	return t, err
}

func takeNumber(u *storeconf.URL, param string, fallback, limit int) (int, error) {
	text := u.Take(param)
	if text == "" {
		return fallback, nil
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > limit {
		return 0, fmt.Errorf("the URL's %s is not a whole number from 1 to %d", param, limit)
	}
	return n, nil
}

// Pool is a database that Firn opened itself.
type Pool struct {
	Target
	DB *sql.DB
}

// Open returns a pool that connects on demand. hopeless returns the cause of
// a failure to connect that only the driver knows to be permanent, or nil.
func (t Target) Open(c driver.Connector, hopeless func(error) error) *Pool {
	db := sql.OpenDB(connector{c, t.connectTimeout, hopeless})
	db.SetMaxOpenConns(t.maxConns)
	db.SetMaxIdleConns(t.maxConns)
	// Longer than the gap between renewals: an idle generator keeps one connection.
	db.SetConnMaxIdleTime(30 * time.Second)
	return &Pool{t, db}
}

type connector struct {
	driver.Connector
	timeout  time.Duration
	hopeless func(error) error
}

// Connect bounds the whole handshake. A server of another kind may accept the
// connection and then wait for ever for the client to speak.
func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	bounded, cancel := context.WithTimeout(ctx, c.timeout)
	defer cancel()
	conn, err := c.Connector.Connect(bounded)
	if err == nil {
		return conn, nil
	}
	if cause := c.hopeless(err); cause != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnusable, cause)
	}
	if bounded.Err() != nil && ctx.Err() == nil {
		return nil, fmt.Errorf("no answer within %v of connecting; check the URL's scheme, host and port", c.timeout)
	}
	return nil, err
}
