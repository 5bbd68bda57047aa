package sim

import (
	"context"
	"errors"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/lease"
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
	revocation
	layoutChange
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
		"partition", "store outage", "all leases revoked", "layout change",
		"lost request", "lost reply", "late write", "slow reply",
		"short grant", "lease ended early", "lease ended late", "stalled thread",
	}[f]
}

func (w *world) count(f Fault) { w.stats.Faults[f]++ }

// inject applies one fault to one node, or to all.
func (w *world) inject() {
	kind, n := Fault(w.rng.IntN(int(layoutChange)+1)), oneOf(w, w.nodes...)
	if w.healed {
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
	case revocation:
		w.store.revoke()
	default:
		w.changeLayout()
	}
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
func (n *node) pause(length time.Duration) {
	w, c := n.world, &n.clock
	if n.paused {
		return
	}
	frozen, mono, wall := w.rng.IntN(3), c.mono(), c.wall()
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

// changeLayout has an operator clear the way, more or less, and make a change
// that races with restarts and may be killed at any point.
func (w *world) changeLayout() {
	for _, n := range w.nodes {
		switch n.downUntil = w.now + w.upTo(w.ttl); w.rng.IntN(4) {
		case 0:
			n.pause(w.upTo(2 * w.ttl))
		case 1:
			n.end(n.process)
		default:
			n.stop()
		}
	}
	if w.chance(2) {
		w.after(w.upTo(w.ttl/10), w.store.revoke)
	}
	change := lease.Change{Layout: oneOf(w, w.layouts...)}
	if w.chance(3) {
		change.Floor = w.oracle.highest
	}
	p := w.operate(change, 6)
	if w.chance(3) {
		w.after(w.upTo(w.ttl/6), func() { w.kill(p) })
	}
}

// operate runs a layout change on a machine of its own, until it has worked.
func (w *world) operate(change lease.Change, attempts int) *process {
	n := &node{world: w, name: "operator", clock: clock{world: w}}
	n.clock.set(0, w.trueWall(), 0)
	p := n.newProcess()
	change.Host, change.Namespace, change.Logger = p, namespace, p.logger()
	p.Go(func() {
		for range attempts {
			p.sleep(w.upTo(w.ttl / 8))
			if len(w.oracle.eras) == 0 {
				return
			}
			err := p.timed("a change", w.ttl, func(ctx context.Context) error {
				_, err := change.Apply(ctx, connection{p})
				return err
			})
			if err == nil || change.Layout == (layout.Layout{}) && errors.Is(err, errs.ErrWorkersHeld) {
				return
			}
		}
	})
	return p
}

// heal ends every fault.
func (w *world) heal() {
	w.healed = true
	w.killWhere(func(t *task) bool { return t.process.node.name == "operator" })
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
	w.skew += max(0, w.oracle.latest.Time().Sub(w.trueWall()))
	w.logf("world", "heals, with true time %v on", w.skew)
	for _, n := range w.nodes {
		n.clock.set(n.clock.mono(), w.trueWall(), 0)
	}
	w.operate(lease.Change{}, 1)
}
