// Package errcode lists the stable error codes of the ID service, and carries
// them over gRPC.
package errcode

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/protoadapt"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/errs"
)

// Code names the cause of a failed call. Callers and alert rules match on it,
// so a code is never renamed.
type Code string

// The codes. docs/service.md says what each means.
const (
	BadRequest       Code = "bad_request"
	BadCount         Code = "bad_count"
	BadID            Code = "bad_id"
	BodyTooLarge     Code = "body_too_large"
	Unauthenticated  Code = "unauthenticated"
	Forbidden        Code = "forbidden"
	RateLimited      Code = "rate_limited"
	UnknownNamespace Code = "unknown_namespace"
	NotFound         Code = "not_found"
	MethodNotAllowed Code = "method_not_allowed"
	UnknownCounter   Code = "unknown_counter"
	CounterExhausted Code = "counter_exhausted"
	FamilyFull       Code = "family_full"
	CounterExists    Code = "counter_exists"
	CounterLowered   Code = "counter_lowered"
	CounterStrict    Code = "counter_strict"
	CounterFormatted Code = "counter_formatted"
	NoWitness        Code = "no_witness"
	Retired          Code = "retired"
	Starting         Code = "starting"
	Draining         Code = "draining"
	Fenced           Code = "fenced"
	ClockBehind      Code = "clock_behind"
	ClockAhead       Code = "clock_ahead"
	LayoutEnded      Code = "layout_ended"
	StoreUnavailable Code = "store_unavailable"
	StoreSetBack     Code = "store_set_back"
	WrongStores      Code = "wrong_stores"
	BadRecord        Code = "bad_record"
	Overloaded       Code = "overloaded"
	Canceled         Code = "canceled"
)

// meaning is how each protocol reports a code, and the library's error behind it.
type meaning struct {
	code  Code
	http  int
	grpc  codes.Code
	cause error // nil if only the service has the code
}

// elsewhere is the meaning of whatever is not the caller's doing: try another server.
func elsewhere(code Code, cause error) meaning {
	return meaning{code, http.StatusServiceUnavailable, codes.Unavailable, cause}
}

// meanings has every code. An error that matches two causes gets the earlier one's code.
var meanings = []meaning{
	{BadRequest, http.StatusBadRequest, codes.InvalidArgument, nil},
	{BadCount, http.StatusBadRequest, codes.InvalidArgument, nil},
	{BadID, http.StatusBadRequest, codes.InvalidArgument, nil},
	{BodyTooLarge, http.StatusRequestEntityTooLarge, codes.ResourceExhausted, nil},
	{Unauthenticated, http.StatusUnauthorized, codes.Unauthenticated, nil},
	{Forbidden, http.StatusForbidden, codes.PermissionDenied, nil},
	{RateLimited, http.StatusTooManyRequests, codes.ResourceExhausted, nil},
	{NotFound, http.StatusNotFound, codes.NotFound, nil},
	{MethodNotAllowed, http.StatusMethodNotAllowed, codes.Unimplemented, nil},
	{UnknownCounter, http.StatusNotFound, codes.NotFound, block.ErrNotFound},
	{CounterExhausted, http.StatusConflict, codes.OutOfRange, block.ErrExhausted},
	{FamilyFull, http.StatusConflict, codes.OutOfRange, block.ErrExhausted},
	{CounterExists, http.StatusConflict, codes.AlreadyExists, block.ErrExists},
	{CounterLowered, http.StatusConflict, codes.FailedPrecondition, block.ErrLowered},
	{CounterStrict, http.StatusConflict, codes.FailedPrecondition, nil},
	{CounterFormatted, http.StatusBadRequest, codes.FailedPrecondition, counter.ErrFormatted},
	{NoWitness, http.StatusConflict, codes.FailedPrecondition, counter.ErrNoWitness},
	{Retired, http.StatusGone, codes.FailedPrecondition, errs.ErrRetired},
	elsewhere(LayoutEnded, errs.ErrLayoutEnded),
	elsewhere(ClockBehind, errs.ErrClockBehind),
	elsewhere(ClockAhead, errs.ErrClockAhead),
	elsewhere(WrongStores, errs.ErrWitness),
	elsewhere(Fenced, errs.ErrFenced),
	elsewhere(BadRecord, errs.ErrBadRecord),
	// A server that has not noticed yet would repeat the counter's IDs.
	{StoreSetBack, http.StatusConflict, codes.DataLoss, block.ErrSetBack},
	{UnknownNamespace, http.StatusNotFound, codes.NotFound, errs.ErrNoNamespace},
	elsewhere(Starting, nil),
	elsewhere(Draining, nil),
	elsewhere(StoreUnavailable, nil),
	elsewhere(Overloaded, nil),
	elsewhere(Canceled, nil),
}

