package respapi

import (
	"bytes"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/firnid/firn/internal/service/conns"
)

const (
	// connBacklogBytes holds the replies to a million INCRs, of any size of number.
	connBacklogBytes   = 24 << 20
	serverBacklogBytes = 48 << 20

	// writePatience is about how long a write blocks before the backlog takes over.
	writePatience = 100 * time.Millisecond
	// fullPatience is how long a full backlog waits for its client to read.
	fullPatience = 2 * time.Second
)

// backlog is a connection whose writes do not wait for the client.
//
// Many clients write a whole pipeline before they read a reply. If the session
// blocked in a write it would stop reading, the client would block in its own
// write, and neither would move again. So what the socket does not take is
// queued, and sent by a goroutine that lives only while there is a queue.
//
// It lies below TLS, because a TLS connection cannot go on after a write has timed out.
type backlog struct {
	*conns.Conn
	server   *Server
	deadline time.Time // of direct writes

	mu      sync.Mutex
	queue   [][]byte
	bytes   int
	sending bool          // the goroutine is running
	moved   chan struct{} // holds a notice after the queue has shrunk
}

func newBacklog(conn *conns.Conn, server *Server) *backlog {
	return &backlog{Conn: conn, server: server, moved: make(chan struct{}, 1)}
}

// Write is for the session's goroutine alone.
func (b *backlog) Write(data []byte) (int, error) {
	sent := 0
	if b.empty() {
		// To set a deadline for each write would cost a small reply much of its time.
		if time.Until(b.deadline) < writePatience/2 {
			b.deadline = time.Now().Add(writePatience)
			_ = b.Conn.SetWriteDeadline(b.deadline) // a dead connection fails the write
		}
		n, err := b.Conn.Write(data)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return n, err
		}
		sent = n
	}
	b.enqueue(bytes.Clone(data[sent:]))
	return len(data), nil
}

// SetWriteDeadline does nothing, since the backlog keeps its own. TLS would
// otherwise set one in the past as it closes, and cut the queue short.
func (b *backlog) SetWriteDeadline(time.Time) error { return nil }

func (b *backlog) enqueue(chunk []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.queue = append(b.queue, chunk)
	b.bytes += len(chunk)
	b.server.backlogBytes.Add(int64(len(chunk)))
	if !b.sending {
		b.sending = true
		b.deadline = time.Time{}
		go b.sendQueue()
	}
}

// sendQueue closes the connection if a write fails, since half a reply must not
// be followed by another. The rest of the queue then fails at once.
func (b *backlog) sendQueue() {
	policy := b.server.policy
	for more := true; more; more = b.dequeue() {
		b.mu.Lock()
		chunk := b.queue[0]
		b.mu.Unlock()
		_ = b.Conn.SetWriteDeadline(time.Now().Add(policy.Stall)) // a dead connection fails the write
		_, err := b.Conn.Write(chunk)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			policy.CutOff(b.Conn, policy.Stall)
		} else if err != nil && !errors.Is(err, net.ErrClosed) {
			b.Close()
		}
	}
}

// dequeue drops the first chunk, and reports whether there is another.
func (b *backlog) dequeue() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	size := len(b.queue[0])
	b.queue[0] = nil
	b.queue = b.queue[1:]
	b.bytes -= size
	b.server.backlogBytes.Add(-int64(size))
	b.sending = len(b.queue) > 0
	select {
	case b.moved <- struct{}{}:
	default:
	}
	return b.sending
}

func (b *backlog) empty() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.sending
}

// full is never true of an empty backlog, so a client that reads is always served.
func (b *backlog) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.sending && (b.bytes >= connBacklogBytes || b.server.backlogBytes.Load() >= serverBacklogBytes)
}

// awaitRoom reports false if the backlog is full and its client is not reading.
func (b *backlog) awaitRoom() bool {
	for b.full() {
		select {
		case <-b.moved:
		case <-time.After(fullPatience):
			return !b.full()
		}
	}
	return true
}

// awaitEmpty returns once the queue has been sent, or dropped with its connection.
func (b *backlog) awaitEmpty() {
	for !b.empty() {
		<-b.moved
	}
}
