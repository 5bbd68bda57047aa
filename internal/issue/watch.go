package issue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/fault"
	"github.com/firnid/firn/internal/host"
	"github.com/firnid/firn/internal/layout"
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
		c := i.peek()
		now := i.clock.read()
		v := i.decide(c, now)
		if v.err != nil || i.span.Load().borrowed != i.borrows(c, now) {
			i.seal()
		}
		i.raiseMark(now)
		alert, changed := i.observe(v, now)
		l := i.layout
		i.mu.Unlock()

		if changed {
			i.opt.Alert(alert)
		}
		if left := l.End().Sub(now.wall.millis()); left > 0 && left < endingSoon && l != warnedOf {
			warnedOf = l
			i.opt.Alert(fault.Alert{Kind: fault.LayoutEnding, Worker: fault.NoWorker,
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

// raiseMark ignores a time beyond every window, so that a clock that leaps
// ahead and is set right again leaves no trace.
func (i *Issuer) raiseMark(now reading) {
	wall := now.wall.millis()
	if int64(now.wall) > i.mark.Load() && slices.ContainsFunc(i.lanes, func(l *lane) bool { return wall <= l.ceiling }) {
		i.mark.Store(int64(now.wall))
	}
}

// observe notes the generator's condition, and returns an alert if it has changed.
func (i *Issuer) observe(v verdict, now reading) (fault.Alert, bool) {
	c := i.peek()
	i.borrowing = i.borrows(c, now)
	var condition fault.Kind
	switch cause := fault.Cause(v.err); {
	case errors.Is(cause, fault.ErrClosed), v.windowEnded:
		return fault.Alert{}, false
	case errors.Is(cause, fault.ErrFenced):
		condition = fault.Fenced
	case errors.Is(cause, fault.ErrClockBehind):
		condition = fault.ClockBehind
	case errors.Is(cause, fault.ErrClockAhead):
		condition = fault.ClockAhead
	case errors.Is(cause, fault.ErrLayoutEnded):
		condition = fault.LayoutEnded
	case i.borrowing:
		condition = fault.Borrowing
	}
	if condition == i.condition {
		return fault.Alert{}, false
	}
	before := i.condition
	i.condition = condition
	switch condition {
	case "":
		return fault.Alert{Kind: fault.Recovered, Worker: fault.NoWorker,
			Message: fmt.Sprintf("issuing normally again after %s", before)}, true
	case fault.Borrowing:
		return fault.Alert{Kind: condition, Worker: fault.NoWorker,
			Message: fmt.Sprintf("the clock is %v behind, and IDs carry logical time until it catches up; fix the clock", i.behind(c, now))}, true
	case fault.Fenced:
		i.tally.fences.Add(1)
	}
	return fault.New(condition, fault.NoWorker, v.err), true
}

// Status is the issuer at one instant.
type Status struct {
	// Err is nil if a call would get an ID, perhaps after a short wait.
	Err       error
	Now       host.Mono
	Layout    layout.Layout
	Floor     int64
	Leases    []Lease
	Behind    time.Duration
	Borrowing bool
	Counts    Counts
}

// Status reserves nothing.
func (i *Issuer) Status() Status {
	i.mu.Lock()
	defer i.mu.Unlock()
	c := i.peek()
	now := i.clock.read()
	v := i.decide(c, now)
	s := Status{
		Err: v.err, Now: now.mono, Layout: i.layout, Floor: i.floor,
		Behind: i.behind(c, now), Borrowing: i.borrows(c, now), Counts: i.counts(),
	}
	if v.windowEnded && i.trouble != nil {
		s.Err = fmt.Errorf("%w: the clock has left the window, and the store has not extended it: %s", fault.ErrFenced, i.trouble.Error())
	}
	for _, l := range i.lanes {
		s.Leases = append(s.Leases, Lease{l.worker, l.start, l.ceiling, l.fence})
	}
	return s
}
