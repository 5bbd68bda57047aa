package sim

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// oracle judges IDs by what passed through the stores, never by what the code
// under test believes.
type oracle struct {
	world *world
	promise
	ids      map[int64]string
	inOrder  []usedID
	highest  int64
	counters map[string]*counterFacts
	// retirement numbers the one that is in force, or is zero.
	retirement int
	eras       []record.Era
	// used and windows hold each worker's last used millisecond and every window that was acknowledged.
	used    map[int]layout.Millis
	windows map[int][]*window
	// latest is the latest time that any process has tried to write.
	latest layout.Millis
	// outsider is the one for whom a worker is reserved, if any.
	outsider *outsider
	watched  []*outsider
	// namespaces has each value that has been decoded, since that is much of a run's time.
	namespaces map[string]record.Namespace
}

func (o *oracle) init(w *world) {
	*o = oracle{
		world: w, ids: map[int64]string{}, counters: map[string]*counterFacts{},
		used: map[int]layout.Millis{}, windows: map[int][]*window{}, namespaces: map[string]record.Namespace{},
		promise: promise{reached: map[record.Edit][]string{}, firstWritten: map[record.Edit]int{}, sides: map[string]int{}},
	}
}

const highestID = math.MaxInt64

// ledger is what one process has handed out.
type ledger struct {
	highest int64
	// floor is the namespace's when the process began to open it.
	floor int64
	// checked has the windows that the oracle has seen it hold.
	checked map[issue.Window]bool
}

// window is a claim's times as of its latest acknowledged write.
type window struct {
	owner          *process
	token          string
	start, ceiling layout.Millis
	fence          host.Mono
	// The IDs issued from it have times from first to last, which are zero if there are none.
	first, last layout.Millis
}

func (o *oracle) acknowledge(p *process, worker int, rec record.Worker, fence host.Mono) {
	for _, w := range o.windows[worker] {
		// A lossy store may have forgotten a successor who came in between.
		if w.token == rec.Holder && rec.Start <= w.ceiling && (o.world.story != Lossy || rec.Written <= w.ceiling) {
			// A shorter grant cannot take back an earlier one before the holder has read it.
			w.ceiling, w.fence = max(w.ceiling, rec.Ceiling), max(w.fence, fence)
			return
		}
	}
	o.windows[worker] = append(o.windows[worker], &window{owner: p, token: rec.Holder, start: rec.Start, ceiling: rec.Ceiling, fence: fence})
}

func workerOf(key string) (int, bool) {
	if !strings.HasPrefix(key, record.WorkerPrefix(space)) {
		return 0, false
	}
	return record.WorkerNumber(key)
}

func (o *oracle) sent(req store.SwapRequest) (rec record.Worker, worker int, ok bool) {
	if worker, ok = workerOf(req.Key); !ok {
		return rec, 0, false
	}
	rec = o.skim(req.Value)
	o.latest = max(o.latest, rec.Written, rec.Start)
	return rec, worker, true
}

// skim reads the fields of a worker's record that matter here, without the decoder under test.
func (o *oracle) skim(value []byte) record.Worker {
	text := string(value)
	field := func(name, end string) string {
		_, rest, _ := strings.Cut(text, name)
		found, _, _ := strings.Cut(rest, end)
		return found
	}
	millis := func(name string) layout.Millis {
		n, err := strconv.ParseInt(strings.TrimSuffix(field(name, ","), "}"), 10, 64)
		if err != nil {
			o.world.fail(Uncovered, "a record has no %s %s", name, value)
		}
		return layout.Millis(n)
	}
	return record.Worker{Holder: field(`"holder":"`, `"`), Start: millis(`"start_ms":`), Ceiling: millis(`"ceiling_ms":`), Written: millis(`"written_ms":`)}
}

func (o *oracle) decodeNamespace(value []byte) (record.Namespace, error) {
	if ns, known := o.namespaces[string(value)]; known || value == nil {
		return ns, nil
	}
	ns, err := record.DecodeNamespace(record.NamespaceKey(space), value)
	if err == nil {
		o.namespaces[string(value)] = ns
	}
	return ns, err
}

// written checks a write as it lands: no record may give away time that has been, or may yet be, used.
func (o *oracle) written(s *simStore, req store.SwapRequest, before []byte) {
	w := o.world
	if req.Key == record.NamespaceKey(space) {
		ns, err := o.decodeNamespace(req.Value)
		if err != nil {
			w.fail(SettingsLost, "%v", err)
			return
		}
		o.settingsWritten(s, ns)
	}
	worker, ok := workerOf(req.Key)
	if !ok {
		return
	}
	if slices.Contains(o.wholeStores(), s) {
		o.checkWorkerCovered(s, worker)
	}
	rec, old := o.skim(req.Value), record.Worker{Ceiling: layout.MinMillis}
	if before != nil {
		old = o.skim(before)
	}
	if rec.Holder == "" || rec.Holder == old.Holder {
		return
	}
	w.stats.Claims++
	if before != nil {
		w.stats.Reuses++
	}
	if rec.Start < old.Ceiling {
		w.fail(Overlap, "worker %d had the ceiling %d, and a new window starts at %d", worker, old.Ceiling, rec.Start)
	}
}

func (o *oracle) checkWorkerCovered(s *simStore, worker int) {
	used, ceiling := o.used[worker], layout.Millis(0)
	if value := s.items[record.WorkerKey(space, worker)].value; value != nil {
		ceiling = o.skim(value).Ceiling
	}
	if ceiling < used && used != 0 && !o.void {
		o.world.fail(Uncovered, "worker %d has been used up to %d, and %s has the ceiling %d", worker, used, s.name(), ceiling)
	}
}

