package respapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	firstBufferBytes = 1 << 10
	// flushBytes is how much of a pipeline's replies is gathered for one write.
	flushBytes = 4 << 10
	// quietSpell is the pause in which an unwanted connection is closed. The
	// protocol cannot ask a client to leave, and a close amid commands fails one.
	quietSpell = time.Second
	// lingerTime lets a client read the last reply, which a close on unread
	// input would destroy.
	lingerTime = 250 * time.Millisecond
)

// session is one connection. Only its own goroutine touches it.
type session struct {
	*Server
	id     int64
	raw    *conns.Conn
	conn   net.Conn // raw, or TLS over it
	secure *tls.ConnectionState

	call     service.Call // its Caller is nil until the client is known
	token    string
	version  uint64 // of the access files when the caller was found
	protocol int
	names    map[string]string // spares each command an allocation for its key
	multi    *transaction

	out     []byte
	closing bool
	leaving bool // close once what has been read is answered
	words   [maxArgs][]byte
}

func (c *session) serve(secure *tls.Config) {
	defer c.raw.Close()
	defer context.AfterFunc(c.calls, func() { c.raw.Close() })()
	defer context.AfterFunc(c.stopping, func() { _ = c.raw.SetReadDeadline(time.Now()) })()
	if secure != nil {
		conn := tls.Server(c.raw, secure)
		ctx, cancel := context.WithTimeout(c.stopping, conns.RequestTimeout)
		err := conn.HandshakeContext(ctx)
		cancel()
		if err != nil {
			return
		}
		c.conn, c.secure = conn, new(conn.ConnectionState())
	}
	c.call = service.Call{Protocol: service.RESP, Peer: c.raw.Peer}
	c.identify()

	in := make([]byte, 0, firstBufferBytes)
	for fresh := true; !c.closing && !c.leaving; {
		if fresh { // a command that trickles in gets no more time
			_ = c.raw.SetReadDeadline(time.Now().Add(c.patience(len(in) > 0))) // a dead connection fails the read
		}
		if c.stopping.Err() != nil {
			break
		}
		n, err := c.conn.Read(in[len(in):cap(in)])
		if err != nil {
			return
		}
		first := len(in) == 0
		in = in[:len(in)+n]
		full := len(in) == cap(in)
		used := c.runAll(in)
		in, fresh = in[:copy(in, in[used:])], first || used > 0
		if full && cap(in) < maxCommandBytes {
			in = append(make([]byte, 0, 2*cap(in)), in...)
		}
		c.flush()
		c.leaving = c.leaving || c.raw.Overdue()
	}
	c.linger()
}

// patience is how long to wait for more input.
func (c *session) patience(midCommand bool) time.Duration {
	switch {
	case midCommand, c.call.Caller == nil:
		return conns.RequestTimeout
	case c.multi == nil && (c.raw.Old() || c.svc.Shedding()):
		return min(quietSpell, c.policy.IdleTimeout)
	}
	return c.policy.IdleTimeout
}

func (c *session) linger() {
	if conn, ok := c.conn.(*tls.Conn); ok {
		_ = conn.CloseWrite() // the connection is ending either way
	}
	if c.raw.CloseWrite() == nil && c.raw.SetReadDeadline(time.Now().Add(lingerTime)) == nil {
		_, _ = io.Copy(io.Discard, c.raw)
	}
}

// identify finds the caller by what the client has shown so far.
func (c *session) identify() {
	c.version = c.svc.AccessVersion()
	c.call.Caller, _ = c.authenticate(c.token) // commands are refused while there is none
}

// runAll answers the whole commands of in, and returns their length.
func (c *session) runAll(in []byte) (used int) {
	for used < len(in) && !c.closing {
		args, n, err := parse(in[used:], c.words[:0])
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
		if len(args) == 0 {
			used += n
			continue
		}
		used += n * c.run(command{args, in[used : used+n], in[used+n:]})
		if len(c.out) >= flushBytes {
			c.flush()
		}
	}
	return used
}

func (c *session) flush() {
	c.write(c.out)
	c.out = c.out[:0]
}

func (c *session) write(data []byte) {
	if len(data) == 0 {
		return
	}
	_ = c.raw.SetWriteDeadline(time.Now().Add(c.policy.Stall)) // a dead connection fails the write
	if _, err := c.conn.Write(data); err != nil {
		c.closing = true
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.policy.CutOff(c.raw, c.policy.Stall)
		}
		c.raw.Close() // half a reply must not be followed by another
	}
}

func (c *session) send(text string) { c.out = append(c.out, text...) }

func appendHeader(dst []byte, marker byte, n int64) []byte {
	return append(strconv.AppendInt(append(dst, marker), n, 10), '\r', '\n')
}

func appendBulk[T string | []byte](dst []byte, text T) []byte {
	return append(append(appendHeader(dst, '$', int64(len(text))), text...), '\r', '\n')
}

// refuse sends an error, under the prefix by which clients tell its class.
func (c *session) refuse(refusal *errcode.Error) {
	prefix := "ERR"
	switch status, _ := refusal.Code.Statuses(); status {
	case http.StatusUnauthorized:
		prefix = "NOAUTH"
	case http.StatusForbidden:
		prefix = "NOPERM"
	case http.StatusServiceUnavailable:
		prefix = "TRYAGAIN"
		c.leaving = c.leaving || c.svc.Shedding()
	}
	c.refuseAs(prefix, refusal)
}

var oneLine = strings.NewReplacer("\r", " ", "\n", " ")

func (c *session) refuseAs(prefix string, refusal *errcode.Error) {
	c.svc.Refused(c.call, refusal)
	c.out = fmt.Appendf(c.out, "-%s %s (%s)\r\n", prefix, oneLine.Replace(refusal.Message), refusal.Code)
	if c.multi != nil {
		c.multi.failed = true
	}
}
