package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/resume"
)

// batchLife is how long a batch should last. One that goes faster makes the
// next twice the size, so a busy caller makes about ten calls a second.
const batchLife = 100 * time.Millisecond

// The sizes of the first and the smallest batch, unless Config.BatchSize is set.
const (
	firstBatch    = 16 // small, so that it fits any quota
	smallestBatch = 2  // with one, taking it would already fetch the next
)

// fetchFunc returns from 1 to n IDs, or fails within the client's timeout.
type fetchFunc func(n int, hedge *hedgeDelay) ([]int64, error)

// buffer hands out fetched IDs one at a time. It holds the batch in use and
// at most one more, which it starts to fetch when the first is half gone.
type buffer struct {
	fetch            fetchFunc
	now              func() resume.Mark
	minSize, maxSize int
	maxAge, timeout  time.Duration

	current atomic.Pointer[batch]
	waiters atomic.Int64

	mu       sync.Mutex
	spare    *batch // arrived or on its way; nil if neither
	nextSize int
}

// batch is the result of one fetch.
type batch struct {
	taken atomic.Int64
	hedge *hedgeDelay
	// requested is from before the request was sent. If the process is copied
	// after that, both copies may find the same reply in their sockets.
	requested resume.Mark

	// The fields below are written before done is closed, and never again.
	done    chan struct{}
	ids     []int64
	err     error
	arrived time.Duration // on the monotonic clock
}

func newBuffer(fetch fetchFunc, cfg Config) *buffer {
	return &buffer{
		fetch:    fetch,
		now:      resume.Now,
		minSize:  cmp.Or(cfg.BatchSize, min(smallestBatch, cfg.MaxBatchSize)),
		maxSize:  cfg.MaxBatchSize,
		maxAge:   cfg.MaxAge,
		timeout:  cfg.Timeout,
		nextSize: cmp.Or(cfg.BatchSize, min(firstBatch, cfg.MaxBatchSize)),
	}
}

func (b *buffer) next(ctx context.Context) (firn.ID, error) {
	began := b.now()
	now := began
	var timedOut <-chan time.Time
	var earlierErr error
	for {
		current := b.current.Load()
		if current != nil && now.Mono-current.arrived <= b.maxAge {
			if id, ok := b.take(current, now); ok {
				return id, nil
			}
		}
		awaited := b.replace(current)
		if awaited == nil {
			continue
		}

		err := b.await(ctx, awaited, timedOut)
		now = b.now()
		switch {
		case err == nil:
			// These IDs arrived during this call, so they are fresh enough for it
			// however small maxAge is.
			b.promote(awaited)
			if id, ok := b.take(awaited, now); ok {
				return id, nil
			}
		case errors.Is(err, errWaitTimedOut):
			return 0, cmp.Or(earlierErr, fmt.Errorf("%w: no ID came for this call in %v", ErrUnavailable, b.timeout))
		case errors.Is(err, ErrUnavailable) && awaited.requested.Mono < began.Mono:
			// That fetch had used some of its time before this call began, perhaps
			// all of it while the process was frozen. This call has time of its own.
			earlierErr = err
		default:
			return 0, err
		}

		// The first fetch ends in time by itself, and knows best why it failed.
		// A later one would outlast this call.
		if timedOut == nil {
			timedOut = time.After(b.timeout - (now.Mono - began.Mono))
		}
	}
}

var errWaitTimedOut = errors.New("the wait for a batch timed out")

func (b *buffer) await(ctx context.Context, awaited *batch, timedOut <-chan time.Time) error {
	b.waiters.Add(1)
	defer b.waiters.Add(-1)
	awaited.hedge.fitContext(ctx)
	select {
	case <-awaited.done:
		return awaited.err
	case <-ctx.Done():
		return ctx.Err()
	case <-timedOut:
		return errWaitTimedOut
	}
}

// take returns the next ID of a batch, unless the batch is used up or a copy of
// this process may hold it too.
func (b *buffer) take(from *batch, now resume.Mark) (firn.ID, bool) {
	if now.ResumedSince(from.requested) {
		return 0, false
	}
	i := from.taken.Add(1) - 1
	if i >= int64(len(from.ids)) {
		return 0, false
	}
	if i == int64(len(from.ids)/2) {
		b.prefetch(len(from.ids), now.Mono-from.arrived)
	}
	return firn.ID(from.ids[i]), true
}

// prefetch sizes the next batch by how long half of the last one took, and starts to fetch it.
func (b *buffer) prefetch(lastSize int, halfTook time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	life := min(batchLife, b.maxAge/4)
	switch {
	case halfTook < life && lastSize > 1:
		b.nextSize = min(2*b.nextSize, b.maxSize)
	case halfTook > 2*life:
		b.nextSize = max(b.nextSize/2, b.minSize)
	}
	if b.spare == nil {
		b.startFetch()
	}
}

// replace retires a batch that can give no more IDs. It returns the batch to
// wait for, or nil if there is a new current batch to try.
func (b *buffer) replace(spent *batch) *batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.current.Load() != spent {
		return nil // Another caller has replaced it already.
	}
	if spent != nil {
		b.current.Store(nil)
		used := spent.taken.Load()
		if used < int64(len(spent.ids)) {
			b.nextSize = max(int(used), b.minSize)
		}
	}
	if b.spare == nil {
		b.startFetch()
		return b.spare
	}
	select {
	case <-b.spare.done:
		b.current.Store(b.spare)
		b.spare = nil
		return nil
	default:
		return b.spare
	}
}

// promote puts a batch that has arrived to use, unless another caller has.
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
	fetched := &batch{hedge: newHedgeDelay(), requested: b.now(), done: make(chan struct{})}
	b.spare = fetched
	size := b.nextSize
	go func() {
		fetched.ids, fetched.err = b.fetch(size, fetched.hedge)
		fetched.arrived = b.now().Mono

		b.mu.Lock()
		defer b.mu.Unlock()
		if fetched.err != nil {
			b.spare = nil // The error is for those who wait now, not for later callers.
		} else {
			// If this batch is too small for those who wait, the next one is not.
			waiters := int(b.waiters.Load())
			b.nextSize = max(b.nextSize, min(waiters, b.maxSize))
		}
		close(fetched.done)
	}()
}
