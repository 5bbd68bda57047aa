package counter

import (
	"context"
	"fmt"
	"strings"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

const maxPage = 10_000

// List returns a namespace's counters and families, by name.
func List(ctx context.Context, st store.Store, namespace string) ([]Info, error) {
	return listWith(ctx, st, namespace, admin.Target.Counters)
}

// ListPage returns up to limit counters and families, from 1 to 10,000, that follow the one called after. An empty
// after starts at the first, and a short page is the last. The order is fixed, but is not always that of the names.
// On a store that can page, its cost does not grow with the number of counters.
func ListPage(ctx context.Context, st store.Store, namespace, after string, limit int) ([]Info, error) {
	if limit < 1 || limit > maxPage {
		return nil, fmt.Errorf("%w: a page has 1 to %d counters, not %d", ErrInvalid, maxPage, limit)
	}
	if after != "" {
		unmarked := strings.TrimPrefix(after, replica.HashMark)
		name, err := counterName(unmarked)
		if err != nil {
			return nil, err
		}
		after = strings.TrimSuffix(after, unmarked) + name
	}
	return listWith(ctx, st, namespace, func(t admin.Target, ctx context.Context) ([]replica.Counter, error) {
		return t.CounterPage(ctx, after, limit)
	})
}

func listWith(
	ctx context.Context, st store.Store, namespace string,
	read func(admin.Target, context.Context) ([]replica.Counter, error),
) ([]Info, error) {
	place, err := newPlace(st, namespace, "any")
	if err != nil {
		return nil, err
	}
	var counters []replica.Counter
	err = block.Retry(ctx, place.Host, defaultTimeout, func(ctx context.Context) (err error) {
		counters, err = read(target(place), ctx)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("listing counters: %w", err)
	}
	infos := make([]Info, len(counters))
	for i, c := range counters {
		infos[i] = Info{Name: c.Called, Err: c.Err}
		if c.Err == nil {
			infos[i] = describe(c.Called, c.Counter)
		}
	}
	return infos, nil
}
