package server

import (
	"context"
	"errors"
	"fmt"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
)

func refuse(code errcode.Code, format string, args ...any) *errcode.Error {
	return &errcode.Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// badCount refuses a number. got is the number as the caller wrote it.
func badCount(name, got string, limit int) *errcode.Error {
	refusal := refuse(errcode.BadCount, "%s must be a whole number from 1 to %d, not %.40q", name, limit, got)
	refusal.Limit = limit
	return refusal
}

// refusalFor gives an error of the library its code. It keeps nil.
func refusalFor(err error) *errcode.Error {
	if err == nil {
		return nil
	}
	return &errcode.Error{Code: codeFor(err), Message: err.Error()}
}

func codeFor(err error) errcode.Code {
	switch {
	case errors.Is(err, firn.ErrLayoutEnded):
		return errcode.LayoutEnded
	case errors.Is(err, firn.ErrClockBehind):
		return errcode.ClockBehind
	case errors.Is(err, firn.ErrClockAhead):
		return errcode.ClockAhead
	case errors.Is(err, firn.ErrFenced):
		return errcode.Fenced
	case errors.Is(err, firn.ErrClosed):
		return errcode.Draining
	case errors.Is(err, firn.ErrBadRecord):
		return errcode.BadRecord
	case errors.Is(err, counter.ErrNotFound):
		return errcode.UnknownCounter
	case errors.Is(err, counter.ErrExhausted):
		return errcode.CounterExhausted
	case errors.Is(err, counter.ErrSetBack):
		return errcode.StoreSetBack
	case errors.Is(err, counter.ErrInvalid):
		return errcode.BadRequest
	default:
		return errcode.StoreUnavailable
	}
}

// refusalIn is refusalFor within a call, whose caller may have given up.
func refusalIn(ctx context.Context, err error) *errcode.Error {
	if err != nil && ctx.Err() != nil {
		return &errcode.Error{Code: errcode.Canceled, Message: err.Error()}
	}
	return refusalFor(err)
}
