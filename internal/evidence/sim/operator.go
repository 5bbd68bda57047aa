package sim

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

const (
	operatorName = "operator"
	outsiderName = "outsider"
)

// operate runs job on a machine of its own, with a true clock and every store.
func (w *world) operate(job func(*process, admin.Target)) *process {
	n := &node{world: w, name: operatorName, clock: clock{world: w}, onFork: w.chance(2)}
	n.clock.set(0, w.trueWall(), 0)
	p, sides := n.newProcess(), slices.Clone(w.given)
	if w.chance(2) {
		slices.Reverse(sides)
	}
	p.Go(func() {
		job(p, admin.Target{Host: p, Store: p.connect(sides...), Namespace: space, Logger: p.logger()})
	})
	return p
}

// try runs a command until it has worked.
func (p *process) try(what string, attempts int, t admin.Target, command func(context.Context, admin.Target) error) bool {
	for range attempts {
		p.sleep(p.world.upTo(p.world.ttl / 8))
		if p.timed(what, 3*p.world.ttl, func(ctx context.Context) error { return command(ctx, t) }) == nil {
			p.world.logf(p.name, "%s has worked", what)
			return true
		}
	}
	return false
}

func (w *world) attempt(what string, attempts int, command func(context.Context, admin.Target) error) *process {
	return w.operate(func(p *process, t admin.Target) { p.try(what, attempts, t, command) })
}

// mayDie often kills an operator, at any step of a command.
func (w *world) mayDie(p *process) {
	if w.chance(3) {
		w.after(w.upTo(w.ttl/6), func() { w.kill(p) })
	}
}

func (w *world) killOperators() {
	w.killWhere(func(t *task) bool { return t.process.node.name == operatorName })
}

// changeLayout has an operator clear the way, more or less, and make a change
// that races with restarts.
func (w *world) changeLayout() {
	for _, n := range w.nodes {
		switch n.downUntil = w.now + w.upTo(w.ttl); w.rng.IntN(4) {
		case 0:
			if w.rough {
				n.pause(w.upTo(2 * w.ttl))
			}
		case 1:
			n.end(n.process)
		default:
			n.stop()
		}
	}
	if w.chance(2) {
		w.after(w.upTo(w.ttl/10), w.revoke)
	}
	w.change(admin.Change{Layout: oneOf(w, w.layouts...)}, 6)
}

func (w *world) changeLive() {
	w.change(admin.Change{Layout: oneOf(w, w.layouts...), Live: true, Lead: w.ttl / 4}, 2)
}

func (w *world) change(c admin.Change, attempts int) {
	if len(w.oracle.eras) == 0 {
		return
	}
	if w.chance(3) {
		c.Floor = w.oracle.highest
	}
	w.mayDie(w.attempt("a change", attempts, func(ctx context.Context, t admin.Target) error {
		_, err := t.Change(ctx, c)
		return err
	}))
}

// reserve gives a worker to an outside generator, which keeps the layout that
// it began with, and may stop and give the worker back.
func (w *world) reserve() {
	if len(w.oracle.eras) == 0 || w.oracle.outsider != nil {
		return
	}
	out := &outsider{worker: w.rng.IntN(4), until: layout.MaxMillis, highest: math.MaxInt64}
	w.oracle.outsider = out
	w.mayDie(w.operate(func(p *process, t admin.Target) {
		if !p.try("reserving", 2, t, func(ctx context.Context, t admin.Target) error {
			grant, err := t.Reserve(ctx, admin.Reserve{Workers: &layout.Range{First: out.worker, Last: out.worker}, For: outsiderName})
			if err == nil {
				w.stats.Reservations++
				out.layout, out.above = grant.Namespace.Last().Layout, grant.Above
				w.oracle.watch(out)
			}
			return err
		}) || w.chance(2) {
			return
		}
		p.sleep(w.upTo(2 * w.ttl))
		p.try("unreserving", 2, t, w.unreserve)
	}))
}

func (w *world) unreserve(ctx context.Context, t admin.Target) error {
	out := w.oracle.outsider
	lead := w.ttl / 2
	if w.workers == 0 && w.chance(2) {
		lead = time.Hour // The nodes can do without the worker, unless they have named it.
	}
	out.until = min(out.until, layout.At(w.trueWall()).Add(lead))
	view, _, err := t.Inspect(ctx)
	if err != nil {
		return err
	}
	for _, r := range view.Last().Reservations {
		if r.Ended == 0 {
			_, err = t.Unreserve(ctx, r.Workers, out.until)
		}
	}
	return err
}

