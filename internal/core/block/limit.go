package block

import (
	"context"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/record"
)

// RaiseKeyLimit lets a family start up to maxKeys counters. It never lowers the limit, because two copies of the
// record merge to the higher one.
func (l *Ledger) RaiseKeyLimit(ctx context.Context, timeout time.Duration, maxKeys int) (record.Counter, error) {
	if maxKeys < 1 || maxKeys > MostKeys {
		return record.Counter{}, fmt.Errorf("%w: a family has 1 to %d keys, not %d", ErrInvalid, MostKeys, maxKeys)
	}
	var result record.Counter
	change := func(r reading) (*record.Counter, error) {
		switch {
		case !r.Found:
			return nil, l.notFound()
		case !record.IsFamily(l.Name):
			return nil, fmt.Errorf("%w: %q is neither a family nor formatted, so it has no keys", ErrInvalid, l.Name)
		case maxKeys < r.MaxKeys:
			return nil, fmt.Errorf("%w: family %q may start %d keys already", ErrLowered, l.Name, r.MaxKeys)
		}
		result = r.Counter.Counter
		result.MaxKeys = maxKeys
		return &result, nil
	}
	err := Retry(ctx, l.Host, timeout, func(ctx context.Context) error { return l.update(ctx, change, nil) })
	return result, err
}
