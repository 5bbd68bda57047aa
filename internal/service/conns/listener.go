package conns

import (
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
)

// warnEvery spaces out the warnings that a flood would repeat.
const warnEvery = 10 * time.Second

// Listener yields a [Conn] for each connection up to a limit. It closes the
// rest at once, so that the caller tries another server. Left in the kernel's
// queue, they would hang instead.
type Listener struct {
	net.Listener
	Policy  *Policy
	Limit   int
	Open    *atomic.Int64
	Refused func()
	// Spares is how many connections beyond the limit are let in for probes.
	// Each new one displaces the oldest, so silent ones cannot keep a probe out.
	Spares int

	spares   []*Conn
	warnings rate.Sometimes
}

// Accept must not be called concurrently.
func (l *Listener) Accept() (net.Conn, error) {
	for {
		raw, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}
		if l.Open.Load() < int64(l.Limit) {
			l.Open.Add(1)
			return l.Policy.newConn(raw, func() { l.Open.Add(-1) }), nil
		}
		l.Refused()
		l.warnings.Interval = warnEvery
		l.warnings.Do(func() {
			l.Policy.Log.Warn("refusing connections: the most that are allowed are open",
				"limit", l.Limit, "address", l.Addr().String())
		})
		if l.Spares > 0 {
			return l.spare(raw), nil
		}
		raw.Close()
	}
}

func (l *Listener) spare(raw net.Conn) *Conn {
	l.spares = slices.DeleteFunc(l.spares, func(c *Conn) bool { return c.life.Err() != nil })
	if len(l.spares) >= l.Spares {
		l.spares[0].Close()
	}
	c := l.Policy.newConn(raw, func() {})
	c.Spare = true
	l.spares = append(l.spares, c)
	return c
}

// AcceptAll passes each connection to serve until l fails for good. It waits
// out a shortage of file descriptors, as net/http does.
func AcceptAll(l net.Listener, serve func(net.Conn)) error {
	for {
		conn, err := l.Accept()
		var passing interface{ Temporary() bool }
		switch {
		case err == nil:
			serve(conn)
		case errors.As(err, &passing) && passing.Temporary():
			time.Sleep(50 * time.Millisecond)
		default:
			return err
		}
	}
}
