package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/firnid/firn/store"
)

// Pair is a store and its witness. It is a [store.Store] only so that it can
// go wherever one does: a [Set] takes it apart.
type Pair struct {
	sides [2]store.Store
	// lastIDs has, for each side, the ID that it last showed in each namespace. By that a Set
	// which is new to the process knows a store that was dropped by force, and has fallen silent.
	lastIDs [2]sync.Map
}

// NewPair joins a store and its witness.
func NewPair(st, witness store.Store) *Pair { return &Pair{sides: [2]store.Store{st, witness}} }

// noteID remembers the ID that a side has shown. A nil Pair is one store, which needs none.
func (p *Pair) noteID(side int, namespace, id string) {
	if p != nil && id != "" {
		p.lastIDs[side].Store(namespace, id)
	}
}

// lastID returns what noteID was last given, or "".
func (p *Pair) lastID(side int, namespace string) string {
	value, _ := p.lastIDs[side].Load(namespace)
	id, _ := value.(string)
	return id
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
