package zkstore

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/singleflight"
)

// session is one client, with what the store must know of its connection.
type session interface {
	client() *zk.Conn
	// authenticate must precede requests.
	authenticate() error
	// denied makes the next authenticate look for a rotated password.
	denied()
	// granted is the session timeout, once the server has replied to anything.
	granted() time.Duration
	// state returns the address and, if the client cannot connect, the cause.
	state() (addr string, cause error)
	// dropIfSilent is told that a caller has given up waiting.
	dropIfSilent()
}

// sessions picks the session for a call.
type sessions interface {
	// get returns a session whose timeout suits a TTL; zero accepts any.
	get(ttl time.Duration) (session, error)
	// close must let the sessions time out if leases are running, because
	// closing a session deletes its ephemeral nodes at once.
	close(leasesRunning bool)
}

// borrowed is the caller's connection, as both the only session and the set.
type borrowed struct {
	conn    *zk.Conn
	timeout time.Duration
}

func (b *borrowed) get(time.Duration) (session, error) { return b, nil }
func (b *borrowed) close(bool)                         {}
func (b *borrowed) client() *zk.Conn                   { return b.conn }
func (b *borrowed) authenticate() error                { return nil }
func (b *borrowed) denied()                            {}
func (b *borrowed) granted() time.Duration             { return b.timeout }
func (b *borrowed) state() (string, error)             { return b.conn.Server(), nil }
func (b *borrowed) dropIfSilent()                      {}

const (
	// firstTimeout is Firn's default TTL, so that one session usually does.
	firstTimeout = 30 * time.Second
	// maxSessions bounds the connections of one store. Further TTLs share them.
	maxSessions = 8
	// maxRequestLen covers a value and six paths. The client's default is 1.5 MiB.
	maxRequestLen = 64 << 10
)

// pool opens a session for each TTL, since a session has one timeout.
type pool struct {
	addrs  []string
	tls    *tls.Config
	digest func() string // user:password, or nil
	logger *slog.Logger

	mu     sync.Mutex
	open   map[time.Duration]*owned
	latest time.Duration // the key of the session that last took a lease
	closed bool
}

func (p *pool) get(ttl time.Duration) (session, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errClosed
	}
	if ttl > 0 {
		// The client counts milliseconds in 32 bits.
		ttl = min(max(ttl, time.Second), 24*time.Hour)
		if p.open[ttl] != nil || len(p.open) < maxSessions {
			p.latest = ttl
		}
	}
	ses := p.open[p.latest]
	if ses != nil {
		// A server restored from a backup refuses, for good, a client that
		// has seen later writes. Only a new client gets in.
		if !ses.timedOut() {
			return ses, nil
		}
		ses.abandon()
	}
	ses, err := p.connect(p.latest)
	if err != nil {
		return nil, err
	}
	p.open[p.latest] = ses
	return ses, nil
}

func (p *pool) connect(timeout time.Duration) (*owned, error) {
	ses := &owned{link: newLink(p.addrs, p.tls), digest: p.digest}
	conn, _, err := zk.Connect(p.addrs, timeout,
		zk.WithDialer(ses.dial),
		zk.WithHostProvider(&hosts{}),
		zk.WithMaxConnBufferSize(maxRequestLen),
		zk.WithLogger(debugLog{p.logger}),
		zk.WithEventCallback(func(e zk.Event) {
			switch e.State {
			case zk.StateDisconnected:
				ses.lost()
			case zk.StateExpired:
				p.logger.Warn("the ZooKeeper session expired, and its leases with it; opening another", "server", e.Server)
			}
		}))
	ses.conn = conn
	return ses, err
}

func (p *pool) close(leasesRunning bool) {
	p.mu.Lock()
	open := p.open
	p.open, p.closed = nil, true
	p.mu.Unlock()
	for _, ses := range open {
		if !leasesRunning && ses.up() {
			ses.conn.Close()
		}
		ses.abandon()
	}
}

// owned is a session that the store opened.
type owned struct {
	*link
	conn *zk.Conn

	digest        func() string
	sent          string // the last digest, guarded by authenticator
	authenticated atomic.Bool
	authenticator singleflight.Group
}

func (o *owned) client() *zk.Conn { return o.conn }

// authenticate is needed once: the client repeats it on every later connection.
func (o *owned) authenticate() error {
	if o.digest == nil || o.authenticated.Load() {
		return nil
	}
	_, err, _ := o.authenticator.Do("", func() (any, error) {
		if digest := o.digest(); digest != o.sent {
			if err := o.conn.AddAuth("digest", []byte(digest)); err != nil {
				return nil, err
			}
			o.sent = digest
		}
		o.authenticated.Store(true)
		return nil, nil
	})
	return err
}

func (o *owned) denied() { o.authenticated.Store(false) }

// abandon stops the client without a word to the server.
func (o *owned) abandon() {
	o.cut()
	go o.conn.Close() // it waits in vain for a reply
}

// debugLog keeps the client's chatter off standard error.
type debugLog struct{ logger *slog.Logger }

func (d debugLog) Printf(format string, args ...any) {
	if d.logger.Enabled(context.Background(), slog.LevelDebug) {
		d.logger.Debug("ZooKeeper client", "message", fmt.Sprintf(format, args...))
	}
}
