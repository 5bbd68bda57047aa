package main

import (
	"slices"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/proxy"
)

// roll restarts nodes one at a time with other stores, as a deployment would.
func (r *rig) roll(nodes []*node, stores ...database) {
	for _, n := range nodes {
		n.stop()
		r.launch(n.use(stores...))
	}
}

// outlast waits until no window from before now is left, and sees that the nodes have won new ones.
func (r *rig) outlast(nodes ...*node) {
	now := time.Now()
	for _, n := range nodes {
		r.until(n.name+" renews", func() bool { return fieldsOf(n.latest().id).Time.After(now.Add(r.ttl)) })
	}
	r.issuing(nodes...)
}

func move(r *rig) {
	r.witness = false
	from, to := r.prepare(r.startStore(1))[0], r.startOther(1)
	nodes := r.fleet("", from)
	r.addClient(nodes)

	r.say("the fleet restarts with the new store as its witness")
	r.roll(nodes, from, to)
	r.firn("witness require", from, to)
	r.drop(from, to)
	if r.tryFirn("gen", from) == nil {
		r.miss("the old store still gives IDs to a straggler")
	}
	r.outlast(nodes...)
	r.say("the fleet restarts with the new store alone")
	r.roll(nodes, to)
	r.say("the old store is shut down")
	from.crash()
	r.outlast(slices.Concat(nodes, r.launch(r.pod("new-pod", to)))...)
}

func (r *rig) drop(old, survivor database) { r.firn("witness drop "+old.url(old.addrs()), survivor) }

func blueGreen(r *rig) {
	r.witness = false
	blueStore, greenStore := r.prepare(r.startStore(1))[0], r.startOther(1)
	// With no worker to spare, two fleets that did not share them would soon collide.
	r.template.Workers = firn.Workers(0, 7)
	blue := r.fleet("blue-", blueStore)

	r.say("blue restarts with green's store as its witness")
	r.roll(blue, blueStore, greenStore)
	r.firn("witness require", blueStore, greenStore)
	r.say("green starts, with the two stores the other way round")
	green := r.fleet("green-", greenStore, blueStore)
	both := slices.Concat(blue, green)
	r.addClient(both)
	r.outlast(both...)

	r.say("blue stops")
	for _, n := range blue {
		n.stop()
	}
	r.drop(blueStore, greenStore)
	r.roll(green, greenStore)
	blueStore.crash()
	r.outlast(slices.Concat(green, r.launch(r.pod("green-pod", greenStore)))...)
}

func layoutAndBack(r *rig) {
	stores := r.prepare(r.startStore(1))
	nodes := r.fleet("", stores...)
	r.addClient(nodes)
	paused, coaster := r.pod("paused-pod", stores...), r.pod("coasting-pod", stores...)
	// In wide, a short TTL leaves a small reserve.
	paused.excused, coaster.Batch = true, 100
	r.launch(paused, coaster)

	change := func(layout string) {
		resume := pause(paused.process)
		coaster.network((*proxy.Proxy).Partition)
		began := time.Now()
		r.firn("layout set --live "+layout, stores...)
		took, cut := time.Since(began), time.Now()
		r.inEra(stores, layout, nodes...)
		r.issuing(coaster)
		if r.inspect(stores...).Eras.Of(coaster.latest().id).Layout.Name() == layout {
			r.miss("%s issues in %s, though it cannot have heard of it", coaster.name, layout)
		}
		coasted, back := len(coaster.since(cut)), time.Now()
		resume()
		coaster.network((*proxy.Proxy).Heal)
		r.inEra(stores, layout, paused, coaster)
		r.note("to "+layout, "%.1f s; %d calls coasted past the cut-over; both stragglers at the present %.2f s after their return",
			took.Seconds(), coasted, time.Since(back).Seconds())
	}
	change("wide")
	// Going back must move a holder whose worker the default layout does not have.
	high := r.pod("high-pod", stores...)
	for r.launch(high); must(must(firn.ParseLayout("wide")).Decode(high.latest().id)).Worker < (firn.Layout{}).Workers(); r.launch(high) {
		high.stop()
		high.Name = r.newName(high.name)
	}
	nodes = append(nodes, high)
	change("default")
	r.note("the paused pod", "%d of %d calls failed, not counted below", paused.count().failed, paused.count().calls)
}

// inEra waits until each node issues in the last era, which must have a layout.
func (r *rig) inEra(stores []database, layout string, nodes ...*node) {
	eras := r.inspect(stores...).Eras
	last := eras[len(eras)-1]
	if last.Layout.Name() != layout {
		r.miss("the namespace has the layout %v, not %s", last.Layout, layout)
	}
	for _, n := range nodes {
		r.until(n.name+" issues in "+layout, func() bool { return n.latest().id > last.Floor })
	}
}

func grow(r *rig) {
	r.layout = must(firn.ParseLayout("time=41,worker=2,sequence=12"))
	stores := r.prepare(r.startStore(1))
	nodes := r.fleet("", stores...)
	r.addClient(nodes)
	full := len(nodes)

	waiting := r.pod("new-pod", stores...).start()
	r.until("the new pod's counter issues", func() bool { return waiting.count().served[numbers] > 0 })
	if r.sleep(r.ttl); waiting.latest().id != 0 {
		r.miss("a fifth process issues, though the layout has four workers")
	}
	began := time.Now()
	r.firn("layout set --live default", stores...)
	r.issuing(waiting)
	r.note("the waiting pod issued", "%.1f s after the command began", waiting.since(began)[0].began.Sub(began).Seconds())
	for nodes = append(nodes, waiting); len(nodes) < 2*full; {
		nodes = append(nodes, r.launch(r.pod("new-pod", stores...))...)
	}
	r.inEra(stores, "default", nodes...)
	workers := map[int]bool{}
	for _, n := range nodes {
		workers[fieldsOf(n.latest().id).Worker] = true
	}
	if r.note("workers in use", "%d, then %d", full, len(workers)); len(workers) != len(nodes) {
		r.miss("%d processes issue on %d workers", len(nodes), len(workers))
	}
}
