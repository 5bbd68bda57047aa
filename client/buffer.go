package client

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
)

// batchLife is how long a batch should last. One that goes faster makes the
// next twice the size, so a busy caller makes about ten calls a second.
const batchLife = 100 * time.Millisecond

// The sizes of the first and the smallest batch, unless Config.BatchSize is set.
const (
	firstBatch    = 16 // small, so that it fits any quota
	smallestBatch = 2  // with one, taking it would already fetch the next
)

// buffer hands out fetched IDs one at a time. It holds the batch in use and
// at most one more, which it starts to fetch when the first is half gone.
type buffer struct {
	fetch            func(n int, hurry *haste) ([]int64, error)
	minSize, maxSize int
	maxAge, timeout  time.Duration

	current atomic.Pointer[batch]
	waiting atomic.Int64

	mu    sync.Mutex
	spare *batch // arrived or on its way; nil if neither
	size  int
}

// batch is the result of one fetch. The fields below arrived are written
// before it is closed, and never again.
type batch struct {
	taken   atomic.Int64
	hurry   *haste
	arrived chan struct{}
	ids     []int64
	err     error
	at      time.Time
}

func newBuffer(fetch func(int, *haste) ([]int64, error), cfg Config) *buffer {
	return &buffer{
		fetch: fetch, maxSize: cfg.MaxBatchSize, maxAge: cfg.MaxAge, timeout: cfg.Timeout,
		size:    cmp.Or(cfg.BatchSize, min(firstBatch, cfg.MaxBatchSize)),
		minSize: cmp.Or(cfg.BatchSize, min(smallestBatch, cfg.MaxBatchSize)),
	}
}

func (b *buffer) next(ctx context.Context) (firn.ID, error) {
	var deadline time.Time
	for {
		current := b.current.Load()
		if current != nil && time.Since(current.at) <= b.maxAge {
			if id, ok := b.take(current); ok {
				return id, nil
			}
		}
		awaited := b.replace(current)
		if awaited == nil {
			continue
		}
		// The first fetch ends within the timeout by itself, and knows why it
		// failed. Others may use it up, and then this call has less time left.
		var late <-chan time.Time
		if deadline.IsZero() {
			deadline = time.Now().Add(b.timeout)
		} else {
			late = time.After(time.Until(deadline))
		}
		if err := b.await(ctx, awaited, late); err != nil {
			return 0, err
		}
		// These IDs arrived during this call, so they are fresh enough for it
		// however small maxAge is.
		b.promote(awaited)
		if id, ok := b.take(awaited); ok {
			return id, nil
		}
	}
}

func (b *buffer) await(ctx context.Context, awaited *batch, late <-chan time.Time) error {
	b.waiting.Add(1)
	defer b.waiting.Add(-1)
	awaited.hurry.suit(ctx)
	select {
	case <-awaited.arrived:
		return awaited.err
	case <-ctx.Done():
		return ctx.Err()
	case <-late:
		return fmt.Errorf("%w: other callers took all that arrived in %v", ErrUnavailable, b.timeout)
	}
}

func (b *buffer) take(from *batch) (firn.ID, bool) {
	i := from.taken.Add(1) - 1
	if i >= int64(len(from.ids)) {
		return 0, false
	}
	if i == int64(len(from.ids)/2) {
		b.prefetch(from)
	}
	return firn.ID(from.ids[i]), true
}

// prefetch sizes the next batch by how fast half of this one went.
func (b *buffer) prefetch(half *batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	life := min(batchLife, b.maxAge/4)
	switch took := time.Since(half.at); {
	case took < life && len(half.ids) > 1:
		b.size = min(2*b.size, b.maxSize)
	case took > 2*life:
		b.size = max(b.size/2, b.minSize)
	}
	if b.spare == nil {
		b.startFetch()
	}
}

// replace retires a batch that is used up or too old. It returns the batch to
// wait for, or nil if there is a new current batch to try.
func (b *buffer) replace(spent *batch) *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.current.Load() != spent {
		return nil
	}
	if spent != nil {
		b.current.Store(nil)
		if used := spent.taken.Load(); used < int64(len(spent.ids)) {
			b.size = max(int(used), b.minSize)
		}
	}
	if b.spare == nil {
		b.startFetch()
		return b.spare
	}
	select {
	case <-b.spare.arrived:
		b.current.Store(b.spare)
		b.spare = nil
		return nil
	default:
		return b.spare
	}
}

func (b *buffer) promote(arrived *batch) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.spare == arrived {
		b.current.Store(arrived)
		b.spare = nil
	}
}

// startFetch needs b.mu. The fetch serves every waiting caller, so no one
// caller's context may end it.
func (b *buffer) startFetch() {
	fetched, size := &batch{arrived: make(chan struct{}), hurry: newHaste()}, b.size
	b.spare = fetched
	go func() {
		fetched.ids, fetched.err = b.fetch(size, fetched.hurry)
		fetched.at = time.Now()
		b.mu.Lock()
		defer b.mu.Unlock()
		if fetched.err != nil {
			b.spare = nil // the error is for those who wait now, not for later callers
		} else {
			// If this batch is too small for the crowd, the next one is not.
			b.size = max(b.size, min(int(b.waiting.Load()), b.maxSize))
		}
		close(fetched.arrived)
	}()
}
