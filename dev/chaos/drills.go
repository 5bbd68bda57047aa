package main

import (
	"fmt"
	"slices"
)

// drill is one story of a failure or a change. Unless it says otherwise, no call may fail.
type drill struct {
	name, about string
	// store is the only kind that it runs on, if there is one.
	store string
	steps func(*rig)
}

var drills = []drill{
	{"outage", "the store is down for 3 TTLs, and a new pod starts meanwhile", "", func(r *rig) { outage(r, 0, 3) }},
	{"long-outage", "the same for 20 TTLs", "", func(r *rig) { outage(r, 0, 20) }},
	{"witness-outage", "the same for 3 TTLs, of the witness", "", witnessOutage},
	{"rival", "a server is cut off while a rival uses its worker", "", rival},
	{"failover", "a replica that is a sixth of a TTL behind is promoted", postgresKind, failover},
	{"dump", "a dump that is 4 TTLs old is restored", postgresKind, dump},
	{"recovery", "the whole server is recovered to a point 4 TTLs ago", postgresKind, recovery},
	{"disk", "a snapshot of the disk that is 4 TTLs old is put back, which only a witness can survive", "", diskSnapshot},
	{"snapshot", "a snapshot that is 4 TTLs old is restored", etcdKind, restoreSnapshot},
	{"move", "a namespace moves to the other kind of store", "", move},
	{"blue-green", "two fleets share a namespace, each with the other's store as its witness", "", blueGreen},
	{"layout", "from default to wide and back, past a paused and a coasting pod", "", layoutAndBack},
	{"grow", "a fleet that holds every worker doubles", "", grow},
}

// findDrill returns the zero drill for an unknown name.
func findDrill(name string) drill {
	if at := slices.IndexFunc(drills, func(d drill) bool { return d.name == name }); at >= 0 {
		return drills[at]
	}
	return drill{}
}

func describeDrills() (text string) {
	for _, d := range drills {
		text += fmt.Sprintf("\n  %-14s %s", d.name, d.about)
	}
	return text
}

// fleet starts two pods and two servers.
func (r *rig) fleet(prefix string, stores ...database) []*node {
	return r.launch(r.pod(prefix+"pod", stores...), r.pod(prefix+"pod", stores...), r.server(prefix+"server", stores...), r.server(prefix+"server", stores...))
}
