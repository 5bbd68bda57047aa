package s3store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/minio/minio-go/v7"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

var (
	errNoETag = fmt.Errorf("%w: replies have no ETag header; make the proxy pass it on", store.ErrUnusable)
	errNoDate = fmt.Errorf("%w: replies have no Date header, by which leases are judged; make the proxy pass it on",
		store.ErrUnusable)
	errNotS3 = errors.New("the answer 404 does not come from an S3 server; check the endpoint")
)

// dateKey is the context's key for an *atomic.Int64 with the latest reply's Date, in Unix seconds.
type dateKey struct{}

// call runs the requests of one method and explains their error. They run aside,
// because the library waits for a refresh of credentials whatever the context says.
func call[R any](ctx context.Context, s *Store, invalid error, requests func(context.Context) (R, error)) (R, error) {
	var none, result R
	if err := cmp.Or(s.made(), invalid, errs.ContextErr(ctx)); err != nil {
		return none, err
	}
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = requests(context.WithValue(ctx, dateKey{}, new(atomic.Int64)))
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return none, s.explain(ctx, err)
		}
		return result, nil
	case <-ctx.Done():
		return none, s.explain(ctx, ctx.Err())
	}
}

// replyChecker passes on a reply's Date header, which the library hides.
type replyChecker struct{ next http.RoundTripper }

func (c replyChecker) RoundTrip(req *http.Request) (*http.Response, error) {
	reply, err := c.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	notFound := reply.StatusCode == http.StatusNotFound
	date, dateErr := http.ParseTime(reply.Header.Get("Date"))
	switch {
	case notFound && !strings.Contains(reply.Header.Get("Content-Type"), "/xml"):
		// The library would take a proxy's 404 for word that a record is absent.
		return nil, errors.Join(errNotS3, reply.Body.Close())
	case dateErr != nil && (notFound || reply.StatusCode == http.StatusOK):
		return nil, errors.Join(errNoDate, reply.Body.Close())
	}
	if reply.StatusCode == http.StatusPreconditionFailed {
		// MinIO hangs up after this answer without saying so, which would fail the
		// next write on the connection. Closing the body unread gives the connection up.
		_ = reply.Body.Close()
		reply.Body = http.NoBody
	}
	if latest, ok := req.Context().Value(dateKey{}).(*atomic.Int64); ok {
		latest.Store(date.Unix())
	}
	return reply, nil
}

func errorCode(err error) string {
	reply, _ := errors.AsType[minio.ErrorResponse](err)
	return reply.Code
}

// explain names the bucket and the remedy, and marks the errors that waiting will not cure.
func (s *Store) explain(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, store.ErrConflict):
		return err
	case ctx.Err() != nil:
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			// The idle connections may be dead too, and each would cost a request its deadline.
			s.connections.CloseIdleConnections()
		}
		return fmt.Errorf("%s did not answer: %w", s.name, ctx.Err())
	case errorCode(err) == "RequestTimeTooSkewed":
		return fmt.Errorf("%s refuses requests until this host's clock is within 15 minutes of its own: %w", s.name, err)
	}
	if remedy := remedyFor(err); remedy != "" {
		cause := strings.TrimSuffix(err.Error(), ".")
		return fmt.Errorf("%w: %s: %s; %s", store.ErrUnusable, s.name, cause, remedy)
	}
	return fmt.Errorf("%s: %w", s.name, err)
}

// remedyFor returns "" for an error that may pass.
func remedyFor(err error) string {
	reply, _ := errors.AsType[minio.ErrorResponse](err)
	switch reply.Code {
	case minio.NoSuchBucket:
		return "check its name and the endpoint"
	case "InvalidAccessKeyId", "SignatureDoesNotMatch", "InvalidToken":
		return "check the access key and its secret"
	case minio.AccessDenied, "AllAccessDisabled":
		return "the account needs s3:ListBucket on the bucket, and s3:GetObject and s3:PutObject below the prefix"
	case "PermanentRedirect", "AuthorizationHeaderMalformed", "IllegalLocationConstraintException", "InvalidRegion":
		return "add region=" + cmp.Or(reply.Region, "REGION") + " to the store URL"
	case "InvalidObjectState":
		return "a record has been archived; restore it, and exempt the prefix from lifecycle rules"
	case "NotImplemented":
		return "Firn needs a server that has conditional writes"
	}
	switch text := err.Error(); {
	case strings.Contains(text, "HTTP response to HTTPS client"), strings.Contains(text, "not look like a TLS"):
		return "for a server without TLS, write endpoint=http://HOST:PORT"
	case strings.Contains(text, "HTTP request to an HTTPS server"):
		return "write endpoint=https://HOST:PORT"
	case storeconf.IsCertificateError(err):
		return "check ca_file, server_name, cert_file and key_file"
	}
	return ""
}
