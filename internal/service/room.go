package service

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/service/errcode"
)

const (
	maxCounters = 100_000

	// periodLength is the grain in which the use of counters is noted. It is far
	// longer than a call, so a counter that was idle for a whole one has none under way.
	periodLength = 10 * time.Second
	evicted      = -1
)

// room bounds the open counters of all namespaces. Closing one loses the
// numbers in its hand, so none is closed until there is no room for another.
type room struct {
	limit int64
	open  atomic.Int64

	mu sync.Mutex
	// barrenUntil is the first period in which a search can find an idle counter.
	barrenUntil int64
}

// touch notes a use, or reports false if the counter has been evicted.
func (c *openCounter) touch(period int64) bool {
	for {
		if last := c.usedIn.Load(); last == evicted {
			return false
		} else if last >= period || c.usedIn.CompareAndSwap(last, period) {
			return true
		}
	}
}

// take counts one more open counter.
func (r *room) take(s *Service) *errcode.Error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if period := s.period.Load(); r.open.Load() >= r.limit && period >= r.barrenUntil {
		if r.evict(s, period); r.open.Load() >= r.limit {
			r.barrenUntil = period + 1
		}
	}
	if r.open.Load() >= r.limit {
		return errcode.New(errcode.Overloaded, "this server has %d counters in use, which is its limit; use another", r.limit)
	}
	r.open.Add(1)
	return nil
}

// evict closes up to a hundredth of the counters, longest idle first. It closes
// one with numbers in hand only if no other is idle, and never one that is kept warm.
func (r *room) evict(s *Service, period int64) {
	type candidate struct {
		*openCounter
		home   *counters
		name   string
		usedIn int64
	}
	var empty, holding []candidate
	for _, ns := range s.namespaces() {
		for _, found := range ns.counters.open.Range {
			c := found.(*openCounter)
			usedIn := c.usedIn.Load()
			if usedIn >= period-1 {
				continue
			}
			if status := c.Status(); slices.Contains(ns.warm, status.Name) {
				continue
			} else if status.InHand == 0 {
				empty = append(empty, candidate{c, ns.counters, status.Name, usedIn})
			} else {
				holding = append(holding, candidate{c, ns.counters, status.Name, usedIn})
			}
		}
	}
	idle := empty
	if len(idle) == 0 {
		idle = holding
	}
	slices.SortFunc(idle, func(a, b candidate) int { return cmp.Compare(a.usedIn, b.usedIn) })
	for _, c := range idle[:min(len(idle), int(r.limit/100)+1)] {
		if c.openCounter.usedIn.CompareAndSwap(c.usedIn, evicted) {
			c.home.open.CompareAndDelete(c.name, c.openCounter)
			c.Close()
			r.open.Add(-1)
		}
	}
}
