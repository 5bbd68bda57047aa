package sim

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

const (
	operatorName = "operator"
	outsiderName = "outsider"
)

// operate runs job on a machine of its own, with a true clock. In a rough run
// it is often held up, between any two requests, for as long as other commands take.
func (w *world) operate(job func(*process, admin.Target)) *process {
	n := &node{world: w, name: operatorName, clock: clock{world: w}, onFork: w.chance(2), napOdds: 16}
	n.clock.set(0, w.trueWall(), 0)
	if w.rough && w.chance(3) {
		n.nap = w.upTo(4 * w.ttl)
	}
	p := n.newProcess()
	w.operators++
	p.name = fmt.Sprintf("op#%d", w.operators)
	st := p.connect(w.sides()...)
	p.Go(func() {
		job(p, admin.Target{Host: p, Store: st, Namespace: space, Logger: p.logger(), Timeout: w.ttl / 2})
	})
	return p
}

// setUp creates the namespace and the counter, and is safe to run twice at once.
func (w *world) setUp(p *process, t admin.Target) {
	t.Store = p.connect(w.given...)
	if w.ready || !p.try("creating the namespace", 12, t, func(ctx context.Context, t admin.Target) error {
		_, err := t.Create(ctx, w.layouts[0], 0)
		return err
	}) {
		return
	}
	created := p.try("creating the counter", 12, t, func(ctx context.Context, t admin.Target) error {
		spec := block.Spec{Start: 1, Strict: w.strict, MaxKeys: w.maxKeys()}
		_, err := p.manage(t).Create(ctx, w.ttl, spec)
		if errors.Is(err, block.ErrExists) {
			return nil
		}
		return err
	})
	w.ready = w.ready || created
}

// manage returns the ledger of the counter or its family, for one command.
func (p *process) manage(t admin.Target) *block.Ledger {
	ledger := block.NewLedger(p.place(t.Store, p.world.counterName()))
	ledger.Close()
	return ledger
}

// raise moves the counter up, often by so little that a lease gets there first.
func (w *world) raise() {
	if !w.ready || w.family {
		return
	}
	p := w.attempt("raising", 2, func(ctx context.Context, t admin.Target) error {
		facts := w.oracle.counter("orders")
		next := oneOf(w, facts.leased, facts.highest) + oneOf[int64](w, 1, 2, 50)
		if w.story == Lossy && w.losses > 0 {
			// This operator believes the store, which may have lost the highest numbers.
			key, _ := record.CounterKey(space, "orders")
			if shown, err := record.DecodeCounter(key, w.stores[w.latestMembers()[0]].items[key].value); err == nil {
				next = shown.Ceiling + 1
			}
		}
		_, err := t.Host.(*process).manage(t).Raise(ctx, w.ttl, next)
		if err == nil {
			facts.next = max(facts.next, next)
		}
		return count(&w.stats.Raises, err)
	})
	w.mayDie(p)
}

// retire retires the counter or the namespace, and brings it back.
func (w *world) retire() {
	if !w.ready || w.retired {
		return
	}
	w.retired = true
	whole := w.family || w.chance(3)
	w.mayDie(w.operate(func(p *process, t admin.Target) {
		if p.try("retiring", 2, t, func(ctx context.Context, t admin.Target) error {
			if whole {
				return t.Retire(ctx)
			}
			_, err := p.manage(t).Retire(ctx, w.ttl, true)
			return err
		}) {
			w.stats.Retirements++
			w.oracle.retirement = w.stats.Retirements
		}
		p.sleep(w.upTo(2 * w.ttl))
		p.try("reviving", 4, t, w.revive)
	}))
}

func (w *world) revive(ctx context.Context, t admin.Target) error {
	w.oracle.retirement = 0
	if err := t.Revive(ctx); err != nil {
		return err
	}
	_, err := t.Host.(*process).manage(t).Retire(ctx, w.ttl, false)
	return err
}

