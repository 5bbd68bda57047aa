package errs

import (
	"context"
	"errors"
)

// ErrNilContext stands in for the panic that a nil context would cause.
var ErrNilContext = errors.New("the context is nil")

// ContextErr is ctx.Err for a context that comes from a caller, and may be nil.
func ContextErr(ctx context.Context) error {
	if ctx == nil {
		return ErrNilContext
	}
	return ctx.Err()
}
