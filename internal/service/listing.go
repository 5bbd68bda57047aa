package service

import (
	"context"
	"sync"
	"time"

	"github.com/firnid/firn"
)

const listingTimeout = 10 * time.Second

// Listing is the last good view of something in the store.
type Listing[T any] struct {
	Found *T // nil if there never was one
	// It shows every write from before BeganAt, and none from after At.
	BeganAt, At time.Time
	Err         error // why there is no newer one
}

// listingCache keeps the last listing of something in the store. However many
// callers ask, at most one listing is under way.
type listingCache[T any] struct {
	list func(context.Context) (T, error)

	mu           sync.Mutex
	last         Listing[T]
	faultBeganAt time.Time // of the last attempt that failed
	endedAt      time.Time // of the last attempt
	running      *listingAttempt
	closed       bool
}

type listingAttempt struct {
	done   chan struct{}
	cancel context.CancelFunc
}

// get returns the last listing. If that is older than maxAge it starts
// another, and waits up to patience for it.
func (c *listingCache[T]) get(ctx context.Context, maxAge, patience time.Duration) Listing[T] {
	attempt := c.refresh(maxAge)
	if attempt != nil && patience > 0 {
		select {
		case <-attempt.done:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
	return c.latest()
}

func (c *listingCache[T]) latest() Listing[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

// since returns a listing that began at t or later. One that was already under
// way at t will not do, because it may have missed a write from just before t.
func (c *listingCache[T]) since(ctx context.Context, t time.Time) (T, error) {
	var none T
	askedAt := time.Now()
	for {
		c.mu.Lock()
		last := c.last
		recentEnough := !last.BeganAt.Before(t)
		justFailed := !c.faultBeganAt.Before(askedAt)
		c.mu.Unlock()
		if recentEnough {
			return *last.Found, nil
		}
		if justFailed {
			return none, last.Err
		}
		attempt := c.refresh(0)
		if attempt == nil {
			return none, firn.ErrClosed
		}
		select {
		case <-attempt.done:
		case <-ctx.Done():
			return none, ctx.Err()
		}
	}
}

// refresh starts a listing if the last is older than maxAge. It returns the
// attempt that is under way, or nil.
func (c *listingCache[T]) refresh(maxAge time.Duration) *listingAttempt {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.running == nil && !c.closed && time.Since(c.endedAt) >= maxAge {
		ctx, cancel := context.WithTimeout(context.Background(), listingTimeout)
		c.running = &listingAttempt{done: make(chan struct{}), cancel: cancel}
		go c.run(ctx, c.running)
	}
	return c.running
}

func (c *listingCache[T]) run(ctx context.Context, attempt *listingAttempt) {
	defer close(attempt.done)
	defer attempt.cancel()
	beganAt := time.Now()
	found, err := c.list(ctx)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = nil
	c.endedAt = time.Now()
	if err != nil {
		c.last.Err = err
		c.faultBeganAt = beganAt
		return
	}
	c.last = Listing[T]{Found: &found, BeganAt: beganAt, At: c.endedAt}
}

// close returns once the cache has stopped using the store.
func (c *listingCache[T]) close() {
	c.mu.Lock()
	c.closed = true
	attempt := c.running
	c.mu.Unlock()
	if attempt != nil {
		attempt.cancel()
		<-attempt.done
	}
}
