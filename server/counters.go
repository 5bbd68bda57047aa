package server

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/store"
)

const (
	maxCounters = 100_000
	// storeTimeout is how long a call waits for the store before it sends the
	// caller to another server.
	storeTimeout = 3 * time.Second
)

// counters keeps each counter open from its first use, because an open
// counter remembers the highest block and so notices a store that was set back.
type counters struct {
	store    store.Store
	cfg      counter.Config
	setBacks atomic.Uint64

	mu     sync.RWMutex
	open   map[string]*counter.Counter
	closed bool
}

func newCounters(st store.Store, gen firn.Config) *counters {
	cs := &counters{store: st, open: map[string]*counter.Counter{}}
	cs.cfg = counter.Config{Namespace: gen.Namespace, Timeout: storeTimeout, Logger: gen.Logger, OnEvent: func(e firn.Event) {
		if e.Kind == firn.EventStoreSetBack {
			cs.setBacks.Add(1)
		}
		if gen.OnEvent != nil {
			gen.OnEvent(e)
		}
	}}
	return cs
}

func (cs *counters) get(ctx context.Context, from *opened, name string) (*counter.Counter, *errcode.Error) {
	name, err := record.Name("counter", name)
	if err != nil {
		return nil, refuse(errcode.BadRequest, "%v", err)
	}
	cs.mu.RLock()
	c := cs.open[name]
	cs.mu.RUnlock()
	if c != nil {
		return c, nil
	}

	// Outside the lock, so that a slow store holds up no open counter.
	opening, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if c, err = counter.Open(opening, cs.store, name, cs.cfg); err != nil {
		return nil, refusalIn(ctx, err)
	}
	same, err := cs.inNamespaceOf(opening, from)
	if !same {
		c.Close()
		if err != nil {
			return nil, refusalIn(ctx, err)
		}
		return nil, refuse(errcode.Fenced, "the record of this server's namespace is missing or has been replaced, so counter %q may repeat IDs; use another server", name)
	}
	kept, refusal := cs.keep(name, c)
	if kept != c {
		c.Close()
	}
	return kept, refusal
}

// inNamespaceOf reports whether the store still holds the namespace whose
// identity the replies carry. A newly opened counter remembers no block, so it
// cannot notice by itself that the store was wiped.
func (cs *counters) inNamespaceOf(ctx context.Context, from *opened) (bool, error) {
	key := record.NamespaceKey(from.Status().Namespace)
	got, err := cs.store.Get(ctx, store.GetRequest{Key: key})
	if err != nil || got.Entry.Version == "" {
		return false, err
	}
	found, err := record.DecodeNamespace(key, got.Entry.Value)
	return err == nil && found.Identity == from.identity, err
}

func (cs *counters) keep(name string, c *counter.Counter) (*counter.Counter, *errcode.Error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	switch {
	case cs.closed:
		return nil, errDraining
	case cs.open[name] != nil:
		return cs.open[name], nil
	case len(cs.open) >= maxCounters:
		return nil, refuse(errcode.Overloaded, "this server has %d counters open, which is its limit; use another", maxCounters)
	}
	cs.open[name] = c
	return c, nil
}

func (cs *counters) close() {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.closed = true
	for _, c := range cs.open {
		c.Close()
	}
}
