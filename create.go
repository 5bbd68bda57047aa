package firn

import (
	"context"
	"errors"
	"log/slog"

	"github.com/firnid/firn/internal/core/firstuse"
	"github.com/firnid/firn/internal/core/lease"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// NamespaceConfig is a request to [CreateNamespace].
type NamespaceConfig struct {
	// Name is as the Namespace of a [Config].
	Name string
	// Layout is the layout of the namespace's IDs. The zero Layout is the default one, whose epoch is 2026. To give
	// IDs to rows from before then, choose a layout with an earlier epoch.
	Layout Layout
	// Floor, such as a table's MAX(id), is an ID that every new one must exceed.
	Floor ID
}

// CreateNamespace starts a new ID space in st. Nothing else does, except that the first namespace of a local or
// in-memory store is created by its first use.
//
// Call it once, from a set-up step such as a migration. A program that called it at every start would begin a second
// ID space whenever its store was the wrong one or had been wiped.
//
// It is safe to repeat. If the namespace exists, it is left as it is, and the error matches [ErrLayoutMismatch] if it
// has never had the layout or has a lower floor. The result has no Workers. Without a deadline it gives up after a
// minute.
func CreateNamespace(ctx context.Context, st store.Store, cfg NamespaceConfig) (Namespace, error) {
	target, err := newTarget(ctx, st, cfg.Name, slog.New(slog.DiscardHandler))
	if err != nil {
		return Namespace{}, err
	}
	if cfg.Floor < 0 {
		return Namespace{}, errNegative(cfg.Floor)
	}
	ctx, cancel := bounded(ctx, adminTimeout)
	defer cancel()
	view, err := target.Create(ctx, cfg.Layout.spec, int64(cfg.Floor))
	if err != nil {
		return Namespace{}, err
	}
	return newNamespace(target.Namespace, view), nil
}

// openKeeper claims a worker. It lets the keeper create a missing namespace only where that is safe.
func openKeeper(ctx context.Context, st store.Store, cfg lease.Config) (*lease.Keeper, error) {
	existing := cfg
	existing.MustExist = true
	keeper, err := lease.Open(ctx, st, existing)
	if !errors.Is(err, ErrNoNamespace) {
		return keeper, err
	}
	if cfg.MustExist {
		return nil, firstuse.Refusal(ctx, replica.Sides(st), cfg.Namespace)
	}
	if err := firstuse.Allow(ctx, replica.Sides(st), cfg.Namespace); err != nil {
		return nil, err
	}
	return lease.Open(ctx, st, cfg)
}
