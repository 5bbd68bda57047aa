package issue

import (
	"slices"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
)

// noTick comes before every tick that can be issued.
const noTick layout.Tick = -1

// Era is a layout with the floor above which it issues. Of two eras, the later
// has the higher floor.
type Era struct {
	Layout layout.Layout
	Floor  int64
}

// Window is the times in which a claim may issue in one era.
type Window struct {
	// Claim tells one tenure of a worker from another.
	Claim  string
	Worker int
	Era    Era
	// The times are above Start and up to Ceiling.
	Start, Ceiling layout.Millis
	// Fence is when the lease may be ending.
	Fence host.Mono
	// Resumes is the host's count from before the claim. The window is void once that has changed.
	Resumes uint64
	// If CoastUntil is not zero, ticks follow the clock only up to CoastFrom,
	// and the window may be used past the fence, until then.
	CoastFrom  layout.Millis
	CoastUntil host.Mono
}

// End returns when the window may no longer be used.
func (w Window) End() host.Mono {
	if w.CoastUntil != 0 {
		return max(w.Fence, w.CoastUntil)
	}
	return w.Fence
}

// lane is a Window in ticks.
type lane struct {
	Window
	first, last layout.Tick
	end         host.Mono
	// used is the highest tick that may have been issued, as of the last seal.
	used layout.Tick
}

func (l *lane) serves(tick layout.Tick, now host.Mono) bool {
	return now < l.end && l.first <= tick && tick <= l.last
}

// whileSealed runs edit on a sealed issuer, then has a waiting caller look again.
func (i *Issuer) whileSealed(edit func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.seal()
	edit()
	if i.spare == nil || cap(i.spare.workers) < len(i.lanes) {
		i.spare = &span{workers: make([]int64, 0, len(i.lanes))}
	}
	i.queue.changed.Notify()
}

// Begin names the era in which the first window is expected.
func (i *Issuer) Begin(era Era) { i.whileSealed(func() { i.enter(era) }) }

// enter makes an era the present one. The span must be sealed.
func (i *Issuer) enter(era Era) {
	// The floor of a new layout is above all that the old one's ticks could make.
	tick := i.cursor.tick
	if era.Layout != i.era.Layout {
		tick = noTick
	}
	i.skipTo(tick)
	i.era = era
	i.otherLanes = append(i.otherLanes, i.lanes...)
	i.lanes = nil
	i.otherLanes = slices.DeleteFunc(i.otherLanes, func(l *lane) bool {
		if l.Era == era {
			i.insert(l)
		}
		return l.Era == era
	})
}

// enterNextEra enters the next era once one of its windows has begun, or the present
// era has nothing left. There is no way back, so IDs keep rising.
func (i *Issuer) enterNextEra(now reading) {
	next := i.nextEraLane(now)
	if next == nil {
		return
	}
	c, at := i.peek(), now.wall.millis()
	begun := next.Era.Layout.Start(next.first) <= at
	if _, hasLane := i.firstTick(now); !hasLane && !begun && !i.borrows(c, now) {
		// A process that has thawed may first win a window of the coming era, and one of the present era after it.
		return
	}
	// A coaster stays in its old window while the new one would coast too, or has not begun.
	from, coasts := i.coastsFrom(now)
	if coasts && (at > next.CoastFrom || !begun) {
		at = from
	}
	needed := max(c.tick, i.era.Layout.TickAt(at))
	if c.full() {
		needed = max(needed, c.tick+1)
	}
	hasTicksLeft := func(l *lane) bool { return now.mono < l.end && l.last >= max(needed, l.first) }
	if slices.ContainsFunc(i.lanes, hasTicksLeft) && next.Era.Layout.Start(next.first) > at {
		return
	}
	i.seal()
	i.past[i.era] = true
	i.enter(next.Era)
	i.enterNextEra(now)
}

// nextEraLane returns the lane that begins first in the earliest era still to come, or nil.
func (i *Issuer) nextEraLane(now reading) (next *lane) {
	for _, l := range i.otherLanes {
		toCome := l.Era.Floor >= i.era.Floor && !i.past[l.Era]
		usable := now.mono < l.end && l.first <= l.last
		if !toCome || !usable {
			continue
		}
		if next == nil || l.Era.Floor < next.Era.Floor || l.Era == next.Era && l.first < next.first {
			next = l
		}
	}
	return next
}

