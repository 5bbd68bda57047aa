// Package proxy is a loopback TCP proxy that injects network faults. It knows
// no protocol, so it serves every store, over TLS too.
package proxy

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy forwards connections to one target. Each fault lasts until Heal.
type Proxy struct {
	listener net.Listener
	dials    atomic.Int64

	mu     sync.Mutex
	target string
	faults faults
	links  map[*link]struct{}
}

type faults struct {
	cut               bool
	requests, replies rule
}

// rule is what happens to the bytes that go one way.
type rule struct {
	drop  func() bool
	delay time.Duration
}

// link is one proxied connection.
type link struct {
	client, server net.Conn
	// torn says that bytes were lost, so the stream can never make sense again.
	torn bool
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

// Start listens on a free port.
func Start(target string) (*Proxy, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Proxy{listener: listener, target: target, links: map[*link]struct{}{}}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.dials.Add(1)
			go p.serve(client)
		}
	}()
	return p, nil
}

// New starts a proxy that ends with the test.
func New(tb testing.TB, target string) *Proxy {
	tb.Helper()
	p, err := Start(target)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(p.Close)
	return p
}

// Addr is where clients connect.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Dials counts the connections that clients have made.
func (p *Proxy) Dials() int64 { return p.dials.Load() }

// Retarget sends new connections to another address, as a failover does.
func (p *Proxy) Retarget(target string) { p.change(func(*faults) { p.target = target }) }

// Cut closes every connection, and each new one at once.
func (p *Proxy) Cut() { p.change(func(f *faults) { f.cut = true }) }

// DropRequests silently discards what clients send.
func (p *Proxy) DropRequests() { p.change(func(f *faults) { f.requests.drop = always }) }

// DropReplies silently discards what the target sends.
func (p *Proxy) DropReplies() { p.DropRepliesWhen(always) }

// DropRepliesWhen asks lose before it forwards each piece of a reply. If lose
// looks at the server, a test can lose just the reply to a write that landed.
func (p *Proxy) DropRepliesWhen(lose func() bool) {
	p.change(func(f *faults) { f.replies.drop = lose })
}

// Partition silently discards everything.
func (p *Proxy) Partition() {
	p.change(func(f *faults) { f.requests.drop, f.replies.drop = always, always })
}

// DelayRequests adds latency on the way to the target.
func (p *Proxy) DelayRequests(d time.Duration) { p.change(func(f *faults) { f.requests.delay = d }) }

// DelayReplies adds latency on the way back.
func (p *Proxy) DelayReplies(d time.Duration) { p.change(func(f *faults) { f.replies.delay = d }) }

// Heal ends every fault, and closes the connections that lost bytes.
func (p *Proxy) Heal() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = faults{}
	for l := range p.links {
		if l.torn {
			l.close()
		}
	}
}

// Close stops the proxy.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.Cut()
}

func always() bool { return true }

func (p *Proxy) change(edit func(*faults)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit(&p.faults)
	if p.faults.cut {
		for l := range p.links {
			l.close()
		}
	}
}

func (p *Proxy) serve(client net.Conn) {
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := net.DialTimeout("tcp", target, 10*time.Second)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.change(func(*faults) { p.links[l] = struct{}{} })
	var pumps sync.WaitGroup
	pumps.Go(func() { p.pump(l, client, server, &p.faults.requests) })
	pumps.Go(func() { p.pump(l, server, client, &p.faults.replies) })
	pumps.Wait()
	p.change(func(*faults) { delete(p.links, l) })
}

type piece struct {
	data []byte
	due  time.Time
}

// pump reads and writes in separate goroutines, so that a delay is latency
// and does not add up over pieces.
func (p *Proxy) pump(l *link, from, to net.Conn, r *rule) {
	pieces := make(chan piece, 256)
	go func() {
		defer close(pieces)
		buf := make([]byte, 32<<10)
		for lost := false; ; {
			n, err := from.Read(buf)
			if err != nil {
				return
			}
			if lost {
				continue
			}
			var delay time.Duration
			if delay, lost = p.judge(l, r); !lost {
				pieces <- piece{append([]byte(nil), buf[:n]...), time.Now().Add(delay)}
			}
		}
	}()
	for piece := range pieces {
		time.Sleep(time.Until(piece.due))
		if _, err := to.Write(piece.data); err != nil {
			l.close()
		}
	}
	l.close()
}

func (p *Proxy) judge(l *link, r *rule) (delay time.Duration, lost bool) {
	p.mu.Lock()
	now := *r
	p.mu.Unlock()
	if now.drop == nil || !now.drop() {
		return now.delay, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	l.torn = true
	if r.drop == nil { // healed meanwhile
		l.close()
	}
	return 0, true
}
