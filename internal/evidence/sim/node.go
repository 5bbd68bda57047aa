package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/lease"
)

// node is a machine that runs one program, and restarts it when it ends.
type node struct {
	world *world
	name  string
	clock clock
	// hint is the node name that the generator is given; machines may share one.
	hint            string
	ttl             time.Duration
	lanes, maxLanes int
	// maxCoast is zero for a node that fences.
	maxCoast time.Duration
	policy   issue.Policy
	maxSkew  time.Duration
	exact    bool
	counting bool

	process                *process
	boots                  int
	paused, cutOff, onFork bool
	// pausedFor adds up the pauses during which the monotonic clock ran.
	pausedFor time.Duration
	resume    func()
	// nap is the length of a pause that is to begin with a request, so that it falls between two steps of the protocol.
	// Each request has one chance in napOdds of being that one.
	nap     time.Duration
	napOdds int
	// downUntil keeps the node from restarting.
	downUntil time.Duration

	issuedSinceHealing, countedSinceHealing bool
	lastErr                                 error
}

// newNode gives fixed lanes only to a node that names its workers, where there are enough for all.
func (w *world) newNode(index int, named bool) *node {
	ttl := oneOf(w, w.ttl, w.ttl, w.ttl/2)
	if w.story == Lossy && index > 0 {
		ttl = oneOf(w, w.ttl, w.ttl/5)
	}
	n := &node{
		world: w, name: string(rune('a' + index)), clock: clock{world: w}, ttl: ttl, lanes: 1,
		policy:  issue.Policy{Borrow: w.chance(3), MaxWait: oneOf(w, ttl/15, ttl/3), MaxBorrow: oneOf(w, 2*w.ttl, time.Hour)},
		maxSkew: oneOf(w, 2*w.ttl, 2*w.ttl, -1), exact: w.chance(5), counting: !w.chance(3), napOdds: 6,
		maxCoast: oneOf(w, 0, 0, w.ttl, 12*time.Hour),
	}
	if n.hint = n.name; w.chance(4) {
		n.hint = "shared"
	}
	if named && !w.layouts[0].SequenceFirst {
		n.lanes = oneOf(w, 1, 1, 2, 3)
	}
	if n.maxLanes = n.lanes; !named && !w.layouts[0].SequenceFirst && w.chance(2) {
		n.maxLanes = 3
	}
	if w.story == Calm && n.maxCoast > 0 {
		n.maxCoast = 365 * 24 * time.Hour
	}
	var skew time.Duration
	if w.rough {
		skew = w.upTo(20 * time.Millisecond)
	}
	n.clock.set(host.Mono(w.upTo(time.Minute)), w.trueWall().Add(skew), 0)
	return n
}

func (n *node) recovered() bool {
	return n.issuedSinceHealing && (n.countedSinceHealing || !n.counting)
}

func (n *node) newProcess() *process {
	n.boots++
	n.process = &process{world: n.world, node: n, name: fmt.Sprintf("%s#%d", n.name, n.boots), stopping: host.NewSignal()}
	n.process.snapshots, n.process.startedAt = newSnapshots(), n.world.now
	return n.process
}

func (n *node) boot() {
	w := n.world
	switch {
	case n.process != nil:
	case w.now < n.downUntil && !w.healed:
		w.after(w.ttl/4, n.boot)
	default:
		p := n.newProcess()
		w.logf(p.name, "starts: TTL %v, %d to %d lanes, coasts %v, %+v, max skew %v", n.ttl, n.lanes, n.maxLanes, n.maxCoast, n.policy, n.maxSkew)
		p.Go(p.main)
	}
}

// end kills p, if it is still running, and has the node start another.
func (n *node) end(p *process) {
	if w := n.world; p != nil && p == n.process {
		w.kill(p)
		n.process = nil
		w.after(w.upTo(oneOf(w, time.Millisecond, w.ttl/2)), n.boot)
	}
}

// main is a program as a user would write it.
func (p *process) main() {
	w, n := p.world, p.node
	defer w.after(0, func() { n.end(p) })
	st := p.connect(w.sides()...)
	if n.counting {
		p.Go(func() { p.count(st) })
	}
	// An operator cannot see a process that only counts.
	if n.counting && w.story != Calm && !w.healed && w.chance(5) {
		_, _ = p.Wait(context.Background(), p.stopping, w.upTo(3*w.ttl))
		return
	}
	cfg := lease.Config{
		Host: p, ExactWall: n.exact, Namespace: space, Node: n.hint, TTL: n.ttl, Lanes: n.lanes, MaxLanes: n.maxLanes, QuietFor: w.ttl, Crowd: oneOf(w, 1, 2, 128, 128),
		MaxCoast: n.maxCoast, Policy: n.policy, MaxSkew: n.maxSkew, Logger: p.logger(), Alert: p.alert,
	}
	if w.workers > 0 {
		cfg.Range = &layout.Range{Last: w.workers - 1}
	}
	cfg.MustExist = true
	if w.rough && !w.healed && w.chance(12) {
		// Whoever names the layout is in the way of a change.
		cfg.Layout = w.layouts[0]
	}
	p.ledger.floor, p.ledger.checked = w.oracle.floor(), map[issue.Window]bool{}
	var keeper *lease.Keeper
	if p.timed("Open", 2*w.ttl, func(ctx context.Context) (err error) {
		keeper, err = lease.Open(ctx, st, cfg)
		return err
	}) != nil {
		p.sleep(w.ttl / 4)
		return
	}
	// A program that issues nothing leaves a claim that was never used.
	if w.healed || !w.chance(6) {
		p.Go(func() { p.request(keeper.Issuer) })
		p.Go(func() { p.request(keeper.Issuer) })
	} else {
		w.after(w.upTo(w.ttl), p.stopping.Notify)
	}
	_, _ = p.Wait(context.Background(), p.stopping, host.Forever)
	if len(keeper.Issuer.Status().Windows) > n.lanes && n.maxLanes > n.lanes {
		w.stats.LanesOnDemand++
	}
	w.logf(p.name, "closed: %v", keeper.Close())
}

