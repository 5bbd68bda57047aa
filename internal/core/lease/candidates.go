package lease

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
)

// longIdle is when a worker's node is taken not to be coming back. Using such
// workers before new ones keeps the listing short.
const longIdle = 10 * time.Minute

// candidates are the workers that may be claimed, in tiers from best to worst. Their
// methods read no clock and do no I/O.
type candidates struct {
	// own is sorted with the node's latest worker first.
	own, idle, other []replica.Worker
	// fresh has, in order, the runs of allowed workers that have no record.
	fresh layout.Ranges

	usable, held, cooling, unreadable, reserved int
	// nextFree is the earliest time at which another worker may come free.
	nextFree layout.Millis
}

// openWorkers returns those of a range that every one of terms allows, and how many they reserve.
func openWorkers(
	allowed layout.Range, terms []record.Term, now layout.Millis, maxWait time.Duration,
) (open layout.Ranges, reserved int) {
	for _, term := range terms {
		allowed.Last = min(allowed.Last, term.Layout.Workers()-1)
	}
	open = open.With(allowed)
	for _, term := range terms {
		for _, r := range term.Reservations {
			if r.Ended == 0 || r.Ended.Sub(now) > maxWait {
				open = open.Without(r.Workers)
			}
		}
	}
	return open, max(0, allowed.Size()) - open.Size()
}

// newCandidates offers the open workers. Any of them that has a record is among workers.
func newCandidates(
	workers []replica.Worker, open layout.Ranges, node string, now layout.Millis, maxWait time.Duration,
) *candidates {
	c := &candidates{usable: open.Size(), nextFree: layout.MaxMillis}
	byNumber := func(w replica.Worker, number int) int { return w.Number - number }
	// This walks the records, and never the range, which can be a billion long.
	for _, run := range open {
		at, _ := slices.BinarySearchFunc(workers, run.First, byNumber)
		for _, w := range workers[at:] {
			if w.Number > run.Last {
				break
			}
			c.fresh = c.fresh.With(layout.Range{First: run.First, Last: w.Number - 1})
			run.First = w.Number + 1
			c.add(w, node, now, maxWait)
		}
		c.fresh = c.fresh.With(run)
	}
	slices.SortStableFunc(c.own, func(a, b replica.Worker) int { return cmp.Compare(b.Written, a.Written) })
	return c
}

// add puts a worker in its tier, or counts why it cannot be claimed.
func (c *candidates) add(w replica.Worker, node string, now layout.Millis, maxWait time.Duration) {
	switch {
	case w.Err != nil:
		c.unreadable++
	case w.Held:
		c.held++
		c.nextFree = min(c.nextFree, w.Ceiling)
	case !isFree(w, now, maxWait):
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

// ready returns the candidates that can issue at once: neither their ceilings nor their reservations end after now.
func (c *candidates) ready(terms []record.Term, now layout.Millis) *candidates {
	ready := *c
	var reserved layout.Ranges
	for _, term := range terms {
		for _, r := range term.Reservations {
			if r.Ended > now {
				reserved = append(reserved, r.Workers)
				ready.fresh = ready.fresh.Without(r.Workers)
			}
		}
	}
	mustWait := func(w replica.Worker) bool {
		return w.Ceiling > now || slices.ContainsFunc(reserved, func(r layout.Range) bool { return r.Has(w.Number) })
	}
	ready.own = slices.DeleteFunc(slices.Clone(c.own), mustWait)
	ready.idle = slices.DeleteFunc(slices.Clone(c.idle), mustWait)
	ready.other = slices.DeleteFunc(slices.Clone(c.other), mustWait)
	return &ready
}

func isFree(w replica.Worker, now layout.Millis, maxWait time.Duration) bool {
	return w.Err == nil && !w.Held && w.Ceiling.Sub(now) <= maxWait
}

// free counts the workers left to choose from.
func (c *candidates) free() int { return len(c.own) + len(c.idle) + c.fresh.Size() + len(c.other) }

// chooseWorker removes one of the candidates. Each claim lost so far widens the
// draw to more tiers, so that many starters do not keep meeting on a few records.
// A worker that has no record comes without copies.
func (c *candidates) chooseWorker(random uint64, losses int) (replica.Worker, bool) {
	if losses == 0 && len(c.own) > 0 {
		return remove(&c.own, 0), true
	}
	fresh, pool := c.fresh.Size(), 0
	for _, tier := range []int{len(c.own), len(c.idle), fresh, len(c.other)} {
		if pool < 1<<min(4*losses, 20) {
			pool += tier
		}
	}
	if pool == 0 {
		return replica.Worker{}, false
	}
	at := int(random % uint64(pool))
	if at < len(c.own) {
		return remove(&c.own, at), true
	}
	at -= len(c.own)
	if at < len(c.idle) {
		return remove(&c.idle, at), true
	}
	at -= len(c.idle)
	if at < fresh {
		number := c.fresh.Nth(at)
		c.fresh = c.fresh.Without(layout.Range{First: number, Last: number})
		return replica.Worker{Worker: replica.Unused, Number: number}, true
	}
	return remove(&c.other, at-fresh), true
}

func remove(workers *[]replica.Worker, at int) replica.Worker {
	w := (*workers)[at]
	*workers = slices.Delete(*workers, at, at+1)
	return w
}

// noneFree explains why there is no candidate.
func (c *candidates) noneFree(now layout.Millis) error {
	state := fmt.Sprintf("%d of %d workers are held", c.held, c.usable+c.reserved)
	if c.reserved > 0 {
		state += fmt.Sprintf(", %d are reserved", c.reserved)
	}
	if c.cooling > 0 {
		state += fmt.Sprintf(", %d have a ceiling ahead of this clock", c.cooling)
	}
	if c.unreadable > 0 {
		state += fmt.Sprintf(", %d have an unreadable record", c.unreadable)
	}
	if c.nextFree != layout.MaxMillis {
		state += fmt.Sprintf("; the next may come free in %v", max(0, c.nextFree.Sub(now)))
	}
	return fmt.Errorf("%w: %s; a shorter TTL frees a crashed holder's worker sooner, "+
		"and a larger worker range or the wide layout has more",
		errs.ErrNoWorker, state)
}
