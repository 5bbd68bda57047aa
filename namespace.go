package firn

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/firstuse"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// adminTimeout bounds Inspect and SetLayout for a caller without a deadline.
const adminTimeout = time.Minute

// Namespace is what a store records of one ID space.
type Namespace struct {
	Name string
	// Identity is as in [Status].
	Identity string
	Layout   Layout
	// Floor is the ID at or below which none is issued.
	Floor ID
	// Changing says that a change is under way or was interrupted, and Change says of what kind:
	// "add", "drop" or "refill" for a store, "upgrade", "layout", "live_layout" or "reserve".
	Changing bool
	Change   string
	// Eras are its layouts over time. Layout and Floor are the last one's.
	Eras Eras
	// Workers are those that have ever been claimed, lowest first.
	Workers []Worker
	// Earlier are up to 16 earlier nodes of each worker, oldest first.
	Earlier []Worker
	// Reservations are the workers that no generator claims.
	Reservations []Reservation
	// Retired says that it refuses to issue.
	Retired bool
	// Witness says that it has two stores, and refuses a process that lacks one.
	// WitnessRequired says that [RequireWitness] has also finished filling the second.
	Witness, WitnessRequired bool
	// LastBreak is when writes may last have been lost that no witness made up for,
	// and LastBreakCause says how. They are zero if that never happened.
	LastBreak      time.Time
	LastBreakCause string
	// AwaitsRecovery says that [Recover] has not dealt with that break yet.
	AwaitsRecovery bool
}

// Worker is the record of one worker's latest claim.
type Worker struct {
	Number int
	Node   string
	// Held says that the claim's lease has not ended.
	Held bool
	// Released says that the claim was given up. A worker that is neither held
	// nor released has a holder that crashed, is paused or is cut off.
	Released bool
	// The claim's IDs have times after WindowStart and up to Ceiling.
	WindowStart, Ceiling time.Time
	// Written is the holder's time at its last write.
	Written time.Time
	// Err matches [ErrBadRecord] if the record is unreadable. Only Number and
	// Held are set then.
	Err error
}

// Inspect reads a namespace, the default one if name is empty. It writes
// nothing, and returns [ErrNoNamespace] if there is none. Without a deadline
// it gives up after a minute.
func Inspect(ctx context.Context, st store.Store, name string) (Namespace, error) {
	target, err := newTarget(ctx, st, name, nil)
	if err != nil {
		return Namespace{}, err
	}
	ctx, cancel := bounded(ctx, adminTimeout)
	defer cancel()
	view, workers, err := target.Inspect(ctx)
	if errors.Is(err, ErrNoNamespace) {
		err = firstuse.Refusal(ctx, replica.Sides(st), target.Namespace)
	}
	if err != nil {
		return Namespace{}, err
	}
	isGiven := func(m record.Member) bool { return slices.Contains(view.StoreIDs[:], m.ID) }
	if view.Refusal != nil && !slices.ContainsFunc(view.Members, isGiven) {
		// What a dropped store still holds is out of date.
		return Namespace{}, view.Refusal
	}
	ns := newNamespace(target.Namespace, view)
	for _, w := range workers {
		worker := Worker{Number: w.Number, Held: w.Held, Err: w.Err}
		if w.Err == nil {
			worker.Node, worker.Released = w.Node, w.Holder == ""
			worker.WindowStart, worker.Ceiling, worker.Written = w.Start.Time(), w.Ceiling.Time(), w.Written.Time()
		}
		ns.Workers = append(ns.Workers, worker)
		for _, past := range w.Past {
			ns.Earlier = append(ns.Earlier, Worker{Number: w.Number, Node: past.Node, Released: true, WindowStart: past.Start.Time(), Ceiling: past.Ceiling.Time()})
		}
	}
	return ns, nil
}

