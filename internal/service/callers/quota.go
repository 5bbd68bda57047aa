package callers

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// quota is an allowance for each period, of which one period's worth can be
// saved up. A nil quota has no limit.
type quota struct {
	perPeriod int
	mu        sync.Mutex // makes a look at the limiter and a charge one step
	limiter   *rate.Limiter
}

func newQuota(perPeriod int, period time.Duration) *quota {
	if perPeriod == 0 {
		return nil
	}
	perSecond := rate.Limit(float64(perPeriod) / period.Seconds())
	return &quota{perPeriod: perPeriod, limiter: rate.NewLimiter(perSecond, perPeriod)}
}

// spend charges n and returns zero, or returns how long to wait. More than can
// be saved up passes when the quota is full, and leaves a debt. It would
// otherwise be refused for ever.
func (q *quota) spend(now time.Time, n int) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	missing := float64(min(n, q.perPeriod)) - q.limiter.TokensAt(now)
	wait := time.Duration(missing / float64(q.limiter.Limit()) * float64(time.Second))
	if wait > 0 {
		return wait
	}
	if n > q.perPeriod { // a limiter takes no more than its burst
		q.limiter.SetBurstAt(now, n)
		defer q.limiter.SetBurstAt(now, q.perPeriod)
	}
	q.limiter.ReserveN(now, n)
	return 0
}

// refund undoes spend.
func (q *quota) refund(now time.Time, n int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.limiter.ReserveN(now, -n)
}
