package main

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/firnid/firn"
)

// tally follows the calls of one process or client, and passes their IDs to the ledgers.
type tally struct {
	name string
	rig  *rig
	// excused says that its calls may fail, and are left out of the run's counts.
	excused bool

	mu sync.Mutex
	counts
	// history has each call that got Snowflake IDs.
	history []sample
}

type counts struct {
	calls, failed, failedStarts, falls int
	// served counts the calls of each kind that succeeded.
	served [other + 1]int
	// troubled is when the last call began that failed or coasted.
	troubled time.Time
	// failure is the first one's message.
	failure string
}

type sample struct {
	began    time.Time
	id       firn.ID
	coasting bool
}

func (t *tally) tell(c call) {
	switch c.Kind {
	case snowflakes:
		t.rig.ids.add(t, c.Runs)
	case numbers:
		t.rig.numbers.add(t, c.Runs)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.rig.ctx.Err() != nil:
		return // The run is over, and its stores are being taken away.
	case c.Kind == starting:
		t.failedStarts++
		return
	case c.Err != "":
		t.failed, t.failure = t.failed+1, cmp.Or(t.failure, c.Began.Format("15:04:05.000 ")+c.Err)
	default:
		if t.served[c.Kind]++; c.Kind == snowflakes {
			t.history = append(t.history, sample{c.Began, firn.ID(c.Runs[0].First), c.Coasting})
		}
	}
	if t.calls++; c.Err != "" || c.Coasting {
		t.troubled = c.Began
	}
}

// rising returns a tell for one life of one generator, whose IDs must rise.
func (t *tally) rising(tell func(call)) func(call) {
	var last int64
	return func(c call) {
		if c.Kind == snowflakes {
			for _, r := range c.Runs {
				if r.First <= last {
					t.mu.Lock()
					t.falls++
					t.mu.Unlock()
				}
				last = r.Last
			}
		}
		tell(c)
	}
}

func (t *tally) count() counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts
}

// since returns the calls that began after a time and got Snowflake IDs.
func (t *tally) since(at time.Time) []sample {
	t.mu.Lock()
	defer t.mu.Unlock()
	first := len(t.history)
	for first > 0 && t.history[first-1].began.After(at) {
		first--
	}
	return slices.Clone(t.history[first:])
}

// latest returns the last call that got Snowflake IDs, or the zero sample.
func (t *tally) latest() sample {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.history) == 0 {
		return sample{}
	}
	return t.history[len(t.history)-1]
}
