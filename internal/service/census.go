package service

import (
	"context"
	"sync"
	"time"

	"github.com/firnid/firn"
)

const listingTimeout = 10 * time.Second

// census keeps the last listing of something in the store. However many ask,
// at most one listing is under way.
type census[T any] struct {
	list func(context.Context) (T, error)

	mu         sync.Mutex
	last       Listing[T]
	asOf       time.Time          // when the last good attempt began
	failedAsOf time.Time          // when the last failed one did
	endedAt    time.Time          // of the last attempt
	done       chan struct{}      // of the last attempt; nil before the first
	cancel     context.CancelFunc // not nil while an attempt is under way
	closed     bool
}

// Listing is the last good view of something in the store.
type Listing[T any] struct {
	Found *T // nil if there never was one
	At    time.Time
	Err   error // why there is no newer one
}

// get returns the last listing. If that is older than maxAge it starts
// another, and waits up to patience for it.
func (c *census[T]) get(ctx context.Context, maxAge, patience time.Duration) Listing[T] {
	if done := c.refresh(maxAge); done != nil && patience > 0 {
		select {
		case <-done:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
	return c.latest()
}

func (c *census[T]) latest() Listing[T] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

// since returns a listing that began at t or later, and so has every earlier change.
func (c *census[T]) since(ctx context.Context, t time.Time) (found T, _ error) {
	for asked := time.Now(); ; {
		c.mu.Lock()
		last, good, failed := c.last, c.asOf, c.failedAsOf
		c.mu.Unlock()
		switch {
		case !good.Before(t):
			return *last.Found, nil
		case !failed.Before(asked):
			return found, last.Err
		}
		done := c.refresh(0)
		if done == nil {
			return found, firn.ErrClosed
		}
		select {
		case <-done:
		case <-ctx.Done():
			return found, ctx.Err()
		}
	}
}

// refresh returns nil unless a listing is under way.
func (c *census[T]) refresh(maxAge time.Duration) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.cancel != nil:
		return c.done
	case c.closed || time.Since(c.endedAt) < maxAge:
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), listingTimeout)
	done := make(chan struct{})
	c.done, c.cancel = done, cancel
	go func() {
		defer close(done)
		defer cancel()
		began := time.Now()
		found, err := c.list(ctx)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cancel, c.endedAt, c.last.Err = nil, time.Now(), err
		if err == nil {
			c.last.Found, c.last.At, c.asOf = &found, c.endedAt, began
		} else {
			c.failedAsOf = began
		}
	}()
	return done
}

// close returns once the census has stopped using the store.
func (c *census[T]) close() {
	c.mu.Lock()
	c.closed = true
	cancel, done := c.cancel, c.done
	c.mu.Unlock()
	if cancel != nil {
		cancel()
		<-done
	}
}
