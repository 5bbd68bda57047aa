package lease

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

var errChanging = errors.New("the namespace's layout or floor is being changed; if that change was interrupted, run it again")

// checkNamespace reads the namespace record and acts on it. After a nil
// error, every claim acknowledged before the call has become a lane.
//
// That order is what makes a layout change safe. A claim either sees the
// change here, or was written before the change listed the workers.
func (k *Keeper) checkNamespace(ctx context.Context) error {
	key := record.NamespaceKey(k.cfg.Namespace)
	entry, err := k.get(ctx, key)
	if err != nil {
		return err
	}
	known := k.namespace.Identity != ""
	if entry.Version == "" && !known {
		return k.createNamespace(ctx, key)
	}
	k.checkedAt = k.host.Mono()
	found, err := record.DecodeNamespace(key, entry.Value)
	switch {
	case entry.Version == "":
		return k.loseNamespace(ctx, "is missing")
	case err != nil:
		k.leave(ctx, k.claims...)
		return err
	case known && found.Identity != k.namespace.Identity:
		return k.loseNamespace(ctx, "has been replaced by another")
	case known && found.Floor < k.namespace.Floor:
		return k.loseNamespace(ctx, "has been set back to a lower floor")
	case found.Change != "":
		k.leave(ctx, slices.DeleteFunc(slices.Clone(k.claims), func(c *claim) bool { return c.granted })...)
		return errChanging
	case found != k.namespace:
		k.leave(ctx, k.claims...)
		return k.adopt(found)
	}
	k.namespaceLost = false
	for _, c := range k.claims {
		if c.acknowledged && !c.granted {
			k.grant(c)
		}
	}
	return nil
}

func (k *Keeper) createNamespace(ctx context.Context, key string) error {
	fresh := newNamespace(k.host.Uint64, k.cfg.Layout)
	// A call that cannot work must not settle the namespace's layout.
	if _, err := k.cfg.Fit(fresh.Layout); err != nil {
		return err
	}
	if err := issue.CheckClock(fresh.Layout, k.now().wall); err != nil {
		return err
	}
	if _, err := k.swap(ctx, store.SwapRequest{Key: key, Value: fresh.Encode()}); err != nil {
		return err
	}
	k.cfg.Logger.Warn(createdMessage, "layout", fresh.Layout.String(), "identity", fresh.Identity)
	return k.adopt(fresh)
}

const createdMessage = "created a namespace; its IDs are unique only among generators that share it and its store"

func newNamespace(random func() uint64, l layout.Layout) record.Namespace {
	if l == (layout.Layout{}) {
		l = layout.Default
	}
	return record.Namespace{Identity: fmt.Sprintf("%016x%016x", random(), random()), Layout: l}
}

func (k *Keeper) adopt(found record.Namespace) error {
	allowed, err := k.cfg.Fit(found.Layout)
	if err != nil {
		return err
	}
	k.namespace, k.allowed = found, allowed
	k.Issuer.SetLayout(found.Layout, found.Floor)
	k.note(func(r *Report) { r.Identity, r.Allowed = found.Identity, allowed })
	return nil
}

// loseNamespace stops the generator until its own namespace is back. Another
// one is another ID space, and joining it is for an operator to decide.
func (k *Keeper) loseNamespace(ctx context.Context, how string) error {
	err := fmt.Errorf("the record of namespace %q %s: the store has lost data; put the record back, or raise the floor above every ID issued and restart this process",
		k.cfg.Namespace, how)
	if !k.namespaceLost {
		k.namespaceLost = true
		k.setBack(alert.NoWorker, err)
	}
	k.leave(ctx, k.claims...)
	return err
}

// setBack raises the alert and holds off new claims for a TTL. By then the
// other holders whose records were lost have noticed, or are fenced.
func (k *Keeper) setBack(worker int, err error) {
	k.quarantine = k.host.Mono().Add(max(k.cfg.TTL, k.Report().TTL))
	k.claimAt = k.quarantine
	k.Issuer.SetTrouble(err)
	k.note(func(r *Report) { r.SetBacks++ })
	k.cfg.Alert(alert.New(alert.StoreSetBack, worker, err))
}
