package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/service/pace"
)

const (
	// Ten unknown names a second may each cost a read. Beyond that, names are
	// first sought in a listing, which serves for a second.
	missCost    = 100 * time.Millisecond
	missBurst   = 2 * time.Second
	listingLife = time.Second
)

// counters keeps each counter of a namespace open from its first use, because
// an open counter remembers the highest block and so notices a store that was
// set back.
type counters struct {
	s       *Service
	cfg     counter.Config
	open    sync.Map // *openCounter by name
	misses  pace.Limiter
	listing census[[]counter.Info]

	mu      sync.Mutex
	closed  bool
	watched []string // the names that have metrics
}

type openCounter struct {
	*counter.Counter
	strict bool
	// usedIn is the service's period at the last use, or evicted.
	usedIn atomic.Int64
}

func newCounters(s *Service, gen firn.Config) *counters {
	cs := &counters{s: s, cfg: s.cfg.Counter}
	cs.cfg.Namespace, cs.cfg.Timeout, cs.cfg.Logger = gen.Namespace, storeTimeout, gen.Logger.With("namespace", gen.Namespace)
	cs.cfg.OnEvent = func(e firn.Event) {
		if e.Kind == firn.EventStoreSetBack {
			s.setBacks.Add(1)
		}
		s.raise(e)
	}
	cs.listing.list = func(ctx context.Context) ([]counter.Info, error) { return counter.List(ctx, s.store, gen.Namespace) }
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
func (cs *counters) get(ctx context.Context, from *opened, caller *callers.Caller, name string) (*openCounter, *errcode.Error) {
	if c := cs.peek(name); c != nil && c.touch(cs.s.period.Load()) {
		return c, nil
	}
	charged := cs.misses.Take(missCost, missBurst) == 0
	if !charged {
		if refusal := cs.refuseUnread(ctx, caller, name); refusal != nil {
			return nil, refusal
		}
	}
	c, startsKey, refusal := cs.first(ctx, from, caller, name)
	if charged && (refusal == nil || refusal.Code == errcode.StoreUnavailable) {
		cs.misses.Refund(missCost)
	}
	var kept *openCounter
	if refusal == nil {
		if kept, refusal = cs.keep(name, c); kept != nil && kept.Counter == c {
			return kept, nil
		}
		c.Close()
	}
	if startsKey {
		caller.RefundKey()
	}
	return kept, refusal
}

// first opens a counter. startsKey says that the caller has been charged a key.
func (cs *counters) first(ctx context.Context, from *opened, caller *callers.Caller, name string) (c *counter.Counter, startsKey bool, refusal *errcode.Error) {
	opening, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	// A reserve leases at once, which must wait for the checks below.
	look := cs.cfg
	look.Reserve = 0
	c, err := counter.Open(opening, cs.s.store, name, look)
	if errors.Is(err, counter.ErrExhausted) {
		return nil, false, errcode.New(errcode.FamilyFull, "%v", err)
	} else if err != nil {
		return nil, false, refusalIn(ctx, err)
	}
	// A newly opened counter remembers no block, so it cannot notice by itself
	// that the store was wiped.
	switch view, err := cs.s.readNamespace(opening, cs.cfg.Namespace); {
	case err != nil && !errors.Is(err, firn.ErrNoNamespace):
		refusal = refusalIn(ctx, err)
	case view.Identity != from.identity:
		refusal = errcode.New(errcode.Fenced, "the record of this server's namespace is missing or has been replaced, so counter %q may repeat IDs; use another server", name)
	case c.Status().Unstarted:
		refusal = spendKey(caller, name)
		startsKey = refusal == nil
	}
	if refusal == nil && cs.cfg.Reserve == 0 {
		return c, startsKey, nil
	}
	c.Close()
	if refusal != nil {
		return nil, false, refusal
	}
	c, err = counter.Open(opening, cs.s.store, name, cs.cfg)
	return c, startsKey, refusalIn(ctx, err)
}

func spendKey(c *callers.Caller, name string) *errcode.Error {
	wait := c.SpendKey()
	if wait == 0 {
		return nil
	}
	wait = wait.Truncate(time.Second) + time.Second
	refusal := errcode.New(errcode.RateLimited, "caller %s is over its keys_per_day of %d, so it cannot start counter %q; try again in %v", c.Name, c.KeysPerDay, name, wait)
	refusal.Limit, refusal.RetryAfter = c.KeysPerDay, wait
	return refusal
}

// refuseUnread refuses a name if a listing of the last second shows that opening it would fail.
func (cs *counters) refuseUnread(ctx context.Context, caller *callers.Caller, name string) *errcode.Error {
	listing := cs.listing.get(ctx, listingLife, listingLife)
	if time.Since(listing.At) > listingLife {
		return nil
	}
	listed := func(name string) bool {
		_, ok := slices.BinarySearchFunc(*listing.Found, name, byName)
		return ok
	}
	switch {
	case listed(name):
		return nil
	case !slices.ContainsFunc(record.Families(name), listed):
		return refusalFor(block.NotFound(cs.cfg.Namespace, name))
	}
	refusal := spendKey(caller, name)
	if refusal == nil {
		caller.RefundKey()
	}
	return refusal
}

func byName(c counter.Info, name string) int { return strings.Compare(c.Name, name) }

func (cs *counters) keep(name string, c *counter.Counter) (*openCounter, *errcode.Error) {
	if refusal := cs.s.room.take(cs.s); refusal != nil {
		return nil, refusal
	}
	cs.mu.Lock()
	defer cs.mu.Unlock()
	period := cs.s.period.Load()
	if cs.closed {
		return nil, ErrDraining
	}
	if earlier := cs.peek(name); earlier != nil && earlier.touch(period) {
		cs.s.room.open.Add(-1)
		return earlier, nil
	}
	kept := &openCounter{Counter: c, strict: c.Status().Strict}
	kept.usedIn.Store(period)
	cs.open.Store(name, kept)
	cs.watch(name)
	return kept, nil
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