// SkipTo takes every tick up to the time reached as used.
func (i *Issuer) SkipTo(reached layout.Millis) {
	i.whileSealed(func() {
		if tick := min(i.era.Layout.TickAt(reached), i.era.Layout.LastTick()); tick > i.cursor.tick {
			i.skipTo(tick)
		}
	})
}

func (i *Issuer) skipTo(tick layout.Tick) {
	i.tally.positions.Add(int64(i.cursor.pos))
	i.cursor, i.cursorLanes = cursor{tick: tick}, i.cursorLanes[:0]
}

// Extend adds a lane for each window, or moves the lane that its claim has in that era.
func (i *Issuer) Extend(windows ...Window) {
	// A window is in true wall time, and before the first one nobody watches the clock.
	i.followClock()
	i.whileSealed(func() {
		for _, w := range windows {
			l := i.laneFor(w)
			l.Window, l.end = w, w.End()
			l.first, l.last = w.Era.Layout.Window(w.Start, w.Ceiling)
			l.first = max(l.first, w.Era.Layout.FirstTickAbove(w.Era.Floor))
		}
		i.claimWaits = 0
		i.raiseHighWater(i.clock.read())
	})
}

func (i *Issuer) laneFor(w Window) *lane {
	for _, lanes := range [2][]*lane{i.lanes, i.otherLanes} {
		for _, l := range lanes {
			if l.Worker == w.Worker && l.Claim == w.Claim && l.Era == w.Era {
				return l
			}
		}
	}
	l := &lane{Window: w, used: noTick}
	if w.Era == i.era {
		i.insert(l)
	} else {
		i.otherLanes = append(i.otherLanes, l)
	}
	return l
}

func (i *Issuer) insert(l *lane) {
	at, _ := slices.BinarySearchFunc(i.lanes, l.Worker, func(l *lane, worker int) int { return l.Worker - worker })
	i.lanes = slices.Insert(i.lanes, at, l)
}

// Seal ends a claim's lanes. Once it returns, no call can take IDs from them.
// It returns the last millisecond of their highest used tick.
func (i *Issuer) Seal(claim string) (usedUntil layout.Millis) {
	usedUntil = layout.MinMillis
	i.whileSealed(func() {
		for _, l := range i.removeLanes(func(l *lane) bool { return l.Claim == claim }) {
			if l.used != noTick {
				usedUntil = max(usedUntil, l.Era.Layout.Finish(l.used))
			}
		}
	})
	return usedUntil
}

// removeLanes ends the lanes that match, in any era, and returns them. The span must be sealed.
func (i *Issuer) removeLanes(matches func(*lane) bool) (removed []*lane) {
	remove := func(l *lane) bool {
		if !matches(l) {
			return false
		}
		l.last = noTick // The cursor may still refer to it.
		removed = append(removed, l)
		return true
	}
	i.lanes = slices.DeleteFunc(i.lanes, remove)
	i.otherLanes = slices.DeleteFunc(i.otherLanes, remove)
	return removed
}

// dropResumedLanes ends the lanes that were claimed before a resume, since
// another copy of this process may be using them. It needs the lock.
func (i *Issuer) dropResumedLanes(now reading) {
	stale := func(l *lane) bool { return l.Resumes != now.resumes }
	if slices.ContainsFunc(i.lanes, stale) || slices.ContainsFunc(i.otherLanes, stale) {
		i.seal()
		i.removeLanes(stale)
		i.opt.Renew.Notify()
	}
}

// Close refuses every later call. The lanes stay, for the keeper to seal.
func (i *Issuer) Close() { i.whileSealed(func() { i.closed = true }) }

// SetTrouble records why the keeper's last attempt failed, or nil, for errors to name.
// While claimExpected is true, a call that finds no window waits for one instead of failing.
func (i *Issuer) SetTrouble(err error, claimExpected bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.trouble, i.claimExpected = err, claimExpected
	i.queue.changed.Notify()
}

// Reached returns the start of the last tick that was issued from.
func (i *Issuer) Reached() layout.Millis {
	i.mu.Lock()
	defer i.mu.Unlock()
	if tick := i.peek().tick; tick != noTick {
		return i.era.Layout.Start(tick)
	}
	return layout.MinMillis
}
