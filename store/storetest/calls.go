package storetest

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/firnid/firn/store"
)

// callAll makes one call of each kind.
func (c conn) callAll(ctx context.Context, key string) map[string]error {
	_, getErr := c.Get(ctx, store.GetRequest{Key: key})
	_, listErr := c.List(ctx, store.ListRequest{Prefix: key + "/"})
	_, swapErr := c.Swap(ctx, store.SwapRequest{Key: key, Value: []byte("v"), TTL: c.ttl})
	return map[string]error{"Get": getErr, "List": listErr, "Swap": swapErr}
}

// clock allows for a server that reports whole seconds and is a little off.
func clock(s *session) {
	const slack = 5 * time.Second
	c, key := s.connect(), s.key("workers/1")
	before := time.Now()
	swapped := c.swap(key, "", "v", s.ttl)
	got, getErr := c.Get(s.ctx, store.GetRequest{Key: key})
	listed, listErr := c.List(s.ctx, store.ListRequest{Prefix: s.key("workers/")})
	if err := errors.Join(getErr, listErr); err != nil {
		s.Fatalf("%v", err)
	}
	for call, now := range map[string]time.Time{"Swap": swapped.Now, "Get": got.Now, "List": listed.Now} {
		if !now.IsZero() && (before.Sub(now) > slack || time.Until(now) > slack) {
			s.Fatalf("%s reports the time %v at %v", call, now, time.Now())
		}
	}
}

func endedContext(s *session) {
	c, key := s.connect(), s.key("workers/1")
	cancelled, cancel := context.WithCancel(s.ctx)
	cancel()
	expired, cancel := context.WithTimeout(s.ctx, -time.Second)
	defer cancel()
	for _, ctx := range []context.Context{cancelled, expired} {
		for call, err := range c.callAll(ctx, key) {
			if !errors.Is(err, ctx.Err()) || errors.Is(err, store.ErrUnusable) {
				s.Fatalf("%s with an ended context: got %v, want %v", call, err, ctx.Err())
			}
		}
	}
	s.expect(c.get(key), key, "", "")
}

func invalidRequest(s *session) {
	c := s.connect()
	refused := func(what string, err error) {
		s.Helper()
		if !errors.Is(err, store.ErrUnusable) {
			s.Fatalf("%s: got %v, want ErrUnusable", what, err)
		}
	}
	for _, key := range []string{"", s.key("Upper"), s.key("a//b"), s.key("../a"), s.key(strings.Repeat("k", store.MaxKeyLen))} {
		for call, err := range c.callAll(s.ctx, key) {
			refused(call+" of the key "+key, err)
		}
	}
	for _, value := range []string{"", "a\x00", "\xff", strings.Repeat("x", store.MaxValueLen+1)} {
		_, err := c.try(s.key("a"), "", value, 0)
		refused("Swap of an invalid value", err)
	}
	_, err := c.try(s.key("a"), "", "v", -time.Second)
	refused("Swap with a negative TTL", err)
	if _, err := c.try(s.key("a"), "no version of this store", "v", 0); err == nil {
		s.Fatalf("Swap at a made-up version succeeded")
	}
}

// closed shows that records outlive a connection, and that a closed one is harmless.
func closed(s *session) {
	c, key := s.connect(), s.key("workers/1")
	l := c.hold(key, "", "lasting")
	if err := c.Close(); err != nil {
		s.Fatalf("Close: %v", err)
	}
	// A store on the caller's client may go on working, so any result will do.
	ctx, cancel := context.WithTimeout(s.ctx, time.Second)
	defer cancel()
	c.callAll(ctx, s.key("after"))
	s.expect(s.connect().get(key), key, "lasting", l.Version)
}
