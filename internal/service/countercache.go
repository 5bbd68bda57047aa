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

// counterCache bounds the open counters of all namespaces. Closing one loses the
// numbers in its hand, so none is closed until there is no place for another.
type counterCache struct {
	limit int64
	open  atomic.Int64

	mu sync.Mutex
	// nextScan is the first period in which a scan can find an idle counter.
	nextScan int64
}

// touch notes a use, or reports false if the counter has been evicted. A use
// and an eviction both swap usedIn, so only one of them wins a race.
func (c *openCounter) touch(period int64) bool {
	for {
		last := c.usedIn.Load()
		if last == evicted {
			return false
		}
		if last >= period || c.usedIn.CompareAndSwap(last, period) {
			return true
		}
	}
}

// takePlace counts one more open counter.
func (cache *counterCache) takePlace(s *Service) *errcode.Error {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	period := s.period.Load()
	if cache.full() && period >= cache.nextScan {
		cache.evict(s, period)
	}
	if cache.full() {
		cache.nextScan = period + 1
		return errcode.New(errcode.Overloaded,
			"this server has %d counters in use, which is its limit; use another", cache.limit)
	}
	cache.open.Add(1)
	return nil
}

func (cache *counterCache) full() bool { return cache.open.Load() >= cache.limit }

// idleCounter is a candidate for eviction.
type idleCounter struct {
	counter *openCounter
	home    *counters
	name    string
	usedIn  int64
}

// evict closes up to a hundredth of the counters, longest idle first. It closes
// one with numbers in hand only if no other is idle.
func (cache *counterCache) evict(s *Service, period int64) {
	idle, holdingNumbers := idleCounters(s, period)
	if len(idle) == 0 {
		idle = holdingNumbers
	}
	slices.SortFunc(idle, func(a, b idleCounter) int { return cmp.Compare(a.usedIn, b.usedIn) })
	most := int(cache.limit/100) + 1
	for _, c := range idle[:min(len(idle), most)] {
		if !c.counter.usedIn.CompareAndSwap(c.usedIn, evicted) {
			continue // it has just been used
		}
		c.home.open.CompareAndDelete(c.name, c.counter)
		c.counter.Close()
		cache.open.Add(-1)
	}
}

// idleCounters returns those that went unused for a whole period, and are not kept warm.
func idleCounters(s *Service, period int64) (empty, holdingNumbers []idleCounter) {
	for _, ns := range s.namespaces() {
		for key, value := range ns.counters.open.Range {
			c := idleCounter{counter: value.(*openCounter), home: ns.counters, name: key.(string)}
			c.usedIn = c.counter.usedIn.Load()
			switch {
			case c.usedIn >= period-1, slices.Contains(ns.warm, c.name):
			case c.counter.Status().InHand == 0:
				empty = append(empty, c)
			default:
				holdingNumbers = append(holdingNumbers, c)
			}
		}
	}
	return empty, holdingNumbers
}
