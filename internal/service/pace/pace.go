// Package pace limits rates without a lock. Unlike golang.org/x/time/rate it
// admits a cost above the burst, as debt, so that a large block is not refused
// for ever.
package pace

import (
	"sync/atomic"
	"time"
)

var start = time.Now()

// Limiter counts cost as time: at 1,000 IDs a second, an ID costs a
// millisecond. The zero Limiter has its whole burst.
type Limiter struct {
	paidUntil atomic.Int64 // since start
}

// Take spends cost and returns zero, or returns how long to wait. burst is
// how much can be saved up.
func (l *Limiter) Take(cost, burst time.Duration) (wait time.Duration) {
	return l.take(time.Since(start), cost, burst)
}

func (l *Limiter) take(now, cost, burst time.Duration) time.Duration {
	for {
		old := l.paidUntil.Load()
		from := max(time.Duration(old), now)
		if wait := from + min(cost, burst) - now - burst; wait > 0 {
			return wait
		}
		if l.paidUntil.CompareAndSwap(old, int64(from+cost)) {
			return 0
		}
	}
}

// Refund undoes a Take.
func (l *Limiter) Refund(cost time.Duration) { l.paidUntil.Add(-int64(cost)) }
