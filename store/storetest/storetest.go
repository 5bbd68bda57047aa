// Package storetest checks that a [store.Store] keeps the contract on which
// Firn's promise rests. Every back end passes it; run it on your own.
package storetest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn/store"
)

// Harness connects the suite to one server, which need not be empty.
type Harness struct {
	// Open returns a new connection to the server. The suite closes it.
	Open func(t *testing.T) store.Store
	// Delete removes a key behind the store's back, as an operator might.
	Delete func(t *testing.T, key string)
	// TTL is the lease that the suite asks for; zero means one second. The
	// suite waits for such leases to end, so name the shortest that works.
	TTL time.Duration
}

// Run runs each check as a subtest, all at once, and returns when they are done.
func Run(t *testing.T, h Harness) {
	t.Helper()
	if h.Open == nil || h.Delete == nil {
		t.Fatal("storetest: the Harness needs Open and Delete")
	}
	// The checks mostly wait, so they do not queue for t.Parallel's few slots.
	var all sync.WaitGroup
	for _, c := range checks {
		all.Go(func() {
			t.Run(c.name, func(t *testing.T) {
				runCheck(t, c, h.TTL, func() store.Store { return h.Open(t) }, func(key string) { h.Delete(t, key) })
			})
		})
	}
	all.Wait()
}

type check struct {
	name string
	run  func(*session)
}

var checks = []check{
	{"AbsentKey", absentKey},
	{"Values", values},
	{"Keys", keys},
	{"StaleVersion", staleVersion},
	{"RecreatedKey", recreatedKey},
	{"List", list},
	{"ConcurrentCreate", concurrentCreate},
	{"ConcurrentSwap", concurrentSwap},
	{"Expiry", expiry},
	{"Renewal", renewal},
	{"Release", release},
	{"Takeover", takeover},
	{"Clock", clock},
	{"Lineage", lineage},
	{"ServerID", serverID},
	{"Pages", pages},
	{"Roots", roots},
	{"EndedContext", endedContext},
	{"InvalidRequest", invalidRequest},
	{"Close", closed},
}

// patience bounds every wait. It is generous because test machines are busy.
const patience = 2 * time.Minute

// reporter is the part of testing.T that checks use, so that the suite's own
// tests can watch them fail.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// session is one check's view of the server, under a prefix of its own.
type session struct {
	reporter
	ctx    context.Context
	ttl    time.Duration
	root   string
	open   func() store.Store
	remove func(key string)
}

func runCheck(r reporter, c check, ttl time.Duration, open func() store.Store, remove func(string)) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if ttl <= 0 {
		ttl = time.Second
	}
	c.run(&session{r, ctx, ttl, fmt.Sprintf("t%012x", rand.Uint64()>>16), open, remove})
}

func (s *session) key(name string) string { return s.root + "/" + name }

// conn is a connection whose calls must succeed.
type conn struct {
	*session
	store.Store
}

func (s *session) connect() conn {
	st := s.open()
	s.Cleanup(func() { _ = st.Close() })
	return conn{s, st}
}

func (c conn) get(key string) store.Entry {
	c.Helper()
	res, err := c.Get(c.ctx, store.GetRequest{Key: key})
	if err != nil {
		c.Fatalf("Get(%s): %v", key, err)
	}
	return res.Entry
}

func (c conn) list(prefix string) map[string]store.Entry {
	c.Helper()
	res, err := c.List(c.ctx, store.ListRequest{Prefix: prefix})
	if err != nil {
		c.Fatalf("List(%s): %v", prefix, err)
	}
	entries := map[string]store.Entry{}
	for _, e := range res.Entries {
		if _, twice := entries[e.Key]; twice {
			c.Fatalf("List(%s) has %s twice", prefix, e.Key)
		}
		entries[e.Key] = e
	}
	return entries
}

func (c conn) try(key string, version store.Version, value string, ttl time.Duration) (store.SwapResult, error) {
	return c.Swap(c.ctx, store.SwapRequest{Key: key, Version: version, Value: []byte(value), TTL: ttl})
}

func (c conn) swap(key string, version store.Version, value string, ttl time.Duration) store.SwapResult {
	c.Helper()
	res, err := c.try(key, version, value, ttl)
	switch {
	case err != nil:
		c.Fatalf("Swap(%s) at its present version %q: %v", key, version, err)
	case res.Version == "" || res.Version == version:
		c.Fatalf("Swap(%s) at version %q returned version %q, want a new one", key, version, res.Version)
	case (res.TTL > 0) != (ttl > 0):
		c.Fatalf("Swap(%s) asked for a TTL of %v and was granted %v", key, ttl, res.TTL)
	}
	return res
}

// expect checks an entry's key, value and version, but not its lease.
func (s *session) expect(e store.Entry, key, value string, version store.Version) {
	s.Helper()
	if e.Key != key || string(e.Value) != value || e.Version != version {
		s.Fatalf("got key %q, value %.80q, version %q; want %q, %.80q, %q", e.Key, e.Value, e.Version, key, value, version)
	}
}
