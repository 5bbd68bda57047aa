package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
)

// SetReader adds a database to those that read the time from IDs, or removes it.
// A change of layout that is pending then fails on the revision, and is planned again.
func (t Target) SetReader(ctx context.Context, name string, present bool) (replica.View, error) {
	name, err := record.NodeName(name)
	if err != nil {
		return replica.View{}, fmt.Errorf("a database is named as a node is: %w", err)
	}
	return t.session().Edit(ctx, func(settings record.Settings) (record.Settings, error) {
		others := slices.DeleteFunc(settings.Readers, func(reader string) bool { return reader == name })
		if present {
			others = append(others, name)
		}
		settings.Readers = slices.Sorted(slices.Values(others))
		return settings, nil
	})
}
