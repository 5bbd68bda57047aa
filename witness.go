package firn

import (
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/store"
)

// WithWitness returns st with a witness: a second store, of any kind, in
// another failure domain. Pass the result wherever Firn takes a store.
//
// Every window and block is then won in both. When every process has both
// stores, no ID repeats as long as either keeps its writes, whatever restore,
// failover or deletion the other goes through. When either is down that is an
// outage, which [Coast] covers.
//
// The two may be given in either order. A nil witness returns st. Closing the
// result closes both; its other methods refuse, so wrap each store before this.
func WithWitness(st, witness store.Store) store.Store {
	if witness == nil {
		return st
	}
	return &namespace.Pair{st, witness}
}
