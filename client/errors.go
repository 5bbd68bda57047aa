package client

import (
	"errors"
	"fmt"

	"google.golang.org/grpc/status"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
)

var (
	// ErrUnavailable means that no server could answer in time. The error
	// also wraps the last server's reason, such as [firn.ErrFenced].
	ErrUnavailable = errors.New("no server can issue IDs")

	// ErrIdentityMismatch means that the servers do not share one namespace,
	// so their IDs can collide. See [Config].Identity.
	ErrIdentityMismatch = errors.New("the servers have different namespace identities")

	// ErrForbidden means that the caller lacks a right, which the error names.
	ErrForbidden = errors.New("the caller may not do this")

	// ErrRateLimited means that the caller is over its rate, and that no
	// server would serve it again in time. It comes with [ErrUnavailable].
	ErrRateLimited = errors.New("the caller is over its rate")

	// ErrPlaintextToken is [New]'s error for a token that would leave this
	// machine without TLS. See [Config].AllowPlaintextTokens.
	ErrPlaintextToken = errors.New("the token would travel without TLS")

	errNotMade = errors.New("the Client did not come from client.New")
	errClosed  = fmt.Errorf("client: %w", firn.ErrClosed)
	errNoReply = errors.New("no reply")
)

// remoteError is a server's refusal. It matches the library's error for the
// same cause, and gRPC's status functions see through it.
type remoteError struct {
	message string
	causes  []error
}

func (e *remoteError) Error() string   { return e.message }
func (e *remoteError) Unwrap() []error { return e.causes }

// explain turns a gRPC status into a remoteError, and leaves any other error as it is.
func explain(err error) error {
	st, ok := status.FromError(err)
	if !ok {
		return err
	}
	e := &remoteError{message: st.Message(), causes: []error{err}}
	if sent := errcode.FromGRPC(err); sent != nil {
		if cause := libraryError(sent.Code); cause != nil {
			e.causes = append(e.causes, cause)
		}
	}
	return e
}

func libraryError(code errcode.Code) error {
	switch code {
	case errcode.Forbidden:
		return ErrForbidden
	case errcode.RateLimited:
		return ErrRateLimited
	case errcode.CounterStrict:
		return counter.ErrInvalid
	default:
		return code.Cause()
	}
}
