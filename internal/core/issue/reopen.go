package issue

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
)

// verdict is what can be done now: fail, wait, or issue from next.
type verdict struct {
	err  error
	wait time.Duration
	next cursor
	// windowEnded says that the wait is for a renewal or a claim.
	windowEnded bool
	// fenced is the error that the call gets if the claim that it waits for does not come.
	fenced   error
	coasting bool
}

// reopen replaces a span that could not serve. It returns the reading by which
// it judged, because the caller's may be old enough to pass for a step back.
func (i *Issuer) reopen(stale *span) (reading, verdict) {
	i.mu.Lock()
	if i.span.Load() != stale {
		i.mu.Unlock()
		return i.clock.read(), verdict{}
	}
	i.seal()
	now := i.clock.read()
	i.dropResumedLanes(now)
	i.enterNextEra(now)
	v := i.decide(i.cursor, now)
	if v.err == nil && v.wait == 0 {
		i.publish(v.next, v.coasting, now)
	}
	i.noteCondition(v, now)
	i.mu.Unlock()

	if v.windowEnded {
		i.opt.Renew.Notify()
	}
	return now, v
}

// seal ends the span. The one atomic swap both stops every later call and
// tells how far the earlier ones got.
func (i *Issuer) seal() {
	if !i.open {
		return
	}
	s := i.span.Load()
	i.cursor = s.unpack(word(s.word.Swap(uint64(sealed))))
	i.open = false
	for _, l := range i.cursorLanes {
		l.used = i.cursor.tick
	}
}

// peek returns the cursor without sealing.
func (i *Issuer) peek() cursor {
	if !i.open {
		return i.cursor
	}
	s := i.span.Load()
	return s.unpack(word(s.word.Load()))
}

// maxClaimWaits is how many of the watcher's rounds calls wait for a claim before they
// take the store to be silent. Rounds are counted, not time, which a second freeze would use up.
const maxClaimWaits = int(2 * time.Second / watchInterval)

// decide returns what a call is to do now. It changes nothing.
//
// A process that was frozen or resumed has no window, though its store is
// healthy. Its calls wait for the next one. In an outage they fail at once.
func (i *Issuer) decide(c cursor, now reading) verdict {
	v := i.applyRules(c, now)
	if i.claimExpected && i.claimWaits < maxClaimWaits && errors.Is(v.err, errs.ErrFenced) {
		return verdict{wait: maxNap, windowEnded: true, fenced: v.err}
	}
	return v
}

// applyRules applies the fence, the clock rules and the windows.
func (i *Issuer) applyRules(c cursor, now reading) verdict {
	first, err := i.checkUsable(c, now)
	if err != nil {
		return verdict{err: err}
	}
	if slices.ContainsFunc(i.cursorLanes, func(l *lane) bool { return !l.serves(c.tick, now.mono) }) {
		// Positions mean other workers without that lane, so the tick is over.
		c.pos = c.capacity
	}
	if from, coasts := i.coastsFrom(now); coasts && !i.borrows(c, now) {
		return i.decideCoasting(c, from, now)
	}
	next, ok := c.advance(&i.era.Layout, now.wall, i.random)
	if !ok || next.tick < first {
		present := i.era.Layout.TickAt(now.wall.millis())
		next = cursor{tick: max(c.tick+1, first, present), pos: randomStart(&i.era.Layout, i.random)}
		wait := nanosOf(i.era.Layout.Start(next.tick)).sub(now.wall)
		if wait > 0 && i.borrows(c, now) {
			wait = i.nextBorrow.Sub(now.mono)
		}
		if wait > 0 {
			return verdict{wait: wait}
		}
	}
	switch {
	case next.tick > i.era.Layout.LastTick():
		return verdict{err: i.era.Layout.Covers(i.era.Layout.Start(next.tick))}
	case slices.ContainsFunc(i.lanes, func(l *lane) bool { return l.serves(next.tick, now.mono) }):
		return verdict{next: next}
	case errors.Is(i.trouble, errs.ErrClockAhead):
		return verdict{err: i.trouble}
	case !slices.ContainsFunc(i.lanes, func(l *lane) bool { return now.mono < l.Fence }):
		// Only a window that may coast outlives its fence, and no renewal is near.
		return verdict{err: i.withTrouble(fmt.Errorf("%w: its window is used up", errs.ErrFenced))}
	}
	return verdict{wait: maxNap, windowEnded: true}
}

// checkUsable returns the first tick that any lane allows, or why none may be used now.
func (i *Issuer) checkUsable(c cursor, now reading) (layout.Tick, error) {
	if i.closed {
		return 0, errs.ErrClosed
	}
	// A borrower may have a clock from before the epoch: its ticks do not come from it.
	err := CheckClock(i.era.Layout, now.wall.millis())
	mayBorrow := c.tick != noTick && errors.Is(err, errs.ErrClockBehind)
	if err != nil && !mayBorrow {
		return 0, err
	}
	first, ok := i.firstTick(now)
	if !ok {
		return 0, i.fencedError(now)
	}
	policy := i.opt.Policy
	switch behind := i.behind(c, now); {
	case behind <= policy.MaxWait, i.borrows(c, now):
		return first, nil
	case policy.Borrow:
		return 0, fmt.Errorf("%w: it is %v before the time that this generator has reached, "+
			"and at most %v may be borrowed; fix the clock",
			errs.ErrClockBehind, behind, policy.MaxBorrow)
	default:
		return 0, fmt.Errorf("%w: it is %v before the time that this generator has reached; "+
			"fix the clock, wait for it, or set the clock-back policy to borrow",
			errs.ErrClockBehind, behind)
	}
}

