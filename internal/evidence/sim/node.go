package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/lease"
)

// node is a machine that runs one program, and restarts it when it ends.
type node struct {
	world *world
	name  string
	clock clock
	// hint is the node name that the generator is given; machines may share one.
	hint     string
	lanes    int
	policy   issue.Policy
	maxSkew  time.Duration
	exact    bool
	counting bool

	process        *process
	boots          int
	paused, cutOff bool
	// pausedFor adds up the pauses during which the monotonic clock ran.
	pausedFor time.Duration
	resume    func()
	// downUntil keeps the node from restarting.
	downUntil time.Duration

	issuedSinceHealing, countedSinceHealing bool
	lastErr                                 error
}

func (w *world) newNode(index int) *node {
	n := &node{
		world: w, name: string(rune('a' + index)), clock: clock{world: w}, lanes: oneOf(w, 1, 1, 2, 3),
		policy:  issue.Policy{Borrow: w.chance(3), MaxWait: oneOf(w, w.ttl/15, w.ttl/3), MaxBorrow: oneOf(w, 2*w.ttl, time.Hour)},
		maxSkew: oneOf(w, 2*w.ttl, 2*w.ttl, -1), exact: w.chance(5), counting: w.chance(2),
	}
	if n.hint = n.name; w.chance(4) {
		n.hint = "shared"
	}
	if w.layouts[0].SequenceFirst {
		n.lanes = 1
	}
	n.clock.set(host.Mono(w.upTo(time.Minute)), w.trueWall().Add(w.upTo(20*time.Millisecond)), 0)
	return n
}

func (n *node) recovered() bool {
	return n.issuedSinceHealing && (n.countedSinceHealing || !n.counting)
}

func (n *node) newProcess() *process {
	n.boots++
	n.process = &process{world: n.world, node: n, name: fmt.Sprintf("%s#%d", n.name, n.boots), stopping: host.NewSignal()}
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
		w.logf(p.name, "starts: %d lanes, %+v, max skew %v", n.lanes, n.policy, n.maxSkew)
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
	if n.counting {
		p.Go(p.count)
	}
	cfg := lease.Config{
		Host: p, ExactWall: n.exact, Namespace: namespace, Node: n.hint, Range: &lease.Range{Last: w.workers - 1},
		TTL: w.ttl, Lanes: n.lanes, Policy: n.policy, MaxSkew: n.maxSkew, Logger: p.logger(), Alert: p.alert,
	}
	if len(w.oracle.eras) == 0 {
		// Whoever may be first names the layout, and so is refused after a change.
		cfg.Layout = w.layouts[0]
	}
	p.ledger.floor = w.oracle.floor
	var keeper *lease.Keeper
	if p.timed("Open", 2*w.ttl, func(ctx context.Context) (err error) {
		keeper, err = lease.Open(ctx, connection{p}, cfg)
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
	w.logf(p.name, "closed: %v", keeper.Close())
}

// request asks for IDs, in bursts that use up ticks, until the generator is closed.
func (p *process) request(issuer *issue.Issuer) {
	w := p.world
	for {
		ids, afterHealing := make([]int64, oneOf(w, 1, 1, 1, 3, 9)), w.healed
		began := callStart{p.node.clock.mono(), p.ledger.highest}
		err := p.timed("a call", oneOf(w, time.Millisecond, w.ttl/8, w.ttl/2), func(ctx context.Context) (err error) {
			if len(ids) > 1 {
				return issue.Fill(ctx, issuer, ids)
			}
			ids[0], err = issuer.Next(ctx)
			return err
		})
		switch {
		case err == nil:
			w.oracle.issued(p, began, ids)
			p.node.issuedSinceHealing = p.node.issuedSinceHealing || afterHealing
		case errors.Is(err, errs.ErrClosed):
			return
		case errors.Is(err, errs.ErrLayoutMismatch):
			p.stopping.Notify()
		}
		if err != nil || !w.chance(3) {
			p.sleep(w.upTo(oneOf(w, w.ttl/50, w.ttl/3)))
		}
	}
}

// count takes IDs from the counter, in blocks so small that it is always leasing.
func (p *process) count() {
	w := p.world
	var counter block.Dispenser
	counter.Init(block.Config{
		Host: p, Source: block.NewLedger(p, connection{p}, namespace, counterName).Lease,
		Name: counterName, MinSize: 2, MaxSize: 8, Timeout: w.ttl, Alert: p.alert,
	})
	for {
		ids, afterHealing := make([]int64, oneOf(w, 1, 1, 4)), w.healed
		if p.timed("a counter call", oneOf(w, time.Millisecond, w.ttl/2), func(ctx context.Context) (err error) {
			if len(ids) > 1 {
				return counter.Fill(ctx, ids)
			}
			ids[0], err = counter.Next(ctx)
			return err
		}) == nil {
			w.oracle.counted(p, ids)
			p.node.countedSinceHealing = p.node.countedSinceHealing || afterHealing
		}
		p.sleep(w.upTo(w.ttl / 2))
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
	if a.Kind == alert.StoreSetBack {
		p.world.fail(FalseAlarm, "%s: %s", p.name, a.Message)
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
