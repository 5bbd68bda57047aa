package main

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn"
)

// There are two more processes than workers, so some process is always
// waiting to take a worker the moment its lease ends.
const (
	servers = 4
	pods    = 4
	workers = servers + pods - 2

	nodeFaultsPerRound = 3
)

// weather applies faults in rounds: several at once, then healing, then a
// demand that every worker and the clients work again.
type weather struct {
	*rig
	stores []database
	nodes  []*node
	watch  watch
	client *tally

	random    *rand.Rand
	nodeDeck  deck[nodeFault]
	storeDeck deck[storeFault]
	// restore takes the store back to its last backup.
	restore func()
	applied map[string]int
	rounds  int
	// These hold each round's time from healing to recovery.
	clientsBack, workersBack []time.Duration
}

// storm applies rounds of faults until it has run long enough by every measure.
func storm(r *rig) {
	w := &weather{rig: r, stores: []database{r.startStore(3), r.startOther(3)}, random: rand.New(rand.NewPCG(r.seed, 0)), applied: map[string]int{}}
	w.nodeDeck.cards, w.storeDeck.cards = nodeFaults, slices.Concat(w.stores[0].faults(), w.stores[1].faults())
	r.mayFail = 0.001
	r.note("store", "%s with a witness, seed %d", r.store, r.seed)
	r.note("processes", "%d servers and %d pods on %d workers", servers, pods, workers)
	r.createCounter(w.stores...)
	w.startFleet()
	defer w.sumUp()

	began := time.Now()
	w.restore = w.stores[0].backup()
	w.round()
	for time.Since(began) < r.duration || r.ids.size() < r.leastIDs || w.total() < r.faults {
		w.round()
	}
}

func (w *weather) startFleet() {
	w.template.Workers, w.template.Reserve = firn.Workers(0, workers-1), 0
	for i := range pods + servers {
		add, role := w.pod, "pod"
		if i%2 == 1 {
			add, role = w.server, "server"
		}
		n := add(role, w.stores...)
		// Only the clients' failures count, since two processes always lack a worker.
		n.excused, n.watch = true, &w.watch
		// No two clocks agree, so any handover may be to one that is behind.
		n.skew = -time.Duration(i) * 200 * time.Millisecond
		if n.offset = new(n.skew); i%4 >= 2 {
			n.OnClock = firn.Borrow
		}
		// At a high rate a pod draws in every fourth tick, so that two holders of one
		// worker would soon collide. At a low rate it spares the processor.
		draws := min(max(w.rate/250, 1), 250)
		n.Batch, n.Every, n.Block = max(w.rate/draws, 1), time.Second/time.Duration(draws), 100
		// The first two get a worker for certain: a pod, which holds any plant, and a server.
		if w.nodes = append(w.nodes, n.start()); i < 2 {
			w.issuing(n)
		}
	}
	w.holders(time.Time{})
	w.client = w.addClient(w.nodes)
}

// holders waits until every worker has issued since a time, and returns their nodes.
func (w *weather) holders(since time.Time) (nodes []*node) {
	w.until("every worker issues", func() bool {
		nodes = w.watch.issuingSince(since)
		return nodes != nil
	})
	return nodes
}

