// Package firn issues unique, time-ordered 64-bit IDs in the caller's process.
//
// An ID is a time, a worker and a sequence number. [Open] leases a worker from
// a store, together with a window of time that no other holder of that worker
// ever gets. [Generator.Next] issues only inside the window, so IDs stay unique
// through crashes, pauses, lost leases and clocks that step.
//
// # The promise
//
// Within one namespace no ID is issued twice, and one generator's IDs strictly
// increase. A call fails rather than risk a duplicate. That holds as long as
//
//   - the store keeps every write that it acknowledged or, if the namespace
//     requires a witness (see [WithWitness]), either of the two does,
//   - nobody edits Firn's records, and
//   - a process that is copied with its memory, as from a VM's snapshot, gets a
//     sign of it (see [EventResumed]).
//
// Two stores, or two namespaces, are separate ID spaces. Their IDs collide
// unless their worker ranges are disjoint. Across generators, IDs are ordered
// only as well as the clocks agree.
//
// # Outages
//
// By default a generator stops 17 to 27 s into an outage of its store. With
// [Coast] it goes on for hours from what is left of its window.
//
// # Stores
//
// The packages under store lease from etcd, PostgreSQL, MySQL, ZooKeeper,
// Kubernetes, an S3 bucket or a local file. Package storeurl opens any of them by URL.
package firn
