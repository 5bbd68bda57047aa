package zkstore

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	dialTimeout = 3 * time.Second
	// greetingTimeout replaces the client's, which is minutes long.
	greetingTimeout = 10 * time.Second
	// silenceLimit is how long a server must have owed a reply, and sent nothing
	// at all, to count as dead. The client waits two thirds of a session timeout.
	silenceLimit = 2 * time.Second
)

var errNotZooKeeper = errors.New("the server does not speak ZooKeeper's protocol")

// link makes and watches the sockets of one client. It learns what the client
// only logs: the granted session timeout, and why a connection failed.
type link struct {
	addrs string
	tls   *tls.Config
	ctx   context.Context
	cut   context.CancelFunc // closes the socket and refuses new ones

	mu      sync.Mutex
	socket  *socket
	timeout time.Duration
	cause   error
	lostAt  time.Time // zero unless a session has lost its connection
}

func newLink(addrs []string, config *tls.Config) *link {
	l := &link{addrs: strings.Join(addrs, ","), tls: config}
	ctx, cancel := context.WithCancel(context.Background())
	l.ctx, l.cut = ctx, func() {
		cancel()
		l.replace(nil)
	}
	return l
}

func (l *link) dial(network, addr string, _ time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(l.ctx, dialTimeout)
	defer cancel()
	dial := new(net.Dialer).DialContext
	if l.tls != nil {
		dial = (&tls.Dialer{Config: l.tls}).DialContext
	}
	conn, err := dial(ctx, network, addr)
	if err != nil {
		return nil, l.fail(err)
	}
	s := &socket{Conn: conn, link: l, reader: bufio.NewReader(conn)}
	l.replace(s)
	if err := l.ctx.Err(); err != nil {
		s.drop()
		return nil, err
	}
	return s, nil
}

func (l *link) replace(s *socket) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket != nil {
		l.socket.drop()
	}
	l.socket = s
}

func (l *link) fail(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		err = fmt.Errorf("the server hung up (%w): it may lack a quorum, have reached maxClientCnxns, or disagree about TLS", err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cause = err
	return err
}

func (l *link) greeted(timeout time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timeout, l.cause, l.lostAt = timeout, nil, time.Time{}
}

func (l *link) lost() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.timeout > 0 && l.lostAt.IsZero() {
		l.lostAt = time.Now()
	}
}

func (l *link) up() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.timeout > 0 && l.lostAt.IsZero()
}

// timedOut reports a session that has had no connection for its whole timeout.
func (l *link) timedOut() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return !l.lostAt.IsZero() && time.Since(l.lostAt) > l.timeout
}

func (l *link) granted() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.timeout
}

func (l *link) state() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.addrs, l.cause
}

// dropIfSilent sends the client on to the next server, with its session.
func (l *link) dropIfSilent() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.socket == nil {
		return
	}
	if since := l.socket.owedSince.Load(); since != nil && time.Since(*since) > silenceLimit {
		l.socket.drop()
	}
}

// socket is one connection. The client reads it from one goroutine at a time.
type socket struct {
	net.Conn
	link      *link
	reader    *bufio.Reader
	greeted   bool
	owedSince atomic.Pointer[time.Time] // the first write since the last read
}

func (s *socket) Write(p []byte) (int, error) {
	s.owedSince.CompareAndSwap(nil, new(time.Now()))
	return s.Conn.Write(p)
}

func (s *socket) Read(p []byte) (int, error) {
	if !s.greeted {
		if err := s.peekGreeting(); err != nil {
			return 0, s.link.fail(err)
		}
		s.greeted = true
	}
	n, err := s.reader.Read(p)
	s.owedSince.Store(nil)
	return n, err
}

// peekGreeting looks at the server's first message: its length, protocol
// version 0, and the timeout in milliseconds, or 0 for an expired session.
func (s *socket) peekGreeting() error {
	if err := s.SetReadDeadline(time.Now().Add(greetingTimeout)); err != nil {
		return err
	}
	head, err := s.reader.Peek(12)
	// The client would allocate whatever length it read, such as "HTTP".
	if len(head) >= 4 && binary.BigEndian.Uint32(head) > 256 || err == nil && binary.BigEndian.Uint32(head[4:]) != 0 {
		return errNotZooKeeper
	}
	if err != nil {
		return err
	}
	if ms := int32(binary.BigEndian.Uint32(head[8:])); ms > 0 {
		s.link.greeted(time.Duration(ms) * time.Millisecond)
	}
	return nil
}

// drop closes the connection without TLS's farewell, which can block.
func (s *socket) drop() {
	conn := s.Conn
	if t, ok := conn.(*tls.Conn); ok {
		conn = t.NetConn()
	}
	_ = conn.Close()
}
