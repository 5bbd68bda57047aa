package sim

import (
	"slices"
	"strings"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// oracle judges IDs by what passed through the store, never by what the code
// under test believes.
type oracle struct {
	world           *world
	ids, counterIDs map[int64]string
	highest         int64
	// eras are the namespace's layouts, each with the floor at which it began.
	eras  []record.Namespace
	floor int64
	// records and used hold each worker's stored record and its last used millisecond.
	records map[int]record.Worker
	used    map[int]layout.Millis
	// latest is the latest time that any process has tried to write.
	latest layout.Millis
	// decoded saves reading a record both when it is sent and when it lands.
	decoded map[*byte]record.Worker
}

func (o *oracle) init(w *world) {
	*o = oracle{
		world: w, ids: map[int64]string{}, counterIDs: map[int64]string{},
		records: map[int]record.Worker{}, used: map[int]layout.Millis{}, decoded: map[*byte]record.Worker{},
	}
}

// ledger is what one process has been told and has handed out.
type ledger struct {
	windows []window
	highest int64
	// floor is the namespace's when the process began to open it.
	floor int64
}

// window is a claim as of its latest acknowledged write.
type window struct {
	worker         int
	token          string
	start, ceiling layout.Millis
	fence          host.Mono
}

func (l *ledger) acknowledge(worker int, rec record.Worker, fence host.Mono) {
	for i := range l.windows {
		if w := &l.windows[i]; w.token == rec.Holder {
			// A shorter grant cannot take back an earlier one before the holder has read it.
			w.ceiling, w.fence = rec.Ceiling, max(w.fence, fence)
			return
		}
	}
	l.windows = append(l.windows, window{worker, rec.Holder, rec.Start, rec.Ceiling, fence})
}

func workerOf(key string) (int, bool) {
	if !strings.HasPrefix(key, record.WorkerPrefix(namespace)) {
		return 0, false
	}
	return record.WorkerNumber(key)
}

func (o *oracle) sent(req store.SwapRequest) (rec record.Worker, worker int, ok bool) {
	if worker, ok = workerOf(req.Key); !ok {
		return rec, 0, false
	}
	rec, err := record.DecodeWorker(req.Key, req.Value)
	if err != nil {
		o.world.fail(Uncovered, "%v", err)
	}
	o.decoded[&req.Value[0]], o.latest = rec, max(o.latest, rec.Written, rec.Start)
	return rec, worker, true
}

// written checks a write as it lands: no record may give away time that has been used.
func (o *oracle) written(req store.SwapRequest) {
	if req.Key == record.NamespaceKey(namespace) {
		o.namespaceWritten(req)
	}
	worker, ok := workerOf(req.Key)
	if !ok {
		return
	}
	w, rec, used := o.world, o.decoded[&req.Value[0]], o.used[worker]
	old, existed := o.records[worker]
	o.records[worker] = rec
	if rec.Ceiling < used {
		w.fail(Uncovered, "worker %d has been used up to %d, and its ceiling fell to %d", worker, used, rec.Ceiling)
	}
	if rec.Holder == "" || rec.Holder == old.Holder {
		return
	}
	w.stats.Claims++
	if existed {
		w.stats.Reuses++
	}
	if rec.Start < used {
		w.fail(Uncovered, "worker %d has been used up to %d, and a new window starts at %d", worker, used, rec.Start)
	}
}

func (o *oracle) namespaceWritten(req store.SwapRequest) {
	ns, err := record.DecodeNamespace(req.Key, req.Value)
	if err != nil || ns.Floor < o.floor {
		o.world.fail(BelowFloor, "the namespace went from floor %d to %s", o.floor, req.Value)
	}
	o.floor = ns.Floor
	if len(o.eras) > 0 {
		if ns.Layout == o.eras[len(o.eras)-1].Layout {
			return
		}
		o.world.stats.LayoutChanges++
	}
	o.eras = append(o.eras, ns)
	if ns.Floor < o.highest {
		o.world.fail(BelowFloor, "the layout changed with floor %d, below ID %d", ns.Floor, o.highest)
	}
}

// callStart is how things stood when a call began.
type callStart struct {
	mono    host.Mono
	highest int64
}

// issued checks the IDs that one call returned.
func (o *oracle) issued(p *process, began callStart, ids []int64) {
	w, previous := o.world, began.highest
	if w.trace != nil {
		w.logf(p.name, "issued %v", ids)
	}
	for _, id := range ids {
		w.stats.IDs++
		o.remember(o.ids, p, id)
		if id <= previous {
			w.fail(NotRising, "%s issued %d after %d", p.name, id, previous)
		}
		if id <= p.ledger.floor {
			w.fail(BelowFloor, "%s issued %d, and the floor was %d", p.name, id, p.ledger.floor)
		}
		o.checkWindow(p, began, id)
		previous, p.ledger.highest, o.highest = id, max(p.ledger.highest, id), max(o.highest, id)
	}
}

func (o *oracle) checkWindow(p *process, began callStart, id int64) {
	w, l := o.world, o.eras[0].Layout
	for _, era := range o.eras {
		if id > era.Floor {
			l = era.Layout
		}
	}
	tick, worker, _, err := l.Split(id)
	from, to := l.Start(tick), l.Finish(tick)
	o.used[worker] = max(o.used[worker], to)
	if stored := o.records[worker].Ceiling; to > stored {
		w.fail(Uncovered, "%s issued %d on worker %d at %d, and the stored ceiling is %d", p.name, id, worker, to, stored)
	}
	// A later claim may cover time that an earlier one gave back.
	for _, win := range slices.Backward(p.ledger.windows) {
		if err != nil || win.worker != worker || from <= win.start || to > win.ceiling {
			continue
		}
		if began.mono >= win.fence {
			w.fail(PastFence, "%s issued %d on worker %d in a call that began %v after the fence", p.name, id, worker, began.mono.Sub(win.fence))
		}
		return
	}
	w.fail(OutsideWindow, "%s issued %d on worker %d at %d; it was granted %+v", p.name, id, worker, from, p.ledger.windows)
}

func (o *oracle) counted(p *process, ids []int64) {
	o.world.logf(p.name, "counted %v", ids)
	for _, id := range ids {
		o.world.stats.CounterIDs++
		o.remember(o.counterIDs, p, id)
	}
}

func (o *oracle) remember(seen map[int64]string, p *process, id int64) {
	if first, repeated := seen[id]; repeated {
		o.world.fail(Duplicate, "%s issued %d, and so had %s", p.name, id, first)
	}
	seen[id] = p.name
}
