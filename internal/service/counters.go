package service

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/service/pace"
	"github.com/firnid/firn/store"
)

const (
	maxCounters = 100_000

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
	s      *Service
	cfg    counter.Config
	open   sync.Map // *counter.Counter by name
	misses pace.Limiter

	mu       sync.Mutex
	closed   bool
	keys     func() map[string]bool // of the latest listing; it yields nil if that failed
	listedAt time.Time
}

func newCounters(s *Service, gen firn.Config) *counters {
	return &counters{s: s, cfg: counter.Config{Namespace: gen.Namespace, Timeout: storeTimeout, OnBreak: s.cfg.OnBreak, Logger: gen.Logger, OnEvent: func(e firn.Event) {
		if e.Kind == firn.EventStoreSetBack {
			s.setBacks.Add(1)
		}
		s.raise(e)
	}}}
}

// counterName returns a name as keys and rights spell it.
func counterName(text string) (string, *errcode.Error) {
	name, err := record.CounterName(text)
	if err != nil {
		return "", errcode.New(errcode.BadRequest, "%v", err)
	}
	return name, nil
}

func (cs *counters) get(ctx context.Context, from *opened, name string) (*counter.Counter, *errcode.Error) {
	if c, ok := cs.open.Load(name); ok {
		return c.(*counter.Counter), nil
	}
	return cs.first(ctx, from, name)
}

func (cs *counters) first(ctx context.Context, from *opened, name string) (*counter.Counter, *errcode.Error) {
	charged := cs.misses.Take(missCost, missBurst) == 0
	if !charged && !cs.mayExist(name) {
		return nil, errcode.New(errcode.UnknownCounter, "%v: %q is not in namespace %q; `firn counter create` makes one", counter.ErrNotFound, name, cs.cfg.Namespace)
	}
	opening, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	c, err := counter.Open(opening, cs.s.store, name, cs.cfg)
	if charged && !errors.Is(err, counter.ErrNotFound) {
		cs.misses.Refund(missCost)
	}
	if err != nil {
		return nil, refusalIn(ctx, err)
	}
	same, err := cs.inNamespaceOf(opening, from)
	if !same {
		c.Close()
		if err != nil {
			return nil, refusalIn(ctx, err)
		}
		return nil, errcode.New(errcode.Fenced, "the record of this server's namespace is missing or has been replaced, so counter %q may repeat IDs; use another server", name)
	}
	kept, refusal := cs.keep(name, c)
	if kept != c {
		c.Close()
	}
	return kept, refusal
}

// mayExist is false if a listing of the last second has neither the counter nor a family of it.
func (cs *counters) mayExist(name string) bool {
	cs.mu.Lock()
	if time.Since(cs.listedAt) > listingLife {
		cs.keys, cs.listedAt = sync.OnceValue(cs.list), time.Now()
	}
	listing := cs.keys
	cs.mu.Unlock()
	keys := listing()
	return keys == nil || slices.ContainsFunc(append(record.Families(name), name), func(name string) bool {
		key, _ := record.CounterKey(cs.cfg.Namespace, name)
		return keys[key]
	})
}

func (cs *counters) list() map[string]bool {
	ctx, cancel := context.WithTimeout(context.Background(), listingLife)
	defer cancel()
	keys := map[string]bool{}
	for _, prefix := range record.CounterPrefixes(cs.cfg.Namespace) {
		listed, err := cs.s.store.List(ctx, store.ListRequest{Prefix: prefix})
		if err != nil {
			return nil
		}
		for _, entry := range listed.Entries {
			keys[entry.Key] = true
		}
	}
	return keys
}

// inNamespaceOf reports whether the store still holds the namespace whose
// identity the replies carry. A newly opened counter remembers no block, so it
// cannot notice by itself that the store was wiped.
func (cs *counters) inNamespaceOf(ctx context.Context, from *opened) (bool, error) {
	key := record.NamespaceKey(cs.cfg.Namespace)
	got, err := cs.s.store.Get(ctx, store.GetRequest{Key: key})
	if err != nil || got.Entry.Version == "" {
		return false, err
	}
	found, err := record.DecodeNamespace(key, got.Entry.Value)
	return err == nil && found.Identity == from.identity, err
}

func (cs *counters) keep(name string, c *counter.Counter) (*counter.Counter, *errcode.Error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.closed {
		return nil, ErrDraining
	}
	if earlier, ok := cs.open.Load(name); ok {
		return earlier.(*counter.Counter), nil
	}
	if cs.s.openCounters.Add(1) > maxCounters {
		cs.s.openCounters.Add(-1)
		return nil, errcode.New(errcode.Overloaded, "this server has %d counters open, which is its limit; use another", maxCounters)
	}
	cs.open.Store(name, c)
	return c, nil
}

func (cs *counters) close() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.closed = true
	for _, c := range cs.open.Range {
		c.(*counter.Counter).Close()
	}
}
