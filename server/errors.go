package server

import (
	"context"
	"fmt"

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
	return &errcode.Error{Code: errcode.For(err), Message: err.Error()}
}

// refusalIn is refusalFor within a call, whose caller may have given up.
func refusalIn(ctx context.Context, err error) *errcode.Error {
	if err != nil && ctx.Err() != nil {
		return &errcode.Error{Code: errcode.Canceled, Message: err.Error()}
	}
	return refusalFor(err)
}
