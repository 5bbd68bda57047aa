package service

import (
	"context"
	"errors"
	"strconv"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/service/health"
)

// ErrDraining refuses what a stopping server cannot begin.
var ErrDraining = health.ErrDraining

// ErrCrowded refuses all but a probe on a connection beyond the limit.
var ErrCrowded = errcode.New(errcode.Overloaded,
	"this server has as many connections open as it allows; use another")

// ParseCount reads a number from 1 to limit.
func ParseCount(name, text string, limit int) (int, *errcode.Error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > limit {
		return 0, BadCount(name, text, limit)
	}
	return n, nil
}

// BadCount refuses a number. got is the number as the caller wrote it.
func BadCount(name, got string, limit int) *errcode.Error {
	refusal := errcode.New(errcode.BadCount, "%s must be a whole number from 1 to %d, not %.40q", name, limit, got)
	refusal.Limit = limit
	return refusal
}

// refusalFor gives an error of the library its code. It keeps nil.
func refusalFor(err error) *errcode.Error {
	if err == nil {
		return nil
	}
	return &errcode.Error{Code: errcode.For(err), Message: forCallers(err).Error()}
}

// refusalIn is refusalFor within a call, whose caller may have given up.
func refusalIn(ctx context.Context, err error) *errcode.Error {
	if err != nil && ctx.Err() != nil {
		return &errcode.Error{Code: errcode.Canceled, Message: forCallers(err).Error()}
	}
	return refusalFor(err)
}

// forCallers hides the library's words for a missing namespace. They list the
// store's other namespaces, which a caller may have no right to know of.
func forCallers(err error) error {
	if errors.Is(err, firn.ErrNoNamespace) {
		return missingNamespace{err}
	}
	return err
}

type missingNamespace struct{ cause error }

func (e missingNamespace) Unwrap() error { return e.cause }

func (missingNamespace) Error() string {
	return "this server's store does not have the namespace; if it once had, it has lost data"
}
