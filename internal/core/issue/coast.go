package issue

import (
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
)

// A holder owns its window for good, whether or not its lease lives, and at
// most rates it uses a sliver of it. So when renewals stop, a coasting issuer
// stops following the clock, and takes each tick only once the last is used up.

// coastingLifetime is longer than any coast.
const coastingLifetime = 2 * 365 * 24 * time.Hour

// coastsFrom reports whether the clock has passed the point up to which any
// begun window lets ticks follow it, and returns that point.
func (i *Issuer) coastsFrom(now reading) (from layout.Millis, coasts bool) {
	wall := now.wall.millis()
	for _, l := range i.lanes {
		switch {
		case now.mono >= l.end || l.CoastUntil != 0 && l.Start >= wall:
		case l.CoastUntil == 0 || wall <= l.CoastFrom:
			return 0, false
		case !coasts || l.CoastFrom > from:
			from, coasts = l.CoastFrom, true
		}
	}
	return from, coasts
}

// coast returns the cursor from which a coasting span issues at the time wall.
// It reports false if the tick is used up and the next is still to come.
func (c cursor) coast(l *layout.Layout, wall nanos) (cursor, bool) {
	if !c.full() {
		return c, true
	}
	return cursor{tick: c.tick + 1, capacity: c.capacity}, nanosOf(l.Start(c.tick+1)) <= wall
}

// decideCoasting is decide for ticks that have stopped following the clock at from.
func (i *Issuer) decideCoasting(c cursor, from layout.Millis, now reading) verdict {
	l := &i.era.Layout
	next, _ := c.coast(l, now.wall)
	// Lanes may have stopped at different times, and the earlier ones leave gaps.
	tick, found, leased := layout.Tick(0), false, false
	for _, lane := range i.lanes {
		t := max(next.tick, l.TickAt(from), lane.first)
		if lane.serves(t, now.mono) && (!found || t < tick) {
			tick, found = t, true
		}
		leased = leased || now.mono < lane.Fence
	}
	switch {
	case !found && leased && i.trouble == nil:
		return verdict{wait: maxNap, windowEnded: true}
	case !found || tick > l.LastTick():
		return verdict{err: i.withTrouble(fmt.Errorf("%w: it has coasted to the end of its window", errs.ErrFenced))}
	case tick != next.tick:
		next = cursor{tick: tick}
	}
	if wait := nanosOf(l.Start(tick)).sub(now.wall); wait > 0 && tick != c.tick {
		return verdict{wait: wait, coasting: true}
	}
	return verdict{next: next, coasting: true}
}

// Reserve is what a coasting issuer has left.
type Reserve struct {
	// Lag is how far the time in its IDs is behind the clock.
	Lag time.Duration
	IDs uint64
	// Lasts is how long it can go on at the present rate.
	Lasts time.Duration
}

func (i *Issuer) reserveAt(c cursor, from layout.Millis, now reading) (r Reserve) {
	l := &i.era.Layout
	tick := max(c.tick, l.TickAt(from))
	r.Lag = max(0, now.wall.millis().Sub(l.Start(tick)))
	for _, lanes := range [2][]*lane{i.lanes, i.otherLanes} {
		for _, lane := range lanes {
			in := &lane.Era.Layout
			first := max(lane.first, in.TickAt(l.Start(tick)))
			if first > lane.last || now.mono >= lane.end || i.past[lane.Era] {
				continue
			}
			r.IDs += uint64(lane.last-first+1) << in.SequenceBits
			r.Lasts = max(r.Lasts, lane.end.Sub(now.mono))
		}
	}
	if tick == c.tick {
		r.IDs -= min(r.IDs, c.pos)
	}
	r.Lasts = i.gauge.rate.Lasts(r.IDs, r.Lasts)
	return r
}

// batchMargin is how many calls of its own size a batch must leave in the second half of a reserve.
const batchMargin = 4096

// admitBatch keeps large calls from using up a coast's reserve. The first half
// is for any call that fits. In the second half, the larger a call is, the
// sooner it is refused, and single IDs are served to the end.
//
// It is asked before each part of a call of size IDs, which still lacks some.
func (i *Issuer) admitBatch(size, lacks int) error {
	if size == 1 || !i.span.Load().coasting {
		return nil
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	c, now, v := i.decideNow()
	if !v.coasting {
		return nil
	}
	from, _ := i.coastsFrom(now)
	whole := i.reserveAt(cursor{tick: noTick}, from, now).IDs
	left := i.reserveAt(c, from, now).IDs
	kept := min(whole/2, uint64(size)*batchMargin)
	if left >= kept+uint64(lacks) {
		return nil
	}
	i.tally.fenced.Add(1)
	return i.withTrouble(fmt.Errorf("%w: it is coasting, and keeps its last %d IDs for calls of fewer than %d",
		errs.ErrFenced, left, size))
}

// gauge follows the rate of issuing, and the reserve of a coast.
type gauge struct {
	rate host.Rate
	// full is the reserve's length in IDs and in time when the coast began.
	full   uint64
	from   host.Mono
	warned bool
}

// lowShare makes a reserve count as low at a fifth of its IDs or its time.
const lowShare = 5

// watchReserve updates the rate, and raises an alert when the reserve runs low.
func (i *Issuer) watchReserve(now reading) {
	g := &i.gauge
	g.rate.Observe(now.mono, i.counts().Issued)

	from, coasts := i.coastsFrom(now)
	if !coasts || i.condition != alert.Coasting {
		g.full, g.warned = 0, false
		return
	}
	r := i.reserveAt(i.peek(), from, now)
	if g.full == 0 {
		g.full, g.from = r.IDs, now.mono
	}
	end := i.lastEnd()
	fewIDs := r.IDs < g.full/lowShare
	littleTime := end.Sub(now.mono) < end.Sub(g.from)/lowShare
	if !g.warned && (fewIDs || littleTime) {
		g.warned = true
		message := fmt.Sprintf("coasting has %d IDs left, and ends in about %v; bring the store back",
			r.IDs, r.Lasts.Round(time.Second))
		i.opt.Alert(alert.Event{Kind: alert.ReserveLow, Worker: alert.NoWorker, Message: message})
	}
}

// lastEnd returns the latest end of any lane, or zero if there is none.
func (i *Issuer) lastEnd() (end host.Mono) {
	for _, l := range i.lanes {
		end = max(end, l.end)
	}
	return end
}
