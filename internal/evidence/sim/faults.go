package sim

import (
	"time"
)

// Fault is a kind of fault, and indexes [Stats].Faults.
type Fault int

const (
	stepBack Fault = iota
	stepForward
	leapSecond
	drift
	pause
	crash
	restart
	partition
	outage
	longOutage
	revocation
	cloning
	resuming
	freeze
	layoutChange
	liveChange
	reservation
	backfill
	raising
	retiring
	requiring
	dropping
	forcedDrop
	moving
	recovering
	setBack
	wipe
	deletion
	forking
	refusal
	oversleeping
	failover
	disaster
	unseenRestore
	strayClaim
	// The store and the scheduler draw the rest as they go.
	lostRequest
	lostReply
	lateWrite
	slowReply
	shortGrant
	leaseEndedEarly
	leaseEndedLate
	stalledThread
	faultKinds
)

func (f Fault) String() string {
	return [faultKinds]string{
		"step back", "step forward", "repeated leap second", "drift", "pause", "crash", "restart",
		"partition", "store outage", "outage of hours", "all leases revoked", "clone", "resume", "freeze",
		"layout change", "live change", "reservation", "backfill", "raise", "retirement",
		"witness required", "store dropped", "store dropped by force", "move", "recovery",
		"store set back", "store wiped", "record deleted", "store forked", "writes refused", "sleep through a restore",
		"lossy failover", "disaster", "restore with no sign", "claim in a dropped store",
		"lost request", "lost reply", "late write", "slow reply",
		"short grant", "lease ended early", "lease ended late", "stalled thread",
	}[f]
}

func (w *world) count(f Fault) { w.stats.Faults[f]++ }

// inject applies one fault to one node, or to all.
func (w *world) inject() {
	kind, n := oneOf(w, w.faults...), oneOf(w, w.nodes...)
	if w.healed || w.keptOut {
		return
	}
	w.count(kind)
	w.logf("fault", "%v, node %s", kind, n.name)
	switch kind {
	case stepBack:
		n.step(-w.stepSize())
	case stepForward:
		n.step(w.stepSize())
	case leapSecond:
		// Every node repeats it, but not at the same moment.
		for _, n := range w.nodes {
			w.after(w.upTo(w.ttl/10), func() { n.shift(-time.Second) })
		}
	case drift:
		n.clock.set(n.clock.mono(), n.clock.wall(), w.rng.Int64N(401)-200)
	case pause:
		n.pause(w.upTo(5 * w.ttl / 2))
	case freeze:
		n.pauseWith(0, w.ttl+w.upTo(w.ttl))
	case resuming:
		n.resumeFromSnapshot()
	case oversleeping:
		w.oversleep(n)
	case crash:
		n.end(n.process)
	case restart:
		n.stop()
	case partition:
		n.cut(w.upTo(2 * w.ttl))
	case outage:
		for _, n := range w.nodes {
			n.cut(w.upTo(2 * w.ttl))
		}
	case longOutage:
		w.passHours()
	case revocation:
		w.revoke()
	case setBack, wipe, deletion, forking:
		w.damage(kind, oneOf(w, append(w.oracle.members(w.oracle.settings), w.rng.IntN(len(w.stores)))...))
	default:
		map[Fault]func(){
			cloning: w.clone, layoutChange: w.changeLayout, liveChange: w.changeLive, reservation: w.reserve,
			backfill: w.backfill, raising: w.raise, retiring: w.retire,
			requiring: w.require, dropping: w.drop, forcedDrop: w.forceDrop, moving: w.move, recovering: w.recoverStores,
			refusal: w.refuseWrites, failover: w.failOver, disaster: w.disaster, unseenRestore: w.restoreUnseen,
			strayClaim: w.rejoinWithStrayClaim,
		}[kind]()
	}
}

func (w *world) revoke() {
	for _, s := range w.stores {
		s.revoke()
	}
}

// passHours cuts every node off, and lets hours go by in which nothing is asked of them.
func (w *world) passHours() {
	for _, n := range w.nodes {
		n.cut(w.ttl/2 + w.upTo(2*w.ttl))
	}
	w.after(w.upTo(w.ttl/2), func() {
		if w.healed {
			return
		}
		hours := w.upTo(6 * time.Hour)
		w.logf("world", "%v pass", hours)
		w.skew += hours
		w.revoke()
		w.killOperators()
		for _, n := range w.nodes {
			if !n.paused {
				n.clock.set(n.clock.mono().Add(hours), n.clock.wall().Add(hours), n.clock.drift)
				n.pausedFor += hours
			}
		}
	})
}

func (w *world) stepSize() time.Duration {
	return w.upTo(oneOf(w, 5*time.Millisecond, w.ttl/5, w.ttl, w.ttl, 4*w.ttl, time.Hour, 3*365*24*time.Hour))
}

// step moves the wall clock, and often moves it back later, as an operator would.
func (n *node) step(by time.Duration) {
	n.shift(by)
	if w := n.world; !w.chance(3) {
		w.after(w.upTo(w.ttl), func() { n.shift(-by) })
	}
}

func (n *node) shift(by time.Duration) {
	if !n.world.healed {
		n.world.logf(n.name, "wall clock steps by %v", by)
		n.clock.zero = n.clock.zero.Add(by)
	}
}

// pause stops the node. A stopped process keeps both clocks running, a
// suspended machine loses monotonic time, and a paused VM can lose both.
func (n *node) pause(length time.Duration) { n.pauseWith(n.world.rng.IntN(3), length) }

// pauseWith is pause with the given number of clocks frozen.
func (n *node) pauseWith(frozen int, length time.Duration) {
	w, c := n.world, &n.clock
	if n.paused {
		return
	}
	mono, wall := c.mono(), c.wall()
	w.logf(n.name, "pauses for %v with %d clocks frozen", length, frozen)
	n.paused = true
	n.resume = func() {
		n.paused, n.resume = false, nil
		switch frozen {
		case 0:
			n.pausedFor += c.mono().Sub(mono)
		case 1:
			c.set(mono, c.wall(), c.drift)
		default:
			c.set(mono, wall, c.drift)
		}
		w.logf(n.name, "resumes")
	}
	w.after(length, n.wake)
}

func (n *node) wake() {
	if n.paused {
		n.resume()
	}
}

func (n *node) stop() {
	if n.process != nil {
		n.process.stopping.Notify()
	}
}

func (n *node) cut(length time.Duration) {
	n.cutOff = true
	n.world.after(length, func() { n.cutOff = false })
}

// heal ends every fault.
func (w *world) heal() {
	w.healed = true
	w.killOperators()
	w.endFork()
	if w.survivor == noStore {
		w.silent = [3]bool{}
	}
	for _, n := range w.nodes {
		n.wake()
		n.cutOff = false
	}
	w.repair()
	// A late write, or a thread that stalled with an old reading, can undo the first repair.
	w.after(2*w.ttl, w.repair)
}

// repair sets every clock right, and ends a change that was interrupted. A
// clock that ran ahead unchecked has rightly stranded its worker until that
// time comes, so true time moves on to the latest that was written.
func (w *world) repair() {
	if w.story != Calm {
		w.skew += max(0, w.oracle.latest.Time().Sub(w.trueWall()))
	}
	w.logf("world", "heals, with true time %v on", w.skew)
	for _, n := range w.nodes {
		n.clock.set(n.clock.mono(), w.trueWall(), 0)
	}
	w.tidy()
}
