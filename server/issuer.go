package server

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/store"
)

const (
	// A first short attempt soon yields a reason to show; later, longer ones
	// suit a slow store.
	firstOpenTimeout   = 2 * time.Second
	longestOpenTimeout = 30 * time.Second
	openPause          = 500 * time.Millisecond
	readinessEvery     = 100 * time.Millisecond

	// livenessService is the gRPC health service that is always serving.
	livenessService = "liveness"
)

var errDraining = &errcode.Error{Code: errcode.Draining, Message: "this server is shutting down; use another"}

// issuer is the server's generator through its whole life: not yet open,
// open, draining. Readiness follows it.
type issuer struct {
	store  store.Store
	cfg    firn.Config
	log    *slog.Logger
	health *health.Server

	opened   atomic.Pointer[opened] // nil until the first claim
	openErr  atomic.Pointer[error]  // why opened is nil
	draining atomic.Bool

	mu        sync.Mutex
	published errcode.Code // the last cause that was logged; "" is ready
}

// opened is a generator and what stays the same while it lives.
type opened struct {
	*firn.Generator
	identity       string
	identityHeader []string
}

func newIssuer(st store.Store, cfg firn.Config) *issuer {
	i := &issuer{store: st, cfg: cfg, log: cfg.Logger, health: health.NewServer(), published: errcode.Starting}
	i.openErr.Store(new(errors.New("waiting for the store")))
	i.health.SetServingStatus(livenessService, healthpb.HealthCheckResponse_SERVING)
	i.setHealth(healthpb.HealthCheckResponse_NOT_SERVING)
	return i
}

// run opens the generator and then keeps gRPC health in step with it.
func (i *issuer) run(ctx context.Context) error {
	if err := i.open(ctx); err != nil {
		return err
	}
	for ctx.Err() == nil {
		i.publish()
		host.Sleep(ctx, readinessEvery)
	}
	return nil
}

func (i *issuer) open(ctx context.Context) error {
	for timeout := firstOpenTimeout; !i.draining.Load(); timeout = min(2*timeout, longestOpenTimeout) {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		gen, err := firn.Open(attempt, i.store, i.cfg)
		switch {
		case err == nil:
			cancel()
			status := gen.Status()
			i.opened.Store(&opened{gen, status.Identity, []string{status.Identity}})
			return nil
		case ctx.Err() != nil:
			cancel()
			return nil
		case incurable(err):
			cancel()
			return err
		}
		i.openErr.Store(&err)
		i.log.Error("not ready: cannot claim a worker yet; still trying", "error", err)
		// A refusal that came at once must not flood the store or the log.
		host.Sleep(attempt, max(openPause, timeout/6))
		cancel()
	}
	return nil
}

func incurable(err error) bool {
	return errors.Is(err, store.ErrUnusable) || errors.Is(err, firn.ErrLayoutMismatch) || errors.Is(err, firn.ErrBadRecord)
}

// generator returns the open generator, or why there is none yet.
func (i *issuer) generator() (*opened, *errcode.Error) {
	if gen := i.opened.Load(); gen != nil {
		return gen, nil
	}
	return nil, &errcode.Error{Code: errcode.Starting, Message: i.notOpen().Error()}
}

func (i *issuer) notOpen() error {
	return fmt.Errorf("no worker is claimed yet: %w", *i.openErr.Load())
}

func (i *issuer) status() firn.Status {
	if gen := i.opened.Load(); gen != nil {
		return gen.Status()
	}
	return firn.Status{Err: i.notOpen(), Namespace: i.cfg.Namespace, Node: i.cfg.Node}
}

// unready returns why callers should go elsewhere, or nil.
func (i *issuer) unready() *errcode.Error {
	if i.draining.Load() {
		return errDraining
	}
	gen, refusal := i.generator()
	if refusal != nil {
		return refusal
	}
	return refusalFor(gen.Status().Err)
}

// publish passes a change of readiness on to gRPC health and the log.
func (i *issuer) publish() {
	i.mu.Lock()
	defer i.mu.Unlock()
	var cause errcode.Code
	refusal := i.unready()
	if refusal != nil {
		cause = refusal.Code
	}
	if cause == i.published {
		return
	}
	i.published = cause
	switch cause {
	case "":
		i.setHealth(healthpb.HealthCheckResponse_SERVING)
		i.log.Info("ready")
	case errcode.Draining:
		i.setHealth(healthpb.HealthCheckResponse_NOT_SERVING)
		i.log.Info("draining")
	default:
		i.setHealth(healthpb.HealthCheckResponse_NOT_SERVING)
		i.log.Error("not ready", "cause", string(cause), "error", refusal.Message)
	}
}

func (i *issuer) setHealth(status healthpb.HealthCheckResponse_ServingStatus) {
	i.health.SetServingStatus("", status)
	i.health.SetServingStatus(firnv1.IDService_ServiceDesc.ServiceName, status)
}

func (i *issuer) drain() {
	i.draining.Store(true)
	i.publish()
}

// close releases the workers. A failure is no reason to fail the shutdown:
// the leases run out by themselves.
func (i *issuer) close() {
	if gen := i.opened.Load(); gen != nil {
		if err := gen.Close(); err != nil {
			i.log.Warn("could not release every worker; their leases will run out", "error", err)
		}
	}
}
