package sim

import (
	"maps"
	"slices"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/record"
)

// damage has a store lose writes, if the promise allows that now.
func (w *world) damage(kind Fault, side int) {
	// A process that has not yet seen a new member cannot refill it, and that is an outage.
	unsettled := !w.oracle.settings.Witnessed() || w.now < w.oracle.membersSince+w.ttl/2
	if !w.oracle.mayLose(side) || w.story == Calm && unsettled {
		return
	}
	w.logf("fault", "%v in store%d", kind, side)
	s := w.stores[side]
	switch kind {
	case setBack:
		w.stores[side] = s.at(len(s.log) - w.rng.IntN(min(len(s.log), oneOf(w, 3, 12, 1000))+1))
	case wipe:
		w.stores[side] = s.at(0)
	case deletion:
		if keys := slices.Sorted(maps.Keys(s.items)); len(keys) > 0 {
			key := oneOf(w, keys...)
			s.put(key, item{})
			delete(s.items, key)
		}
	case forking:
		if w.forked != noStore {
			return
		}
		w.fork, w.forked = s.at(len(s.log)), side
		for _, n := range w.nodes {
			n.onFork = w.chance(2)
		}
		w.after(w.upTo(2*w.ttl), w.endFork)
	}
	w.noteLoss(side)
	if w.story == General && w.chance(3) {
		w.after(w.upTo(w.ttl), w.recoverStores)
	}
}

// noteLoss also ends the processes that have the store and lack a member. The store may
// be back at a time when they lacked none, and nothing in it would say otherwise.
func (w *world) noteLoss(side int) {
	w.lost = true
	w.oracle.lost(side)
	misled := func(p *process) bool {
		return p != nil && slices.Contains(p.given, side) && w.oracle.lacks(w.reliedOn(p, side))
	}
	for _, n := range w.nodes {
		if misled(n.process) {
			n.end(n.process)
		}
	}
	w.killLater(misled)
}

// reliedOn returns the stores that a process would wait for. If one of them is back at a time when the other
// was given up for dead, a process that is older than the present members may do without that other.
func (w *world) reliedOn(p *process, side int) []int {
	ns := w.stores[side].namespace()
	gaveUp := !ns.Paired() && slices.ContainsFunc(ns.Former, func(f record.FormerMember) bool { return f.Dead })
	if gaveUp && p.startedAt <= w.oracle.membersSince {
		return []int{side}
	}
	return p.given
}

// killLater ends the operators that match, before any of them runs again. The caller may be one.
func (w *world) killLater(match func(*process) bool) {
	var doomed []*process
	for _, t := range w.tasks {
		if t.process.node.name == operatorName && match(t.process) {
			doomed = append(doomed, t.process)
		}
	}
	w.after(0, func() { w.killWhere(func(t *task) bool { return slices.Contains(doomed, t.process) }) })
}

func (w *world) endFork() {
	if w.forked == noStore {
		return
	}
	side := w.forked
	if w.chance(2) {
		w.stores[side] = w.fork
	}
	w.fork, w.forked = nil, noStore
	w.noteLoss(side)
}

func (w *world) refuseWrites() {
	s := oneOf(w, w.stores...)
	s.readOnly = true
	w.after(w.upTo(2*w.ttl), func() { s.readOnly = false })
}

// mayLoseForGood reports whether a lossy run may lose more. Counters that guess by themselves survive only one loss.
func (w *world) mayLoseForGood() bool {
	return w.ready && w.survivor == noStore && (!w.skips || w.losses == 0)
}

// failOver sets every member back, and they say so by their lineage.
func (w *world) failOver() {
	if !w.mayLoseForGood() {
		return
	}
	for _, side := range w.latestMembers() {
		w.stores[side] = w.forgetGrants(w.stores[side])
		w.noteLoss(side)
	}
	w.afterLossForGood()
	w.after(w.upTo(2*w.ttl), w.recoverStores)
}

// disaster sets one of two members back with no sign, and ends the other for good.
func (w *world) disaster() {
	members := w.oracle.members(w.oracle.settings)
	if !w.mayLoseForGood() || !w.oracle.settings.Witnessed() || !slices.Equal(members, w.latestMembers()) {
		return
	}
	at := w.rng.IntN(2)
	w.survivor = members[at]
	w.killOperators()
	s := w.stores[w.survivor]
	w.stores[w.survivor] = w.forgetGrants(s)
	w.stores[w.survivor].lineage = s.lineage
	w.silent[members[1-at]] = true
	w.noteLoss(w.survivor)
	w.afterLossForGood()
	w.giveUp(w.survivor)
}

