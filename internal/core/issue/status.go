package issue

import (
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
)

// stallLimit is how long calls may wait for a renewal before the status says so.
const stallLimit = time.Second

// Status is the issuer at one instant.
type Status struct {
	// Err is nil if a call would get an ID, perhaps after a short wait.
	Err       error
	Now       host.Mono
	Layout    layout.Layout
	Floor     int64
	Leases    []Lease
	Behind    time.Duration
	Borrowing bool
	Counts    Counts
}

// Status reserves nothing.
func (i *Issuer) Status() Status {
	i.mu.Lock()
	defer i.mu.Unlock()
	c := i.peek()
	now := i.clock.read()
	v := i.decide(c, now)
	s := Status{
		Err: v.err, Now: now.mono, Layout: i.layout, Floor: i.floor,
		Behind: i.behind(c, now), Borrowing: i.borrows(c, now), Counts: i.counts(),
	}
	if v.windowEnded && (i.trouble != nil || now.mono.Sub(i.inWindowAt) > stallLimit) {
		s.Err = i.withTrouble(fmt.Errorf("%w: the clock has left the window, and the store has not extended it", errs.ErrFenced))
	}
	for _, l := range i.lanes {
		s.Leases = append(s.Leases, Lease{l.worker, l.start, l.ceiling, l.fence})
	}
	return s
}
