package admin

import (
	"context"

	"github.com/firnid/firn/internal/core/replica"
)

// CounterPage is Counters for one page, as [replica.Set.CounterPage] says.
func (t Target) CounterPage(ctx context.Context, after string, limit int) ([]replica.Counter, error) {
	s, err := t.counterReader(ctx)
	if err != nil {
		return nil, err
	}
	return s.CounterPage(ctx, after, limit)
}
