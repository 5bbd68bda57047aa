package counter

import (
	"context"
	"fmt"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// ErrNoWitness is [Define]'s error for a new counter or family in a shared store that has no
// witness. Require one with firn.RequireWitness, or set [Definition.TrustStore].
// It also matches ErrInvalid.
var ErrNoWitness = errs.KindOf(block.ErrInvalid, "a new counter needs a witness")

// checkWitness refuses to start a counter that one shared store alone would keep. Some restores
// leave no sign in the store, and a counter has no clock to move it past the numbers that were lost.
func checkWitness(ctx context.Context, p block.Place) error {
	stores := replica.New(p.Store, replica.Options{Host: p.Host, Name: p.Namespace, Logger: p.Logger})
	view, err := stores.Read(ctx)
	if err != nil || view.Paired() {
		return err
	}
	local, err := isLocal(ctx, p)
	if err != nil || local {
		return err
	}

	// The choice was made when the counter, or the key's family, was created.
	names := []string{p.Name}
	if !record.IsFamily(p.Name) {
		names = append(names, record.Families(p.Name)...)
	}
	for _, name := range names {
		existing, _, err := stores.Counter(ctx, name)
		if err != nil || existing.Found {
			return err
		}
	}
	return fmt.Errorf("%w: namespace %q has only one store, and if that is ever put back to an earlier state, "+
		"such as a disk snapshot, %q can repeat numbers with no warning. To add a second store, %v, then %v. "+
		"To accept the risk, %v",
		ErrNoWitness, p.Namespace, p.Name, remedy.NameBothStores, remedy.RequireWitness, remedy.TrustStore)
}

// isLocal reports whether every store that was given belongs to one host or one process.
func isLocal(ctx context.Context, p block.Place) (bool, error) {
	for _, st := range replica.Sides(p.Store) {
		reply, err := st.Get(ctx, store.GetRequest{Key: record.NamespaceKey(p.Namespace)})
		if err != nil || !reply.Local {
			return false, err
		}
	}
	return true, nil
}
