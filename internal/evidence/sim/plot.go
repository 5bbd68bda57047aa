package sim

import (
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
	// Sound has every fault, and one store that keeps its writes.
	Sound Story = "sound"
	// Witness has every fault, and two stores of which one does not.
	Witness Story = "witness"
	// Calm has only what Firn promises to ride out, and allows no failed call.
	Calm Story = "calm"
	// Lossy has one store, which is set back once and says so by its lineage.
	// Clocks and leases are true, as that best effort needs.
	Lossy Story = "lossy"
	// Joining is Lossy while a witness is rolled out, so that only some nodes have it.
	Joining Story = "joining"
	// Move drops one of two stores under busy counters, some of whose processes have only that store.
	// It may then move on to a third.
	Move Story = "move"
)

// Stories lists the kinds of run.
var Stories = []Story{Any, Sound, Witness, Calm, Lossy, Joining, Move}

// bestEffort reports whether the story loses writes that no other store has.
func (s Story) bestEffort() bool { return s == Lossy || s == Joining }

// plot is what may happen in a run.
type plot struct {
	story  Story
	faults []Fault
	// rough lets requests, leases and threads misbehave.
	rough bool
	// outages says that even a calm run may fence a node that does not coast.
	outages bool
	// countersFirst keeps generators back until the loss, so that the namespace has no record then.
	countersFirst bool
}

var (
	machineFaults = []Fault{stepBack, stepForward, leapSecond, drift, pause, crash, restart, partition, outage, longOutage, revocation}
	changes       = []Fault{layoutChange, liveChange, liveChange, reservation, backfill}
	witnessFaults = []Fault{setBack, setBack, setBack, wipe, deletion, forking, refusal, witnessRequired, witnessDropped}
)

// build draws a world with few workers and short sequences, so that reuse and
// exhaustion happen all the time.
func (w *world) build(story Story) {
	if w.story = story; story == Any {
		w.story = oneOf(w, Sound, Sound, Witness, Witness, Witness, Calm, Calm, Lossy, Joining, Move)
	}
	w.ttl, w.lossy = oneOf[time.Duration](w, 300, 450, 600)*time.Millisecond, -1
	w.stores = []*simStore{newStore(w)}
	first := layout.Layout{
		TimeBits: 41, WorkerBits: 2, SequenceBits: oneOf[uint8](w, 1, 2, 4), SequenceFirst: w.chance(8),
		TickMillis: oneOf[layout.Millis](w, 1, 1, 4, 20, 50), Epoch: layout.Default.Epoch,
	}
	named := w.chance(3)
	switch w.story {
	case Calm:
		w.faults = []Fault{restart, crash, liveChange, liveChange, reservation}
		if w.outages = w.chance(2); w.outages {
			w.faults = append(w.faults, partition, partition, partition, outage, longOutage, layoutChange)
		}
		first.SequenceBits, first.SequenceFirst, first.TickMillis, named = 12, false, 1, false
		if !w.outages {
			first.WorkerBits = 4 // A node that fences needs a free worker to move to.
		}
	case Move:
		w.faults, w.rough = []Fault{pause, crash, restart, restart, partition, revocation, setBack, wipe, deletion}, true
		w.after(w.ttl/2+w.upTo(w.ttl), w.move)
	case Lossy, Joining:
		w.faults, w.lossy, named = []Fault{restart, crash, partition}, 0, true
		w.stores[0].lineage, w.countersFirst = 1, w.story == Lossy && w.chance(6)
		w.after(w.ttl+w.upTo(3*w.ttl), w.failOver)
	default:
		w.faults, w.rough = append(append(w.faults, machineFaults...), changes...), true
	}
	switch {
	case w.story == Joining:
		w.stores = append(w.stores, newStore(w))
	case w.story == Witness || w.story == Move || w.story == Calm && w.chance(2):
		w.stores, w.lossy = append(w.stores, newStore(w)), w.rng.IntN(2)
		w.stores[w.lossy].lineage = w.rng.IntN(2)
		if w.story != Move {
			w.faults = append(w.faults, setBack, wipe, witnessRequired, witnessDropped)
		}
		if w.story == Witness {
			w.faults = append(w.faults, witnessFaults...)
		}
	}
	w.given = []int{0, 1}[:len(w.stores)]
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
		if w.nodes = append(w.nodes, n); named {
			w.workers += n.lanes
		}
		w.after(w.upTo(w.ttl/4), n.boot)
	}
	if w.story == Calm || len(w.stores) == 2 {
		// A creation that raced with a wipe would make two ID spaces, which only an operator can part.
		ns := record.Namespace{Settings: record.Settings{Identity: "first", Native: len(w.stores) == 2 && (!w.rough || w.chance(2)), Eras: []record.Era{{Layout: first}}}, Notes: record.Notes{LongestTTL: w.ttl / 2}}
		homes, ids := []*simStore{oneOf(w, w.stores...)}, []string{"", ""}
		if w.story == Joining {
			homes = w.stores[:1]
		} else if ns.Native && (!w.rough || w.chance(2)) {
			// Otherwise the counter below is older than the witness, which then has to be required.
			homes, ids, w.oracle.paired = w.stores, []string{"one", "two"}, true
			ns.Stores, ns.Revision = ids, 1
		}
		for side, s := range homes {
			ns.Store = ids[side]
			s.put(record.NamespaceKey(space), item{value: ns.Encode(), version: "first"})
		}
		w.oracle.eras = ns.Eras
	}
	seeded, counter := "orders", record.Counter{Stamp: "start", Strict: w.chance(4)}
	if w.counter = seeded; w.chance(3) || w.story == Move {
		seeded, w.counter, counter.MaxKeys = "orders:*", "orders:today", 1000
	}
	key, name := record.CounterKey(space, seeded)
	counter.Name, counter.Lineage = name, w.oracle.truth.lineageText()
	w.oracle.truth.put(key, item{value: counter.Encode(), version: "start"})
	w.logf("world", "%s: %d nodes, range of %d, TTL %v, layout %v, %d stores, lossy %d, outages %t",
		w.story, len(w.nodes), w.workers, w.ttl, first, len(w.stores), w.lossy, w.outages)
}
