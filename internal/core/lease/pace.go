package lease

import (
	"time"

	"github.com/firnid/firn/internal/core/host"
)

// minPatience gives a store time to connect even under a very short TTL.
const minPatience = 2 * time.Second

// untilFence returns how long the last lane still has its lease, or zero.
func (k *Keeper) untilFence() (left time.Duration) {
	now := k.host.Mono()
	for _, t := range k.claims {
		if t.state != claiming {
			left = max(left, t.fence.Sub(now))
		}
	}
	return left
}

// timeout bounds one request. It and retryPause shrink as the fence nears, so
// that an outage that ends just before it still goes unnoticed.
func (k *Keeper) timeout() time.Duration {
	if left := k.untilFence(); left > 0 {
		return max(left/2, k.cfg.TTL/600)
	}
	if k.started {
		return max(k.cfg.TTL/3, minPatience)
	}
	// A request that is given up loses its place in an overloaded store's queue.
	waited := min(k.host.Mono().Sub(k.progressAt), slowStorePatience)
	return max(k.cfg.TTL/3, minPatience, waited/3)
}

// retryPause is the wait after a failed attempt.
func (k *Keeper) retryPause() time.Duration {
	pause := min(k.cfg.TTL/30, 500*time.Millisecond)
	if left := k.untilFence(); left > 0 {
		pause = min(pause, max(left/4, pause/20))
	} else if k.started && k.failures == 0 {
		pause /= 20 // Calls are waiting, and only the connection may have been at fault.
	}
	return host.Jitter(k.host, pause, 2)
}