// Issuer returns the claim whose recorded window covers an ID, among Workers
// and Earlier. An ID from before those, or from another generator, has none.
func (n Namespace) Issuer(id ID) (Worker, bool) {
	spec := n.Layout.orDefault()
	if len(n.Eras) > 0 {
		spec = n.Eras.Of(id).Layout.orDefault()
	}
	tick, number, _, err := spec.Split(int64(id))
	// Without a history, an ID under the floor may be of another layout.
	if err != nil || len(n.Eras) <= 1 && id <= n.Floor {
		return Worker{}, false
	}
	for _, claims := range [2][]Worker{n.Workers, n.Earlier} {
		for _, w := range claims {
			if w.Number != number || w.Err != nil {
				continue
			}
			if first, last := spec.Window(layout.At(w.WindowStart), layout.At(w.Ceiling)); first <= tick && tick <= last {
				return w, true
			}
		}
	}
	return Worker{}, false
}

// LayoutChange is a request to [SetLayout].
type LayoutChange struct {
	// Namespace is as in [Config].
	Namespace string
	// Layout is the new layout. The zero Layout keeps the present one.
	Layout Layout
	// Floor, such as a table's MAX(id), is an ID that every new one must
	// exceed. A floor is never lowered.
	Floor ID
	// Live makes the change while generators run, at a cut-over time a little
	// over the longest TTL ahead.
	Live bool
	// Logger is as in [Config], and hears of a live change's progress.
	Logger *slog.Logger
}

// SetLayout changes a namespace's layout or raises its floor. Every later ID is
// above the floor, and after a change of layout above every earlier ID. The
// result has no Workers.
//
// It returns [ErrWorkersHeld] while any generator runs, or for a live change
// while one runs that could not follow, such as one that names its layout. If
// the layout cannot get above the floor now, it refuses and names layouts that
// can. If a change that is not live is interrupted, no generator can start
// until it is called again. Without a deadline it gives up after a minute, not
// counting a live change's wait for its cut-over.
func SetLayout(ctx context.Context, st store.Store, change LayoutChange) (Namespace, error) {
	target, err := newTarget(ctx, st, change.Namespace, change.Logger)
	if err != nil {
		return Namespace{}, err
	}
	if change.Floor < 0 {
		return Namespace{}, errNegative(change.Floor)
	}
	steps, cancel := bounded(ctx, adminTimeout)
	defer cancel()
	if err := target.Ensure(steps, change.Layout.spec, int64(change.Floor)); err != nil {
		return Namespace{}, err
	}
	view, err := target.Change(steps, admin.Change{Layout: change.Layout.spec, Floor: int64(change.Floor), Live: change.Live})
	if err == nil {
		err = target.AwaitEra(ctx, view.Last())
	}
	if err != nil {
		return Namespace{}, err
	}
	return newNamespace(target.Namespace, view), nil
}

func newTarget(ctx context.Context, st store.Store, name string, logger *slog.Logger) (admin.Target, error) {
	if err := checkArguments(ctx, st); err != nil {
		return admin.Target{}, err
	}
	name, err := record.NamespaceName(name)
	return admin.Target{Host: host.NewSystem(), Store: st, Namespace: name, Logger: cmp.Or(logger, slog.Default()).With("namespace", name)}, err
}

func newNamespace(name string, v replica.View) Namespace {
	last := v.Last()
	ns := Namespace{
		Name: name, Identity: v.Identity, Layout: Layout{last.Layout}, Floor: ID(last.Floor), Eras: newEras(v.Eras),
		Changing: v.Pending.Kind != record.NoChange, Change: string(v.Pending.Kind), Retired: v.Retired,
		Witness: v.Paired(), WitnessRequired: v.Paired() && v.Pending.Kind != record.AddStore,
		LastBreak: timeOrZero(v.Break.At), LastBreakCause: v.Break.Cause, AwaitsRecovery: v.Break.Open(),
	}
	for _, r := range last.Reservations {
		if r.Ended == 0 {
			ns.Reservations = append(ns.Reservations, newReservation(r))
		}
	}
	if v.Pending.Kind == record.Reserve {
		ns.Reservations = append(ns.Reservations, newReservation(v.Pending.Reservation))
	}
	return ns
}

func timeOrZero(m layout.Millis) time.Time {
	if m == 0 {
		return time.Time{}
	}
	return m.Time()
}
