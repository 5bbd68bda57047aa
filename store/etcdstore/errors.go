package etcdstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/store"
)

const fullRemedy = "compact, defragment, run `etcdctl alarm disarm`, and set --auto-compaction-retention"

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// explain names the endpoint, the cause and the remedy, and marks the errors
// that waiting will not cure.
func (s *Store) explain(ctx context.Context, e *endpoint, err error) error {
	code := status.Code(err)
	if st, ok := status.FromError(err); ok {
		err = errors.New(plain(st.Message()))
	}
	var remedy string
	switch text := err.Error(); {
	case ctx.Err() != nil:
		return fmt.Errorf("etcd at %s did not answer: %w", e.addr, ctx.Err())
	case code == codes.DeadlineExceeded && pastDeadline(ctx):
		// gRPC can notice the deadline before the context does.
		return fmt.Errorf("etcd at %s did not answer: %w", e.addr, context.DeadlineExceeded)
	case e.client.Ctx().Err() != nil:
		remedy = "its client has been closed"
	case errors.Is(err, rpctypes.ErrAuthFailed):
		remedy = "check the user and the password"
	case errors.Is(err, rpctypes.ErrUserEmpty):
		remedy = "it wants a login; write etcd://USER@HOST?password_file=PATH"
	case errors.Is(err, rpctypes.ErrPermissionDenied):
		remedy = fmt.Sprintf("the user needs readwrite permission on the prefix %q", strings.TrimSuffix(s.records, "records/"))
	case errors.Is(err, rpctypes.ErrNoSpace):
		remedy = "etcd is full, usually of uncompacted history; " + fullRemedy
	case errors.Is(err, errWantsTLS):
		remedy = "add tls=true or ca_file=PATH to the store URL"
	case errors.Is(err, errNoTLS), strings.Contains(text, "does not look like a TLS handshake"):
		remedy = "check the port, or remove the TLS parameters from the store URL"
	case storeconf.IsCertificateError(err):
		remedy = "check ca_file, server_name, cert_file and key_file"
	case code == codes.Unimplemented, strings.Contains(text, "frame too large"):
		remedy = "this is not etcd's client port"
	default:
		return fmt.Errorf("etcd at %s: %w", e.addr, err)
	}
	return fmt.Errorf("%w: etcd at %s: %w: %s", store.ErrUnusable, e.addr, err, remedy)
}

func pastDeadline(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ok && time.Until(deadline) <= 0
}

// plain strips gRPC's wrapping from the cause of a failed connection.
func plain(message string) string {
	if _, cause, ok := strings.Cut(message, `connection error: desc = "`); ok {
		message = strings.TrimSuffix(cause, `"`)
	}
	return strings.TrimPrefix(strings.TrimPrefix(message, "transport: "), "Error while dialing: ")
}