// try runs a command until it has worked.
func (p *process) try(what string, attempts int, t admin.Target, command func(context.Context, admin.Target) error) bool {
	for range attempts {
		p.sleep(p.world.upTo(p.world.ttl / 8))
		if p.timed(what, 8*p.world.ttl, func(ctx context.Context) error { return command(ctx, t) }) == nil {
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
	if !w.ready {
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
	if !w.ready || w.oracle.outsider != nil {
		return
	}
	out := &outsider{worker: w.rng.IntN(4), until: layout.MaxMillis, highest: highestID}
	w.oracle.outsider = out
	sleptThrough := w.story == Calm && !w.outages && w.chance(2) && w.freezeHolder(out)
	widens := sleptThrough && w.chance(2)
	if widens {
		out.worker /= 2 // In the wider layout, this reservation covers the holder's worker.
	}
	w.mayDie(w.operate(func(p *process, t admin.Target) {
		if !p.try("reserving", 2, t, func(ctx context.Context, t admin.Target) error {
			grant, err := t.Reserve(ctx, admin.Reserve{Workers: &layout.Range{First: out.worker, Last: out.worker}, For: outsiderName})
			if err == nil {
				w.stats.Reservations++
				out.layout, out.above = grant.Namespace.Last().Layout, grant.Above
				w.oracle.watch(out)
			}
			return err
		}) || !sleptThrough && w.chance(2) {
			return
		}
		if widens {
			// The holder wakes shortly before the cut-over, and needs a worker on each side of it.
			w.change(admin.Change{Layout: w.layouts[1], Live: true, Lead: w.ttl * 5 / 4}, 2)
			return
		}
		if !sleptThrough {
			p.sleep(w.upTo(2 * w.ttl))
		}
		if p.try("unreserving", 2, t, w.unreserve) && w.rough {
			w.backfill()
		}
	}))
}

// freezeHolder gives an outsider a worker in use, whose holder then sleeps through the reservation and its end.
func (w *world) freezeHolder(out *outsider) bool {
	for _, worker := range slices.Sorted(maps.Keys(w.oracle.windows)) {
		windows := w.oracle.windows[worker]
		if holder := windows[len(windows)-1].owner; holder != nil && holder.node.process == holder {
			out.worker = worker
			holder.node.pauseWith(0, 2*w.ttl)
			return true
		}
	}
	return false
}

// lacksWorkers reports whether reservations leave fewer workers than there are nodes.
// An operator who tries again after a change of layout reserves a second one.
func (w *world) lacksWorkers() bool {
	era, free := w.oracle.settings.Last(), 0
	for worker := range era.Layout.Workers() {
		if _, ok := era.FreeAbove(worker); ok {
			free++
		}
	}
	return free < len(w.nodes)
}

func (w *world) unreserve(ctx context.Context, t admin.Target) error {
	out := w.oracle.outsider
	lead := w.ttl / 2
	// The nodes can do without the worker, unless they have named it. Where they freeze, the end is always
	// far off: a holder that wakes within MaxWait of it waits, which a calm call's deadline does not allow for.
	if w.rough && w.workers == 0 && w.chance(2) && !w.lacksWorkers() || w.story == Calm && !w.outages {
		lead = time.Hour
	}
	out.until = min(out.until, layout.At(w.trueWall()).Add(lead))
	view, _, err := t.Inspect(ctx)
	if err != nil {
		return err
	}
	reservations := slices.Clone(view.Last().Reservations)
	if view.Pending.Kind == record.Reserve {
		reservations = append(reservations, view.Pending.Reservation)
	}
	for _, r := range reservations {
		if r.Ended == 0 {
			_, err = t.Unreserve(ctx, r.Workers, out.until)
		}
	}
	return err
}

// backfill wins a worker's past, and is taken to use all of it.
func (w *world) backfill() {
	if !w.ready {
		return
	}
	w.mayDie(w.attempt("a backfill", 2, func(ctx context.Context, t admin.Target) error {
		past, err := t.ClaimPast(ctx, admin.PastRequest{Node: "backfill", AfterBreak: true})
		if err == nil {
			w.stats.Backfills++
			for i, era := range past.Eras {
				out := &outsider{era.Layout, past.Worker, layout.MinMillis, past.Ceiling, era.Floor, highestID}
				if i+1 < len(past.Eras) {
					out.highest = past.Eras[i+1].Above
				}
				w.oracle.watch(out)
			}
		}
		return err
	}))
}
