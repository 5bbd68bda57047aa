package replica

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/firnid/firn/internal/core/record"
)

// News passes a break from whoever finds it to the other users of that
// namespace in one process. A nil News passes nothing on.
type News struct {
	mu        sync.Mutex
	listeners map[*listener]bool
	// sweeps has a flag for each namespace, by its identity.
	sweeps sync.Map
}

// Process is this process's news.
var Process = new(News)

type listener struct {
	identity string
	hear     func(record.Break)
}

// Listen calls hear after each break in a namespace, until stop is called.
func (n *News) Listen(identity string, hear func(record.Break)) (stop func()) {
	if n == nil {
		return func() {}
	}
	l := &listener{identity, hear}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners == nil {
		n.listeners = map[*listener]bool{}
	}
	n.listeners[l] = true
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.listeners, l)
	}
}

// sweeping returns the flag by which the users of a namespace share one background sweep.
func (n *News) sweeping(identity string, own *atomic.Bool) *atomic.Bool {
	if n == nil {
		return own
	}
	flag, _ := n.sweeps.LoadOrStore(identity, new(atomic.Bool))
	return flag.(*atomic.Bool)
}

func (n *News) announce(identity string, b record.Break) {
	if n == nil {
		return
	}
	n.mu.Lock()
	listeners := slices.Collect(maps.Keys(n.listeners))
	n.mu.Unlock()
	for _, l := range listeners {
		if l.identity == identity {
			l.hear(b)
		}
	}
}
