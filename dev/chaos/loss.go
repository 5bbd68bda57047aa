package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
)

func failover(r *rig) {
	pg := r.startPostgres()
	loss(r, pg, pg.lagReplica, r.ttl/6)
}

func dump(r *rig) {
	pg := r.startPostgres()
	loss(r, pg, pg.backup, 4*r.ttl)
}

func recovery(r *rig) {
	pg := r.startPostgres()
	loss(r, pg, pg.recoverToNow, 4*r.ttl)
}

// diskSnapshot leaves the store's lineage as it was.
func diskSnapshot(r *rig) {
	r.witness = true
	db := r.startStore(1)
	backup := db.backup
	if pg, ok := db.(*pgServer); ok {
		backup = pg.snapshotDisk
	}
	loss(r, db, backup, 4*r.ttl)
}

func restoreSnapshot(r *rig) {
	c := r.startCluster(1)
	if !r.witness {
		// Only a new token tells a new process of the restore.
		c.token = "restored"
	}
	loss(r, c, c.backup, 4*r.ttl)
}

// loss takes a store back by age, under running processes and a stream of newcomers.
func loss(r *rig, db database, backup func() (restore func()), age time.Duration) {
	stores := r.prepare(db)
	if !r.witness {
		// These are the defaults, with which calls fail while the store is away.
		r.template.OnOutage, r.template.Reserve, r.mayFail = firn.Fence, 0, 1
	}
	// The newcomers have two workers, and are soon drawn to that of a holder whom the store forgets.
	r.template.Workers = firn.Workers(0, 6)
	nodes := r.fleet("", stores...)
	r.addClient(nodes)
	arrivals := r.newcomers(stores)

	restore, taken := backup(), time.Now()
	r.say("every write from here on will be lost")
	nodes = append(nodes, r.launch(r.pod("young-pod", stores...))...)
	arrivals.await(r, 1)
	r.sleep(time.Until(taken.Add(age)))
	r.note("writes lost", "%.0f s", time.Since(taken).Seconds())

	r.say("the store goes back")
	restore()
	restored, before := time.Now(), arrivals.served.Load()
	if !r.witness {
		r.recoverAsAnOperator(db)
	}
	arrivals.await(r, 2)
	r.sleep(time.Until(restored.Add(2 * r.ttl)))
	r.issuing(nodes...)
	var back time.Duration
	for _, n := range nodes {
		r.until(n.name+" is at the present", func() bool { return !n.latest().coasting })
		back = max(back, n.count().troubled.Sub(restored))
	}
	arrivals.stop()
	r.note("newcomers", "%d before the loss, %d after it", before, arrivals.served.Load()-before)
	r.note("back at the present", "%.2f s after the store was back", back.Seconds())
	if ns := r.inspect(stores...); r.witness && !ns.LastBreak.IsZero() {
		r.miss("the witness did not make up for the loss: %s", ns.LastBreakCause)
	}
	if r.witness && !r.logged(string(firn.EventStoreSetBack)) {
		r.miss("nobody noticed the loss")
	}
}

// recoverAsAnOperator waits for the break, and names the highest number that was handed out.
func (r *rig) recoverAsAnOperator(db database) {
	r.until("a process notices the loss", func() bool { return r.inspect(db).AwaitsRecovery })
	r.note("break", "%s", r.inspect(db).LastBreakCause)
	r.firn(fmt.Sprintf("recover --highest-counter %s=%d", counterName, r.numbers.highest()), db)
}

// logged reports whether any process has logged a text.
func (r *rig) logged(text string) bool {
	return slices.ContainsFunc(must(filepath.Glob(filepath.Join(r.dir, "*.log"))), func(log string) bool {
		return bytes.Contains(must(os.ReadFile(log)), []byte(text))
	})
}

// arrivals are pods that start, issue for two seconds and leave, two at a time.
type arrivals struct {
	served atomic.Int64
	stops  []func()
}

func (r *rig) newcomers(stores []database) *arrivals {
	a := &arrivals{}
	for range 2 {
		n := r.pod("newcomer", stores...)
		a.stops = append(a.stops, r.background(func(ctx context.Context) {
			for ctx.Err() == nil {
				n.Name = r.newName(n.name)
				r.launch(n)
				a.served.Add(1)
				r.sleep(2 * time.Second)
				n.stop()
			}
		}))
	}
	return a
}

// await waits until some more pods have started and issued.
func (a *arrivals) await(r *rig, more int64) {
	// Those that are under way may have started before the call.
	want := a.served.Load() + int64(len(a.stops)) + more
	r.until("newcomers issue", func() bool { return a.served.Load() >= want })
}

func (a *arrivals) stop() {
	for _, stop := range a.stops {
		stop()
	}
}
