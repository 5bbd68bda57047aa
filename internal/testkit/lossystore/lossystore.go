// Package lossystore is a memory store that a test can restore, slow down and interrupt.
package lossystore

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

// ErrDown is the error of a store that is down.
var ErrDown = errors.New("connection refused")

// data is what every way to one store shares.
type data struct {
	*memstore.Store
	mu      sync.Mutex
	values  map[string]string
	lineage atomic.Int64
}

// Store is one process's way to a store.
type Store struct {
	*data
	// Latency is how long a request takes, there and back.
	Latency time.Duration
	// Down refuses every request.
	Down atomic.Bool
	// Writes counts the swaps that were sent.
	Writes atomic.Int64
	// BeforeSwap, if set, runs before each swap. An error from it stands for the swap's.
	BeforeSwap func(store.SwapRequest) error
	// BeforeList, if set, runs before each listing.
	BeforeList func(store.ListRequest)
}

// New returns an empty store, which reports no lineage.
func New() *Store { return &Store{data: &data{Store: memstore.New(), values: map[string]string{}}} }

// NewWithLineage returns an empty store whose lineage changes at each restore.
func NewWithLineage() *Store {
	s := New()
	s.lineage.Store(1)
	return s
}

// Another returns a second way to the same store.
func (s *Store) Another() *Store { return &Store{data: s.data, Latency: s.Latency} }

func (s *Store) lineageText() string {
	if n := s.lineage.Load(); n != 0 {
		return strconv.FormatInt(n, 10)
	}
	return ""
}

func (s *Store) travel() error {
	time.Sleep(s.Latency / 2)
	if s.Down.Load() {
		return ErrDown
	}
	return nil
}

// Get implements [store.Store].
func (s *Store) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	if err := s.travel(); err != nil {
		return store.GetResult{}, err
	}
	res, err := s.Store.Get(ctx, req)
	res.Lineage = s.lineageText()
	return res, errors.Join(err, s.travel())
}

// List implements [store.Store].
func (s *Store) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	if s.BeforeList != nil {
		s.BeforeList(req)
	}
	if err := s.travel(); err != nil {
		return store.ListResult{}, err
	}
	res, err := s.Store.List(ctx, req)
	res.Lineage = s.lineageText()
	return res, errors.Join(err, s.travel())
}

// Swap implements [store.Store].
func (s *Store) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	s.Writes.Add(1)
	if s.BeforeSwap != nil {
		if err := s.BeforeSwap(req); err != nil {
			return store.SwapResult{}, err
		}
	}
	if err := s.travel(); err != nil {
		return store.SwapResult{}, err
	}
	res, err := s.swap(ctx, req)
	res.Lineage = s.lineageText()
	return res, errors.Join(err, s.travel())
}

func (d *data) swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	res, err := d.Swap(ctx, req)
	if err == nil {
		d.values[req.Key] = string(req.Value)
	}
	return res, err
}

// Values returns all that the store holds, by key.
func (s *Store) Values() map[string]string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.values)
}

// Put writes a value behind Firn's back, and ends any lease.
func (s *Store) Put(key, value string) {
	s.Delete(key)
	if _, err := s.swap(context.Background(), store.SwapRequest{Key: key, Value: []byte(value)}); err != nil {
		panic(err) // Only a test's own mistake can cause it.
	}
}

// Backup returns a function that sets the store back to how it is now.
func (s *Store) Backup() (restore func()) {
	saved := s.Values()
	return func() {
		s.Wipe()
		for key, value := range saved {
			s.Put(key, value)
		}
	}
}

// Wipe empties the store.
func (s *Store) Wipe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.values {
		s.Delete(key)
	}
	clear(s.values)
	s.FailOver()
}

// FailOver changes the lineage, if the store has one, and loses nothing.
func (s *Store) FailOver() {
	if s.lineage.Load() != 0 {
		s.lineage.Add(1)
	}
}