// backfill wins a worker's past, and is taken to use all of it.
func (w *world) backfill() {
	if len(w.oracle.eras) == 0 {
		return
	}
	w.mayDie(w.attempt("a backfill", 2, func(ctx context.Context, t admin.Target) error {
		past, err := t.ClaimPast(ctx, admin.PastRequest{Node: "backfill", AfterBreak: true})
		if err == nil {
			w.stats.Backfills++
			for i, era := range past.Eras {
				out := &outsider{era.Layout, past.Worker, layout.MinMillis, past.Ceiling, era.Floor, math.MaxInt64}
				if i+1 < len(past.Eras) {
					out.highest = past.Eras[i+1].Above
				}
				w.oracle.watch(out)
			}
		}
		return err
	}))
}

func (w *world) requireWitness() {
	if !w.oracle.paired {
		return
	}
	w.mayDie(w.attempt("requiring the witness", 3, func(ctx context.Context, t admin.Target) error {
		err := t.RequireWitness(ctx)
		if err == nil {
			w.stats.Requires++
		}
		return err
	}))
}

// dropWitness drops the lossy store, by force or not, or else moves to it: from
// then on it keeps its writes, but it may still lack what it lost before.
func (w *world) dropWitness() {
	if !w.oracle.paired || w.drop != nil {
		return
	}
	keep, force := 1-w.lossy, w.rough && w.chance(3)
	if w.lost = w.lost || force; !force && w.chance(2) {
		w.endFork()
		keep, w.lossy, w.oracle.truth = w.lossy, -1, nil
	}
	w.planDrop(keep, 1-keep, force)
	w.mayDie(w.attempt("dropping a store", 3, w.drop))
}

func (w *world) planDrop(keep, drop int, force bool) {
	w.survivor = keep
	w.drop = func(ctx context.Context, t admin.Target) (err error) {
		if t.Store = t.Host.(*process).connect(keep, drop); force {
			err = t.DropDeadWitness(ctx)
		} else {
			err = t.DropWitness(ctx)
		}
		if err == nil {
			w.stats.Drops++
		}
		return err
	}
}

// move drops a store. Often the operator then replaces it and moves on to the new
// one, while nodes that know only the first two sleep through it all.
func (w *world) move() {
	if !w.oracle.paired || w.chance(2) {
		w.dropWitness()
		return
	}
	keep := w.rng.IntN(2)
	w.lossy, w.oracle.truth = -1, nil
	w.planDrop(keep, 1-keep, false)
	for _, n := range w.nodes[1:] {
		n.nap = 2*w.ttl + w.upTo(w.ttl)
	}
	w.operate(func(p *process, t admin.Target) {
		if p.sleep(w.ttl / 4); !p.try("dropping a store", 8, t, w.drop) {
			return
		}
		p.sleep(w.ttl / 2)
		w.stores, w.given = append(w.stores, newStore(w)), []int{keep, 2}
		w.nodes[0].stop()
		w.planDrop(2, keep, false)
		p.try("moving on", 12, t, w.drop)
	})
}

// tidy does what the docs ask of an operator after the faults: refill a store
// that nobody remembers, and finish whatever was interrupted.
func (w *world) tidy() {
	if len(w.oracle.eras) == 0 {
		return
	}
	w.operate(func(p *process, t admin.Target) {
		var settings record.Settings
		var refused bool
		p.try("looking", 1, t, func(ctx context.Context, t admin.Target) error {
			view, _, err := t.Inspect(ctx)
			settings, refused = view.Settings, errors.Is(err, errs.ErrWitness)
			return err
		})
		if (settings.Paired() || refused) && w.lost {
			p.try("recovering", 1, t, func(ctx context.Context, t admin.Target) error {
				_, err := t.Recover(ctx, admin.Recovery{})
				if errors.Is(err, errs.ErrWitness) && w.drop != nil {
					// A store that has joined twice may be back at what it was before it was dropped.
					t.Store = p.connect(w.survivor)
					err = t.DropDeadWitness(ctx)
				}
				return err
			})
		}
		if settings.Dropping != "" {
			p.try("finishing a drop", 2, t, w.drop)
		}
		if settings.Changing() {
			p.try("finishing a change", 1, t, func(ctx context.Context, t admin.Target) error {
				_, err := t.Change(ctx, admin.Change{})
				return err
			})
		}
		if w.oracle.outsider != nil && w.workers > 0 {
			// A dead changer's proposal refuses this until a holder withdraws it.
			p.try("unreserving", 120, t, w.unreserve)
		}
	})
}
