// Package conns bounds what the service's connections can hold: their number,
// their age, and the bytes of replies that are being made or lie unread.
package conns

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// Limits that every protocol shares.
const (
	MaxHeaderBytes  = 16 << 10
	MaxRequestBytes = 4 << 10
	// MaxCalls is the most calls at once on one connection.
	MaxCalls = 256
	// RequestTimeout is the time to shake hands, or to send a request.
	RequestTimeout = 10 * time.Second
)

// Policy is how every protocol treats its connections.
type Policy struct {
	// IdleTimeout and MaxAge have no effect unless they are positive.
	IdleTimeout time.Duration
	MaxAge      time.Duration
	// Stall is how long a caller may leave a reply unread.
	Stall time.Duration
	Log   *slog.Logger

	pools          *[classCount]pool
	cutOffWarnings *rate.Limiter
}

// NewPolicy returns a policy under which connections neither idle out nor age.
func NewPolicy(log *slog.Logger) *Policy {
	p := &Policy{Stall: time.Minute, Log: log, pools: new([classCount]pool), cutOffWarnings: rate.NewLimiter(1, 10)}
	for class := range p.pools {
		p.pools[class].bytes = semaphore.NewWeighted(serverBytes[class])
	}
	return p
}

// WithTimeouts returns a policy that shares p's room for replies.
func (p *Policy) WithTimeouts(idle, maxAge time.Duration) *Policy {
	derived := *p
	derived.IdleTimeout = idle
	derived.MaxAge = maxAge
	return &derived
}

// Conn is an accepted connection.
type Conn struct {
	net.Conn
	// Peer is the remote address.
	Peer string
	// Spare marks a connection beyond the limit, which may only serve a probe.
	Spare bool

	expires time.Time // zero for never
	overdue time.Time // likewise
	shares  [classCount]*semaphore.Weighted
	life    context.Context
	closing func()
}

func (p *Policy) newConn(raw net.Conn, closed func()) *Conn {
	life, end := context.WithCancel(context.Background())
	c := &Conn{Conn: raw, Peer: raw.RemoteAddr().String(), life: life}
	c.closing = sync.OnceFunc(func() {
		end()
		closed()
	})
	if p.MaxAge > 0 { // spread out, so that clients do not all return together
		c.expires = time.Now().Add(p.MaxAge - rand.N(p.MaxAge/5+1))
		c.overdue = c.expires.Add(p.MaxAge)
	}
	for class := range c.shares {
		c.shares[class] = semaphore.NewWeighted(connBytes[class])
	}
	return c
}

// Old reports whether the connection should make way for a new one.
func (c *Conn) Old() bool { return !c.expires.IsZero() && time.Until(c.expires) < 0 }

// Overdue reports whether the connection has lasted about twice its maximum
// age. It must then end even if it is busy.
func (c *Conn) Overdue() bool { return !c.overdue.IsZero() && time.Until(c.overdue) < 0 }

// Close closes the connection, and frees what its replies hold.
func (c *Conn) Close() error {
	c.closing()
	return c.Conn.Close()
}

// CloseWrite lets a refusal be delivered before a connection is dropped whose
// request has not been read to the end.
func (c *Conn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

// LocalAddr leads back to c through [Of]. It is all that gRPC tells a handler
// of its connection.
func (c *Conn) LocalAddr() net.Addr { return localAddr{c.Conn.LocalAddr(), c} }

type localAddr struct {
	net.Addr
	conn *Conn
}

// Of returns the connection with a local address, or nil if it is an embedder's.
func Of(local net.Addr) *Conn {
	addr, _ := local.(localAddr)
	return addr.conn
}
