package issue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
)

const (
	watchInterval = 100 * time.Millisecond
	// countedStep and loggedStep keep the small corrections of NTP out of the
	// counts and the log.
	countedStep = 10 * time.Millisecond
	loggedStep  = 500 * time.Millisecond
	endingSoon  = 365 * 24 * time.Hour
)

// Watch follows the wall clock and raises alerts, until ctx ends.
func (i *Issuer) Watch(ctx context.Context) {
	var warnedOf layout.Layout
	for {
		i.followClock()

		i.mu.Lock()
		c, now, v := i.decideNow()
		s := i.span.Load()
		if v.err != nil || s.borrowed != i.borrows(c, now) || s.coasting != v.coasting {
			i.seal()
		}
		if v.fenced != nil {
			i.claimWaits++
		}
		i.raiseHighWater(now)
		i.noteCondition(v, now)
		i.watchReserve(now)
		l := i.era.Layout
		i.mu.Unlock()

		left := l.End().Sub(now.wall.millis())
		if left > 0 && left < endingSoon && l != warnedOf {
			warnedOf = l
			i.opt.Alert(alert.Event{Kind: alert.LayoutEnding, Worker: alert.NoWorker,
				Message: fmt.Sprintf("the layout ends at %v; move to one that lasts longer", l.End())})
		}
		if _, err := i.opt.Host.Wait(ctx, nil, watchInterval); err != nil {
			return
		}
	}
}

func (i *Issuer) followClock() {
	step := i.clock.follow()
	switch {
	case step >= countedStep:
		i.tally.stepsForward.Add(1)
		i.opt.Renew.Notify()
	case step <= -countedStep:
		i.tally.stepsBack.Add(1)
	}
	if step.Abs() >= loggedStep {
		i.opt.Logger.Warn("the wall clock stepped", "by", step.Round(time.Millisecond))
	}
}

// raiseHighWater ignores a time beyond every window, so that a clock that leaps
// ahead and is set right again leaves no trace.
func (i *Issuer) raiseHighWater(now reading) {
	wall := now.wall.millis()
	inWindow := func(l *lane) bool { return wall <= l.Ceiling }
	if int64(now.wall) > i.highWater.Load() && slices.ContainsFunc(i.lanes, inWindow) {
		i.highWater.Store(int64(now.wall))
	}
}

// noteCondition notes the generator's condition, and raises an alert if it has changed.
func (i *Issuer) noteCondition(v verdict, now reading) {
	c := i.peek()
	i.borrowing = i.borrows(c, now)
	if v.windowEnded {
		return
	}
	i.inWindowAt = now.mono
	var condition alert.EventKind
	switch cause := errs.Cause(v.err); {
	case errors.Is(cause, errs.ErrClosed):
		return
	case errors.Is(cause, errs.ErrFenced):
		condition = alert.Fenced
	case errors.Is(cause, errs.ErrClockBehind):
		condition = alert.ClockBehind
	case errors.Is(cause, errs.ErrClockAhead):
		condition = alert.ClockAhead
	case errors.Is(cause, errs.ErrLayoutEnded):
		condition = alert.LayoutEnded
	case v.coasting:
		condition = alert.Coasting
	case i.borrowing:
		condition = alert.Borrowing
	}
	if condition == i.condition {
		return
	}
	event := alert.Event{Kind: condition, Worker: alert.NoWorker, Err: v.err}
	switch condition {
	case "":
		event.Kind, event.Message = alert.Recovered, fmt.Sprintf("issuing normally again after %s", i.condition)
	case alert.Borrowing:
		event.Message = fmt.Sprintf("the clock is %v behind, "+
			"and IDs carry logical time until it catches up; fix the clock", i.behind(c, now))
	case alert.Coasting:
		from, _ := i.coastsFrom(now)
		event.Message = fmt.Sprintf("the store has not renewed the window, "+
			"so the time in IDs stands near %v while its last %d IDs are used up; bring the store back",
			from, i.reserveAt(c, from, now).IDs)
		i.tally.coasts.Add(1)
	default:
		event.Message = v.err.Error()
	}
	i.condition = condition
	if condition == alert.Fenced {
		i.tally.fences.Add(1)
	}
	i.opt.Alert(event)
}
