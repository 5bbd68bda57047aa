package admin

import (
	"context"
	"fmt"

	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
)

// Retire makes the namespace and its counters refuse to issue. Their records
// stay, so that the name can never start afresh. It needs no sweep, since every grant reads the settings.
func (t Target) Retire(ctx context.Context) error {
	_, err := t.session().Edit(ctx, func(settings record.Settings) (record.Settings, error) {
		for _, r := range settings.Last().Reservations {
			if r.Database && r.Stop == 0 && r.Ended == 0 {
				return settings, fmt.Errorf("the function in database %q would go on issuing; first %v",
					r.For, remedy.StopDatabase)
			}
		}
		settings.Retired = true
		return settings, nil
	})
	return err
}

// Revive undoes Retire.
func (t Target) Revive(ctx context.Context) error {
	_, err := t.session().Edit(ctx, func(settings record.Settings) (record.Settings, error) {
		settings.Retired = false
		return settings, nil
	})
	return err
}
