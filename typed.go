package firn

import (
	"context"
	"errors"

	"github.com/firnid/firn/internal/core/errs"
)

// Typed is any struct that embeds an [ID] and nothing else:
//
//	type PaymentID struct{ firn.ID }
//
// The compiler keeps such types apart, and each has the methods of ID, so it
// is the same in JSON, SQL, flags and logs.
type Typed interface{ ~struct{ ID } }

// NextAs returns the next ID of src as a T.
func NextAs[T Typed](ctx context.Context, src Source) (T, error) {
	switch {
	case ctx == nil:
		return T{}, errs.ErrNilContext
	case src == nil:
		return T{}, errors.New("the Source is nil")
	}
	id, err := src.Next(ctx)
	return T{id}, err
}

// ParseAs is [ParseID] for a T.
func ParseAs[T Typed](text string) (T, error) {
	id, err := ParseID(text)
	return T{id}, err
}
