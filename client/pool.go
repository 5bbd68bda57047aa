package client

import (
	"context"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/firnid/firn/internal/core/host"
)

// pool keeps a link to each server, and chooses among them. gRPC's own
// balancers cannot be told which server a call has already tried.
type pool struct {
	addrs  []address
	lookup lookupFunc
	dial   dialer
	host   host.Host
	again  []host.Signal

	ctx    context.Context // ends when the pool is closed
	cancel context.CancelFunc
	start  sync.Once

	mu      sync.Mutex
	servers [][]*server // for each address, from its last good lookup
	errs    []error
	turns   uint64
}

func newPool(addrs []address, lookup lookupFunc, dial dialer) *pool {
	p := &pool{
		addrs: addrs, lookup: lookup, dial: dial, host: host.NewSystem(),
		servers: make([][]*server, len(addrs)), errs: make([]error, len(addrs)),
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	for range addrs {
		p.again = append(p.again, host.NewSignal())
	}
	return p
}

func (p *pool) close() {
	p.cancel()
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.servers {
		p.keep(i, nil)
	}
}

// watch gives each name its own loop, so that a slow one delays no other.
func (p *pool) watch() {
	for i, addr := range p.addrs {
		go addr.follow(p.ctx, p.lookup, p.again[i], func(ips []string, err error) {
			p.mu.Lock()
			defer p.mu.Unlock()
			// A DNS outage must not take working servers away.
			if p.errs[i] = err; err == nil && p.ctx.Err() == nil {
				p.keep(i, ips)
			}
		})
	}
}

// keep makes ips the servers of the i-th address. It needs p.mu.
func (p *pool) keep(i int, ips []string) {
	old, addr := p.servers[i], p.addrs[i]
	p.servers[i] = nil
	for _, ip := range ips {
		target := net.JoinHostPort(ip, addr.port)
		if at := slices.IndexFunc(old, func(s *server) bool { return s.target == target }); at >= 0 {
			p.servers[i] = append(p.servers[i], old[at])
			old = slices.Delete(old, at, at+1)
			continue
		}
		l, err := p.dial(target, addr.String())
		if err != nil {
			p.errs[i] = err
			continue
		}
		p.servers[i] = append(p.servers[i], &server{
			target: target, name: addr.String(), link: l, redial: host.Backoff{First: firstRedial, Limit: slowRedial},
		})
	}
	for _, gone := range old {
		gone.link.release()
		gone.link = nil
	}
}

// survey is the pool as one call sees it, leaving out the servers that it has asked.
type survey struct {
	best *server // nil if there is none
	rank rank
	// unsettled says that a better server may well be there in a moment.
	unsettled bool
	// restUntil is when the first pause ends, if every server has asked for one.
	restUntil time.Time
	lookupErr error
}

// survey finds the best server outside asked. Equals take turns.
func (p *pool) survey(asked []*server) survey {
	p.start.Do(p.watch)
	p.mu.Lock()
	defer p.mu.Unlock()
	now, v := time.Now(), survey{rank: resting}
	var awake, connectingNow int
	var lookingUp bool
	for i, servers := range p.servers {
		lookingUp = lookingUp || servers == nil && p.errs[i] == nil
		for _, s := range servers {
			r := s.rank(now)
			if r == resting {
				if v.restUntil.IsZero() || s.restUntil.Before(v.restUntil) {
					v.restUntil = s.restUntil
				}
				continue
			}
			if awake++; slices.Contains(asked, s) {
				continue
			}
			if r == connecting {
				connectingNow++
			}
			if r < v.rank || r == v.rank && s.lastTurn < v.best.lastTurn {
				v.best, v.rank = s, r
			}
		}
	}
	if awake > 0 {
		v.restUntil = time.Time{}
	}
	v.unsettled = v.rank >= connecting && (lookingUp || connectingNow > 1)
	if awake == 0 && v.restUntil.IsZero() {
		v.lookupErr = errors.Join(p.errs...)
	}
	return v
}

// hasFresher reports whether a ready server outside asked is not known to coast.
func (p *pool) hasFresher(asked []*server) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	return slices.ContainsFunc(slices.Concat(p.servers...), func(s *server) bool {
		return !s.coasts && !slices.Contains(asked, s) && s.rank(now) == ready
	})
}

// borrow returns s's link, to give back, and the channel to call. The link is
// nil if s has left the pool.
func (p *pool) borrow(s *server) (*link, *grpc.ClientConn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l := s.link
	if l == nil {
		return nil, nil
	}
	p.turns++
	l.users++
	s.lastTurn = p.turns
	if l.checked.GetState() == connectivity.TransientFailure {
		return l, l.plain
	}
	return l, l.checked
}

func (p *pool) giveBack(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	l.release()
}

// note records how s did in an attempt over l.
func (p *pool) note(s *server, l *link, c conduct) {
	if c == unreachable || c == keptSilent {
		for _, again := range p.again {
			again.Notify()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	// A link that was replaced may have led to another server.
	if s.link != l || !s.note(c, time.Now(), p.host) {
		return
	}
	if fresh, err := p.dial(s.target, s.name); err == nil { // else the old link serves on
		s.link = fresh
		l.release()
	}
}

// rest keeps every call away from s for d.
func (p *pool) rest(s *server, d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.restUntil = time.Now().Add(d)
}
