package replica

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

// Copy is a key in one of the members.
type Copy struct {
	store.Entry
	// Store is the member's ID.
	Store string
	side  int
}

// Exists reports whether the store has the key.
func (c Copy) Exists() bool { return c.Version != "" }

// Side is 0 for the store and 1 for the witness.
func (c Copy) Side() int { return c.side }

// Reply is what the members answered together.
type Reply struct {
	// Copies has the key once for each member, in the order of writing.
	Copies []Copy
	// TTL is the shortest lease granted.
	TTL time.Duration
	// Now is the clock of a store that has one.
	Now time.Time
}

// Absent returns the copies of a key that no member has.
func (s *Set) Absent(key string) []Copy {
	copies := make([]Copy, len(s.members))
	for i, g := range s.members {
		copies[i] = Copy{Entry: store.Entry{Key: key}, Store: g.id, side: g.side}
	}
	return copies
}

// Get reads a key in every member at once.
func (s *Set) Get(ctx context.Context, key string) (Reply, error) {
	results := make([]store.GetResult, len(s.members))
	failures := make([]error, len(s.members))
	host.Each(s.opt.Host, len(s.members), func(i int) { results[i], failures[i] = s.get(ctx, s.members[i], key) })
	if err := cmp.Or(failures...); err != nil {
		return Reply{}, err
	}
	r := Reply{Copies: s.Absent(key)}
	for i, res := range results {
		res.Entry.Key = key
		r.Copies[i].Entry = res.Entry
		r.Now = cmp.Or(r.Now, res.Now)
	}
	return r, nil
}

// Swap writes a value over its copies, in order, and succeeds only if every member acknowledges.
func (s *Set) Swap(ctx context.Context, over []Copy, value []byte, ttl time.Duration) (Reply, error) {
	sameStore := func(c Copy, g *givenStore) bool { return c.Store == g.id }
	if !slices.EqualFunc(over, s.members, sameStore) {
		return Reply{}, fmt.Errorf("the members have changed since the record was read: %w", store.ErrConflict)
	}
	r := Reply{TTL: host.Forever}
	for i, c := range over {
		res, err := s.swap(ctx, s.members[i], store.SwapRequest{Key: c.Key, Version: c.Version, Value: value, TTL: ttl})
		if err != nil {
			return Reply{}, err
		}
		c.Entry = store.Entry{Key: c.Key, Value: value, Version: res.Version, Held: ttl > 0}
		r.Copies = append(r.Copies, c)
		r.TTL = min(r.TTL, res.TTL)
		r.Now = cmp.Or(r.Now, res.Now)
	}
	return r, nil
}

// SwapOne writes a value over one copy, and lets its lease go.
func (s *Set) SwapOne(ctx context.Context, over Copy, value []byte) error {
	_, err := s.swap(ctx, s.given[over.side], store.SwapRequest{Key: over.Key, Version: over.Version, Value: value})
	return err
}

// listing is what the members listed together.
type listing struct {
	// keys has the copies of each key, in order of key.
	keys [][]Copy
	now  time.Time
	// partial says that keys are left out, and that a copy may only seem absent.
	partial bool
}

// partialKeys is how many keys of a store's partial listing are worth decoding.
const partialKeys = 16

func (s *Set) list(ctx context.Context, req store.ListRequest) (l listing, err error) {
	index := map[string]int{}
	for i, g := range s.members {
		res, err := g.List(ctx, req)
		if err != nil {
			return listing{}, describe("listing", req.Prefix, g, err)
		}
		// A wrapper that is older than the limit passes it on, and may drop the flag.
		if res.Partial || req.Limit > 0 && len(res.Entries) == req.Limit {
			l.partial = true
			res.Entries = res.Entries[:min(len(res.Entries), partialKeys)]
		}
		l.now = cmp.Or(l.now, res.Now)
		for _, entry := range res.Entries {
			if _, seen := index[entry.Key]; !seen {
				index[entry.Key] = len(l.keys)
				l.keys = append(l.keys, s.Absent(entry.Key))
			}
			l.keys[index[entry.Key]][i].Entry = entry
		}
	}
	slices.SortFunc(l.keys, func(a, b []Copy) int { return strings.Compare(a[0].Key, b[0].Key) })
	return l, nil
}

// bound gives a request its timeout. A listing of counters has none, since it may be of a million.
func (s *Set) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.opt.Timeout == nil {
		return ctx, func() {}
	}
	return s.opt.Host.WithTimeout(ctx, s.opt.Timeout())
}

func (s *Set) get(ctx context.Context, g *givenStore, key string) (store.GetResult, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	res, err := g.Get(ctx, store.GetRequest{Key: key})
	return res, describe("reading", key, g, err)
}

func (s *Set) swap(ctx context.Context, g *givenStore, req store.SwapRequest) (store.SwapResult, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	res, err := g.Swap(ctx, req)
	if err == nil && req.TTL > 0 && res.TTL <= 0 {
		err = fmt.Errorf("%w: it granted no lease", store.ErrUnusable)
	}
	return res, describe("writing", req.Key, g, err)
}

func describe(verb, key string, g *givenStore, err error) error {
	switch {
	case err == nil:
		return nil
	case g.side == 1:
		return fmt.Errorf("%s %s in the witness: %w", verb, key, err)
	}
	return fmt.Errorf("%s %s: %w", verb, key, err)
}
