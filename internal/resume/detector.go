package resume

import (
	"sync"
	"sync/atomic"
	"time"
)

// ForwardLeap is how far the wall clock must leap ahead for a [Detector] to
// count a resume. It is far above [Leap], because a false sign costs a worker or
// a counter's reserve. Time daemons slew what is smaller, or step by a few tenths of a second.
const ForwardLeap = time.Second

// Detector counts resumes. Whoever holds IDs notes the count before it asks
// for them, and uses them only while the count is the same.
// The zero Detector is ready for use.
type Detector struct {
	mu sync.Mutex
	// last is the previous mark, or zero before the first.
	last  Mark
	count uint64
}

// Check compares a new mark with the previous one, and returns it with the count so far.
// It calls read under its lock, so that marks are compared in the order of reading.
func (d *Detector) Check(read func() Mark) (Mark, uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	now := read()
	resumed := now.leapSince(d.last) > ForwardLeap || now.Generation != d.last.Generation
	if resumed && d.last != (Mark{}) {
		d.count++
	}
	d.last = now
	return now, d.count
}

// checkLasts is how far the wall clock may move before both clocks are compared again.
const checkLasts = time.Millisecond

// Clock is the machine's monotonic clock, with a [Detector] that is cheap enough to ask before each ID.
type Clock struct {
	origin   time.Time
	detector Detector

	// mu keeps the results of two checks from being mixed.
	mu sync.Mutex
	// These are the result of the last check.
	wall, mono        atomic.Int64
	generation, count atomic.Uint64
}

// NewClock returns a Clock whose monotonic time counts from origin.
func NewClock(origin time.Time) *Clock { return &Clock{origin: origin} }

// Read returns the monotonic time, to within a millisecond, and the number of resumes so far.
//
// It usually reads only the wall clock. If that has hardly moved since the last
// check, it cannot have leapt, and the monotonic clock has moved by as much.
func (c *Clock) Read() (mono time.Duration, resumes uint64) {
	elapsed := wall() - time.Duration(c.wall.Load())
	if elapsed < 0 || elapsed >= checkLasts || Generation() != c.generation.Load() {
		return c.check()
	}
	return time.Duration(c.mono.Load()) + elapsed, c.count.Load()
}

// Count returns the number of resumes as of the last Read, and reads no clock.
func (c *Clock) Count() uint64 { return c.count.Load() }

func (c *Clock) check() (mono time.Duration, resumes uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, count := c.detector.Check(c.mark)
	// The count goes first, so that whoever finds the check recent also finds its count.
	c.count.Store(count)
	c.mono.Store(int64(now.Mono))
	c.generation.Store(now.Generation)
	c.wall.Store(int64(now.Wall.Truncate(time.Microsecond))) // wall may be no finer.
	return now.Mono, count
}

// mark reads both clocks. A pause between the two readings would look like a
// step, so a reading that took long is made again.
func (c *Clock) mark() (m Mark) {
	for range 3 {
		before := time.Since(c.origin)
		m = markFrom(c.origin)
		if m.Mono-before < Leap {
			break
		}
	}
	return m
}
