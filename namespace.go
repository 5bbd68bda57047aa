package firn

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/lease"
	"github.com/firnid/firn/internal/core/record"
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
	// Changing says that a [SetLayout] is under way or was interrupted.
	Changing bool
	// Workers are those that have ever been claimed, lowest first.
	Workers []Worker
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
	name, err := checkTarget(ctx, st, name)
	if err != nil {
		return Namespace{}, err
	}
	ctx, cancel := bounded(ctx, adminTimeout)
	defer cancel()
	rec, workers, err := lease.Inspect(ctx, st, name)
	if err != nil {
		return Namespace{}, err
	}
	ns := newNamespace(name, rec)
	for _, w := range workers {
		worker := Worker{Number: w.Number, Held: w.Held, Err: w.Err}
		if w.Err == nil {
			worker.Node, worker.Released = w.Node, w.Holder == ""
			worker.WindowStart, worker.Ceiling, worker.Written = w.Start.Time(), w.Ceiling.Time(), w.Written.Time()
		}
		ns.Workers = append(ns.Workers, worker)
	}
	return ns, nil
}

// Issuer returns the worker whose recorded window covers an ID. A record keeps
// only its latest claim, so an older ID has none.
func (n Namespace) Issuer(id ID) (Worker, bool) {
	spec := n.Layout.orDefault()
	tick, number, _, err := spec.Split(int64(id))
	if err != nil || id <= n.Floor {
		return Worker{}, false
	}
	for _, w := range n.Workers {
		if w.Number != number || w.Err != nil {
			continue
		}
		if first, last := spec.Window(layout.At(w.WindowStart), layout.At(w.Ceiling)); first <= tick && tick <= last {
			return w, true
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
	// Logger is as in [Config].
	Logger *slog.Logger
}

// SetLayout changes a namespace's layout or raises its floor, and creates the
// namespace if it is new. Every later ID is above the floor, and after a change
// of layout above every earlier ID. The result has no Workers.
//
// It returns [ErrWorkersHeld] while any generator runs. If the layout cannot
// get above the floor now, it refuses and names layouts that can. If it is
// interrupted, no generator can start until it is called again. Without a
// deadline it gives up after a minute.
func SetLayout(ctx context.Context, st store.Store, change LayoutChange) (Namespace, error) {
	name, err := checkTarget(ctx, st, change.Namespace)
	if err != nil {
		return Namespace{}, err
	}
	if change.Floor < 0 {
		return Namespace{}, errNegative(change.Floor)
	}
	ctx, cancel := bounded(ctx, adminTimeout)
	defer cancel()
	rec, err := lease.Change{
		Host: host.NewSystem(), Namespace: name, Layout: change.Layout.spec, Floor: int64(change.Floor),
		Logger: cmp.Or(change.Logger, slog.Default()).With("namespace", name),
	}.Apply(ctx, st)
	if err != nil {
		return Namespace{}, err
	}
	return newNamespace(name, rec), nil
}

func checkTarget(ctx context.Context, st store.Store, namespace string) (string, error) {
	if err := checkArguments(ctx, st); err != nil {
		return "", err
	}
	return record.NamespaceName(namespace)
}

func newNamespace(name string, rec record.Namespace) Namespace {
	return Namespace{Name: name, Identity: rec.Identity, Layout: Layout{rec.Layout}, Floor: ID(rec.Floor), Changing: rec.Change != ""}
}
