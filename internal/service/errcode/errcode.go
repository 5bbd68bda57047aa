// Package errcode lists the stable error codes of the ID service, and carries
// them over gRPC.
package errcode

import (
	"net/http"
	"strconv"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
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
	NotFound         Code = "not_found"
	MethodNotAllowed Code = "method_not_allowed"
	UnknownCounter   Code = "unknown_counter"
	CounterExhausted Code = "counter_exhausted"
	Starting         Code = "starting"
	Draining         Code = "draining"
	Fenced           Code = "fenced"
	ClockBehind      Code = "clock_behind"
	ClockAhead       Code = "clock_ahead"
	LayoutEnded      Code = "layout_ended"
	StoreUnavailable Code = "store_unavailable"
	StoreSetBack     Code = "store_set_back"
	BadRecord        Code = "bad_record"
	Overloaded       Code = "overloaded"
	Canceled         Code = "canceled"
)

// All returns every code.
func All() []Code {
	return []Code{
		BadRequest, BadCount, BadID, BodyTooLarge, Unauthenticated, NotFound, MethodNotAllowed,
		UnknownCounter, CounterExhausted, Starting, Draining, Fenced, ClockBehind, ClockAhead,
		LayoutEnded, StoreUnavailable, StoreSetBack, BadRecord, Overloaded, Canceled,
	}
}

// Statuses returns how each protocol reports c. Whatever is not the caller's
// doing means "try another server".
func (c Code) Statuses() (httpStatus int, grpcCode codes.Code) {
	switch c {
	case BadRequest, BadCount, BadID:
		return http.StatusBadRequest, codes.InvalidArgument
	case BodyTooLarge:
		return http.StatusRequestEntityTooLarge, codes.ResourceExhausted
	case Unauthenticated:
		return http.StatusUnauthorized, codes.Unauthenticated
	case NotFound, UnknownCounter:
		return http.StatusNotFound, codes.NotFound
	case MethodNotAllowed:
		return http.StatusMethodNotAllowed, codes.Unimplemented
	case CounterExhausted:
		return http.StatusConflict, codes.OutOfRange
	case StoreSetBack:
		// A server that has not noticed yet would repeat the counter's IDs.
		return http.StatusConflict, codes.DataLoss
	default:
		return http.StatusServiceUnavailable, codes.Unavailable
	}
}

// Error is a failed call as the caller sees it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// Limit is the largest number allowed, with BadCount.
	Limit int `json:"limit,omitempty"`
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
	detailed, err := plain.WithDetails(info)
	if err != nil {
		return plain
	}
	return detailed
}

// FromGRPC recovers the Error that a server sent. It returns nil for an error
// that gRPC itself made.
func FromGRPC(err error) *Error {
	st := status.Convert(err)
	for _, detail := range st.Details() {
		if info, ok := detail.(*errdetails.ErrorInfo); ok && info.GetDomain() == domain {
			limit, _ := strconv.Atoi(info.GetMetadata()[limitKey]) // absent means none
			return &Error{Code: Code(strings.ToLower(info.GetReason())), Message: st.Message(), Limit: limit}
		}
	}
	return nil
}
