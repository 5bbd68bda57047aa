package service

import (
	"context"
	"strconv"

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
	return &errcode.Error{Code: errcode.For(err), Message: err.Error()}
}

// refusalIn is refusalFor within a call, whose caller may have given up.
func refusalIn(ctx context.Context, err error) *errcode.Error {
	if err != nil && ctx.Err() != nil {
		return &errcode.Error{Code: errcode.Canceled, Message: err.Error()}
	}
	return refusalFor(err)
}
