package admin

import (
	"context"

	"github.com/firnid/firn/internal/core/replica"
)

// Upgrade rewrites a namespace in the present format, even while processes of an
// earlier release use it. It keeps every ceiling, so they can only stop.
func (t Target) Upgrade(ctx context.Context) error {
	return t.stores(replica.Options{UpgradeRegardless: true}).Finish(ctx)
}
