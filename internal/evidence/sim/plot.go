package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// Story is a kind of run.
type Story string

// The stories.
const (
	// Any draws one of the others.
	Any Story = "any"
	// General has every fault and every command. Any store loses writes whenever the promise allows it to.
	General Story = "general"
	// Calm has only what Firn promises to ride out, and allows no failed call.
	Calm Story = "calm"
	// Lossy loses writes that no other store has. Clocks and leases are true, as that best effort needs.
	Lossy Story = "lossy"
)

// Stories lists the kinds of run.
var Stories = []Story{Any, General, Calm, Lossy}

// plot is what may happen in a run.
type plot struct {
	story  Story
	faults []Fault
	// rough lets requests, leases and threads misbehave.
	rough bool
	// outages says that even a calm run may fence a node that does not coast.
	outages bool
	// strict says that the counter is, and family that it is a family whose keys keep starting.
	strict, family bool
	// skips says that counters guess by themselves after a break.
	skips bool
}

var (
	machineFaults = []Fault{
		stepBack, stepForward, leapSecond, drift, pause, crash, restart, partition, outage, longOutage, revocation, cloning,
		resuming, resuming,
	}
	workerCommands  = []Fault{layoutChange, liveChange, liveChange, reservation, backfill}
	counterCommands = []Fault{raising, retiring}
	storeCommands   = []Fault{requiring, requiring, dropping, forcedDrop, moving, recovering}
	storeFaults     = []Fault{setBack, setBack, setBack, setBack, wipe, deletion, forking, forking, refusal, oversleeping}
)

// build draws a world with few workers and short sequences, so that reuse and
// exhaustion happen all the time.
func (w *world) build(story Story) {
	w.story = story
	if story == Any {
		w.story = oneOf(w, General, General, General, General, General, General, Calm, Calm, Lossy, Lossy)
	}
	w.ttl = oneOf[time.Duration](w, 300, 450, 600) * time.Millisecond
	w.strict, w.family = w.chance(3), w.chance(3)
	for range 3 {
		w.stores = append(w.stores, newStore(w))
	}
	w.given, w.forked = []int{0, 1}[:oneOf(w, 1, 2, 2, 2)], noStore
	first, named := w.drawPlot()
	legacy := w.story == General && w.chance(8)
	onlyCounters := legacy && w.chance(3)
	if onlyCounters {
		first, named = layout.Default, false
	}
	if named {
		first.WorkerBits, w.workers = 4, w.rng.IntN(2)
	}

	wider, earlier := first, first
	wider.WorkerBits, wider.SequenceBits = first.WorkerBits+1, first.SequenceBits-1
	wider.SequenceFirst = first.SequenceFirst && wider.SequenceBits > 0
	earlier.Epoch -= 1000
	w.layouts = []layout.Layout{first, wider, earlier}
	w.oracle.init(w)

	for i := range 2 + w.rng.IntN(2) {
		n := w.newNode(i, named)
		w.nodes = append(w.nodes, n)
		if named {
			w.workers += n.lanes
		}
		w.after(w.upTo(w.ttl/4), n.boot)
	}
	if legacy {
		w.seedLegacy(onlyCounters)
	}
	w.mayDie(w.operate(w.setUp))
	w.after(w.ttl/2, func() { w.operate(w.setUp) })
	w.logf("world", "%s: %d nodes, range of %d, TTL %v, layout %v, given %v, %+v",
		w.story, len(w.nodes), w.workers, w.ttl, first, w.given, w.plot)
}

// drawPlot returns the first layout, and whether nodes name their workers.
func (w *world) drawPlot() (first layout.Layout, named bool) {
	first = layout.Layout{
		TimeBits: 41, WorkerBits: 2, SequenceBits: oneOf[uint8](w, 1, 2, 4), SequenceFirst: w.chance(8),
		TickMillis: oneOf[layout.Millis](w, 1, 1, 4, 20, 50), Epoch: layout.Default.Epoch,
	}
	switch w.story {
	case Calm:
		w.faults = []Fault{restart, crash, liveChange, liveChange, reservation}
		if len(w.given) == 2 {
			w.faults = append(w.faults, setBack, wipe, requiring, dropping)
		}
		first.SequenceBits, first.SequenceFirst, first.TickMillis = 12, false, 1
		w.outages = w.chance(2)
		if w.outages {
			w.faults = append(w.faults, partition, partition, partition, outage, longOutage, layoutChange)
		} else {
			first.WorkerBits = 4 // A node that fences needs a free worker to move to.
			w.faults = append(w.faults, freeze, resuming)
		}
		return first, false
	case Lossy:
		w.faults = []Fault{
			restart, crash, partition, failover, failover, disaster, requiring, dropping, layoutChange, liveChange, raising,
			unseenRestore, strayClaim,
		}
		w.skips = w.chance(3)
		for _, s := range w.stores {
			s.lineage = 1
		}
		return first, true
	}
	// Leaving whole groups out now and then lets the others get further.
	w.rough = true
	for _, group := range [][]Fault{machineFaults, workerCommands, counterCommands, storeCommands, storeFaults} {
		if !w.chance(4) {
			w.faults = append(w.faults, group...)
		}
	}
	if len(w.faults) == 0 {
		w.faults = slices.Concat(storeCommands, storeFaults)
	}
	w.skips = w.chance(4)
	return first, w.chance(3)
}

// seedLegacy gives the first store a counter as an earlier release left it, and perhaps a namespace and a worker.
func (w *world) seedLegacy(onlyCounters bool) {
	s := w.stores[0]
	put := func(key, format string, args ...any) {
		s.put(key, item{value: fmt.Appendf(nil, format, args...), version: "legacy"})
	}
	key, name := record.CounterKey(space, w.counterName())
	put(key, `{"format":2,"ceiling":"0","stamp":"old","name":%q,"strict":%t,"max_keys":%d}`, name, w.strict, w.maxKeys())
	if onlyCounters {
		return
	}
	put(record.NamespaceKey(space), `{"format":1,"identity":"old","layout":%q,"floor":"0"}`, w.layouts[0].String())
	now := layout.At(w.trueWall())
	ceiling := now.Add(w.ttl / 2)
	put(record.WorkerKey(space, 0), `{"format":1,"holder":"old-old","node":"old","start_ms":%d,"ceiling_ms":%d,"written_ms":%[1]d}`,
		now, ceiling)
	w.oracle.watch(&outsider{layout: w.layouts[0], above: now, until: ceiling, highest: highestID})
}