// firstTick returns the first tick that the floor and any unfenced lane allow.
func (i *Issuer) firstTick(now reading) (first layout.Tick, ok bool) {
	for _, l := range i.lanes {
		if now.mono < l.end && (!ok || l.first < first) {
			first, ok = l.first, true
		}
	}
	return first, ok
}

// behind returns how far the clock is before the time that the generator has reached.
func (i *Issuer) behind(c cursor, now reading) time.Duration {
	reached := c.tick
	if first, ok := i.firstTick(now); ok {
		reached = max(reached, first-1)
	}
	return max(0, max(i.era.Layout.Start(reached), nanos(i.highWater.Load()).millis()).Sub(now.wall.millis()))
}

// borrows reports whether ticks come from logical time. Once begun, that lasts
// until the clock has caught up, so that callers do not stall for the last MaxWait.
func (i *Issuer) borrows(c cursor, now reading) bool {
	policy := i.opt.Policy
	if !policy.Borrow {
		return false
	}
	behind := i.behind(c, now)
	return behind <= policy.MaxBorrow && (behind > policy.MaxWait || i.borrowing && behind > 0)
}

// publish opens a span at next, which decide has allowed.
func (i *Issuer) publish(next cursor, coasting bool, now reading) {
	s := i.spare
	i.spare = nil
	if s == nil {
		s = new(span)
	}
	s.begin(i.era.Layout, next.tick, coasting)
	s.borrowed = i.borrows(i.cursor, now)
	// decide measures in whole milliseconds, and may borrow one tick more.
	// take must accept all that decide does, or the two would loop.
	s.maxLead = i.opt.Policy.MaxWait + time.Millisecond
	if s.borrowed {
		s.maxLead = i.opt.Policy.MaxBorrow + time.Millisecond + s.layout.TickLength()
	}

	if next.tick != i.cursor.tick {
		i.chooseLanes(next.tick, now)
		i.nextBorrow = now.mono.Add(s.layout.TickLength())
	}
	i.setLanes(s, now)
	if next.tick == 0 {
		next.pos = max(next.pos, 1) // ID 0 stands for "not set".
	}
	i.tally.move(i.cursor, next, func() bool { return true })
	s.word.Store(uint64(s.pack(next)))
	i.span.Store(s)
	i.open = true
}

// chooseLanes sets the lanes that share a new tick.
func (i *Issuer) chooseLanes(tick layout.Tick, now reading) {
	i.cursorLanes = i.cursorLanes[:0]
	for _, lane := range i.lanes {
		if lane.serves(tick, now.mono) {
			i.cursorLanes = append(i.cursorLanes, lane)
		}
	}
	if i.era.Layout.SequenceFirst {
		// A second lane's IDs would fall between the first's. There are two while a holder moves.
		longest := slices.MaxFunc(i.cursorLanes, func(a, b *lane) int { return cmp.Compare(a.last, b.last) })
		i.cursorLanes = append(i.cursorLanes[:0], longest)
	}
}

// setLanes gives s the cursor's lanes, and ends it where that set must change.
func (i *Issuer) setLanes(s *span, now reading) {
	s.last = min(s.base+layout.Tick(tickMask), i.era.Layout.LastTick())
	s.fence, s.resumes = i.cursorLanes[0].end, i.cursorLanes[0].Resumes
	// cursorLanes is in the order of lanes.
	follows, rest := layout.MinMillis, i.cursorLanes
	for _, l := range i.lanes {
		if len(rest) > 0 && rest[0] == l {
			rest = rest[1:]
			s.workers = append(s.workers, int64(l.Worker)<<i.era.Layout.WorkerShift())
			s.last = min(s.last, l.last)
			s.fence = min(s.fence, l.end)
			follows = max(follows, l.CoastFrom)
		} else if now.mono < l.end && l.last > s.base {
			// This lane joins in a later tick.
			s.last = min(s.last, max(s.base, l.first-1))
		}
	}
	if !s.coasting && i.cursorLanes[0].CoastUntil != 0 {
		s.last = min(s.last, max(s.base, i.era.Layout.TickAt(follows)))
	}
	s.capacity = min(uint64(len(s.workers))<<s.sequenceBits, maxCapacity)
}

func (i *Issuer) fencedError(now reading) error {
	why := "it holds no worker"
	if len(i.lanes) > 0 {
		ago := now.mono.Sub(i.lastEnd()).Round(time.Millisecond)
		why = fmt.Sprintf("its lease ran out %v ago", ago)
		if i.lanes[0].CoastUntil != 0 {
			why = fmt.Sprintf("the time for which it may coast ran out %v ago", ago)
		}
	}
	return i.withTrouble(fmt.Errorf("%w: %s", errs.ErrFenced, why))
}

// withTrouble adds to err what the keeper is up against.
func (i *Issuer) withTrouble(err error) error {
	cause := i.trouble
	if cause == nil {
		return fmt.Errorf("%w; it resumes by itself", err)
	}
	if errs.Cause(cause) == nil {
		// A store's timeout must not match as the caller's own.
		cause = errors.New(cause.Error())
	}
	return fmt.Errorf("%w, and it keeps trying: %w", err, cause)
}
