package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
)

func anyName(string) bool { return true }

// Retire makes the namespace and its counters refuse to issue. Their records
// stay, so that the name can never start afresh.
func (t Target) Retire(ctx context.Context) error {
	// A namespace that has only counters has had no record so far.
	if _, _, err := t.Inspect(ctx); errors.Is(err, errs.ErrNoNamespace) {
		counters, listErr := t.Counters(ctx)
		if len(counters) == 0 {
			return cmp.Or(listErr, err)
		}
		if _, err := t.Change(ctx, Change{}); err != nil {
			return err
		}
	}
	return t.run(ctx, namespace.Options{}, func(s session) error {
		if err := s.turnOn(ctx, func(set *record.Settings) error {
			for _, r := range set.Last().Reservations {
				if r.Database && r.Stop == 0 && r.Ended == 0 {
					return fmt.Errorf("the function in database %q would go on issuing; stop it with `firn sql stop` first", r.For)
				}
			}
			set.Retired = true
			return nil
		}); err != nil {
			return err
		}
		// The first release's counters never read the namespace.
		return block.Mark(ctx, s.Guard, record.RetiredNamespace, true, anyName)
	})
}

// Revive undoes Retire.
func (t Target) Revive(ctx context.Context) error {
	return t.run(ctx, namespace.Options{}, func(s session) error {
		if err := block.Mark(ctx, s.Guard, record.RetiredNamespace, false, anyName); err != nil {
			return err
		}
		_, err := s.Edit(ctx, func(set *record.Settings) error {
			set.Retired = false
			return nil
		})
		return err
	})
}