// sides returns the stores that a new process is given. Now and then they are the wrong ones.
func (w *world) sides() []int {
	sides := slices.Clone(w.given)
	if w.story != Calm && !w.healed && w.oracle.created() && w.chance(6) {
		sides = w.rng.Perm(len(w.stores))[:1+w.rng.IntN(2)]
	}
	// A store that has lost writes may be back at a time when these were all the members.
	damaged := func(side int) bool { return w.oracle.lostAt[side] != 0 }
	if w.oracle.lacks(sides) && slices.ContainsFunc(sides, damaged) {
		sides = w.oracle.members(w.oracle.settings)
	}
	if w.oracle.created() && w.chance(2) {
		slices.Reverse(sides)
	}
	return sides
}

// request asks for IDs, in bursts that use up ticks, until the generator is closed.
func (p *process) request(issuer *issue.Issuer) {
	w := p.world
	for {
		ids, afterHealing := make([]int64, oneOf(w, 1, 1, 1, 3, 9)), w.healed
		if p.node.maxLanes > p.node.lanes && w.chance(12) {
			ids = make([]int64, 100)
		}
		began, paused := callStart{p.node.clock.mono(), p.ledger.highest, p.snapshots.taken}, p.node.pausedFor
		limit, excused := oneOf(w, time.Millisecond, w.ttl/8, w.ttl/2), w.running.excused
		err := p.timed("a call", limit, func(ctx context.Context) (err error) {
			if len(ids) > 1 {
				return issue.Fill(ctx, issuer, ids)
			}
			ids[0], err = issuer.Next(ctx)
			return err
		})
		switch {
		case err == nil:
			w.oracle.issued(p, began, ids)
			// While a thread is stalled, others may use up what its batch would have left.
			if w.running.excused-excused < 5*time.Millisecond {
				w.oracle.checkLeavesReserve(p, ids)
			}
			w.oracle.checkHeld(p, issuer.Status().Windows)
			p.node.issuedSinceHealing = p.node.issuedSinceHealing || afterHealing
		case errors.Is(err, errs.ErrClosed):
			return
		case w.story == Calm && w.oracle.settings.Break.At != 0 && strings.Contains(err.Error(), "new claims wait"):
			// A loss that is noticed only after a drop has begun is a break.
		case w.story == Calm && began.highest > 0 && (p.node.maxCoast > 0 || !w.outages):
			if errors.Is(err, errs.ErrFenced) || limit > time.Millisecond && paused == p.node.pausedFor {
				w.fail(FailedCall, "%s: %v", p.name, err)
			}
		case errors.Is(err, errs.ErrLayoutMismatch):
			p.stopping.Notify()
		case strings.Contains(err.Error(), "coasted to the end"):
			w.stats.ReservesUsedUp++
		}
		if err != nil || !w.chance(3) {
			p.sleep(w.upTo(oneOf(w, w.ttl/50, w.ttl/3)))
		}
	}
}

// timed runs a call under a deadline, and checks that it kept it.
func (p *process) timed(what string, limit time.Duration, call func(context.Context) error) error {
	w, n, t := p.world, p.node, p.world.running
	ctx, cancel := p.WithTimeout(context.Background(), limit)
	defer cancel()
	began, excused := n.clock.mono(), t.excused+n.pausedFor
	err := call(ctx)
	excused = t.excused + n.pausedFor - excused
	if took := n.clock.mono().Sub(began); took > limit+excused+time.Microsecond {
		w.fail(PastDeadline, "%s of %s took %v, with a limit of %v and %v of pauses", what, p.name, took, limit, excused)
	}
	if err != nil {
		w.stats.Refusals++
		n.lastErr = err
		w.logf(p.name, "%s failed: %v", what, err)
	}
	return err
}

func (p *process) alert(a alert.Event) {
	p.world.logf(p.name, "alert %s: %s", a.Kind, a.Message)
	tellsOfLoss := a.Kind == alert.StoreSetBack || a.Kind == alert.Break
	switch w := p.world; {
	case a.Kind == alert.Cloned && w.stats.Clones == 0:
		w.fail(FalseAlarm, "%s: %s", p.name, a.Message)
	case tellsOfLoss && !w.lost && strings.Contains(a.Message, "an operator began a recovery"):
		// The witness was dropped while the operator was on the way, and a recovery of one store is itself a break.
		w.lost = true
	case tellsOfLoss && !w.lost:
		w.fail(FalseAlarm, "%s: %s", p.name, a.Message)
	case a.Kind == alert.Break:
		w.stats.Breaks++
	case a.Kind == alert.Coasting:
		w.stats.Coasts++
	}
}

func (p *process) logger() *slog.Logger {
	if p.world.trace == nil {
		return slog.New(slog.DiscardHandler)
	}
	return slog.New(slog.NewTextHandler(p, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || a.Key == slog.LevelKey {
			return slog.Attr{}
		}
		return a
	}}))
}

// Write puts the process's log in the trace.
func (p *process) Write(line []byte) (int, error) {
	p.world.logf(p.name, "%s", strings.TrimSpace(string(line)))
	return len(line), nil
}
