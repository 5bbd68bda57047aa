package main

import (
	"slices"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/proxy"
)

func witnessOutage(r *rig) {
	r.witness = true
	outage(r, 1, 3)
}

// outage takes down the store, or with side 1 the witness.
func outage(r *rig, side int, ttls time.Duration) {
	stores := r.prepare(r.startStore(1))
	nodes := r.fleet("", stores...)
	r.addClient(nodes)
	// A counter sizes its reserve by the rate that it has seen, so it must have seen some.
	for _, n := range nodes {
		r.until(n.name+" has been in use", func() bool { return n.count().served[numbers] > int(3*time.Second/r.every) })
	}

	r.say("the store goes down")
	restart, down := stores[side].crash(), time.Now()
	r.sleep(r.ttl)
	r.say("a new pod starts")
	newcomer := r.pod("new-pod", stores...)
	newcomer.Service = grpcAddrs(nodes)
	newcomer.start()
	r.sleep(time.Until(down.Add(ttls * r.ttl)))
	r.until("the new pod calls", func() bool { return newcomer.count().calls >= 4 })
	r.coasting(nodes...)

	r.note("store down", "%.0f s", time.Since(down).Seconds())
	r.say("the store starts again")
	back := time.Now()
	restart()
	r.returning(back, stores, nodes...)
	r.note("new pod", "%d calls in the outage", len(newcomer.since(down))-len(newcomer.since(back)))
	r.until("the new pod issues from a worker of its own", func() bool {
		issuer, _ := r.inspect(stores...).Issuer(newcomer.latest().id)
		return issuer.Node == newcomer.name
	})
}

func rival(r *rig) {
	stores := r.prepare(r.startStore(1))
	server := r.launch(r.server("server", stores...))[0]
	r.addClient([]*node{server})
	worker := fieldsOf(server.latest().id).Worker

	r.say("the server is cut off, and a rival asks for its worker")
	server.network((*proxy.Proxy).Partition)
	rival := r.pod("rival", stores...)
	rival.Workers = firn.Workers(worker, worker)
	r.launch(rival)
	taken := time.Now()
	r.sleep(2 * r.ttl)
	r.coasting(server)
	shared := slices.DeleteFunc(server.since(taken), func(s sample) bool { return fieldsOf(s.id).Worker != worker })
	r.note("calls on one worker", "%d by the server, %d by its rival", len(shared), len(rival.since(taken)))
	if len(shared) == 0 {
		r.miss("the server issued nothing on the worker that its rival holds")
	}

	r.say("the server is back")
	back := time.Now()
	server.network((*proxy.Proxy).Heal)
	r.returning(back, stores, server)
	if fieldsOf(server.latest().id).Worker == worker {
		r.miss("the server is at the present on worker %d, which its rival holds", worker)
	}
	r.issuing(server, rival)
}

// fieldsOf decodes an ID of the default layout.
func fieldsOf(id firn.ID) firn.Fields { return must(firn.Layout{}.Decode(id)) }

// coasting waits for new calls of each node, and sees that they coast.
func (r *rig) coasting(nodes ...*node) {
	var lag time.Duration
	for _, n := range nodes {
		calls := n.count().calls
		r.until(n.name+" is called", func() bool { return n.count().calls >= calls+4 })
		last := n.latest()
		if lag = max(lag, last.began.Sub(fieldsOf(last.id).Time)); !last.coasting {
			r.miss("%s does not say that it coasts", n.name)
		}
	}
	r.note("longest lag in IDs", "%.0f s", lag.Seconds())
}

// returning waits until each node's IDs have times after back, when the stores
// came within reach. It takes the time of each renewal from the stores.
func (r *rig) returning(back time.Time, stores []database, nodes ...*node) {
	answers := time.Now()
	st := must(openStores(r.ctx, directURLs(stores)))
	defer st.Close()
	renewed := map[string]time.Time{}
	r.until("every process has renewed", func() bool {
		ns, _ := firn.Inspect(r.ctx, st, "") // After an error it polls again.
		for _, w := range ns.Workers {
			if w.Written.After(back) && renewed[w.Node].IsZero() {
				renewed[w.Node] = w.Written
			}
		}
		return !slices.ContainsFunc(nodes, func(n *node) bool { return renewed[n.name].IsZero() })
	})
	var afterStore, afterRenewal time.Duration
	for _, n := range nodes {
		r.until(n.name+" is at the present", func() bool { return fieldsOf(n.latest().id).Time.After(back) })
		calls := n.since(back.Add(-r.limit))
		first := calls[max(0, slices.IndexFunc(calls, func(s sample) bool { return fieldsOf(s.id).Time.After(back) }))]
		afterStore, afterRenewal = max(afterStore, first.began.Sub(answers)), max(afterRenewal, first.began.Sub(renewed[n.name]))
	}
	r.note("back at the present", "%.2f s after the renewal, %.2f s after the store was back", afterRenewal.Seconds(), afterStore.Seconds())
	if afterRenewal > r.limit {
		r.miss("IDs lagged for %v after a renewal, and may for %v", afterRenewal, r.limit)
	}
}
