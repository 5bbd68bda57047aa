package main

import "math/rand/v2"

const (
	etcdKind     = "etcd"
	postgresKind = "postgres"
)

// database is a store's server or servers. They end with the rig.
type database interface {
	addrs() []string
	// url leads to the store through the given stand-ins for its addrs.
	url(through []string) string
	// crash kills all of it.
	crash() heal
	// backup returns a function that takes the store back to now.
	backup() (restore func())
	faults() []storeFault
}

// heal undoes a fault.
type heal func()

func nothingToHeal() {}

// storeFault strikes a store.
type storeFault struct {
	name  string
	apply func(*rand.Rand) heal
}

func directURLs(stores []database) (urls []string) {
	for _, db := range stores {
		urls = append(urls, db.url(db.addrs()))
	}
	return urls
}

// startStore starts the kind of store that was asked for. members is etcd's size.
func (r *rig) startStore(members int) database {
	if r.store == postgresKind {
		return r.startPostgres()
	}
	return r.startCluster(members)
}

// startOther starts the other kind.
func (r *rig) startOther(members int) database {
	if r.store == postgresKind {
		return r.startCluster(members)
	}
	return r.startPostgres()
}

// prepare returns db, with a witness if one was asked for, once they have the counter.
func (r *rig) prepare(db database) []database {
	stores := []database{db}
	if r.witness {
		stores = append(stores, r.startOther(1))
	}
	r.createCounter(stores...)
	if r.witness {
		r.firn("witness require", stores...)
	}
	r.note("store", "%s, %s", r.store, map[bool]string{true: "with a witness", false: "alone"}[r.witness])
	return stores
}
