package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Pair is a store and its witness. It is a [store.Store] only so that it can
// go wherever one does: a [Set] takes it apart.
type Pair struct {
	sides [2]store.Store

	mu sync.Mutex
	// seen has what the process has read of each namespace. By that a Set which is
	// new to it knows a store that was dropped by force, and has fallen silent.
	seen map[namespaceID]sighting
}

// namespaceID tells a namespace from an earlier one of the same name.
type namespaceID struct{ name, identity string }

// sighting has the ID that each side last showed, and the latest membership that either has.
type sighting struct {
	ids        [2]string
	membership int64
}

// NewPair joins a store and its witness.
func NewPair(st, witness store.Store) *Pair {
	return &Pair{sides: [2]store.Store{st, witness}, seen: map[namespaceID]sighting{}}
}

// note remembers a side's record of a namespace. A nil Pair is one store, which needs no memory.
func (p *Pair) note(side int, name string, ns record.Namespace) {
	if p == nil || ns.Store == "" {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	id := namespaceID{name, ns.Identity}
	seen := p.seen[id]
	seen.ids[side], seen.membership = ns.Store, max(seen.membership, ns.Membership)
	p.seen[id] = seen
}

// sighting returns what the process has read of a namespace.
func (p *Pair) sighting(id namespaceID) sighting {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.seen[id]
}

// errWrapped keeps a pair that Firn cannot see from passing for one store.
var errWrapped = fmt.Errorf("%w: a store with a witness must reach Firn as firn.WithWitness returned it; "+
	"wrap each of the two instead", store.ErrUnusable)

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
func (p *Pair) Close() error { return errors.Join(p.sides[0].Close(), p.sides[1].Close()) }

// DefaultTTL is the longer advice, if both stores give one.
func (p *Pair) DefaultTTL() (ttl time.Duration) {
	for _, st := range p.sides {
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
		return pair.sides[:]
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
