// Package client fetches IDs from Firn servers over gRPC.
//
// A [Client] has the Next and Fill of a generator, so code written against
// [firn.Source] takes either. It spreads its calls over the servers that are
// ready, and repeats a failed call on another. Its IDs are unique, but only
// roughly in time order, because they come from several servers.
//
// A [Fallback] issues from a generator of its own, and asks the servers only
// while that cannot.
package client

import (
	"context"
	"net"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/errs"
)

// Client is a connection to the servers of one namespace. It is safe for
// concurrent use, and a program needs only one.
type Client struct {
	cfg     Config
	servers string // for messages

	pool      *pool
	buffer    *buffer
	bulkSlots chan struct{}

	identities atomic.Pointer[[]string]
	batchLimit atomic.Int64          // Config.MaxBatchSize, or a server's lower limit
	blockLimit atomic.Int64          // the largest block that the servers give this caller
	stopErr    atomic.Pointer[error] // why no call will succeed again
}

var _ firn.Source = (*Client)(nil)

// New returns a client of the servers at addrs, each HOST or HOST:PORT; the
// default port is 8471. A DNS name stands for all of its addresses, and is
// looked up again every ten seconds. New does no I/O: the first call connects.
func New(addrs []string, cfg Config) (*Client, error) { return NewWithOptions(addrs, cfg) }

// NewWithOptions is [New] with gRPC options, such as interceptors or a stats
// handler. They apply to every connection, after the client's own.
func NewWithOptions(addrs []string, cfg Config, opts ...grpc.DialOption) (*Client, error) {
	return newClient(addrs, cfg, net.DefaultResolver.LookupHost, opts)
}

func newClient(texts []string, cfg Config, lookup lookupFunc, opts []grpc.DialOption) (*Client, error) {
	cfg, err := cfg.resolved()
	if err != nil {
		return nil, err
	}
	identities, err := parseIdentities(cfg.Identity)
	if err != nil {
		return nil, err
	}
	addrs, err := parseAddresses(texts)
	if err != nil {
		return nil, err
	}
	if err := cfg.checkTokenIsProtected(addrs); err != nil {
		return nil, err
	}
	dial, err := newDialer(cfg, opts)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, addr := range addrs {
		names = append(names, addr.String())
	}
	c := &Client{
		cfg:       cfg,
		servers:   strings.Join(names, ", "),
		pool:      newPool(addrs, lookup, dial),
		bulkSlots: make(chan struct{}, maxBulkCalls),
	}
	c.buffer = newBuffer(c.refill, cfg)
	c.batchLimit.Store(int64(cfg.MaxBatchSize))
	c.blockLimit.Store(counter.MaxBlockSize)
	if identities != nil {
		c.identities.Store(&identities)
	}
	return c, nil
}

// Next returns a Snowflake ID from a buffer, which it refills in the background.
// It drops the buffer when it sees that the process was resumed from a snapshot.
func (c *Client) Next(ctx context.Context) (firn.ID, error) {
	if err := c.usable(ctx); err != nil {
		return 0, err
	}
	return c.buffer.next(ctx)
}

// Close drops the buffered IDs and the connections. Calls then fail with an
// error that matches [firn.ErrClosed].
func (c *Client) Close() error {
	if c == nil || c.buffer == nil {
		return nil
	}
	c.stopErr.Store(&errClosed)
	c.pool.close()
	return nil
}

// usable returns why a call cannot go on, or nil.
func (c *Client) usable(ctx context.Context) error {
	switch {
	case c == nil || c.buffer == nil:
		return errNotMade
	case ctx == nil:
		return errs.ErrNilContext
	}
	if err := c.stopped(); err != nil {
		return err
	}
	return ctx.Err()
}

func (c *Client) stopped() error {
	if err := c.stopErr.Load(); err != nil {
		return *err
	}
	return nil
}