// All returns every code.
func All() []Code {
	all := make([]Code, len(meanings))
	for i, m := range meanings {
		all[i] = m.code
	}
	return all
}

func (c Code) meaning() meaning {
	for _, m := range meanings {
		if m.code == c {
			return m
		}
	}
	return elsewhere(c, nil)
}

// Statuses returns how HTTP and gRPC report c.
func (c Code) Statuses() (httpStatus int, grpcCode codes.Code) {
	m := c.meaning()
	return m.http, m.grpc
}

// Cause returns the library's error that a client should match for c, or nil.
func (c Code) Cause() error { return c.meaning().cause }

// For returns the code for an error of the library.
func For(err error) Code {
	for _, m := range meanings {
		if m.cause != nil && errors.Is(err, m.cause) {
			return m.code
		}
	}
	// These are no Cause for a client: they are about the server's own objects, or wider than a Cause above.
	switch {
	case errors.Is(err, errs.ErrClosed):
		return Draining
	case errors.Is(err, errs.ErrSetBack):
		return StoreSetBack
	case errors.Is(err, block.ErrInvalid):
		return BadRequest
	}
	return StoreUnavailable
}

// Error is a failed call as the caller sees it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Limit is the limit that was passed: a count, a size or a rate.
	Limit int `json:"limit,omitempty"`
	// RetryAfter is how long to wait before asking again, with RateLimited.
	RetryAfter time.Duration `json:"-"`
}

// New returns an Error with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

const (
	domain   = "firn"
	limitKey = "limit"
)

// GRPCStatus makes e a gRPC error.
func (e *Error) GRPCStatus() *status.Status {
	_, code := e.Code.Statuses()
	// A status with invalid UTF-8 cannot be marshalled with its details.
	plain := status.New(code, strings.ToValidUTF8(e.Message, "\uFFFD"))
	info := &errdetails.ErrorInfo{Domain: domain, Reason: strings.ToUpper(string(e.Code))}
	if e.Limit > 0 {
		info.Metadata = map[string]string{limitKey: strconv.Itoa(e.Limit)}
	}
	details := []protoadapt.MessageV1{info}
	if e.RetryAfter > 0 {
		details = append(details, &errdetails.RetryInfo{RetryDelay: durationpb.New(e.RetryAfter)})
	}
	detailed, err := plain.WithDetails(details...)
	if err != nil {
		return plain
	}
	return detailed
}

// FromGRPC recovers the Error that a server sent. It returns nil for an error
// that gRPC itself made.
func FromGRPC(err error) *Error {
	st := status.Convert(err)
	var sent *Error
	var retryAfter time.Duration
	for _, detail := range st.Details() {
		switch detail := detail.(type) {
		case *errdetails.ErrorInfo:
			if detail.GetDomain() == domain {
				limit, _ := strconv.Atoi(detail.GetMetadata()[limitKey]) // absent means none
				sent = &Error{Code: Code(strings.ToLower(detail.GetReason())), Message: st.Message(), Limit: limit}
			}
		case *errdetails.RetryInfo:
			retryAfter = detail.GetRetryDelay().AsDuration()
		}
	}
	if sent != nil {
		sent.RetryAfter = retryAfter
	}
	return sent
}