// eraChanged checks the eras of settings that have come into force.
func (o *oracle) eraChanged(settings record.Settings) {
	w := o.world
	if len(o.eras) == 0 {
		o.eras = settings.Eras
	}
	last, before := settings.Last(), o.eras[len(o.eras)-1]
	// A cut-over, a floor and a reservation lie beyond a break, whose writer's clock may have been far ahead.
	beyond := max(last.Start, last.Layout.Start(last.Layout.FirstTickAbove(last.Floor)))
	for _, r := range last.Reservations {
		beyond = max(beyond, r.Above)
	}
	o.latest = max(o.latest, beyond.Add(-recoveryTTLs/2*w.ttl))
	switch {
	case o.void:
	case last.Floor < before.Floor:
		w.fail(BelowFloor, "the namespace went from floor %d to %d", before.Floor, last.Floor)
	case last.Layout != before.Layout || last.Above != before.Above:
		w.stats.LayoutChanges++
		if last.Live {
			w.stats.LiveChanges++
		}
		if last.Above < o.highest {
			w.fail(BelowFloor, "an era began above %d, below ID %d", last.Above, o.highest)
		}
	}
	o.eras = settings.Eras
}

// floor returns the ID above which a process that starts now must issue.
func (o *oracle) floor() int64 {
	for _, era := range slices.Backward(o.eras) {
		if !era.Live {
			return era.Floor
		}
	}
	return 0
}

// callStart is how things stood when a call began.
type callStart struct {
	mono      host.Mono
	highest   int64
	snapshots int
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
		o.inOrder = append(o.inOrder, usedID{id, p})
		if id <= previous {
			w.fail(NotRising, "%s issued %d after %d", p.name, id, previous)
		}
		if id <= p.ledger.floor {
			w.fail(BelowFloor, "%s issued %d, and the floor was %d", p.name, id, p.ledger.floor)
		}
		o.checkOutsiders(id)
		o.checkWindow(p, began, id)
		previous, p.ledger.highest, o.highest = id, max(p.ledger.highest, id), max(o.highest, id)
	}
}

func (o *oracle) checkWindow(p *process, began callStart, id int64) {
	w, era := o.world, o.eras[0]
	for _, later := range o.eras {
		if id > later.Above {
			era = later
		}
	}
	tick, worker, _, err := era.Layout.Split(id)
	from, to := era.Layout.Start(tick), era.Layout.Finish(tick)
	if to > o.used[worker] {
		o.used[worker] = to
		for _, s := range o.wholeStores() {
			o.checkWorkerCovered(s, worker)
		}
	}
	// A later claim may cover time that an earlier one gave back.
	var own *window
	for _, win := range slices.Backward(o.windows[worker]) {
		if err == nil && win.owner == p && from > win.start && to <= win.ceiling && (own == nil || began.mono >= own.fence) {
			own = win
		}
	}
	switch {
	case own == nil || era.Live && from <= era.Start:
		w.fail(OutsideWindow, "%s issued %d on worker %d at %d, in the era from %d", p.name, id, worker, from, era.Start)
		return
	case began.mono >= own.fence:
		w.fail(PastFence, "%s issued %d on worker %d in a call that began %v after the fence", p.name, id, worker, began.mono.Sub(own.fence))
	case own.first == 0:
		own.first = from
	}
	o.checkNotTwins(p, id, p.snapshots.tokens[own.token], began.snapshots)
	own.first, own.last = min(own.first, from), max(own.last, to)
	for _, other := range o.windows[worker] {
		if w.story == Lossy && other.owner != p && other.first <= own.last && own.first <= other.last {
			w.fail(Overlap, "on worker %d, %s has used %d to %d and %s %d to %d", worker, p.name, own.first, own.last, other.owner.name, other.first, other.last)
		}
	}
}

// outsider is another generator or a backfill, which is taken to issue every ID that it may.
type outsider struct {
	layout       layout.Layout
	worker       int
	above, until layout.Millis
	// Its IDs are above floor, and up to highest.
	floor, highest int64
}

// watch keeps Firn's IDs, earlier and later, apart from an outsider's.
func (o *oracle) watch(out *outsider) {
	for _, other := range o.watched {
		sameWorker := other.layout == out.layout && other.worker == out.worker
		from, until := max(other.above, out.above), min(other.until, out.until)
		if sameWorker && from < until && max(other.floor, out.floor) < min(other.highest, out.highest) {
			o.world.fail(Reserved, "two outside generators have worker %d from %d to %d", out.worker, from, until)
		}
	}
	o.watched = append(o.watched, out)
	for _, id := range slices.Sorted(maps.Keys(o.ids)) {
		o.checkOutsiders(id)
	}
}

func (o *oracle) checkOutsiders(id int64) {
	for _, out := range o.watched {
		tick, worker, _, _ := out.layout.Split(id)
		if worker == out.worker && out.floor < id && id <= out.highest && out.layout.Start(tick) > out.above && out.layout.Finish(tick) <= out.until {
			o.world.fail(Reserved, "%s issued %d, on worker %d at %d, which is another's from %d to %d", o.ids[id], id, worker, out.layout.Start(tick), out.above, out.until)
		}
	}
}

func (o *oracle) remember(seen map[int64]string, p *process, id int64) {
	if first, repeated := seen[id]; repeated {
		o.world.fail(Duplicate, "%s issued %d, and so had %s", p.name, id, first)
	}
	seen[id] = p.name
}
