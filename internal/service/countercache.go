package service

import (
	"cmp"
	"math"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/firnid/firn/internal/service/errcode"
)

const (
	// leastOpenCounters has room for a key of each of 10,000 merchants.
	leastOpenCounters = 12_000
	// bytesPerCounter is what an open counter takes, about 6 kB, with room for its garbage and the rest of the server.
	bytesPerCounter = 25_000

	evicted = -1
)

// openCounterLimit rises with GOMEMLIMIT, where that is set.
func openCounterLimit() int64 {
	memory := debug.SetMemoryLimit(-1)
	if memory == math.MaxInt64 {
		return leastOpenCounters
	}
	return max(leastOpenCounters, memory/bytesPerCounter)
}

// counterCache bounds the open counters of all namespaces. Closing one loses the
// numbers in its hand, so none is closed until there is no place for another.
type counterCache struct {
	limit int64
	open  atomic.Int64
	// clock counts the openings, and so orders the uses of counters as finely as eviction needs.
	clock atomic.Int64

	mu sync.Mutex
}

// acquire begins a call, or reports false if the counter has been evicted. A call
// and an eviction both swap calls, so only one of them wins a race.
func (c *openCounter) acquire(now int64) bool {
	for {
		calls := c.calls.Load()
		if calls == evicted {
			return false
		}
		if c.calls.CompareAndSwap(calls, calls+1) {
			c.usedAt.Store(now)
			return true
		}
	}
}

// release ends a call.
func (c *openCounter) release() { c.calls.Add(-1) }

// takePlace counts one more open counter.
func (cache *counterCache) takePlace(s *Service) *errcode.Error {
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if cache.full() {
		cache.evict(s)
	}
	if cache.full() {
		return errcode.New(errcode.Overloaded,
			"this server has %d counters in use, which is its limit; try again, or use another", cache.limit)
	}
	cache.open.Add(1)
	cache.clock.Add(1)
	return nil
}

func (cache *counterCache) full() bool { return cache.open.Load() >= cache.limit }

// idleCounter is a candidate for eviction.
type idleCounter struct {
	counter *openCounter
	home    *counters
	name    string
	usedAt  int64
	inHand  uint64
}

// evict closes a twentieth of the counters, so that one scan serves many openings. Of the half that has been idle
// for longest, it takes those that leave the smallest gaps.
func (cache *counterCache) evict(s *Service) {
	idle := idleCounters(s)
	slices.SortFunc(idle, func(a, b idleCounter) int { return cmp.Compare(a.usedAt, b.usedAt) })
	idle = idle[:(len(idle)+1)/2]
	for i := range idle {
		idle[i].inHand = idle[i].counter.Status().InHand
	}
	slices.SortStableFunc(idle, func(a, b idleCounter) int { return cmp.Compare(a.inHand, b.inHand) })

	most := int(cache.limit/20) + 1
	for _, c := range idle[:min(len(idle), most)] {
		if !c.counter.calls.CompareAndSwap(0, evicted) {
			continue // A call has just begun.
		}
		c.home.open.CompareAndDelete(c.name, c.counter)
		c.counter.Close()
		cache.open.Add(-1)
	}
}

// idleCounters returns those that have no call under way, and are not kept warm.
func idleCounters(s *Service) (idle []idleCounter) {
	for _, ns := range s.namespaces() {
		for key, value := range ns.counters.open.Range {
			c, name := value.(*openCounter), key.(string)
			if c.calls.Load() == 0 && !slices.Contains(ns.warm, name) {
				idle = append(idle, idleCounter{counter: c, home: ns.counters, name: name, usedAt: c.usedAt.Load()})
			}
		}
	}
	return idle
}
