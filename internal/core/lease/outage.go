package lease

import (
	"reflect"
	"sync"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

// retryShare is what each keeper that cannot reach a store adds to the longest pause of the others.
// A pause is half of that on average, so together they try about 13 times a second, however many they are.
const retryShare = 150 * time.Millisecond

// Outages lets the keepers of one process share the work of watching a store that
// is down. Each tries seldom, and the first that gets through wakes the others.
// With a nil Outages, each keeper is on its own.
type Outages struct {
	mu sync.Mutex
	// waiting has, for each store, the keepers whose last attempt on it failed.
	waiting map[store.Store]map[*Keeper]bool
}

// ProcessOutages is this process's.
var ProcessOutages = new(Outages)

// forStore returns o, or nil if st is a value that cannot be told from other stores.
func (o *Outages) forStore(st store.Store) *Outages {
	if st == nil || !reflect.ValueOf(st).Comparable() {
		return nil
	}
	return o
}

// join notes that a keeper's attempt has failed, and returns how many others are waiting for its store.
func (o *Outages) join(k *Keeper) (others int) {
	if o == nil {
		return 0
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.waiting == nil {
		o.waiting = map[store.Store]map[*Keeper]bool{}
	}
	if o.waiting[k.store] == nil {
		o.waiting[k.store] = map[*Keeper]bool{}
	}
	o.waiting[k.store][k] = true
	return len(o.waiting[k.store]) - 1
}

// leave notes that a keeper no longer waits. If that is because its store is back, the others try at once.
func (o *Outages) leave(k *Keeper, storeIsBack bool) {
	if o == nil {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	waiting := o.waiting[k.store]
	if !waiting[k] {
		return
	}
	delete(waiting, k)
	if len(waiting) == 0 {
		delete(o.waiting, k.store)
	}
	// The pauses were drawn for more keepers, so the last few must not sleep them out.
	const few = 8
	if storeIsBack || len(waiting) == few {
		for other := range waiting {
			other.retryNow.Store(true)
			other.wake.Notify()
		}
	}
}

// noteRead remembers, for the attempt under way, a read that the store did not answer.
func (k *Keeper) noteRead(err error) {
	if err != nil && errs.Cause(err) == nil && !isLostRace(err) {
		k.unreachable = true
	}
}

// shareOutage ends an attempt. If the store is out of reach, it puts the next one off until this keeper's turn.
func (k *Keeper) shareOutage() {
	if !k.unreachable {
		k.cfg.Outages.leave(k, true)
		return
	}
	k.unreachable = false
	// Calls wait for the attempt after a first failure, so that one is not put off.
	if others := k.cfg.Outages.join(k); others > 0 && k.failures > 1 {
		k.turnAt = k.host.Mono().Add(host.Jitter(k.host, time.Duration(others)*retryShare, 1))
	}
}

// nextTurn returns the earliest time for another attempt.
func (k *Keeper) nextTurn() host.Mono {
	if k.retryNow.Swap(false) {
		k.turnAt = 0
	}
	return k.turnAt
}
