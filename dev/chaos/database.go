package main

import "math/rand/v2"

const (
	etcdKind     = "etcd"
	postgresKind = "postgres"
	bucketKind   = "s3"
)

var kinds = []string{etcdKind, postgresKind, bucketKind}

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
func (r *rig) startStore(members int) database { return r.start(r.store, members) }

// startOther starts the kind for a witness or a second store.
func (r *rig) startOther(members int) database { return r.start(r.other, members) }

func (r *rig) start(kind string, members int) database {
	switch kind {
	case postgresKind:
		return r.startPostgres()
	case bucketKind:
		return r.startBucket()
	}
	return r.startCluster(members)
}

// prepare returns db, with a witness if one was asked for, once they have the counter.
func (r *rig) prepare(db database) []database {
	stores := []database{db}
	if r.witness {
		stores = append(stores, r.startOther(1))
	}
	r.createCounter(stores...)
	r.note("store", "%s, %s", r.store, map[bool]string{true: "with " + r.other + " as its witness", false: "alone"}[r.witness])
	return stores
}
