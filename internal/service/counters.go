package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/service/health"
)

const (
	// So many names that turn out to be refused may each cost a read. Beyond
	// that, names are first sought in a listing, which serves for listingLife.
	missesPerSecond = 10
	missBurst       = 20
	listingLife     = time.Second
)

// counters keeps each counter of a namespace open from its first use, because
// an open counter remembers the highest block and so notices a store that was
// set back.
type counters struct {
	s        *Service
	ns       *namespace
	cfg      counter.Config
	open     sync.Map // *openCounter by name
	families sync.Map // those seen so far, by name
	formats  sync.Map // *numfmt.Format by name, of those seen so far
	opening  *storeQueue
	misses   *rate.Limiter
	listing  listingCache[[]counter.Info]

	mu      sync.Mutex
	closed  bool
	watched []string // the names that have metrics
}

type openCounter struct {
	*counter.Counter
	strict bool
	// calls counts those under way, or is evicted. usedAt is the cache's clock at the last.
	calls, usedAt atomic.Int64
	// pastFailures is how many leases had failed when a recheck last found the counter well.
	pastFailures atomic.Uint64
}

func newCounters(ns *namespace) *counters {
	s := ns.s
	cs := &counters{
		s: s, ns: ns, cfg: s.cfg.Counter,
		opening: newStoreQueue(), misses: rate.NewLimiter(missesPerSecond, missBurst),
	}
	cs.cfg.Namespace = ns.name
	cs.cfg.Timeout = storeTimeout
	cs.cfg.Logger = s.log.With("namespace", ns.name)
	cs.cfg.OnEvent = func(e firn.Event) {
		if e.Kind == firn.EventStoreSetBack {
			s.setBacks.Add(1)
		}
		ns.hear(e)
	}
	cs.listing.list = func(ctx context.Context) ([]counter.Info, error) { return counter.List(ctx, s.store, ns.name) }
	return cs
}

// counterName returns a name as keys and rights spell it.
func counterName(text string) (string, *errcode.Error) {
	name, err := record.CounterName(text)
	if err != nil {
		return "", errcode.New(errcode.BadRequest, "%v", err)
	}
	return name, nil
}

// peek returns a counter if it is open.
func (cs *counters) peek(name string) *openCounter {
	found, _ := cs.open.Load(name)
	c, _ := found.(*openCounter)
	return c
}

// get returns a counter, which the caller pays for if it is a family's new key.
// It stays open until its release.
func (cs *counters) get(ctx context.Context, caller *callers.Caller, name string) (*openCounter, *errcode.Error) {
	if c := cs.peek(name); c != nil && c.acquire(cs.s.cache.clock.Load()) {
		return c, nil
	}
	// No counter needs a worker, but a Snowflake call in an outage would find none.
	cs.s.others.claim(cs.ns)

	if refusal := cs.refuseByListing(ctx, caller, name); refusal != nil {
		return nil, refusal
	}
	c, refusal := cs.openFirst(ctx, caller, name)
	cs.countMiss(refusal)
	return c, refusal
}

// countMiss charges for a read only once it is known to have been wasted, so
// that a crowd of good first uses causes no listing.
func (cs *counters) countMiss(refusal *errcode.Error) {
	if refusal == nil {
		return
	}
	switch refusal.Code {
	case errcode.StoreUnavailable, errcode.Canceled, errcode.Starting:
	default:
		cs.misses.Reserve()
	}
}

// openFirst opens a counter and keeps it open.
func (cs *counters) openFirst(
	ctx context.Context, caller *callers.Caller, name string,
) (*openCounter, *errcode.Error) {
	c, startsKey, refusal := cs.openUnused(ctx, caller, name)
	if refusal != nil {
		return nil, refusal
	}
	if cs.cfg.Reserve != 0 {
		c.Close()
		c, refusal = cs.openInStore(ctx, name, cs.cfg)
	}
	var kept *openCounter
	if refusal == nil {
		kept, refusal = cs.keep(name, c)
	}
	// Of several calls that race to open one key, only the winner pays.
	if startsKey && (refusal != nil || kept.Counter != c) {
		caller.RefundKey()
	}
	return kept, refusal
}

// openUnused opens a counter without a reserve, which would lease at once and so
// start a key before the caller had paid. startsKey says that it has now paid.
func (cs *counters) openUnused(
	ctx context.Context, caller *callers.Caller, name string,
) (c *counter.Counter, startsKey bool, refusal *errcode.Error) {
	cfg := cs.cfg
	cfg.Reserve = 0
	c, refusal = cs.openInStore(ctx, name, cfg)
	if refusal != nil {
		return nil, false, refusal
	}
	startsKey = c.Status().Unstarted
	refusal = cs.checkIdentity(ctx, name)
	if refusal == nil && startsKey {
		refusal = spendKey(caller, name)
	}
	if refusal != nil {
		c.Close()
		return nil, false, refusal
	}
	return c, startsKey, nil
}

