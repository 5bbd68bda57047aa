package namespace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Copy is a key in one of the stores.
type Copy struct {
	store.Entry
	side int
}

// Exists reports whether the store has the key.
func (c Copy) Exists() bool { return c.Version != "" }

// Equal reports whether two copies are one write in one store.
func (c Copy) Equal(other Copy) bool {
	return c.side == other.side && c.Version == other.Version && bytes.Equal(c.Value, other.Value)
}

// Frozen reports whether a drop has ended all writing to the copy.
func (c Copy) Frozen() bool { return record.IsFrozen(c.Value) }

// Place names the copy's store in a message.
func (c Copy) Place() string { return sideName(c.side) }

// Side is 0 for the store and 1 for the witness.
func (c Copy) Side() int { return c.side }

// Reply is what the stores in use answered together.
type Reply struct {
	// Copies has the key once for each store, in the order of writing.
	Copies []Copy
	// TTL is the shortest lease granted.
	TTL time.Duration
	// Now is the clock of a store that has one.
	Now time.Time
	// Lineage is that of the only store, and empty with a witness.
	Lineage string
	// Restored says that a store's lineage has changed since the namespace was read.
	Restored bool
}

func (g *Guard) gather(r *Reply, side int, now time.Time, lineage string) {
	if known := g.memory.lineages[side]; known != "" && lineage != "" && lineage != known {
		r.Restored = true
	}
	if r.Now.IsZero() {
		r.Now = now
	}
	if !g.HasWitness() {
		r.Lineage = lineage
	}
}

// Absent returns the copies of a key that no store has.
func (g *Guard) Absent(key string) []Copy {
	copies := make([]Copy, len(g.order))
	for i, side := range g.order {
		copies[i] = Copy{store.Entry{Key: key}, side}
	}
	return copies
}

// Get reads a key in every store.
func (g *Guard) Get(ctx context.Context, key string) (r Reply, err error) {
	for _, side := range g.order {
		res, err := g.get(ctx, side, key)
		if err != nil {
			return Reply{}, err
		}
		res.Entry.Key = key
		r.Copies = append(r.Copies, Copy{res.Entry, side})
		g.gather(&r, side, res.Now, res.Lineage)
	}
	return r, nil
}

// listing is what the stores in use listed together.
type listing struct {
	// keys has the copies of each key, in order of key.
	keys [][]Copy
	now  time.Time
	// partial says that keys are left out, and that a copy may only seem absent.
	partial bool
}

// partialKeys is how many keys of a store's partial listing are worth decoding.
const partialKeys = 16

func (g *Guard) list(ctx context.Context, req store.ListRequest) (l listing, err error) {
	index := map[string]int{}
	for i, side := range g.order {
		bounded, cancel := g.bound(ctx)
		res, err := g.stores[side].List(bounded, req)
		cancel()
		if err != nil {
			return listing{}, describe("listing", req.Prefix, side, err)
		}
		// A wrapper that is older than the limit passes it on, and may drop the flag.
		res.Partial = res.Partial || req.Limit > 0 && len(res.Entries) == req.Limit
		if l.partial = l.partial || res.Partial; l.now.IsZero() {
			l.now = res.Now
		}
		if res.Partial {
			res.Entries = res.Entries[:min(len(res.Entries), partialKeys)]
		}
		for _, entry := range res.Entries {
			at, seen := index[entry.Key]
			if !seen {
				at, index[entry.Key], l.keys = len(l.keys), len(l.keys), append(l.keys, g.Absent(entry.Key))
			}
			l.keys[at][i].Entry = entry
		}
	}
	slices.SortFunc(l.keys, func(a, b []Copy) int { return strings.Compare(a[0].Key, b[0].Key) })
	return l, nil
}

