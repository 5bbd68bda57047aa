package issue

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/errs"
)

// Counts are running totals.
type Counts struct {
	Issued, Exhaustions, Waits                                               uint64
	Waited                                                                   time.Duration
	Fences, Coasts, StepsBack, StepsForward                                  uint64
	RefusedFenced, RefusedClockBehind, RefusedClockAhead, RefusedLayoutEnded uint64
}

type tally struct {
	// Counters are written while calls read the fields above them.
	_ [64]byte
	// positions plus the cursor's position is the number of IDs issued. Working
	// it out this way spares each call an atomic operation.
	positions atomic.Int64
	// reported keeps Issued from falling while a move is half done.
	reported int64

	exhaustions, waits                      atomic.Uint64
	waited                                  atomic.Int64
	fences, coasts, stepsBack, stepsForward atomic.Uint64
	fenced, behind, ahead, ended            atomic.Uint64
}

// move counts a move of the cursor, if commit makes it. It subtracts before
// and adds after, so that a concurrent reader never counts too many.
func (t *tally) move(from, to cursor, commit func() bool) bool {
	if from.tick == to.tick {
		return commit()
	}
	t.positions.Add(-int64(to.pos))
	if !commit() {
		t.positions.Add(int64(to.pos))
		return false
	}
	t.positions.Add(int64(from.pos))
	if from.full() && from.capacity > 0 {
		t.exhaustions.Add(1)
	}
	return true
}

func (t *tally) refuse(err error) {
	switch cause := errs.Cause(err); {
	case errors.Is(cause, errs.ErrFenced):
		t.fenced.Add(1)
	case errors.Is(cause, errs.ErrClockBehind):
		t.behind.Add(1)
	case errors.Is(cause, errs.ErrClockAhead):
		t.ahead.Add(1)
	case errors.Is(cause, errs.ErrLayoutEnded):
		t.ended.Add(1)
	}
}

// counts needs the issuer's lock.
func (i *Issuer) counts() Counts {
	t := &i.tally
	before := t.positions.Load()
	pos := int64(i.peek().pos)
	t.reported = max(t.reported, min(before, t.positions.Load())+pos)
	return Counts{
		Issued: uint64(t.reported), Exhaustions: t.exhaustions.Load(),
		Waits: t.waits.Load(), Waited: time.Duration(t.waited.Load()),
		Fences: t.fences.Load(), Coasts: t.coasts.Load(),
		StepsBack: t.stepsBack.Load(), StepsForward: t.stepsForward.Load(),
		RefusedFenced: t.fenced.Load(), RefusedClockBehind: t.behind.Load(),
		RefusedClockAhead: t.ahead.Load(), RefusedLayoutEnded: t.ended.Load(),
	}
}
