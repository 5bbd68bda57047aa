package client

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/host"
)

const (
	// A server gets one in so many parts of a call's time before another is asked too.
	hedgeShares   = 5
	minHedgeDelay = 5 * time.Millisecond
)

// hedgeDelay is how long a call waits for one server before it asks the next
// as well. A refill serves many callers, so the one with the earliest deadline
// decides, even if it arrives after the refill has begun.
type hedgeDelay struct {
	nanos     atomic.Int64
	shortened host.Signal
}

func newHedgeDelay() *hedgeDelay {
	h := &hedgeDelay{shortened: host.NewSignal()}
	h.nanos.Store(math.MaxInt64)
	return h
}

// fitContext leaves time for other servers before ctx's deadline.
func (h *hedgeDelay) fitContext(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok {
		h.fit(time.Until(deadline))
	}
}

// fit shortens the delay to suit a caller that has so much time left.
func (h *hedgeDelay) fit(left time.Duration) {
	want := int64(max(left/hedgeShares, minHedgeDelay))
	for {
		old := h.nanos.Load()
		if old <= want {
			return
		}
		if h.nanos.CompareAndSwap(old, want) {
			h.shortened.Notify()
			return
		}
	}
}

// after returns the delay once so many servers have timed out. When the shares
// are used up it doubles each time, which bounds the attempts in flight.
func (h *hedgeDelay) after(timeouts int) time.Duration {
	doublings := max(0, timeouts+1-hedgeShares)
	return time.Duration(h.nanos.Load()) << doublings
}
