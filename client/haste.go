package client

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/host"
)

const (
	// A server gets this share of a call's time before another is asked too.
	patienceShare = 5
	leastPatience = 5 * time.Millisecond
)

// haste is how long a call waits for one server. A fetch that serves many
// callers goes by the one with the least time, even if it has begun.
type haste struct {
	patience atomic.Int64
	changed  host.Signal
}

func newHaste() *haste {
	h := &haste{changed: host.NewSignal()}
	h.patience.Store(math.MaxInt64)
	return h
}

// suit leaves time for other servers before ctx's deadline.
func (h *haste) suit(ctx context.Context) {
	if deadline, ok := ctx.Deadline(); ok {
		h.within(time.Until(deadline))
	}
}

func (h *haste) within(left time.Duration) {
	want := int64(max(left/patienceShare, leastPatience))
	for old := h.patience.Load(); want < old; old = h.patience.Load() {
		if h.patience.CompareAndSwap(old, want) {
			h.changed.Notify()
		}
	}
}

// after returns the patience once so many servers have kept silent. Past a
// call's share of them it grows, which bounds the attempts in flight.
func (h *haste) after(silences int) time.Duration {
	return time.Duration(h.patience.Load()) << max(0, silences+1-patienceShare)
}
