package counter

import (
	"context"
	"fmt"
)

// StartAt starts a family's key without taking a number. Its first number will
// be next, or the family's start if that is higher. It reports false, and changes
// nothing, if the counter has already started, as one that has a Reserve has.
func (c *Counter) StartAt(ctx context.Context, next int64) (started bool, err error) {
	switch {
	case c == nil || c.ledger == nil:
		return false, fmt.Errorf("%w: only a counter from Open can be started", ErrInvalid)
	case next < 0:
		return false, fmt.Errorf("%w: a counter starts at 0 or above, not at %d", ErrInvalid, next)
	}
	return c.ledger.Start(ctx, next)
}
