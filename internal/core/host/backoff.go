package host

import (
	"context"
	"time"
)

// Backoff spaces attempts out. Its pause doubles from First up to Limit.
type Backoff struct {
	// First is a millisecond if it is zero.
	First, Limit time.Duration
	last         time.Duration
}

// Next returns the next pause, shortened at random so that rivals drift apart.
func (b *Backoff) Next(h Host) time.Duration {
	b.last = max(min(2*b.last, b.Limit), b.First, time.Millisecond)
	return Jitter(h, b.last, 2)
}

// Wait sleeps for the next pause, or returns ctx's error.
func (b *Backoff) Wait(ctx context.Context, h Host) error {
	_, err := h.Wait(ctx, nil, b.Next(h))
	return err
}

// Reset starts again from First.
func (b *Backoff) Reset() { b.last = 0 }
