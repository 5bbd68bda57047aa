package sim

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

var errConnection = errors.New("connection lost")

// simStore keeps every write that it applies. All else about it can go wrong.
type simStore struct {
	world    *world
	items    map[string]item
	writes   int
	hasClock bool
	// flakiness is the odds, as one in so many, that a request meets a fault.
	flakiness int
	// shortGrants halves every TTL, as ZooKeeper may.
	shortGrants bool
}

type item struct {
	value     []byte
	version   store.Version
	heldUntil time.Duration
}

func newStore(w *world) *simStore {
	return &simStore{world: w, items: map[string]item{}, hasClock: w.chance(2), flakiness: oneOf(w, 5, 15, 60), shortGrants: w.chance(6)}
}

func (s *simStore) faulty() bool { return !s.world.healed && s.world.chance(s.flakiness) }

func (s *simStore) clock() time.Time {
	if s.hasClock {
		return s.world.trueWall()
	}
	return time.Time{}
}

func (s *simStore) entry(key string) store.Entry {
	it := s.items[key]
	return store.Entry{Key: key, Value: it.value, Version: it.version, Held: s.world.now < it.heldUntil}
}

func (s *simStore) list(prefix string) (entries []store.Entry) {
	for key := range s.items {
		if strings.HasPrefix(key, prefix) {
			entries = append(entries, s.entry(key))
		}
	}
	slices.SortFunc(entries, func(a, b store.Entry) int { return strings.Compare(a.Key, b.Key) })
	s.world.rng.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	return entries
}

func (s *simStore) swap(from *process, req store.SwapRequest) (store.SwapResult, error) {
	w := s.world
	if s.items[req.Key].version != req.Version {
		w.logf("store", "%s: conflict on %s", from.name, req.Key)
		return store.SwapResult{}, store.ErrConflict
	}
	granted := req.TTL
	if granted > 0 && (s.shortGrants || s.faulty()) {
		granted /= 2
		w.count(shortGrant)
	}
	lasts := granted
	if granted > 0 && s.faulty() {
		if lasts = w.upTo(3 * granted); lasts < granted {
			w.count(leaseEndedEarly)
		} else {
			w.count(leaseEndedLate)
		}
	}
	s.writes++
	it := item{req.Value, store.Version(strconv.Itoa(s.writes)), w.now + lasts}
	s.items[req.Key] = it
	if w.trace != nil {
		w.logf("store", "%s: %s = %s, granted %v, held for %v", from.name, req.Key, req.Value, granted, lasts)
	}
	w.oracle.written(req)
	return store.SwapResult{Version: it.version, TTL: granted, Now: s.clock()}, nil
}

// revoke ends every lease at once.
func (s *simStore) revoke() {
	for key, it := range s.items {
		it.heldUntil = 0
		s.items[key] = it
	}
}

// connection is a process's way to the store.
type connection struct{ process *process }

func (c connection) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	s := c.process.world.store
	return call(ctx, c.process, func() (store.GetResult, error) {
		return store.GetResult{Entry: s.entry(req.Key), Now: s.clock()}, req.Validate()
	})
}

func (c connection) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	s := c.process.world.store
	return call(ctx, c.process, func() (store.ListResult, error) {
		return store.ListResult{Entries: s.list(req.Prefix), Now: s.clock()}, req.Validate()
	})
}

func (c connection) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	p := c.process
	if err := req.Validate(); err != nil {
		return store.SwapResult{}, err
	}
	sent := p.node.clock.mono()
	rec, worker, isWorker := p.world.oracle.sent(req)
	res, err := call(ctx, p, func() (store.SwapResult, error) { return p.world.store.swap(p, req) })
	if err == nil && isWorker && req.TTL > 0 {
		p.ledger.acknowledge(worker, rec, sent.Add(res.TTL-res.TTL/10))
	}
	return res, err
}

func (connection) Close() error { return nil }

// call carries a request to the store and its reply back. The request is on
// its own once sent: it can land after its sender has given up, or has died.
func call[R any](ctx context.Context, p *process, apply func() (R, error)) (result R, err error) {
	w := p.world
	if err := ctx.Err(); err != nil {
		return result, err
	}
	there, back := w.upTo(time.Millisecond), w.upTo(time.Millisecond)
	arrives, returns := !p.node.cutOff, !p.node.cutOff
	if arrives && w.store.faulty() {
		kind := oneOf(w, lostRequest, lostReply, lateWrite, slowReply)
		w.count(kind)
		w.logf(p.name, "%v", kind)
		arrives, returns = kind != lostRequest, kind == slowReply
		switch kind {
		case lateWrite:
			there = w.upTo(2 * w.ttl)
		case slowReply:
			back = w.upTo(w.ttl / 2)
		}
	}
	replied := host.NewSignal()
	var reply R
	var replyErr error
	if arrives {
		w.after(there, func() {
			if reply, replyErr = apply(); returns {
				w.after(back, replied.Notify)
			}
		})
	}
	limit := host.Forever
	if !returns && w.chance(2) {
		limit = w.upTo(w.ttl / 10) // The connection breaks, where it might have hung.
	}
	switch received, err := p.Wait(ctx, replied, limit); {
	case received:
		return reply, replyErr
	case err != nil:
		return result, err
	}
	return result, errConnection
}
