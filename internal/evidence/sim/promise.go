package sim

import (
	"maps"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/record"
)

// noStore stands where the index of a store could.
const noStore = -1

// mostEditsAhead is half the history by which two copies of the settings are compared.
const mostEditsAhead = 16

// promise follows, from the stores' traffic alone, which settings are in force and
// which stores hold all that was granted. A store may lose writes only while another does.
type promise struct {
	// settings are the latest that every one of their members has been given.
	settings record.Settings
	// reached has the stores that each edit has been written to, and firstWritten when it first was.
	reached      map[record.Edit][]string
	firstWritten map[record.Edit]int
	// sides has the store behind each ID.
	sides map[string]int
	// whole says that a store is a member, and has all that was granted. lostAt is when it last lost writes.
	whole  [3]bool
	lostAt [3]int
	// membersSince is when the members last changed.
	membersSince time.Duration
	// void says that an operator has given up the only store that had everything. The run ends there.
	void bool
}

// members returns the stores that some settings name.
func (p *promise) members(s record.Settings) (sides []int) {
	for _, m := range s.Members {
		if side, known := p.sides[m.ID]; known {
			sides = append(sides, side)
		}
	}
	return sides
}

func (p *promise) created() bool { return p.settings.Identity != "" }

// lacks reports whether some member is not among a process's stores.
func (p *promise) lacks(given []int) bool {
	return slices.ContainsFunc(p.members(p.settings), func(side int) bool { return !slices.Contains(given, side) })
}

// mayLose reports whether the promise holds if a store loses writes now.
func (o *oracle) mayLose(side int) bool {
	if !o.created() {
		return false
	}
	versions := []record.Settings{o.settings}
	for _, s := range o.world.stores {
		if ns := s.namespace(); ns.Membership > o.settings.Membership || o.settings.HasMember(ns.Store) {
			versions = append(versions, ns.Settings)
		}
	}
	// An edit that is half written may yet come into force.
	for _, settings := range versions {
		members := o.members(settings)
		carries := func(other int) bool {
			leaving := settings.Pending.Kind == record.DropStore && o.sides[settings.Pending.Store] == other
			return other != side && o.whole[other] && !leaving
		}
		current := settings.Membership >= o.settings.Membership
		if current && slices.Contains(members, side) && !slices.ContainsFunc(members, carries) {
			return false
		}
	}
	return true
}

// lost notes that a store has lost writes.
func (o *oracle) lost(side int) {
	o.whole[side], o.lostAt[side] = false, o.world.nextVersion()
}

// settingsWritten checks an edit as it lands in one store.
func (o *oracle) settingsWritten(s *simStore, ns record.Namespace) {
	w, edit := o.world, ns.Version()
	o.sides[ns.Store] = s.side
	isNew := o.firstWritten[edit] == 0
	if isNew {
		o.firstWritten[edit] = w.nextVersion()
		o.noteVoid(ns)
	}
	if w.story != Lossy && o.whole[s.side] && !o.void && !descends(ns.Settings, o.settings) {
		w.fail(SettingsLost, "revision %d was in force, and %s was given %s", o.settings.Revision, s.name(), ns.Encode())
	}
	if o.created() && !o.void && ns.Revision > o.settings.Revision+mostEditsAhead {
		w.fail(RanAhead, "revision %d is in force, and %s was given %d", o.settings.Revision, s.name(), ns.Revision)
	}
	if !slices.Contains(o.reached[edit], ns.Store) {
		o.reached[edit] = append(o.reached[edit], ns.Store)
	}
	awaits := func(m record.Member) bool { return !slices.Contains(o.reached[edit], m.ID) }
	if !slices.ContainsFunc(ns.Members, awaits) && ns.Revision > o.settings.Revision {
		o.comeIntoForce(ns.Settings)
	}
}

func descends(later, earlier record.Settings) bool {
	return slices.Contains(later.Edits, earlier.Version()) || later.Edits[0].Revision > earlier.Revision
}

// noteVoid ends the promise if an edit rests it on a store that cannot carry it.
func (o *oracle) noteVoid(ns record.Namespace) {
	w, before := o.world, o.settings
	if w.story == Lossy || !o.created() {
		return
	}
	members := o.members(ns.Settings)
	if ns.Pending.Kind == record.DropStore {
		// A survivor with two primaries is still losing writes.
		o.void = o.void || slices.Contains(members, w.forked) && o.sides[ns.Pending.Store] != w.forked
	}
	if descends(before, ns.Settings) || slices.Equal(members, o.members(before)) {
		return
	}
	committed := before.Pending.Kind == record.DropStore && !ns.HasMember(before.Pending.Store) &&
		ns.Break == before.Break && !ns.Paired()
	hasWhole := slices.ContainsFunc(members, func(side int) bool { return o.whole[side] })
	// A store that was dropped by force and still answers can be made a namespace of its own.
	rival := !ns.Paired() && !before.Paired() && ns.Membership <= before.Membership
	o.void = o.void || !committed && !hasWhole || rival
}

func (o *oracle) comeIntoForce(next record.Settings) {
	w, before := o.world, o.settings
	o.settings = next
	if next.Membership != before.Membership {
		o.membersSince = w.now
	}
	w.stats.States[stateOf(next)]++
	members := o.members(next)
	// The sweep ran under the edit before the commit.
	committed := before.Pending.LevelsStores() && next.Pending.Kind == record.NoChange
	sweptFrom := o.firstWritten[before.Version()]
	for side := range o.whole {
		switch {
		case !slices.Contains(members, side):
			o.whole[side] = false
		case before.Identity == "" && len(w.stores[side].items) > 0 && next.Pending.Kind != record.AddStore,
			committed && o.lostAt[side] < sweptFrom && w.forked != side && w.story != Lossy:
			o.whole[side] = true
			o.checkCovers(w.stores[side])
		}
	}
	if w.story == Lossy {
		o.whole = [3]bool{}
	}
	o.eraChanged(next)
}

// checkCovers checks that a store on which the promise may now rest has all that was issued.
func (o *oracle) checkCovers(s *simStore) {
	for _, worker := range slices.Sorted(maps.Keys(o.used)) {
		o.checkWorkerCovered(s, worker)
	}
	for _, name := range slices.Sorted(maps.Keys(o.counters)) {
		o.checkCounterCovered(s, name)
	}
}

// wholeStores returns those on which the promise rests.
func (o *oracle) wholeStores() (stores []*simStore) {
	for side, whole := range o.whole {
		if whole && !o.void {
			stores = append(stores, o.world.stores[side])
		}
	}
	return stores
}
