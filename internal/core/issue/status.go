package issue

import (
	"cmp"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
)

// stallLimit is how long calls may wait for a renewal before the status says so.
const stallLimit = time.Second

// Status is the issuer at one instant.
type Status struct {
	// Err is nil if a call would get an ID, perhaps after a short wait.
	Err      error
	Now      host.Mono
	Era      Era
	Windows  []Window
	Coasting bool
	// Reserve is zero unless it coasts.
	Reserve   Reserve
	Behind    time.Duration
	Borrowing bool
	Counts    Counts
}

// Status takes no ID.
func (i *Issuer) Status() Status {
	i.mu.Lock()
	defer i.mu.Unlock()
	c, now, v := i.decideNow()
	s := Status{
		Err: v.err, Now: now.mono, Era: i.era, Coasting: v.coasting,
		Behind: i.behind(c, now), Borrowing: i.borrows(c, now), Counts: i.counts(),
	}
	if v.windowEnded && (i.trouble != nil || now.mono.Sub(i.inWindowAt) > stallLimit) {
		left := fmt.Errorf("%w: the clock has left the window, and the store has not extended it", errs.ErrFenced)
		s.Err = cmp.Or(v.fenced, i.withTrouble(left))
	}
	for _, l := range i.lanes {
		s.Windows = append(s.Windows, l.Window)
	}
	if from, _ := i.coastsFrom(now); v.coasting {
		s.Reserve = i.reserveAt(c, from, now)
	}
	return s
}

// decideNow returns what a call would be told now. It needs the lock.
func (i *Issuer) decideNow() (cursor, reading, verdict) {
	before := i.clock.read()
	i.dropResumedLanes(before)
	i.enterNextEra(before)
	// Read after the cursor, the clock is not behind it.
	c := i.peek()
	now := i.clock.read()
	return c, now, i.decide(c, now)
}

// Counts returns the running totals.
func (i *Issuer) Counts() Counts {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.counts()
}
