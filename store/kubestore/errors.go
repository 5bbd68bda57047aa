package kubestore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/firnid/firn/store"
)

func refused(err error) bool { return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) }

// explain names the server and the cause, and marks what waiting will not cure.
func (c *client) explain(ctx context.Context, err error) error {
	if u, ok := errors.AsType[*url.Error](err); ok {
		err = u.Err
	}
	if advice := c.advice(err); advice != "" {
		return fmt.Errorf("%w: the Kubernetes API server at %s: %w; %s", store.ErrUnusable, c.address, err, advice)
	}
	if ctx.Err() != nil && !errors.Is(err, errThrottled) {
		return fmt.Errorf("no reply from the Kubernetes API server at %s: %w", c.address, ctx.Err())
	}
	return fmt.Errorf("the Kubernetes API server at %s: %w", c.address, err)
}

// advice says what to do about a lasting failure, and is empty for any other.
func (c *client) advice(err error) string {
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	case apierrors.IsUnauthorized(err):
		return "check the token or client certificate"
	case apierrors.IsForbidden(err):
		return fmt.Sprintf("Firn must be allowed to get, list, create and update leases in namespace %q", c.namespace)
	case notFound(err, "namespaces"):
		return "create the namespace, or name another"
	case notFound(err, "leases"):
		return ""
	case apierrors.IsInvalid(err):
		return "check the cluster's admission policies"
	case badCertificate:
		return "check the certificate authority and the server's name"
	case notTLS, errors.Is(err, http.ErrSchemeMismatch), apierrors.IsNotFound(err), apierrors.IsBadRequest(err):
		return "check the server's address and scheme"
	case strings.HasPrefix(err.Error(), "getting credentials: exec: executable"): // client-go has no type for it
		return "check the credential plugin that the kubeconfig names"
	}
	return ""
}
