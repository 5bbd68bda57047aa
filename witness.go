package firn

import (
	"context"
	"log/slog"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// WithWitness returns st with a witness: a second store, of any kind, in
// another failure domain. Pass the result wherever Firn takes a store.
//
// A namespace that is created with the result has both stores as members. For one
// that exists, the witness protects nothing until [RequireWitness] has made it a
// member. Every window and block is then won in both, and no ID repeats as long
// as either keeps its writes, whatever restore, failover or deletion the other goes
// through. When either is down that is an outage, which [Coast] covers.
//
// The two may be given in either order. A nil witness returns st. Closing the
// result closes both; its other methods refuse, so wrap each store before this.
// Neither store warns any more of settings under which it can lose writes.
func WithWitness(st, witness store.Store) store.Store {
	if witness == nil {
		return st
	}
	for _, side := range []store.Store{st, witness} {
		if warner, ok := side.(store.LossWarner); ok {
			warner.MuteLossWarning()
		}
	}
	return replica.NewPair(st, witness)
}

// WitnessRequest is a request to [RequireWitness].
type WitnessRequest struct {
	// Namespace is as in [Config].
	Namespace string
	// Logger is as in [Config], and hears of progress.
	Logger *slog.Logger
}

// RequireWitness makes both stores of a [WithWitness] members of a namespace, and
// copies its records to the new one. From then on a process that lacks either is refused.
//
// It returns [ErrWorkersHeld] while a generator without a witness runs, and
// [ErrWrongStores] if the two are on one server. It is safe to repeat, and only ctx limits its time.
func RequireWitness(ctx context.Context, st store.Store, req WitnessRequest) error {
	target, err := newTarget(ctx, st, req.Namespace, req.Logger)
	if err != nil {
		return err
	}
	return target.RequireWitness(ctx)
}

// DropRequest is a request to [DropStore].
type DropRequest struct {
	// Namespace is as in [Config].
	Namespace string
	// Keep and Drop are the namespace's two stores.
	Keep, Drop store.Store
	// Force is for a store that is gone for good, and is refused if Drop answers.
	// Drop may then be nil. Keep may lack what only the other had, so this
	// counts as a break, and counters stop until [Recover].
	Force bool
	// DryRun only makes the checks.
	DryRun bool
	// Logger is as in [Config], and hears of progress.
	Logger *slog.Logger
}

// DropStore leaves a namespace with one of its two stores, once that has all that the
// other holds. Running processes follow, and go on asking the dropped store for
// as long as they are given it. It is safe to repeat, and only ctx limits its time.
func DropStore(ctx context.Context, req DropRequest) error {
	st := req.Keep
	if req.Drop != nil {
		st = replica.NewPair(req.Keep, req.Drop) // WithWitness would mute a store that is about to stand alone.
	}
	target, err := newTarget(ctx, st, req.Namespace, req.Logger)
	if err != nil {
		return err
	}
	return target.DropWitness(ctx, admin.Drop{Force: req.Force, DryRun: req.DryRun})
}
