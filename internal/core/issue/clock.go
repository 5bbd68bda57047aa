package issue

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
)

// nanos is a wall-clock time in Unix nanoseconds.
type nanos int64

// Wall readings are clamped to these, about 1954 and 2242, so that the
// difference of any two fits an int64.
const (
	earliest layout.Millis = -5e11
	latest   layout.Millis = 86e11
)

func nanosOf(m layout.Millis) nanos { return nanos(max(earliest, min(latest, m))) * 1e6 }

func (n nanos) millis() layout.Millis {
	if n < 0 {
		n -= 1e6 - 1
	}
	return layout.Millis(n / 1e6)
}

func (n nanos) sub(earlier nanos) time.Duration { return time.Duration(n - earlier) }

// CheckClock reports why no ID of a layout can carry the time now, if none can.
func CheckClock(l layout.Layout, now layout.Millis) error {
	switch err := l.Covers(now); {
	case err != nil:
		return err
	case now <= earliest:
		return fmt.Errorf("%w: it reads %v or earlier; fix the clock", errs.ErrClockBehind, earliest)
	case now >= latest:
		return fmt.Errorf("%w: it reads %v or later; fix the clock", errs.ErrClockAhead, latest)
	}
	return nil
}

// reading is one instant on both clocks.
type reading struct {
	mono host.Mono
	wall nanos
	// resumes is the host's count.
	resumes uint64
}

// clock tells the wall time for the price of a monotonic reading, by adding
// an anchor that the watcher keeps true.
type clock struct {
	// system is the host when that is the real machine, which spares the
	// issuing path a call through the interface.
	system *host.System
	anchor atomic.Int64
	host   host.Host
	// exact reads the wall clock on every call instead.
	exact bool
}

func (c *clock) init(h host.Host, exact bool) {
	c.host, c.exact = h, exact
	if !exact {
		c.system, _ = h.(*host.System)
	}
	offset, _ := c.measure()
	c.anchor.Store(offset)
}

func (c *clock) read() reading {
	resumes := c.host.Resumes()
	mono := c.host.Mono()
	if c.exact {
		return reading{mono, c.wall(), resumes}
	}
	return reading{mono, nanos(int64(mono) + c.anchor.Load()), resumes}
}

func (c *clock) wall() nanos {
	t := c.host.Wall()
	if m := layout.At(t); m <= earliest || m >= latest {
		return nanosOf(m)
	}
	return nanos(t.UnixNano())
}

// measure returns the wall clock's offset from the monotonic one, and how far
// off that can be. A pause between the readings must not pass for a step, so
// a wide measurement is taken again.
func (c *clock) measure() (offset int64, blur time.Duration) {
	for range 3 {
		before := c.host.Mono()
		wall := c.wall()
		after := c.host.Mono()
		// Counting from the later reading errs towards the past.
		offset, blur = int64(wall)-int64(after), after.Sub(before)
		if blur <= anchorSlack {
			break
		}
	}
	return offset, blur
}

// anchorSlack is how far the anchor may be off before it is moved.
const anchorSlack = 100 * time.Microsecond

// follow moves the anchor if the wall clock has stepped, and returns the step.
func (c *clock) follow() time.Duration {
	anchor := c.anchor.Load()
	offset, blur := c.measure()
	step := time.Duration(offset - anchor)
	if step.Abs() <= anchorSlack+blur || !c.anchor.CompareAndSwap(anchor, offset) {
		return 0
	}
	return step
}
