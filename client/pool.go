package client

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/firnid/firn/internal/core/host"
)

// pool keeps a link to each server, and chooses among them. gRPC's own
// balancers cannot be told which server a call has already tried.
type pool struct {
	lookup lookupFunc
	dial   dialer
	host   host.Host

	ctx          context.Context // ends when the pool is closed
	cancel       context.CancelFunc
	startLookups sync.Once

	// groups are sorted by address, so that every client lists the servers in one order.
	groups []*group

	mu    sync.Mutex
	turns uint64
}

// group is the servers behind one address.
type group struct {
	addr      address
	lookupNow host.Signal

	// The pool's lock guards these.
	servers   []*server // from the last good lookup, sorted
	lookupErr error
}

func newPool(addrs []address, lookup lookupFunc, dial dialer) *pool {
	p := &pool{lookup: lookup, dial: dial, host: host.NewSystem()}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	for _, addr := range addrs {
		p.groups = append(p.groups, &group{addr: addr, lookupNow: host.NewSignal()})
	}
	slices.SortFunc(p.groups, func(a, b *group) int { return strings.Compare(a.addr.String(), b.addr.String()) })
	return p
}

func (p *pool) close() {
	p.cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, g := range p.groups {
		p.setServers(g, nil)
	}
}

// watchDNS gives each name its own loop, so that a slow one delays no other.
func (p *pool) watchDNS() {
	for _, g := range p.groups {
		go g.addr.watch(p.ctx, p.lookup, g.lookupNow, func(ips []string, err error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			g.lookupErr = err
			// A DNS outage must not take working servers away.
			if err == nil && p.ctx.Err() == nil {
				p.setServers(g, ips)
			}
		})
	}
}

// setServers makes ips the servers of g, and keeps the links that they have. It needs p.mu.
func (p *pool) setServers(g *group, ips []string) {
	old := g.servers
	g.servers = nil
	for _, ip := range slices.Sorted(slices.Values(ips)) {
		target := net.JoinHostPort(ip, g.addr.port)
		known := slices.IndexFunc(old, func(s *server) bool { return s.target == target })
		if known >= 0 {
			g.servers = append(g.servers, old[known])
			old = slices.Delete(old, known, known+1)
			continue
		}
		link, err := p.dial(target, g.addr.String())
		if err != nil {
			g.lookupErr = err
			continue
		}
		g.servers = append(g.servers, &server{
			target:      target,
			name:        g.addr.String(),
			link:        link,
			redialDelay: host.Backoff{First: firstRedialDelay, Limit: maxRedialDelay},
		})
	}
	for _, gone := range old {
		gone.link.release()
		gone.link = nil
	}
}

// choice is the best server that a call has not asked yet.
type choice struct {
	best *server // nil if there is none
	rank rank
	// mayImprove says that a lookup or a connection may bring a better one in a moment.
	mayImprove bool
	// pausedUntil is when the first pause ends, if every server has asked for one.
	pausedUntil time.Time
	// lookupErr says why the pool is empty, if it is.
	lookupErr error
}

// choose finds the best server outside asked. Among equals it takes the first
// in the order of preference, or with no affinity the one whose turn it is.
func (p *pool) choose(asked []*server, affinity string) choice {
	p.startLookups.Do(p.watchDNS)
	p.mu.Lock()
	defer p.mu.Unlock()

	now := time.Now()
	servers := inOrderOfPreference(p.allServers(), affinity)
	c := choice{rank: paused}
	var pauses []time.Time
	stillConnecting := 0
	for _, s := range servers {
		rank := s.rank(now)
		if rank == paused {
			pauses = append(pauses, s.pausedUntil)
			continue
		}
		if slices.Contains(asked, s) {
			continue
		}
		if rank == connecting {
			stillConnecting++
		}
		hasTurn := affinity == "" && rank == c.rank && s.lastTurn < c.best.lastTurn
		if rank < c.rank || hasTurn {
			c.best, c.rank = s, rank
		}
	}

	c.mayImprove = c.rank >= connecting && (stillConnecting > 1 || p.awaitsFirstLookup())
	if len(servers) == 0 {
		c.lookupErr = p.lookupErrors()
	} else if len(pauses) == len(servers) {
		c.pausedUntil = slices.MinFunc(pauses, time.Time.Compare)
	}
	return c
}

// inOrderOfPreference starts the list at the place that affinity hashes to. The
// clients in other languages do the same, so all callers of a strict counter
// meet at one server, whose writes then race with no other's.
func inOrderOfPreference(servers []*server, affinity string) []*server {
	if affinity == "" || len(servers) < 2 {
		return servers
	}
	digest := sha256.Sum256([]byte(affinity))
	first := binary.BigEndian.Uint32(digest[:]) % uint32(len(servers))
	return slices.Concat(servers[first:], servers[:first])
}

// allServers needs p.mu, as do the next two.
func (p *pool) allServers() []*server {
	servers := make([]*server, 0, len(p.groups))
	for _, g := range p.groups {
		servers = append(servers, g.servers...)
	}
	return servers
}

func (p *pool) awaitsFirstLookup() bool {
	return slices.ContainsFunc(p.groups, func(g *group) bool { return g.servers == nil && g.lookupErr == nil })
}

func (p *pool) lookupErrors() error {
	var errs []error
	for _, g := range p.groups {
		errs = append(errs, g.lookupErr)
	}
	return errors.Join(errs...)
}

// hasNonCoasting reports whether a ready server outside asked is not known to coast.
func (p *pool) hasNonCoasting(asked []*server) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	return slices.ContainsFunc(p.allServers(), func(s *server) bool {
		return !s.coasts && !slices.Contains(asked, s) && s.rank(now) == ready
	})
}

// acquire returns s's link, which the caller must release, and the channel to
// call. The link is nil if s has left the pool.
func (p *pool) acquire(s *server) (*link, *grpc.ClientConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := s.link
	if l == nil {
		return nil, nil
	}
	l.users++
	p.turns++
	s.lastTurn = p.turns
	if l.checked.GetState() == connectivity.TransientFailure {
		return l, l.unchecked
	}
	return l, l.checked
}

func (p *pool) release(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.release()
}

// record notes how s did in an attempt over l.
func (p *pool) record(s *server, l *link, o outcome) {
	if o == unreachable || o == timedOut {
		for _, g := range p.groups {
			g.lookupNow.Notify()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// The link was replaced during the attempt. Behind a balancer the new one
	// may lead to another server, of which this outcome says nothing.
	if s.link != l {
		return
	}
	redial := s.record(o, time.Now(), p.host)
	if !redial {
		return
	}
	fresh, err := p.dial(s.target, s.name)
	if err != nil {
		return // The old link serves on.
	}
	s.link = fresh
	l.release()
}

// pause keeps every call away from s for d.
func (p *pool) pause(s *server, d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.pausedUntil = time.Now().Add(d)
}
