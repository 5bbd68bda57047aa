package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/firstuse"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// Create makes the namespace, or confirms that it is there already with that layout and at least that floor. A zero
// layout creates the default one, and accepts any.
func (t Target) Create(ctx context.Context, l layout.Layout, floor int64) (view replica.View, err error) {
	confirm := func(s session) error {
		if err := t.checkExisting(s.View(), l, floor); err != nil {
			return err
		}
		// A read never proves that a write will last, so a repeated creation writes again.
		if err := s.Finish(ctx); err != nil {
			return err
		}
		view = s.View()
		return nil
	}
	err = t.run(ctx, confirm)
	if errors.Is(err, errs.ErrNoNamespace) {
		if err := t.write(ctx, l, floor); err != nil {
			return view, err
		}
		err = t.run(ctx, confirm)
	}
	if errors.Is(err, errs.ErrWitness) && t.finishCreation(ctx) {
		err = t.run(ctx, confirm)
	}
	return view, err
}

// finishCreation reports whether it has completed a creation that reached only the first of two stores.
// That is safe only while nothing has been granted, since the second may otherwise be the wrong store.
func (t Target) finishCreation(ctx context.Context) bool {
	s := t.session()
	if _, err := s.Read(ctx); err != nil {
		return false
	}
	if used, err := s.HasRecords(ctx); err != nil || used {
		return false
	}
	_, err := s.Mend(ctx, false)
	return err == nil
}

// Ensure is for work that needs the namespace. It creates a missing one only where [firstuse.Allow] does.
func (t Target) Ensure(ctx context.Context, l layout.Layout, floor int64) error {
	s := t.session()
	_, err := s.Read(ctx)
	if errors.Is(err, errs.ErrNoNamespace) {
		// This gives counters of an earlier format their namespace.
		_, err = s.Sync(ctx)
	}
	if !errors.Is(err, errs.ErrNoNamespace) {
		return err
	}
	if err := firstuse.Allow(ctx, replica.Sides(t.Store), t.Namespace); err != nil {
		return err
	}
	return t.write(ctx, l, floor)
}

// write makes the first record. It is no error if another process does so first.
func (t Target) write(ctx context.Context, l layout.Layout, floor int64) error {
	// Counters need no clock, so only a layout or a floor that was asked for is checked against it.
	asked := l != (layout.Layout{}) || floor > 0
	l = cmp.Or(l, layout.Default)
	if err := reachable(l, floor, t.now(), 0); err != nil && asked {
		return err
	}
	if err := t.stores(replica.Options{}).Create(ctx, l, floor); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// checkExisting refuses to report success for a namespace that is not the one asked for. An earlier era's layout
// will do, so that an install script can run again after a change of layout.
func (t Target) checkExisting(v replica.View, l layout.Layout, floor int64) error {
	hadLayout := slices.ContainsFunc(v.Eras, func(era record.Era) bool { return era.Layout == l })
	switch last := v.Last(); {
	case v.Retired:
		return fmt.Errorf("namespace %q exists and is %w; to bring it back, %v",
			t.Namespace, errs.ErrRetired, remedy.ReviveNamespace)
	case l != (layout.Layout{}) && !hadLayout:
		return fmt.Errorf("%w: namespace %q exists with %s, not %s; to change that, %v",
			errs.ErrLayoutMismatch, t.Namespace, last.Layout.Describe(), l.Describe(), remedy.SetLayout)
	case floor > last.Floor:
		return fmt.Errorf("%w: namespace %q exists with the floor %d, which is below %d; "+
			"to raise it, %v", errs.ErrLayoutMismatch, t.Namespace, last.Floor, floor, remedy.RaiseFloor)
	}
	return nil
}
