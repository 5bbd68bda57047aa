package issue

import (
	"slices"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
)

// noTick comes before every tick that can be issued.
const noTick layout.Tick = -1

// Lease is what the store has acknowledged for one worker.
type Lease struct {
	Worker int
	// The window is above Start and up to Ceiling.
	Start, Ceiling layout.Millis
	Fence          host.Mono
}

// lane is a Lease in ticks.
type lane struct {
	worker         int
	start, ceiling layout.Millis
	first, last    layout.Tick
	fence          host.Mono
	// used is the highest tick that may have been issued, as of the last seal.
	used layout.Tick
}

func (l *lane) serves(tick layout.Tick, now host.Mono) bool {
	return now < l.fence && l.first <= tick && tick <= l.last
}

// change runs edit on a sealed issuer, then has a waiting caller look again.
func (i *Issuer) change(edit func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.seal()
	edit()
	if i.spare == nil || cap(i.spare.workers) < len(i.lanes) {
		i.spare = &span{workers: make([]int64, 0, len(i.lanes))}
	}
	i.queue.changed.Notify()
}

// SetLayout starts on a namespace's settings. There must be no lanes.
func (i *Issuer) SetLayout(l layout.Layout, floor int64) {
	i.change(func() {
		// The floor of a new layout is above all that the old one's ticks could make.
		if l != i.layout {
			i.skipTo(noTick)
		}
		i.layout, i.floor = l, floor
	})
}

// Resume takes every tick up to the time reached as used.
func (i *Issuer) Resume(reached layout.Millis) {
	i.change(func() {
		if tick := min(i.layout.TickAt(reached), i.layout.LastTick()); tick > i.cursor.tick {
			i.skipTo(tick)
		}
	})
}

func (i *Issuer) skipTo(tick layout.Tick) {
	i.tally.positions.Add(int64(i.cursor.pos))
	i.cursor, i.cursorLanes = cursor{tick: tick}, i.cursorLanes[:0]
}

// Grant adds a lane, or moves the ceiling and the fence of the worker's lane.
func (i *Issuer) Grant(lease Lease) {
	// The window is in true wall time, and before the first one nobody watches the clock.
	i.followClock()
	i.change(func() {
		at, found := i.find(lease.Worker)
		if !found {
			i.lanes = slices.Insert(i.lanes, at, &lane{worker: lease.Worker, used: noTick})
		}
		l := i.lanes[at]
		l.start, l.ceiling, l.fence = lease.Start, lease.Ceiling, lease.Fence
		l.first, l.last = i.layout.Window(lease.Start, lease.Ceiling)
		l.first = max(l.first, i.layout.FirstTickAbove(i.floor))
		i.trouble = nil
		i.raiseMark(i.clock.read())
	})
}

// Revoke ends a worker's lane. Once it returns, no call can reserve from that
// lane. It returns the last millisecond of the lane's highest used tick.
func (i *Issuer) Revoke(worker int) (usedUntil layout.Millis) {
	usedUntil = layout.MinMillis
	i.change(func() {
		at, found := i.find(worker)
		if !found {
			return
		}
		l := i.lanes[at]
		if l.used != noTick {
			usedUntil = i.layout.Finish(l.used)
		}
		l.last = noTick // The cursor may still refer to it.
		i.lanes = slices.Delete(i.lanes, at, at+1)
	})
	return usedUntil
}

func (i *Issuer) find(worker int) (int, bool) {
	return slices.BinarySearchFunc(i.lanes, worker, func(l *lane, worker int) int { return l.worker - worker })
}

// Close refuses every later call. The lanes stay, for the keeper to revoke.
func (i *Issuer) Close() { i.change(func() { i.closed = true }) }

// SetTrouble records why the keeper's last attempt failed, for errors to name.
func (i *Issuer) SetTrouble(err error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.trouble = err
	i.queue.changed.Notify()
}

// Trouble returns what SetTrouble recorded, unless a Grant has followed.
func (i *Issuer) Trouble() error {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.trouble
}

// Reached returns the start of the last tick that was issued from.
func (i *Issuer) Reached() layout.Millis {
	i.mu.Lock()
	defer i.mu.Unlock()
	if tick := i.peek().tick; tick != noTick {
		return i.layout.Start(tick)
	}
	return layout.MinMillis
}

// lastFence returns the latest fence. There must be a lane.
func (i *Issuer) lastFence() host.Mono {
	fence := i.lanes[0].fence
	for _, l := range i.lanes {
		fence = max(fence, l.fence)
	}
	return fence
}
