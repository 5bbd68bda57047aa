package conns

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/firnid/firn/internal/service/errcode"
)

// Replies draw on a budget by size, so that small ones never queue behind large ones.
const (
	small = iota
	large
	classCount
)

const (
	// FreeBytes is the size of reply that needs no room. MaxCalls bounds those.
	FreeBytes = 1 << 10
	// loneBytes is that size where a connection has one reply at a time. It is
	// no more than the connection's own buffer, and holds 128 64-bit IDs.
	loneBytes  = 4 << 10
	smallBytes = 64 << 10

	// pressedStall is how long a reply may lie unread while others wait for room.
	pressedStall = 2 * time.Second
)

var (
	serverBytes = [classCount]int64{16 << 20, 32 << 20}
	connBytes   = [classCount]int64{1 << 20, 6 << 20}

	errNoRoom = errcode.New(errcode.Overloaded,
		"too many replies are being made or lie unread; read those that you asked for, or use another server")
)

// pool is the server's room for replies of one class.
type pool struct {
	bytes   *semaphore.Weighted
	waiting atomic.Int64
}

// Hold is room for one reply. A nil Hold is that of a reply that needs none.
type Hold struct {
	policy *Policy
	conn   *Conn
	class  int
	bytes  int64

	mu       sync.Mutex
	released bool
	stop     func() // ends the watch of Sending
}

// Hold waits for room for a reply, on the connection and then on the server.
// conn may be nil. Make the reply only afterwards.
func (p *Policy) Hold(ctx context.Context, conn *Conn, bytes int) (*Hold, *errcode.Error) {
	if bytes <= FreeBytes {
		return nil, nil
	}
	h := &Hold{policy: p, conn: conn, bytes: min(int64(bytes), connBytes[large])}
	if bytes > smallBytes {
		h.class = large
	}
	if conn != nil && !p.acquire(ctx, conn, conn.shares[h.class], h.bytes, nil) {
		return nil, errNoRoom
	}
	pool := &p.pools[h.class]
	if !p.acquire(ctx, conn, pool.bytes, h.bytes, &pool.waiting) {
		if conn != nil {
			conn.shares[h.class].Release(h.bytes)
		}
		return nil, errNoRoom
	}
	return h, nil
}

// HoldLone is Hold on a connection that has one reply at a time.
func (p *Policy) HoldLone(ctx context.Context, conn *Conn, bytes int) (*Hold, *errcode.Error) {
	if bytes <= loneBytes {
		return nil, nil
	}
	return p.Hold(ctx, conn, bytes)
}

func (p *Policy) acquire(
	ctx context.Context, conn *Conn, room *semaphore.Weighted, bytes int64, waiting *atomic.Int64,
) bool {
	if room.TryAcquire(bytes) {
		return true
	}
	if waiting != nil {
		waiting.Add(1)
		defer waiting.Add(-1)
	}
	ctx, cancel := context.WithTimeout(ctx, p.Stall)
	defer cancel()
	if conn != nil {
		defer context.AfterFunc(conn.life, cancel)()
	}
	return room.Acquire(ctx, bytes) == nil
}

// Sending says that the reply now waits only for its reader. If it waits too
// long its connection is closed, since nothing else frees what is queued there.
func (h *Hold) Sending() {
	if h == nil || h.conn == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.released {
		return
	}
	p, since := h.policy, time.Now()
	var timer *time.Timer
	timer = time.AfterFunc(min(pressedStall, p.Stall), func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		waited := time.Since(since)
		switch {
		case h.released:
		case waited >= p.Stall || p.pools[h.class].waiting.Load() > 0:
			p.CutOff(h.conn, waited)
		default:
			timer.Reset(pressedStall / 4)
		}
	})
	// gRPC does not report the replies that it drops with a connection.
	unwatch := context.AfterFunc(h.conn.life, h.Release)
	h.stop = func() {
		timer.Stop()
		unwatch()
	}
}

// CutOff closes a connection whose caller has left a reply unread.
func (p *Policy) CutOff(conn *Conn, waited time.Duration) {
	if conn.life.Err() == nil && p.cutOffWarnings.Allow() {
		p.Log.Warn("closing a connection whose caller has stopped reading",
			"peer", conn.Peer, "after", waited.Round(time.Millisecond))
	}
	conn.Close()
}

// Release gives the room back. It may be called more than once.
func (h *Hold) Release() {
	if h == nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.released {
		return
	}
	h.released = true
	if h.stop != nil {
		h.stop()
	}
	h.policy.pools[h.class].bytes.Release(h.bytes)
	if h.conn != nil {
		h.conn.shares[h.class].Release(h.bytes)
	}
}

// ListBytes is the room for a reply that lists so many counters or workers.
func ListBytes(rows int) int { return min(256*rows, 4<<20) }
