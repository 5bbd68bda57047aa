package respapi

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"time"

	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	firstBufferBytes = 1 << 10
	// flushBytes is how much of a pipeline's replies is gathered for one write.
	flushBytes = 4 << 10
	// quietSpell is the pause in which an old connection is closed. The protocol
	// cannot ask a client to leave, and a close amid commands fails one.
	quietSpell = time.Second
	// lingerTime lets a client read the last reply, which a close on unread
	// input would destroy.
	lingerTime = 250 * time.Millisecond
	// recheckCertificate is how often a client's certificate is checked for its expiry.
	recheckCertificate = time.Minute
)

// session is one connection. Only its own goroutine touches it.
type session struct {
	*Server
	id      int64
	raw     *conns.Conn
	backlog *backlog // over raw
	conn    net.Conn // backlog, or TLS over it
	secure  *tls.ConnectionState

	call         service.Call // its Caller is nil until the client is known
	token        string
	version      uint64 // of the access files when the caller was found
	identifiedAt time.Time
	protocol     int
	names        map[string]string
	multi        *transaction

	words         [maxArgs][]byte
	answeredAhead int // copies of the current command that were answered with it
	out           []byte
	hasDeadline   bool // for reads
	closing       bool // run no further command
	leaving       bool // close once what has been read is answered
}

func (s *Server) newSession(raw *conns.Conn) *session {
	c := &session{Server: s, raw: raw, backlog: newBacklog(raw, s), protocol: 2, names: map[string]string{}}
	c.conn = c.backlog
	c.call = service.Call{Protocol: service.RESP, Peer: raw.Peer}
	return c
}

func (c *session) serve(secure *tls.Config) {
	defer c.raw.Close()
	defer context.AfterFunc(c.calls, func() { c.raw.Close() })()
	defer context.AfterFunc(c.stopping, func() { _ = c.raw.SetReadDeadline(time.Now()) })()
	if secure != nil && c.shakeHands(secure) != nil {
		return
	}
	c.identify()
	err := c.answerCommands()
	c.empty(c.multi)
	if err != nil {
		// A client may close its side after the last command, and still read.
		c.backlog.awaitEmpty()
		return
	}
	c.linger()
}

func (c *session) shakeHands(secure *tls.Config) error {
	conn := tls.Server(c.backlog, secure)
	ctx, cancel := context.WithTimeout(c.stopping, conns.RequestTimeout)
	defer cancel()
	if err := conn.HandshakeContext(ctx); err != nil {
		return err
	}
	c.conn = conn
	c.secure = new(conn.ConnectionState())
	return nil
}

// answerCommands returns nil if it is the server that ends the connection.
func (c *session) answerCommands() error {
	in := make([]byte, 0, firstBufferBytes)
	trickling := false // a command that arrives in many parts gets no more time for each
	for !c.closing && !c.leaving {
		if !trickling {
			c.setReadDeadline(len(in) > 0)
		}
		// Check after setting the deadline, which may have replaced the one that a stop sets.
		if c.stopping.Err() != nil {
			return nil
		}
		waiting := len(in)
		n, err := c.conn.Read(in[waiting:cap(in)])
		if err != nil {
			return err
		}
		in = in[:waiting+n]
		filled := len(in) == cap(in)
		if c.secure != nil && time.Since(c.identifiedAt) >= recheckCertificate {
			c.identify()
		}

		used := c.runAll(in)
		c.flush()
		trickling = waiting > 0 && used == 0
		in = append(in[:0], in[used:]...)
		if filled && cap(in) < maxCommandBytes {
			in = append(make([]byte, 0, 2*cap(in)), in...)
		}
		c.leaving = c.leaving || c.raw.Overdue()
	}
	return nil
}

// setReadDeadline bounds the wait for more input. Like Redis, a server by
// default waits for ever between commands: clients do not expect a quiet
// connection to end. TCP's keep-alives find those that have died.
func (c *session) setReadDeadline(midCommand bool) {
	patience := c.policy.IdleTimeout
	switch {
	case midCommand, c.call.Caller == nil:
		patience = conns.RequestTimeout
	case c.multi != nil: // it holds some of the server's budget
		patience = c.policy.Stall
	case c.raw.Old():
		patience = quietSpell
	}
	// A failure means a dead connection, which fails the read too.
	if patience > 0 {
		_ = c.raw.SetReadDeadline(time.Now().Add(patience))
	} else if c.hasDeadline {
		_ = c.raw.SetReadDeadline(time.Time{})
	}
	c.hasDeadline = patience > 0
}

// linger delivers the last replies. Meanwhile it discards input, so that a
// client which is still writing a pipeline comes to read them.
func (c *session) linger() {
	_ = c.raw.SetReadDeadline(time.Time{}) // the connection is ending either way
	discarded := make(chan struct{})
	go func() {
		defer close(discarded)
		_, _ = io.Copy(io.Discard, c.raw)
	}()
	if conn, ok := c.conn.(*tls.Conn); ok {
		_ = conn.CloseWrite()
	}
	c.backlog.awaitEmpty()
	_ = c.raw.CloseWrite()
	select {
	case <-discarded:
	case <-time.After(lingerTime):
	}
}

// identify finds the caller by what the client has shown so far.
func (c *session) identify() {
	c.version = c.svc.AccessVersion()
	c.identifiedAt = time.Now()
	// A connection can last for ever, and so outlive its certificate or its authority.
	if !c.svc.StillTrusts(c.secure) {
		c.secure = nil
	}
	c.call.Caller, _ = c.authenticate(c.token) // commands are refused while there is none
}

// runAll answers the whole commands of in, and returns their length.
func (c *session) runAll(in []byte) (used int) {
	for used < len(in) && !c.closing {
		words, n, err := parse(in[used:], c.words[:0])
		if err != nil {
			c.refuse(errcode.New(errcode.BadRequest, "Protocol error: %v", err))
			c.closing = true
		}
		if n == 0 {
			break
		}
		if c.version != c.svc.AccessVersion() {
			c.identify()
		}
		if len(words) > 0 {
			c.run(command{name: words[0], args: words[1:], raw: in[used : used+n], rest: in[used+n:]})
		}
		used += n * (1 + c.answeredAhead)
		c.answeredAhead = 0
		c.flushIfFull()
	}
	return used
}

func (c *session) flushIfFull() {
	if len(c.out) >= flushBytes {
		c.flush()
	}
}

var errBacklog = errcode.New(errcode.BodyTooLarge,
	"too many replies lie unread (the limit is %d MiB for a connection, and %d MiB for the server), "+
		"so the rest of this pipeline was not run; send shorter ones", connBacklogBytes>>20, serverBacklogBytes>>20)

// flush may add an error, so it must come only between replies.
func (c *session) flush() {
	c.write()
	if !c.closing && !c.backlog.awaitRoom() {
		c.refuse(errBacklog)
		c.write()
		c.closing = true
	}
}

func (c *session) write() {
	if len(c.out) == 0 {
		return
	}
	if _, err := c.conn.Write(c.out); err != nil {
		c.closing = true
		c.raw.Close() // half a reply must not be followed by another
	}
	c.out = c.out[:0]
}
