// Package client fetches IDs from Firn servers over gRPC.
//
// A [Client] has the Next and Fill of a generator, so code written against
// [firn.Source] takes either. It spreads its calls over the servers that are
// ready, and repeats a failed call on another. Its IDs are unique, but only
// roughly in time order, because they come from several servers.
package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"

	"google.golang.org/grpc"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/errs"
)

var (
	// ErrUnavailable means that no server could answer in time. The error
	// also wraps the last server's reason, such as [firn.ErrFenced].
	ErrUnavailable = errors.New("no server can issue IDs")

	// ErrIdentityMismatch means that the servers do not share one namespace,
	// so their IDs can collide. See [Config].Identity.
	ErrIdentityMismatch = errors.New("the servers have different namespace identities")

	errNotMade = errors.New("the Client did not come from client.New")
	errClosed  = fmt.Errorf("client: %w", firn.ErrClosed)
)

// Client is a connection to the servers of one namespace. It is safe for
// concurrent use, and a program needs only one.
type Client struct {
	cfg     Config
	servers string // for messages

	ready, every *grpc.ClientConn
	buffer       *buffer

	identity  atomic.Pointer[string]
	batchMost atomic.Int64 // Config.MaxBatchSize, or a server's lower limit
	stop      atomic.Pointer[error]
}

var _ firn.Source = (*Client)(nil)

// New returns a client of the servers at addrs, each HOST or HOST:PORT; the
// default port is 8471. A DNS name stands for all of its addresses, and is
// looked up again every ten seconds. New does no I/O: the first call connects.
func New(addrs []string, cfg Config) (*Client, error) {
	cfg, err := cfg.resolved()
	if err != nil {
		return nil, err
	}
	parsed, err := parseAddresses(addrs)
	if err != nil {
		return nil, err
	}
	return newClient(listResolver{parsed, net.DefaultResolver.LookupHost}, cfg)
}

func newClient(servers listResolver, cfg Config) (c *Client, err error) {
	var names []string
	for _, addr := range servers.addrs {
		names = append(names, addr.String())
	}
	c = &Client{cfg: cfg, servers: strings.Join(names, ", ")}
	if c.ready, err = newChannel(servers, cfg, readyServers); err != nil {
		return nil, err
	}
	if c.every, err = newChannel(servers, cfg, everyServer); err != nil {
		c.ready.Close()
		return nil, err
	}
	c.buffer = &buffer{fetch: c.refill, size: cfg.BatchSize, minSize: cfg.BatchSize, maxSize: cfg.MaxBatchSize, maxAge: cfg.MaxAge}
	c.batchMost.Store(int64(cfg.MaxBatchSize))
	if cfg.Identity != "" {
		c.identity.Store(&cfg.Identity)
	}
	return c, nil
}

// Next returns a Snowflake ID from a buffer, which it refills in the background.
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
	c.stop.Store(&errClosed)
	// These fail only when called a second time.
	c.ready.Close()
	c.every.Close()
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
	if err := c.stop.Load(); err != nil {
		return *err
	}
	return nil
}

// checkIdentity must pass before any 64-bit ID of a reply is used.
func (c *Client) checkIdentity(got string) error {
	if got == "" {
		return errors.New("the reply names no namespace identity; is this a Firn server?")
	}
	c.identity.CompareAndSwap(nil, &got)
	want := *c.identity.Load()
	switch {
	case got == want:
		return nil
	case c.cfg.Identity != "":
		return fmt.Errorf("%w: want %s, but a server has %.64q", ErrIdentityMismatch, want, got)
	}
	err := fmt.Errorf("%w, %.64q and %.64q, so their IDs can collide; give every server at %s the same store and namespace, then restart this client",
		ErrIdentityMismatch, want, got, c.servers)
	c.stop.CompareAndSwap(nil, &err)
	return err
}
