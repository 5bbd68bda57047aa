package lease

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
)

// longIdle is when a worker's node is taken not to be coming back. Using such
// workers before new ones keeps the listing short.
const longIdle = 10 * time.Minute

// choice is the workers that may be claimed, in tiers from best to worst. It
// reads no clock and does no I/O.
type choice struct {
	allowed Range
	// own is sorted with the node's latest worker first.
	own, idle, other []Worker
	// recorded lists, in order, the allowed workers that are not new.
	recorded []int

	held, cooling, unreadable int
	// nextFree is the earliest time at which another worker may come free.
	nextFree layout.Millis
}

func newChoice(workers []Worker, allowed Range, node string, now layout.Millis, maxWait time.Duration) *choice {
	c := &choice{allowed: allowed, nextFree: layout.MaxMillis}
	for _, w := range workers {
		if !allowed.has(w.Number) {
			continue
		}
		c.recorded = append(c.recorded, w.Number)
		switch {
		case w.Err != nil:
			c.unreadable++
		case w.Held:
			c.held++
			c.nextFree = min(c.nextFree, w.Ceiling)
		case !w.free(now, maxWait):
			c.cooling++
			c.nextFree = min(c.nextFree, w.Ceiling.Add(-maxWait))
		case w.Node == node:
			c.own = append(c.own, w)
		case now.Sub(w.Ceiling) >= longIdle:
			c.idle = append(c.idle, w)
		default:
			c.other = append(c.other, w)
		}
	}
	slices.SortStableFunc(c.own, func(a, b Worker) int { return cmp.Compare(b.Written, a.Written) })
	return c
}

func (w Worker) free(now layout.Millis, maxWait time.Duration) bool {
	return w.Err == nil && !w.Held && w.Ceiling.Sub(now) <= maxWait
}

// pick removes a worker from the choice. Each claim lost so far widens the
// draw to more tiers, so that many starters do not keep meeting on a few records.
func (c *choice) pick(random uint64, losses int) (Worker, bool) {
	if losses == 0 && len(c.own) > 0 {
		return remove(&c.own, 0), true
	}
	fresh := c.allowed.size() - len(c.recorded)
	pool := 0
	for _, tier := range []int{len(c.own), len(c.idle), fresh, len(c.other)} {
		if pool < 1<<min(4*losses, 20) {
			pool += tier
		}
	}
	if pool == 0 {
		return Worker{}, false
	}
	at := int(random % uint64(pool))
	if at < len(c.own) {
		return remove(&c.own, at), true
	}
	if at -= len(c.own); at < len(c.idle) {
		return remove(&c.idle, at), true
	}
	if at -= len(c.idle); at < fresh {
		return c.takeNew(at), true
	}
	return remove(&c.other, at-fresh), true
}

// takeNew returns the nth worker that has no record, without walking the
// range, which can be a billion long.
func (c *choice) takeNew(nth int) Worker {
	number, at := c.allowed.First+nth, 0
	for ; at < len(c.recorded) && c.recorded[at] <= number; at++ {
		number++
	}
	c.recorded = slices.Insert(c.recorded, at, number)
	w := Worker{Number: number}
	w.Ceiling = layout.MinMillis
	return w
}

func remove(workers *[]Worker, at int) Worker {
	w := (*workers)[at]
	*workers = slices.Delete(*workers, at, at+1)
	return w
}

// noneFree explains an empty choice.
func (c *choice) noneFree(now layout.Millis) error {
	state := fmt.Sprintf("%d of %d workers are held", c.held, c.allowed.size())
	if c.cooling > 0 {
		state += fmt.Sprintf(", %d have a ceiling ahead of this clock", c.cooling)
	}
	if c.unreadable > 0 {
		state += fmt.Sprintf(", %d have an unreadable record", c.unreadable)
	}
	if c.nextFree != layout.MaxMillis {
		state += fmt.Sprintf("; the next may come free in %v", max(0, c.nextFree.Sub(now)))
	}
	return fmt.Errorf("%w: %s; a shorter TTL frees a crashed holder's worker sooner, and a larger worker range or the wide layout has more",
		errs.ErrNoWorker, state)
}