// Swap writes a value over its copies, in order, and succeeds only if every
// store acknowledges. A frozen copy is passed over: nobody can win anything
// from it any more, so it only has to be respected.
func (g *Guard) Swap(ctx context.Context, over []Copy, value []byte, ttl time.Duration) (r Reply, err error) {
	written := false
	for _, side := range g.order {
		at := slices.IndexFunc(over, func(c Copy) bool { return c.side == side })
		if at < 0 {
			return Reply{}, fmt.Errorf("%s has not been read: %w", sideName(side), store.ErrConflict)
		}
		c := over[at]
		if c.Frozen() {
			r.Copies = append(r.Copies, c)
			continue
		}
		res, err := g.swap(ctx, side, store.SwapRequest{Key: c.Key, Version: c.Version, Value: value, TTL: ttl})
		if err != nil {
			return Reply{}, err
		}
		if !written || res.TTL < r.TTL {
			written, r.TTL = true, res.TTL
		}
		r.Copies = append(r.Copies, Copy{store.Entry{Key: c.Key, Value: value, Version: res.Version, Held: ttl > 0}, side})
		g.gather(&r, side, res.Now, res.Lineage)
	}
	if !written {
		return Reply{}, g.frozen(over[0])
	}
	return r, nil
}

// SwapOne writes a value over one copy, and lets its lease go. It never thaws one.
func (g *Guard) SwapOne(ctx context.Context, over Copy, value []byte) error {
	if over.Frozen() {
		return g.frozen(over)
	}
	_, err := g.swap(ctx, over.side, store.SwapRequest{Key: over.Key, Version: over.Version, Value: value})
	return err
}

func (g *Guard) frozen(c Copy) error {
	return fmt.Errorf("%w: %s is frozen, because namespace %q has left this store; name the store that it moved to", errs.ErrWitness, c.Key, g.opt.Name)
}

func (g *Guard) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if g.opt.Timeout == nil {
		return ctx, func() {}
	}
	return g.opt.Host.WithTimeout(ctx, g.opt.Timeout())
}

func (g *Guard) get(ctx context.Context, side int, key string) (store.GetResult, error) {
	ctx, cancel := g.bound(ctx)
	defer cancel()
	res, err := g.stores[side].Get(ctx, store.GetRequest{Key: key})
	return res, describe("reading", key, side, err)
}

func (g *Guard) swap(ctx context.Context, side int, req store.SwapRequest) (store.SwapResult, error) {
	ctx, cancel := g.bound(ctx)
	defer cancel()
	res, err := g.stores[side].Swap(ctx, req)
	if err == nil && req.TTL > 0 && res.TTL <= 0 {
		err = fmt.Errorf("%w: it granted no lease", store.ErrUnusable)
	}
	return res, describe("writing", req.Key, side, err)
}

func describe(verb, key string, side int, err error) error {
	switch {
	case err == nil:
		return nil
	case side == 1:
		return fmt.Errorf("%s %s in the witness: %w", verb, key, err)
	}
	return fmt.Errorf("%s %s: %w", verb, key, err)
}

// Pair is a store and its witness. It is a [store.Store] only so that it can
// go wherever one does: a guard takes it apart.
type Pair [2]store.Store

// errWrapped keeps a pair that a guard cannot see from passing for one store.
var errWrapped = fmt.Errorf("%w: a store with a witness must reach Firn as firn.WithWitness returned it; wrap each of the two instead", store.ErrUnusable)

// Get refuses.
func (*Pair) Get(context.Context, store.GetRequest) (store.GetResult, error) {
	return store.GetResult{}, errWrapped
}

// List refuses.
func (*Pair) List(context.Context, store.ListRequest) (store.ListResult, error) {
	return store.ListResult{}, errWrapped
}

// Swap refuses.
func (*Pair) Swap(context.Context, store.SwapRequest) (store.SwapResult, error) {
	return store.SwapResult{}, errWrapped
}

// Close closes both stores.
func (p *Pair) Close() error { return errors.Join(p[0].Close(), p[1].Close()) }

// DefaultTTL is the longer advice, if both stores give one.
func (p *Pair) DefaultTTL() (ttl time.Duration) {
	for _, st := range p {
		advisor, ok := st.(store.TTLAdvisor)
		if !ok {
			return 0
		}
		ttl = max(ttl, advisor.DefaultTTL())
	}
	return ttl
}

// Sides returns the store, then its witness if it has one.
func Sides(st store.Store) []store.Store {
	if pair, ok := st.(*Pair); ok {
		return pair[:]
	}
	return []store.Store{st}
}

// CheckStore refuses a pair that is not two stores.
func CheckStore(st store.Store) error {
	for _, side := range Sides(st) {
		if _, nested := side.(*Pair); nested || side == nil {
			return fmt.Errorf("%w: a namespace has one store and one witness, and neither is nil", store.ErrUnusable)
		}
	}
	return nil
}
