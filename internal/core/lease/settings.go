package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// readNamespace brings the view up to date. If the namespace no longer allows
// this generator at all, it ends every claim.
func (k *Keeper) readNamespace(ctx context.Context) error {
	view, err := k.stores.Sync(ctx)
	k.noteRead(err)
	if errors.Is(err, errs.ErrNoNamespace) && !k.cfg.MustExist {
		view, err = k.createNamespace(ctx)
	}
	switch {
	case errors.Is(err, errs.ErrNoNamespace):
		return err
	case errors.Is(err, errs.ErrSetBack) && !k.namespaceLost:
		k.namespaceLost = true
		k.setTrouble(err)
		k.alert(alert.New(alert.StoreSetBack, alert.NoWorker, err))
	case err != nil && !k.stores.Ends(err):
		return err
	case err == nil:
		k.namespaceLost = false
		err = k.adopt(view)
	}
	if err != nil {
		k.setTrouble(err)
		k.leave(ctx, k.claims...)
	}
	return err
}

func (k *Keeper) createNamespace(ctx context.Context) (replica.View, error) {
	l := cmp.Or(k.cfg.Layout, layout.Default)
	// A call that cannot work must not settle the namespace's layout.
	if _, err := k.cfg.Fit(l); err != nil {
		return replica.View{}, err
	}
	if err := issue.CheckClock(l, k.now().wall); err != nil {
		return replica.View{}, err
	}
	if err := k.stores.Create(ctx, l, 0); err != nil && !errors.Is(err, store.ErrConflict) {
		return replica.View{}, err
	}
	return k.stores.Sync(ctx)
}

// adopt takes on a view, if the generator's settings fit it.
func (k *Keeper) adopt(view replica.View) error {
	if view.Version() == k.view.Version() {
		k.view = view
		return nil
	}
	if view.Retired {
		return fmt.Errorf("namespace %q is %w; to bring it back, %v",
			k.cfg.Namespace, errs.ErrRetired, remedy.ReviveNamespace)
	}
	last := view.Last()
	allowed, err := k.cfg.Fit(last.Layout)
	if err != nil {
		return err
	}
	present := k.termsOf(view.Settings, k.now().logical)[0]
	if !last.Live || k.rangeLayout == (layout.Layout{}) {
		k.rangeLayout = present.Layout
	}
	if k.cfg.Range != nil && !k.rangeLayout.SameWorkers(last.Layout) {
		return fmt.Errorf("%w: from %v namespace %q has %s, in which the workers %v mean other bits; "+
			"after that time, start with a range for that layout, or use reservations",
			errs.ErrLayoutMismatch, last.Start, k.cfg.Namespace, last.Layout.Describe(), *k.cfg.Range)
	}
	k.view, k.allowed = view, allowed
	if !k.started {
		k.Issuer.Begin(issue.Era{Layout: present.Layout, Floor: present.Floor})
	}
	k.note(func(r *Report) {
		r.Identity, r.Eras, r.Witnessed, r.Allowed = view.Identity, view.Eras, view.Paired(), allowed
	})
	return nil
}

// terms returns the eras in which this generator may issue above a time. There is at least one.
func (k *Keeper) terms(above layout.Millis) []record.Term { return k.termsOf(k.view.Settings, above) }

func (k *Keeper) termsOf(s record.Settings, above layout.Millis) []record.Term {
	return slices.DeleteFunc(s.Terms(above), func(t record.Term) bool {
		_, err := k.cfg.Fit(t.Layout)
		return err != nil
	})
}

// layoutAt returns the layout in which this generator would issue at a time.
func (k *Keeper) layoutAt(at layout.Millis) layout.Layout { return k.terms(at - 1)[0].Layout }

// freeAbove returns the time above which a worker may be used in an era, if it may.
func freeAbove(era record.Era, worker int) (layout.Millis, bool) {
	above, free := era.FreeAbove(worker)
	return above, free && worker < era.Layout.Workers()
}