// restoreUnseen sets every member back with no sign, so that only an operator's words can tell of the loss.
// Until those have been taken, the nodes are kept from the stores, and go on with what they have in hand.
func (w *world) restoreUnseen() {
	endsBeforeHealing := w.now < (faultTTLs-2)*w.ttl
	if !w.mayLoseForGood() || !endsBeforeHealing || w.oracle.settings.Pending.Kind != record.NoChange {
		return
	}
	w.killOperators()
	w.keptOut = true
	members := w.latestMembers()
	for _, side := range members {
		lineage := w.stores[side].lineage
		w.stores[side] = w.forgetGrants(w.stores[side])
		w.stores[side].lineage = lineage
		w.noteLoss(side)
	}
	w.losses++
	w.operate(func(p *process, t admin.Target) {
		p.advises = true
		p.recover(t, members)
		w.keptOut = false
		w.scatterNodes()
	})
}

// forgetGrants returns a store without some of its latest grants. What an operator did stays,
// and so do the settings, since only somebody's memory could bring those back.
func (w *world) forgetGrants(s *simStore) *simStore {
	kept := 0
	for at, entry := range s.log {
		if entry.key == record.NamespaceKey(space) || entry.byOperator {
			kept = at + 1
		}
	}
	earlier := s.at(kept + w.rng.IntN(len(s.log)-kept+1))
	earlier.log = earlier.log[:0]
	for _, key := range slices.Sorted(maps.Keys(earlier.items)) {
		earlier.log = append(earlier.log, write{key, earlier.items[key], true})
	}
	return earlier
}

func (w *world) afterLossForGood() {
	w.losses++
	// What they were about to say is no longer true.
	w.killLater(func(p *process) bool { return p.advises })
	w.scatterNodes()
}

// scatterNodes has some nodes lose their way and others restart, so that the forgotten meet newcomers.
func (w *world) scatterNodes() {
	for _, n := range w.nodes {
		if n.ttl == w.ttl && w.chance(2) {
			n.cut(w.upTo(2 * w.ttl))
		} else if w.chance(2) {
			n.end(n.process)
		}
	}
	if w.chance(3) {
		w.after(w.upTo(w.ttl/4), w.changeLayout)
	}
}

// clone has a copy of a holder renew its worker once, and takes that copy to use all that it wins.
func (w *world) clone() {
	o := &w.oracle
	members := o.members(o.settings)
	if !o.created() || o.settings.Pending.Kind != record.NoChange || w.forked != noStore {
		return
	}
	worker := w.rng.IntN(4)
	key := record.WorkerKey(space, worker)
	value := w.stores[members[0]].items[key].value
	for _, side := range members {
		s := w.stores[side]
		if !slices.Equal(s.items[key].value, value) || s.namespace().Version() != o.settings.Version() {
			return
		}
	}
	rec, err := record.DecodeWorker(key, value)
	era := o.settings.Last()
	// A real holder keeps off the time for which its worker was reserved.
	reservedUntil, free := era.FreeAbove(worker)
	free = free && reservedUntil <= rec.Ceiling
	if err != nil || rec.Holder == "" || rec.Legacy || !free || era.Live && era.Start >= rec.Ceiling {
		return
	}
	before := rec.Ceiling
	rec.Ceiling = era.Layout.Finish(era.Layout.TickAt(before.Add(w.ttl / 3)))
	rec.Write = record.Write{Serial: rec.Write.Serial + 1, Nonce: "clone"}
	for _, side := range members {
		w.stores[side].put(key, item{rec.Encode(), w.newVersion(), w.now + w.ttl})
	}
	w.logf("fault", "a clone renews worker %d from %d to %d", worker, before, rec.Ceiling)
	w.stats.Clones++
	o.latest = max(o.latest, rec.Ceiling.Add(-2*w.ttl))
	o.watch(&outsider{era.Layout, worker, before, rec.Ceiling, era.Floor, highestID})
}
