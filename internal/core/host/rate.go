package host

import "time"

// rateMemory is about how far back a Rate looks.
const rateMemory = 5 * time.Second

// Rate follows how fast a total grows.
type Rate struct {
	at        Mono
	total     uint64
	perSecond float64
}

// Observe takes in the total as it is now.
func (r *Rate) Observe(now Mono, total uint64) {
	r.perSecond = (r.perSecond*rateMemory.Seconds() + float64(total-r.total)) / (rateMemory + now.Sub(r.at)).Seconds()
	r.at, r.total = now, total
}

// Needs returns how much the total would grow in d.
func (r *Rate) Needs(d time.Duration) float64 { return r.perSecond * d.Seconds() }

// Lasts returns how long n would last, but at most limit.
func (r *Rate) Lasts(n uint64, limit time.Duration) time.Duration {
	if n > 0 && float64(n) >= r.Needs(limit) {
		return limit
	}
	return time.Duration(float64(n) / max(r.perSecond, 1e-9) * float64(time.Second))
}
