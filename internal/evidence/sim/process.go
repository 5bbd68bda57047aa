package sim

import (
	"context"
	"sync"
	"time"

	"github.com/firnid/firn/internal/core/host"
)

// clock is a node's pair of clocks. Both run at the same, slightly wrong, rate.
type clock struct {
	world *world
	// The monotonic clock read base at the true time since.
	base  host.Mono
	since time.Duration
	// drift is in thousandths.
	drift int64
	// zero is the wall time at which the monotonic clock read zero.
	zero time.Time
}

func (c *clock) mono() host.Mono {
	elapsed := int64(c.world.now - c.since)
	return c.base + host.Mono(elapsed+elapsed*c.drift/1000)
}

func (c *clock) wall() time.Time { return c.zero.Add(time.Duration(c.mono())) }

// when returns a true time at which the monotonic clock has reached m.
func (c *clock) when(m host.Mono) time.Duration {
	if ahead := m.Sub(c.base); ahead < time.Hour {
		return c.since + ahead*1000/time.Duration(1000+c.drift) + 2
	}
	return never
}

// set makes the clocks read mono and wall now.
func (c *clock) set(mono host.Mono, wall time.Time, drift int64) {
	c.base, c.since, c.drift, c.zero = mono, c.world.now, drift, wall.Add(-time.Duration(mono))
}

// process is one run of a program on a node, and the host of the code in it.
type process struct {
	world *world
	node  *node
	name  string
	dead  bool
	// startedAt is a true time.
	startedAt time.Duration
	// given has the indexes of its stores.
	given []int
	// advises says that it is an operator who tells the namespace what is true.
	advises bool
	// locks counts those held. Tasks do not switch under one, as nothing
	// could then make them wait for it.
	locks int
	// stopping asks for a clean stop.
	stopping  host.Signal
	ledger    ledger
	snapshots *snapshots
}

func (p *process) Mono() host.Mono {
	now := p.node.clock.mono()
	p.preempt()
	return now
}

func (p *process) Wall() time.Time {
	now := p.node.clock.wall()
	p.preempt()
	return now
}

// preempt sometimes takes the processor away just after a clock was read, so
// that the code acts on a stale reading.
func (p *process) preempt() {
	w := p.world
	if w.running.dead {
		return
	}
	if w.spin() {
		panic(killed{})
	}
	if p.locks > 0 || !w.chance(48) {
		return
	}
	stall := w.upTo(time.Millisecond)
	if w.rough && !w.healed && w.chance(40) {
		stall = w.upTo(w.ttl * 3 / 2)
		w.count(stalledThread)
	}
	// A task may be waiting for those that it has started.
	for t := w.running; t != nil; t = t.parent {
		t.excused += stall
	}
	p.snapshots.stalled++
	w.block(context.Background(), nil, p.node.clock.mono().Add(stall))
	p.snapshots.stalled--
}

func (p *process) Uint64() uint64 { return p.world.rng.Uint64() }

func (p *process) Fresh() uint64 { return p.world.rng.Uint64() }

func (p *process) Go(task func()) { p.world.spawn(p, task) }

func (p *process) NewLock() sync.Locker { return lock{p} }

type lock struct{ process *process }

func (l lock) Lock()   { l.process.locks++ }
func (l lock) Unlock() { l.process.locks-- }

func (p *process) Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration) (bool, error) {
	if p.locks > 0 && !p.dead {
		panic("waiting while a lock is held")
	}
	until := p.node.clock.mono().Add(min(limit, 24*time.Hour))
	if p.world.block(ctx, signal, until) {
		return true, nil
	}
	return false, ctx.Err()
}

func (p *process) sleep(d time.Duration) { _, _ = p.Wait(context.Background(), nil, d) }

func (p *process) WithTimeout(parent context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	ctx := &deadlineCtx{Context: parent, clock: &p.node.clock, at: p.node.clock.mono().Add(limit)}
	if outer, ok := parent.(*deadlineCtx); ok {
		ctx.at = min(ctx.at, outer.at)
	}
	return ctx, func() { ctx.cancelled = true }
}

// deadlineCtx ends by a simulated clock. The scheduler polls Err, so it needs no channel.
type deadlineCtx struct {
	context.Context
	clock     *clock
	at        host.Mono
	cancelled bool
}

func (*deadlineCtx) Done() <-chan struct{} { return nil }

func (c *deadlineCtx) Err() error {
	switch {
	case c.cancelled:
		return context.Canceled
	case c.clock.mono() >= c.at:
		return context.DeadlineExceeded
	}
	return c.Context.Err()
}
