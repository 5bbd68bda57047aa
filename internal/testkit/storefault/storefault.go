// Package storefault runs real generators on a real server, through a proxy
// that breaks the network. Each networked back end calls it from its own tests.
//
// No check depends on the machine's speed: a slow machine makes a generator
// fence more often, which is always allowed, and every wait is generous.
package storefault

import (
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/store"
)

// Backend is one running server.
type Backend struct {
	// Addr is the server's host:port.
	Addr string
	// Open returns a new connection through addr, which may be a proxy.
	Open func(addr string) (store.Store, error)
	// Delete removes a key behind the store's back.
	Delete func(key string) error
	// Restart crashes the server if it runs, starts it on the same data and
	// address, and returns when it is ready.
	Restart func() error
	// Stop, if set, ends the server until Restart.
	Stop func()
	// TTL is the shortest lease that works.
	TTL time.Duration
	// NamedByAddress says that the store knows its server by the address alone.
	NamedByAddress bool
}

// Run runs the suite. It ends by restarting the server, so nothing else may be using that.
func Run(t *testing.T, b Backend) {
	t.Helper()
	need.Long(t)
	var all sync.WaitGroup
	for name, test := range map[string]func(*world){
		"Fixtures":         fixtures,
		"ServerID":         serverID,
		"Unreachable":      unreachable,
		"LostReply":        lostReply,
		"LostRequest":      lostRequest,
		"DeletedRecord":    deletedRecord,
		"FenceWhenCut":     func(w *world) { fenceBeforeRival(w, func(m *member) { m.proxy.Cut() }) },
		"FenceWhenUnheard": func(w *world) { fenceBeforeRival(w, func(m *member) { m.proxy.DropRequests() }) },
		"FenceWhenSlow":    func(w *world) { fenceBeforeRival(w, slowThenSilent) },
	} {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(newWorld(t, b)) }) })
	}
	all.Wait()
	t.Run("Restart", func(t *testing.T) { restart(newWorld(t, b)) })
}
