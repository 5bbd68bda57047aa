package issue

import (
	"time"

	"github.com/firnid/firn/internal/core/layout"
)

// catchUpLimit is how old a tick may be and still be taken in turn.
const catchUpLimit = 10 * time.Millisecond

// cursor is the place of the next ID. It only ever moves forward.
type cursor struct {
	tick layout.Tick
	// pos counts through the sequence of the lowest lane, then the next lane's.
	// At capacity or above, the tick is used up.
	pos, capacity uint64
	// catchUp marks a tick that was taken in turn after a full one.
	catchUp bool
}

func (c cursor) full() bool { return c.pos >= c.capacity }

// lifetime is how long after its start a tick may go on being used.
func lifetime(l *layout.Layout, catchUp bool) time.Duration {
	if catchUp {
		return max(l.TickLength(), catchUpLimit)
	}
	return l.TickLength()
}

// advance returns the cursor from which to issue at the time wall. It reports
// false if the tick is used up and the clock has not yet left it.
func (c cursor) advance(l *layout.Layout, wall nanos, random func() uint64) (cursor, bool) {
	age := wall.sub(nanosOf(l.Start(c.tick)))
	switch {
	case !c.full() && age < lifetime(l, c.catchUp):
		return c, true
	case age < l.TickLength():
		return c, false
	case c.full() && age-l.TickLength() < lifetime(l, true):
		// Sleeps overrun. Jumping to the present would lose a tenth of the ticks.
		return cursor{tick: c.tick + 1, capacity: c.capacity, catchUp: true}, true
	}
	return cursor{tick: l.TickAt(wall.millis()), pos: randomStart(l, random), capacity: c.capacity}, true
}

// randomStart picks a start in the lowest quarter of the sequence, so that the low
// bits vary at low rates, where most IDs are the first of their tick.
func randomStart(l *layout.Layout, random func() uint64) uint64 {
	return random() & uint64(l.Sequences()-1) >> 2
}
