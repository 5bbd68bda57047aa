// Package memstore keeps Firn's records in memory, for tests.
//
// It forgets everything when the process ends, so it cannot keep IDs unique
// across processes or restarts.
package memstore

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

// Store is a [store.Store] in memory.
type Store struct {
	mu     sync.Mutex
	items  map[string]item
	writes uint64
	closed bool
}

type item struct {
	value     string
	version   store.Version
	heldUntil time.Time
}

var errClosed = fmt.Errorf("%w: the memory store is closed", store.ErrUnusable)

// New returns an empty store.
func New() *Store { return &Store{items: map[string]item{}} }

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(ctx, req.Validate()); err != nil {
		return store.GetResult{}, err
	}
	return store.GetResult{Entry: s.entry(req.Key), Local: true, Empty: len(s.items) == 0}, nil
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(ctx, req.Validate()); err != nil {
		return store.ListResult{}, err
	}
	res := store.ListResult{Paged: req.IsPage()}
	var keys []string
	for key := range s.items {
		name, below := strings.CutPrefix(key, req.Prefix)
		if below && !strings.Contains(name, "/") && (!res.Paged || key > req.After) {
			keys = append(keys, key)
		}
	}
	if res.Paged && len(keys) > req.Limit {
		slices.Sort(keys)
		keys, res.Partial = keys[:req.Limit], true
	}
	for _, key := range keys {
		res.Entries = append(res.Entries, s.entry(key))
	}
	return res, nil
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(ctx, req.Validate()); err != nil {
		return store.SwapResult{}, err
	}
	if s.items[req.Key].version != req.Version {
		return store.SwapResult{}, store.ErrConflict
	}
	s.writes++
	it := item{value: string(req.Value), version: store.Version(strconv.FormatUint(s.writes, 10))}
	if req.TTL > 0 {
		it.heldUntil = time.Now().Add(req.TTL)
	}
	s.items[req.Key] = it
	return store.SwapResult{Version: it.version, TTL: req.TTL}, nil
}

// Roots implements [store.RootLister].
func (s *Store) Roots(ctx context.Context) ([]string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(ctx, nil); err != nil {
		return nil, err
	}
	roots := map[string]bool{}
	for key := range s.items {
		root, _, _ := strings.Cut(key, "/")
		roots[root] = true
	}
	return slices.Collect(maps.Keys(roots)), nil
}

// ServerID implements [store.ServerNamer]. Each memory store is a server of its own.
func (s *Store) ServerID(context.Context) (string, error) { return fmt.Sprintf("memory:%p", s), nil }

// Delete removes a key, so that a test can see what a lost record does.
// Firn itself never deletes one.
func (s *Store) Delete(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.items, key)
}

// Close makes every later call fail.
func (s *Store) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	return nil
}

func (s *Store) admit(ctx context.Context, invalid error) error {
	switch {
	case invalid != nil:
		return invalid
	case s.closed:
		return errClosed
	}
	return errs.ContextErr(ctx)
}

func (s *Store) entry(key string) store.Entry {
	it, ok := s.items[key]
	if !ok {
		return store.Entry{Key: key}
	}
	return store.Entry{Key: key, Value: []byte(it.value), Version: it.version, Held: time.Now().Before(it.heldUntil)}
}
