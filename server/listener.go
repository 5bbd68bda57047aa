package server

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// limitListener closes connections beyond a limit at once, so that the caller
// tries another server. Left in the kernel's queue, they would hang instead.
type limitListener struct {
	net.Listener
	limit   int
	open    *atomic.Int64
	refused func()
}

func (l limitListener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.open.Load() < int64(l.limit) {
			l.open.Add(1)
			return &countedConn{Conn: conn, open: l.open}, nil
		}
		l.refused()
		conn.Close()
	}
}

type countedConn struct {
	net.Conn
	open *atomic.Int64
	once sync.Once
}

func (c *countedConn) Close() error {
	c.once.Do(func() { c.open.Add(-1) })
	return c.Conn.Close()
}

// CloseWrite lets net/http deliver a refusal before it drops a connection
// whose request it has not read to the end.
func (c *countedConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

// handshakeListener closes the connections that are still shaking hands when
// the server stops. gRPC would wait for each before it drained or cut off any
// other, whatever the drain timeout.
type handshakeListener struct {
	net.Listener
	running context.Context
}

func (l handshakeListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &handshakeConn{conn, context.AfterFunc(l.running, func() { conn.Close() })}, nil
}

type handshakeConn struct {
	net.Conn
	spare func() bool
}

// SetDeadline sees the handshake end, well or badly: gRPC then clears the deadline.
func (c *handshakeConn) SetDeadline(t time.Time) error {
	if t.IsZero() {
		c.spare()
	}
	return c.Conn.SetDeadline(t)
}

// beyondLoopback reports whether other machines can reach a listener.
func beyondLoopback(l net.Listener) bool {
	addr, ok := l.Addr().(*net.TCPAddr)
	return ok && !addr.IP.IsLoopback()
}
