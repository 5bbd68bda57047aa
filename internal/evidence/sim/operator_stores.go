package sim

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// rollOut gives new processes other stores, and restarts most of those that run.
func (w *world) rollOut(given ...int) {
	w.logf("world", "rolls out the stores %v", given)
	w.given = given
	for _, n := range w.nodes {
		if n.process != nil && !containsAll(n.process.given, given) && (!w.rough || !w.chance(4)) {
			n.stop()
		}
	}
}

func containsAll(sides, wanted []int) bool {
	return !slices.ContainsFunc(wanted, func(side int) bool { return !slices.Contains(sides, side) })
}

// require adds a witness. It is often the one that was dropped, as it is or emptied.
func (w *world) require() {
	if w.oracle.created() {
		w.mayDie(w.operate(func(p *process, t admin.Target) { p.require(t) }))
	}
}

func (p *process) require(t admin.Target) bool {
	w := p.world
	members := w.oracle.members(w.oracle.settings)
	if len(members) == 1 && (len(w.given) == 1 || w.rough && w.chance(3)) {
		w.rollOut(members[0], (members[0]+1+w.rng.IntN(2))%len(w.stores))
	}
	if len(w.given) == 1 {
		return false
	}
	if newcomer := w.given[1]; len(members) == 1 && members[0] != newcomer && w.rough && w.chance(3) {
		w.damage(wipe, newcomer)
	}
	t.Store = p.connect(w.given...)
	return p.try("requiring the witness", 8, t, func(ctx context.Context, t admin.Target) error {
		return count(&w.stats.Requires, t.RequireWitness(ctx))
	})
}

func count(total *int, err error) error {
	if err == nil {
		*total++
	}
	return err
}

// drop drops either store, and may then take it from the processes' settings.
func (w *world) drop() {
	if members := w.oracle.members(w.oracle.settings); len(members) == 2 {
		at := w.rng.IntN(2)
		w.mayDie(w.operate(func(p *process, t admin.Target) {
			if p.drop(t, members[at], members[1-at]) && w.story != Calm && w.chance(2) {
				w.rollOut(members[at])
			}
		}))
	}
}

func (p *process) drop(t admin.Target, keep, drop int) bool {
	w := p.world
	w.endFork()
	t.Store = p.connect(keep, drop)
	return p.try("dropping a store", 4, t, func(ctx context.Context, t admin.Target) error {
		return count(&w.stats.Drops, t.DropWitness(ctx, admin.Drop{}))
	})
}

// move drops a store, adds another and drops the first survivor, while some nodes sleep through it all.
func (w *world) move() {
	if !w.oracle.created() {
		return
	}
	for _, n := range w.nodes[1:] {
		n.nap = 2*w.ttl + w.upTo(w.ttl)
	}
	w.operate(func(p *process, t admin.Target) {
		for range 3 {
			p.sleep(w.upTo(w.ttl / 3))
			if members := w.oracle.members(w.oracle.settings); len(members) == 2 {
				at := oneOf(w, 0, 1, 1)
				p.drop(t, members[at], members[1-at])
			} else {
				p.require(t)
			}
		}
	})
}

// forceDrop gives up a store that has gone silent. It comes back later, as a dead store may.
func (w *world) forceDrop() {
	members := w.oracle.members(w.oracle.settings)
	at := slices.IndexFunc(members, func(side int) bool { return w.oracle.whole[side] })
	if len(members) < 2 || at < 0 {
		return
	}
	dead := members[1-at]
	w.silent[dead] = true
	w.after(w.ttl+w.upTo(3*w.ttl), func() { w.silent[dead] = false })
	w.giveUp(members[at])
}

func (w *world) giveUp(survivor int) {
	w.lost = true
	w.mayDie(w.operate(func(p *process, t admin.Target) {
		t.Store = p.connect(survivor)
		if !p.try("dropping a store by force", 3, t, func(ctx context.Context, t admin.Target) error {
			return count(&w.stats.Drops, t.DropWitness(ctx, admin.Drop{Force: true}))
		}) {
			return
		}
		if w.story == Lossy || w.chance(2) {
			w.rollOut(survivor)
		}
		w.after(w.upTo(w.ttl), w.recoverStores)
	}))
}

// recoverStores has an operator run a recovery with the namespace's own stores.
func (w *world) recoverStores() {
	if !w.oracle.created() || w.healed {
		return
	}
	p := w.operate(func(p *process, t admin.Target) { p.recover(t, w.oracle.members(w.oracle.settings)) })
	p.advises = true
	w.mayDie(p)
}

// recover says only what is true.
func (p *process) recover(t admin.Target, members []int) {
	w := p.world
	t.Store = p.connect(members...)
	// A number that was leased just before a loss is in use a moment later.
	p.sleep(20 * time.Millisecond)
	p.try("recovering", 3, t, func(ctx context.Context, t admin.Target) error {
		r := admin.Recovery{}
		if w.story == Lossy || !w.oracle.settings.Witnessed() || w.oracle.settings.Break.Open() {
			r = w.whatIsTrue()
			r.HighestID = oneOf(w, 0, w.oracle.highest)
		}
		_, err := t.Recover(ctx, r)
		return count(&w.stats.Recoveries, err)
	})
}

func (w *world) whatIsTrue() admin.Recovery {
	// A recovery of a single store is itself a break.
	w.lost = true
	switch {
	case w.story != Lossy && w.oracle.settings.Break.Loss.At == 0 && w.chance(2):
		return admin.Recovery{NothingLost: true}
	case w.story != Lossy && w.chance(2), w.story == Lossy && (w.skips || w.losses == 1 && w.chance(3)):
		// A guess from the same record twice is the same guess.
		return admin.Recovery{Guess: true}
	}
	highest := map[string]int64{}
	var highestOfAll int64
	for _, name := range slices.Sorted(maps.Keys(w.oracle.counters)) {
		highest[name] = w.oracle.counters[name].highest
		highestOfAll = max(highestOfAll, highest[name])
	}
	if w.family && w.chance(2) {
		clear(highest)
	}
	highest[w.counterName()] = highestOfAll
	return admin.Recovery{Highest: highest}
}

// rejoinWithStrayClaim drops a store and takes it back. In between, a process
// that had not heard of the drop begins a claim there, which it never uses.
func (w *world) rejoinWithStrayClaim() {
	members := w.oracle.members(w.oracle.settings)
	if len(members) < 2 {
		return
	}
	w.operate(func(p *process, t admin.Target) {
		if !p.drop(t, members[0], members[1]) {
			return
		}
		p.sleep(w.ttl / 2) // The holders renew in the survivor alone.
		if slices.Contains(w.latestMembers(), members[1]) {
			return
		}
		now := layout.At(w.trueWall())
		stray := record.Worker{Holder: "stray", Start: now, Ceiling: now.Add(w.ttl), Written: now}
		key := record.WorkerKey(space, w.rng.IntN(2))
		w.stores[members[1]].put(key, item{value: stray.Encode(), version: w.newVersion()})
		p.require(t)
	})
}
