package storetest

import (
	"time"

	"github.com/firnid/firn/store"
)

// lease is a write that holds its key.
type lease struct {
	store.SwapResult
	key, value string
	sent       time.Time
}

func (c conn) hold(key string, version store.Version, value string) lease {
	c.Helper()
	sent := time.Now()
	return lease{c.swap(key, version, value, c.ttl), key, value, sent}
}

// held reads a lease by Get and by List. A slow machine may miss the whole
// lease, so only a reply that arrives before its promised end can fail the check.
func (c conn) held(l lease) bool {
	c.Helper()
	held := false
	for _, read := range []func() store.Entry{
		func() store.Entry { return c.get(l.key) },
		func() store.Entry { return c.list(c.key("workers/"))[l.key] },
	} {
		e := read()
		age := time.Since(l.sent)
		c.expect(e, l.key, l.value, l.Version)
		// A hundredth allows for the rounding and drift of the store's clock.
		if !e.Held && age < l.TTL-l.TTL/100 {
			c.Fatalf("%s is not held %v after a swap that was granted %v", l.key, age, l.TTL)
		}
		held = held || e.Held
	}
	return held
}

func (c conn) awaitEnd(l lease) {
	c.Helper()
	for c.held(l) {
		if age := time.Since(l.sent); age > l.TTL+patience/2 {
			c.Fatalf("%s is still held %v after a swap that was granted %v", l.key, age, l.TTL)
		}
		time.Sleep(l.TTL / 20)
	}
}

// expiry also shows that the value and the version outlive the lease.
func expiry(s *session) {
	holder, rival := s.connect(), s.connect()
	l := holder.hold(s.key("workers/1"), "", "first")
	rival.awaitEnd(l)
	rival.held(holder.hold(l.key, l.Version, "the same holder, late"))
}

func renewal(s *session) {
	holder, rival := s.connect(), s.connect()
	idle := holder.hold(s.key("workers/2"), "", "never renewed")
	l := holder.hold(s.key("workers/1"), "", "renewed")
	// Renewing one key must not keep another held.
	for renewals := 0; renewals < 2 || rival.held(idle); renewals++ {
		time.Sleep(l.TTL / 3)
		rival.held(l)
		l = holder.hold(l.key, l.Version, "renewed")
	}
	rival.awaitEnd(l)
}

func release(s *session) {
	holder, rival := s.connect(), s.connect()
	kept := holder.hold(s.key("workers/2"), "", "kept")
	l := holder.hold(s.key("workers/1"), "", "held")
	version := holder.swap(l.key, l.Version, "released", 0).Version
	for _, e := range []store.Entry{rival.get(l.key), rival.list(s.key("workers/"))[l.key]} {
		s.expect(e, l.key, "released", version)
		if e.Held {
			s.Fatalf("%s is held after a swap without a TTL", l.key)
		}
	}
	rival.held(kept)
}

// takeover shows that the version alone decides a swap, and that nothing the
// old holder does afterwards touches the new lease.
func takeover(s *session) {
	old, rival := s.connect(), s.connect()
	first := old.hold(s.key("workers/1"), "", "old")
	other := old.hold(s.key("workers/2"), "", "old")
	rival.swap(other.key, other.Version, "freed by a rival", 0)
	if old.get(other.key).Held {
		s.Fatalf("%s is held after a rival's swap without a TTL", other.key)
	}
	time.Sleep(first.TTL / 2)
	second := rival.hold(first.key, first.Version, "new")
	old.conflict(first.key, first.Version)
	if _, err := old.try(first.key, first.Version, "stale release", 0); err == nil {
		s.Fatalf("a release at a stale version succeeded")
	}
	old.awaitEnd(second)
}
