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
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Create makes the namespace, or confirms that it is there already with that layout and at least that floor. A zero
// layout creates the default one, and accepts any.
func (t Target) Create(ctx context.Context, l layout.Layout, floor int64) (view namespace.View, err error) {
	confirm := func(s session) error {
		if err := t.checkExisting(s.View(), l, floor); err != nil {
			return err
		}
		// A read never proves that a write will last, so a repeated creation writes again.
		view, err = s.Edit(ctx, func(*record.Settings) error { return nil })
		return err
	}
	if err := t.run(ctx, namespace.Options{}, confirm); !errors.Is(err, errs.ErrNoNamespace) {
		return view, err
	}
	if err := t.write(ctx, l, floor); err != nil {
		return view, err
	}
	err = t.run(ctx, namespace.Options{}, confirm)
	return view, err
}

// Ensure is for work that needs the namespace. It creates a missing one only where [firstuse.Allow] does.
func (t Target) Ensure(ctx context.Context, l layout.Layout, floor int64) error {
	_, err := t.guard(namespace.Options{ReadOnly: true}).Read(ctx)
	if !errors.Is(err, errs.ErrNoNamespace) {
		return err
	}
	if err := firstuse.Allow(ctx, namespace.Sides(t.Store), t.Namespace); err != nil {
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
	if err := t.guard(namespace.Options{}).Create(ctx, l, floor); !errors.Is(err, store.ErrConflict) {
		return err
	}
	return nil
}

// checkExisting refuses to report success for a namespace that is not the one asked for. An earlier era's layout
// will do, so that an install script can run again after a change of layout.
func (t Target) checkExisting(v namespace.View, l layout.Layout, floor int64) error {
	hadLayout := slices.ContainsFunc(v.Eras, func(era record.Era) bool { return era.Layout == l })
	switch last := v.Last(); {
	case v.Retired:
		return fmt.Errorf("namespace %q exists and is %w; `firn namespace revive` brings it back",
			t.Namespace, errs.ErrRetired)
	case l != (layout.Layout{}) && !hadLayout:
		return fmt.Errorf("%w: namespace %q exists with %s, not %s; `firn layout set` changes that",
			errs.ErrLayoutMismatch, t.Namespace, last.Layout.Describe(), l.Describe())
	case floor > last.Floor:
		return fmt.Errorf("%w: namespace %q exists with the floor %d, which is below %d; "+
			"`firn layout set --floor` raises it", errs.ErrLayoutMismatch, t.Namespace, last.Floor, floor)
	}
	return nil
}
