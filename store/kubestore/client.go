package kubestore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/version"
	"github.com/firnid/firn/store"
)

// silenceLimit is how long a probe must go unanswered for the connection to
// count as dead. client-go takes 45 s to notice, which is longer than a lease.
const silenceLimit = 4 * time.Second

var errClosed = fmt.Errorf("%w: the Kubernetes store is closed", store.ErrUnusable)

// client is client-go's REST client for the coordination API. The generated
// wrapper around it would register every Kubernetes type at program start.
type client struct {
	rest      *rest.RESTClient
	namespace string
	address   string
	logger    logr.Logger
	dialer    *connrotation.Dialer
	replies   atomic.Uint64
	probing   atomic.Bool
	closed    atomic.Bool
	pause     pause
}

func newClient(config *rest.Config, namespace string, logger *slog.Logger) (*client, error) {
	scheme := runtime.NewScheme()
	if err := coordinationv1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.APIPath = "/apis"
	config.ContentConfig = rest.ContentConfig{
		GroupVersion:         new(coordinationv1.SchemeGroupVersion),
		ContentType:          runtime.ContentTypeProtobuf,
		NegotiatedSerializer: serializer.NewCodecFactory(scheme).WithoutConversion(),
	}
	config.QPS, config.RateLimiter = -1, nil
	config.UserAgent = "firn/" + version.String()
	if config.Dial == nil {
		config.Dial = new(net.Dialer).DialContext
	}
	c := &client{namespace: namespace, logger: logr.FromSlogHandler(logger.Handler()), dialer: connrotation.NewDialer(config.Dial)}
	config.Dial = c.dialer.DialContext
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return dateReader{next} })

	var err error
	if c.rest, err = rest.RESTClientFor(config); err != nil {
		return nil, err
	}
	c.address = c.rest.Get().URL().Host
	return c, nil
}

// leases starts a request. Without a resource version, reads are linearizable.
func (c *client) leases(method string) *rest.Request {
	// Firn retries on its own schedule; client-go would hide the cause for 10 s.
	return c.rest.Verb(method).Namespace(c.namespace).Resource("leases").MaxRetries(0)
}

// do sends a request and returns the Date header of its reply, also when the
// reply is an error.
func (c *client) do(ctx context.Context, req *rest.Request, into runtime.Object) (time.Time, error) {
	if c.closed.Load() {
		return time.Time{}, errClosed
	}
	if err := errs.ContextErr(ctx); err != nil {
		return time.Time{}, err
	}
	ctx = logr.NewContext(ctx, c.logger)
	date, err := c.send(ctx, req, into)
	if refused(err) {
		if !c.ready(ctx) {
			return date, fmt.Errorf("the Kubernetes API server at %s is not ready: %w", c.address, errors.Join(err, ctx.Err()))
		}
		date, err = c.send(ctx, req, into) // it may have become ready in between
	}
	switch {
	case date.IsZero() && (err == nil || notFound(err, "leases")):
		return date, fmt.Errorf("%w: replies from %s have no Date header, by which leases are judged; make the proxy pass it on", store.ErrUnusable, c.address)
	case err != nil:
		return date, c.explain(ctx, err)
	}
	return date, nil
}

// send obeys Retry-After. It repeats only a request that was turned away unread.
func (c *client) send(ctx context.Context, req *rest.Request, into runtime.Object) (date time.Time, err error) {
	for range throttledAttempts {
		if err = c.pause.wait(ctx); err != nil {
			break
		}
		date, err = c.sendOnce(ctx, req, into)
		if !c.pause.note(err) || !apierrors.IsTooManyRequests(err) {
			break
		}
	}
	return date, err
}

func (c *client) sendOnce(ctx context.Context, req *rest.Request, into runtime.Object) (time.Time, error) {
	result, date, err := await(ctx, req)
	if err == nil {
		err = result.Into(into)
	}
	if !date.IsZero() {
		c.replies.Add(1)
	} else if ctx.Err() != nil && c.probing.CompareAndSwap(false, true) {
		go c.dropIfSilent()
	}
	return date, err
}

// await runs a request aside, because client-go waits for a credential plugin
// whatever the context says. Its only error is the context's.
func await(ctx context.Context, req *rest.Request) (rest.Result, time.Time, error) {
	var date time.Time
	done := make(chan rest.Result, 1)
	go func() { done <- req.Do(context.WithValue(ctx, dateKey{}, &date)) }()
	select {
	case result := <-done:
		return result, date, nil
	case <-ctx.Done():
		return rest.Result{}, time.Time{}, ctx.Err()
	}
}

// dropIfSilent tells a dead connection from a busy server, which new
// connections would only slow further. Health checks skip the server's queues.
func (c *client) dropIfSilent() {
	defer c.probing.Store(false)
	ctx, cancel := context.WithTimeout(logr.NewContext(context.Background(), logr.Discard()), silenceLimit)
	defer cancel()
	replies := c.replies.Load()
	c.rest.Get().AbsPath("/livez").MaxRetries(0).Do(ctx)
	if ctx.Err() != nil && c.replies.Load() == replies || c.closed.Load() {
		c.dialer.CloseAll()
	}
}

// ready reports whether a refusal can be believed. An API server that is
// starting refuses everything, /readyz included, until it has read the roles.
func (c *client) ready(ctx context.Context) bool {
	var code int
	result, _, _ := await(ctx, c.rest.Get().AbsPath("/readyz").MaxRetries(0))
	result.StatusCode(&code)
	return code == http.StatusOK || code == http.StatusUnauthorized || code == http.StatusNotFound
}

func (c *client) close() {
	c.closed.Store(true)
	c.dialer.CloseAll()
}

type dateKey struct{}

// dateReader hands a reply's Date header, which client-go hides, to the
// request's context.
type dateReader struct{ next http.RoundTripper }

func (d dateReader) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := d.next.RoundTrip(req)
	if date, ok := req.Context().Value(dateKey{}).(*time.Time); ok && err == nil {
		*date, _ = http.ParseTime(resp.Header.Get("Date"))
	}
	return resp, err
}

// WrappedRoundTripper lets client-go reach the transport underneath.
func (d dateReader) WrappedRoundTripper() http.RoundTripper { return d.next }
