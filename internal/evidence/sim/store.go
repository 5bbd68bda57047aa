package sim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

var (
	errConnection = errors.New("connection lost")
	errReadOnly   = errors.New("the store is read-only")
)

// simStore keeps every write that it applies, until a fault takes some away.
// All else about it can go wrong.
type simStore struct {
	world *world
	side  int
	items map[string]item
	// log has every write, so that any earlier state can be made again.
	log []write
	// lineage is zero for a store that reports none.
	lineage  int
	readOnly bool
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

type write struct {
	key string
	item
	byOperator bool
}

func (s *simStore) put(key string, it item) {
	s.items[key], s.log = it, append(s.log, write{key: key, item: it})
}

// namespace returns the namespace's record, or the zero one.
func (s *simStore) namespace() record.Namespace {
	ns, _ := s.world.oracle.decodeNamespace(s.items[record.NamespaceKey(space)].value)
	return ns
}

// at returns the store as it was after some writes, or as one of its earlier set-backs left it.
func (s *simStore) at(writes int) *simStore {
	earlier := *s
	earlier.items, earlier.log = map[string]item{}, slices.Clone(s.log)
	for _, w := range s.log[:writes] {
		if earlier.items[w.key] = w.item; w.version == "" {
			delete(earlier.items, w.key)
		}
	}
	// The set-back is itself history, to which a later one may return.
	for _, key := range slices.Sorted(maps.Keys(s.items)) {
		earlier.log = append(earlier.log, write{key: key, item: earlier.items[key]})
	}
	if s.lineage > 0 {
		earlier.lineage = s.lineage + s.world.nextVersion()
	}
	return &earlier
}

func (s *simStore) lineageText() string {
	if s.lineage == 0 {
		return ""
	}
	return strconv.Itoa(s.lineage)
}

func newStore(w *world) *simStore {
	return &simStore{
		world: w, side: len(w.stores), items: map[string]item{}, lineage: w.rng.IntN(2),
		hasClock: w.chance(2), flakiness: oneOf(w, 8, 30, 100, 300), shortGrants: w.chance(6),
	}
}

func (s *simStore) faulty() bool {
	return s.world.rough && !s.world.healed && s.world.chance(s.flakiness)
}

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
	if s.readOnly && !w.healed {
		return store.SwapResult{}, errReadOnly
	}
	if s.items[req.Key].version != req.Version {
		w.logf(s.name(), "%s: conflict on %s", from.name, req.Key)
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
	before, it := s.items[req.Key], item{req.Value, w.newVersion(), w.now + lasts}
	s.put(req.Key, it)
	s.log[len(s.log)-1].byOperator = from.node.name == operatorName
	if w.trace != nil {
		w.logf(s.name(), "%s: %s = %s, granted %v, held for %v", from.name, req.Key, req.Value, granted, lasts)
	}
	w.oracle.written(s, req, before.value)
	return store.SwapResult{Version: it.version, TTL: granted, Now: s.clock(), Lineage: s.lineageText()}, nil
}

func (s *simStore) name() string {
	return [...]string{"fork", "store0", "store1", "store2"}[1+slices.Index(s.world.stores, s)]
}

// revoke ends every lease at once.
func (s *simStore) revoke() {
	for key, it := range s.items {
		it.heldUntil = 0
		s.items[key] = it
	}
}

// connection is a process's way to one store.
type connection struct {
	process *process
	side    int
}

// connect returns the stores as a process is given them.
func (p *process) connect(sides ...int) store.Store {
	p.given = sides
	if len(sides) == 1 {
		return connection{p, sides[0]}
	}
	return replica.NewPair(connection{p, sides[0]}, connection{p, sides[1]})
}

// reached returns the store at which a request arrives now.
func (c connection) reached() *simStore {
	if w := c.process.world; c.side == w.forked && c.process.node.onFork {
		return w.fork
	}
	return c.process.world.stores[c.side]
}

func (c connection) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	return call(ctx, c, func(s *simStore) (store.GetResult, error) {
		return store.GetResult{Entry: s.entry(req.Key), Now: s.clock(), Lineage: s.lineageText()}, req.Validate()
	})
}

func (c connection) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	return call(ctx, c, func(s *simStore) (store.ListResult, error) {
		res := store.ListResult{Entries: s.list(req.Prefix), Now: s.clock(), Lineage: s.lineageText()}
		if res.Partial = req.Limit > 0 && len(res.Entries) >= req.Limit; res.Partial {
			res.Entries = res.Entries[:req.Limit]
		}
		return res, req.Validate()
	})
}

func (c connection) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	p, o := c.process, &c.process.world.oracle
	if err := req.Validate(); err != nil {
		return store.SwapResult{}, err
	}
	sent := p.node.clock.mono()
	rec, worker, isWorker := o.sent(req)
	if isWorker {
		o.noteWorkerWrite(c, req, worker, rec)
	}
	res, err := call(ctx, c, func(s *simStore) (store.SwapResult, error) { return s.swap(p, req) })
	if err == nil && isWorker && req.TTL > 0 {
		fence := sent.Add(res.TTL - res.TTL/10)
		if coast := p.node.maxCoast; coast > 0 {
			fence = max(fence, sent.Add(res.TTL/2+coast))
		}
		o.acknowledge(p, worker, rec, fence)
	}
	return res, err
}

func (connection) Close() error { return nil }

// call carries a request to the store and its reply back. The request is on
// its own once sent: it can land after its sender has given up, or has died.
func call[R any](ctx context.Context, c connection, apply func(*simStore) (R, error)) (result R, err error) {
	p, w := c.process, c.process.world
	if err := ctx.Err(); err != nil {
		return result, err
	}
	if n := p.node; n.nap > 0 && !w.healed && w.chance(n.napOdds) {
		n.pause(n.nap)
		n.nap = 0
	}
	there, back := w.upTo(time.Millisecond), w.upTo(time.Millisecond)
	arrives := !p.node.cutOff && !w.silent[c.side]
	returns := arrives
	if arrives && c.reached().faulty() {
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
			if w.silent[c.side] || w.keptOut && !p.advises {
				return
			}
			if reply, replyErr = apply(c.reached()); returns {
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
