package service

import (
	"context"
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
)

const listingTimeout = 10 * time.Second

// census lists the namespace's workers for the status page and the metrics.
// However many ask, at most one listing is under way.
type census struct {
	store     store.Store
	namespace string

	mu      sync.Mutex
	last    Listing
	endedAt time.Time          // of the last attempt
	done    chan struct{}      // of the last attempt; nil before the first
	cancel  context.CancelFunc // not nil while an attempt is under way
	closed  bool
}

// Listing is the last good view of the namespace.
type Listing struct {
	Namespace *firn.Namespace // nil if there never was one
	At        time.Time
	Err       error // why there is no newer one
}

// get returns the last listing. If that is older than maxAge it starts
// another, and waits up to patience for it.
func (c *census) get(ctx context.Context, maxAge, patience time.Duration) Listing {
	if done := c.refresh(maxAge); done != nil {
		select {
		case <-done:
		case <-time.After(patience):
		case <-ctx.Done():
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.last
}

func (c *census) refresh(maxAge time.Duration) <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || c.cancel != nil || time.Since(c.endedAt) < maxAge {
		return c.done
	}
	ctx, cancel := context.WithTimeout(context.Background(), listingTimeout)
	done := make(chan struct{})
	c.done, c.cancel = done, cancel
	go func() {
		defer close(done)
		defer cancel()
		ns, err := firn.Inspect(ctx, c.store, c.namespace)
		c.mu.Lock()
		defer c.mu.Unlock()
		c.cancel, c.endedAt, c.last.Err = nil, time.Now(), err
		if err == nil {
			c.last.Namespace, c.last.At = &ns, c.endedAt
		}
	}()
	return done
}

// close returns once the census has stopped using the store.
func (c *census) close() {
	c.mu.Lock()
	c.closed = true
	cancel, done := c.cancel, c.done
	c.mu.Unlock()
	if cancel != nil {
		cancel()
		<-done
	}
}