func (cs *counters) openInStore(
	ctx context.Context, name string, cfg counter.Config,
) (*counter.Counter, *errcode.Error) {
	var c *counter.Counter
	err := cs.opening.run(ctx, func(ctx context.Context) (err error) {
		c, err = counter.Open(ctx, cs.s.store, name, cfg)
		return err
	})
	if errors.Is(err, counter.ErrExhausted) {
		return nil, errcode.New(errcode.FamilyFull, "%v", err)
	}
	if errors.Is(err, firn.ErrNoNamespace) || errors.Is(err, firn.ErrSetBack) {
		// A namespace that is not this server's own is the cause to name.
		if refusal := cs.checkIdentity(ctx, name); refusal != nil {
			return nil, refusal
		}
	}
	return c, refusalIn(ctx, err)
}

// checkIdentity refuses a counter of a store that was wiped. A newly opened
// counter remembers no block, so it cannot notice that by itself.
func (cs *counters) checkIdentity(ctx context.Context, name string) *errcode.Error {
	reading, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	stored, err := cs.s.readNamespace(reading, cs.ns.name)
	missing := errors.Is(err, firn.ErrNoNamespace)
	switch {
	case missing && cs.ns.identity.Load() == nil:
		return health.Unopened(cs.ns.whyUnopened())
	case err != nil && !missing:
		return refusalIn(ctx, err)
	case missing || !cs.ns.acceptIdentity(stored.identity):
		return errcode.New(errcode.Fenced, "%v, so counter %q may repeat IDs; use another server", errReplaced, name)
	}
	return nil
}

func spendKey(c *callers.Caller, name string) *errcode.Error {
	wait := c.SpendKey()
	if wait == 0 {
		return nil
	}
	wait = wait.Truncate(time.Second) + time.Second
	refusal := errcode.New(errcode.RateLimited,
		"caller %s is over its keys_per_day of %d, so it cannot start counter %q; try again in %v",
		c.Name, c.KeysPerDay, name, wait)
	refusal.Limit = c.KeysPerDay
	refusal.RetryAfter = wait
	return refusal
}

// listingInFlood spares the store during a flood of misses. It then returns a
// test of whether a listing of the last second has a name, and otherwise nil.
func (cs *counters) listingInFlood(ctx context.Context) (listed func(name string) bool) {
	if cs.misses.Tokens() >= 1 {
		return nil
	}
	listing := cs.listing.get(ctx, listingLife, listingLife)
	if time.Since(listing.At) > listingLife {
		return nil
	}
	return func(name string) bool {
		_, found := slices.BinarySearchFunc(*listing.Found, name, byName)
		return found
	}
}

// refuseByListing refuses a name if listingInFlood shows that opening it would fail.
func (cs *counters) refuseByListing(ctx context.Context, caller *callers.Caller, name string) *errcode.Error {
	listed := cs.listingInFlood(ctx)
	switch {
	case listed == nil || listed(name) || listed(name+":*"): // The last may be formatted.
		return nil
	case !slices.ContainsFunc(record.Families(name), listed):
		return refusalFor(block.NotFound(cs.ns.name, name))
	}
	refusal := spendKey(caller, name)
	if refusal == nil {
		caller.RefundKey() // it pays when the key opens
	}
	return refusal
}

func byName(c counter.Info, name string) int { return strings.Compare(c.Name, name) }

// keep adds c to the open counters. If it cannot, or another call has opened
// the same name meanwhile, it closes c.
func (cs *counters) keep(name string, c *counter.Counter) (*openCounter, *errcode.Error) {
	if refusal := cs.s.cache.takePlace(cs.s); refusal != nil {
		c.Close()
		return nil, refusal
	}
	kept, refusal := cs.add(name, c)
	if refusal != nil || kept.Counter != c {
		cs.s.cache.open.Add(-1)
		c.Close()
	}
	return kept, refusal
}

func (cs *counters) add(name string, c *counter.Counter) (*openCounter, *errcode.Error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed {
		return nil, ErrDraining
	}
	now := cs.s.cache.clock.Load()
	if earlier := cs.peek(name); earlier != nil && earlier.acquire(now) {
		return earlier, nil
	}
	added := &openCounter{Counter: c, strict: c.Status().Strict}
	added.acquire(now)
	cs.open.Store(name, added)
	cs.watch(name)
	return added, nil
}

func (cs *counters) close() {
	cs.listing.close()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.closed = true
	for _, c := range cs.open.Range {
		c.(*openCounter).Close()
	}
}
