package block

import (
	"context"

	"github.com/firnid/firn/internal/core/record"
)

// Start starts a family's key at next, or where its first lease would start if
// that is higher. It reports false if the counter has a record already.
//
// Unlike [Ledger.Create], it says nothing of what a break may have lost. The key
// may be one that the store has lost, so it is admitted as a first lease is.
func (l *Ledger) Start(ctx context.Context, next int64) (started bool, err error) {
	var stamp string // of the last write, which may have landed though it failed
	start := func(r reading) (*record.Counter, error) {
		started = !r.Found || stamp != "" && r.Stamp == stamp
		if !started {
			return nil, nil
		}
		rec, _, err := l.admit(ctx, r, 1)
		if err != nil {
			return nil, err
		}
		stamp = rec.Stamp
		rec.Ceiling = max(rec.Ceiling, next-1)
		return &rec, nil
	}
	if err := l.update(ctx, start, l.granted); err != nil {
		return false, err
	}
	return started, nil
}