func (w *weather) round() {
	var (
		names []string
		heals []heal
	)
	note := func(name, target string, h heal) {
		names, heals = append(names, name+target), append(heals, h)
		w.applied[name]++
	}
	holders, failed := w.holders(time.Now()), w.client.count().failed
	if w.rounds%3 == 1 {
		name, finish := w.changeLive()
		note(name, "", finish)
	}
	note("clocks of waiting processes stepped back", "", w.slowSuccessors(holders))
	for _, strike := range w.choose(holders) {
		note(strike.name, " ("+strike.node.name+")", strike.apply(strike.node, w.random))
	}
	// The store's fault comes a little later, at a random point of the renewals.
	lead := between(w.random, 0, w.ttl/3)
	w.sleep(lead)
	if w.rounds%4 == 3 {
		// The witness keeps its writes, as the promise asks.
		w.restore()
		note("the store restored from a backup", "", func() { w.restore = w.stores[0].backup() })
	} else {
		fault := w.storeDeck.deal(w.random, func(storeFault) bool { return true })
		note(fault.name, "", fault.apply(w.random))
	}

	// A lease can end, and a rival issue, before the faults heal.
	w.sleep(2*w.ttl - lead)
	for _, h := range slices.Backward(heals) {
		h()
	}
	w.recover(time.Now())
	w.rounds++
	w.say("%11d IDs, %d batches failed: %s", w.ids.size(), w.client.count().failed-failed, strings.Join(names, "; "))
}

type strike struct {
	nodeFault
	node *node
}

// choose deals faults to some of the holders.
func (w *weather) choose(holders []*node) (strikes []strike) {
	w.random.Shuffle(len(holders), func(i, j int) { holders[i], holders[j] = holders[j], holders[i] })
	// No client can be served while every server that has a worker is dead, stopped or has a wrong clock.
	spared := slices.IndexFunc(holders, func(n *node) bool { return w.spare && n.isServer() })
	for _, i := range w.random.Perm(len(holders)) {
		n := holders[i]
		if len(strikes) == nodeFaultsPerRound || slices.Index(holders, n) != i {
			continue
		}
		strikes = append(strikes, strike{w.nodeDeck.deal(w.random, func(f nodeFault) bool {
			return f.on == onNetwork || i != spared
		}), n})
	}
	return strikes
}

// slowSuccessors sets back the processes that will take over this round's
// workers. With right clocks, a lease alone would keep them off used ticks.
func (w *weather) slowSuccessors(holders []*node) heal {
	waiting := slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return slices.Contains(holders, n) })
	for _, n := range waiting {
		n.setClock(-between(w.random, 0, 2*w.ttl))
	}
	return func() {
		for _, n := range waiting {
			n.rightClock()
		}
	}
}

// changeLive starts a change that runs through the round's faults, and is run
// again if they defeat it. The fleet names its workers, so their bits must stay.
func (w *weather) changeLive() (name string, finish heal) {
	const epochs, floors = "live change of epoch", "live change of floor"
	ns := w.inspect(w.stores...)
	name, words := epochs, "time=41,worker=10,sequence=12,epoch="+ns.Layout.Epoch().Add(-time.Hour).Format(time.RFC3339)
	if w.applied[floors] < w.applied[epochs] {
		name, words = floors, fmt.Sprint("--floor ", must(ns.Layout.Compose(firn.Fields{Time: time.Now().Add(w.ttl)})))
	}
	return name, w.background(func(context.Context) { w.firn("layout set --live "+words, w.stores...) })
}

func (w *weather) recover(healed time.Time) {
	var clients, workers time.Duration
	w.until("every worker and the clients are served", func() bool {
		if clients == 0 && w.client.latest().began.After(healed) {
			clients = time.Since(healed)
		}
		if workers == 0 && w.watch.issuingSince(healed) != nil {
			workers = time.Since(healed)
		}
		return clients > 0 && workers > 0
	})
	w.clientsBack, w.workersBack = append(w.clientsBack, clients), append(w.workersBack, workers)
}

func (w *weather) total() (faults int) {
	for _, n := range w.applied {
		faults += n
	}
	return faults
}

func (w *weather) sumUp() {
	w.note("faults applied", "%d", w.total())
	for _, name := range slices.Sorted(maps.Keys(w.applied)) {
		w.note("  "+name, "%d", w.applied[name])
	}
	w.note("workers handed over", "%d", w.watch.handedOver())
	w.note("time to recover: clients", "%s", spread(w.clientsBack))
	w.note("time to recover: every worker", "%s", spread(w.workersBack))
}
