// Package server is the ID service: Snowflake IDs, UUIDs, ULIDs and counters
// over gRPC, HTTP and the Redis protocol, with callers' rights, health checks,
// metrics and a status page.
//
// The command `firn serve` runs it. Use this package to serve from a store of
// your own, or to start a real server in a test.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
	"github.com/firnid/firn/internal/service/grpcapi"
	"github.com/firnid/firn/internal/service/httpapi"
	"github.com/firnid/firn/internal/service/respapi"
	"github.com/firnid/firn/store"
)

// probeConnections is how many HTTP or gRPC connections beyond the limit are let in,
// so that a busy server is not taken for a dead one.
const probeConnections = 256

// Server serves the IDs of its own namespace, and of those that its callers may use.
type Server struct {
	cfg    Config
	log    *slog.Logger
	svc    *service.Service
	policy *conns.Policy
	health *grpcapi.Health
	http   *httpapi.Handler

	served, embedded atomic.Bool
}

// New checks cfg and reads the files that it names. It does not touch the
// store, which the caller closes after [Server.Serve] has returned.
func New(st store.Store, cfg Config) (*Server, error) {
	if st == nil {
		return nil, errors.New("the server needs a store")
	}
	cfg, err := cfg.resolved()
	if err != nil {
		return nil, err
	}
	log := cfg.Generator.Logger
	s := &Server{cfg: cfg, log: log, health: grpcapi.NewHealth()}
	s.policy = conns.NewPolicy(log).WithTimeouts(
		cmp.Or(cfg.IdleTimeout, defaultIdleTimeout), cmp.Or(cfg.MaxConnectionAge, defaultMaxConnectionAge))
	s.svc, err = service.New(st, service.Config{
		Generator: cfg.Generator, Counter: cfg.counter(), Warm: cfg.Counters,
		MaxCount: cfg.MaxCount, MaxBlock: cfg.MaxBlock, MaxNamespaces: cfg.MaxNamespaces,
		CertFile: cfg.CertFile, KeyFile: cfg.KeyFile, ClientCAFile: cfg.ClientCAFile,
		TokenFile: cfg.TokenFile, CallersFile: cfg.CallersFile, PublicIDKeyFile: cfg.PublicIDKeyFile,
		OnReadiness: s.health.SetReady,
	})
	if err != nil {
		return nil, err
	}
	if cfg.Registerer != nil {
		if err := cfg.Registerer.Register(s.svc.Collector()); err != nil {
			return nil, fmt.Errorf("registering the server's metrics: %w", err)
		}
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(s.svc.Collector(), collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.http = httpapi.New(s.svc, s.policy, httpapi.Options{
		Metrics:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		OpenMetrics: cfg.OpenMetrics, Leaf: cfg.LeafRoutes,
	})
	return s, nil
}

// Handler returns the HTTP routes, to wrap or to mount in a server of your own,
// which then sees to TLS, to who can connect, and to the limits on connections.
// They issue while
// [Server.Serve] runs, which needs no listener once Handler has been called.
func (s *Server) Handler() http.Handler {
	if s == nil || s.svc == nil {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "this Server did not come from server.New", http.StatusInternalServerError)
		})
	}
	s.embedded.Store(true)
	return s.http
}

// Listeners are the sockets of a [Server], without TLS. Those that are not
// wanted are nil.
type Listeners struct {
	HTTP, GRPC net.Listener
	// RESP speaks the Redis protocol.
	RESP net.Listener
}

// Serve answers calls until ctx ends. Then it goes unready, finishes the calls
// in flight, releases its workers and returns. It can be called once, and it
// always closes the listeners.
//
// Beyond loopback it refuses to serve without credentials, or to take tokens
// without TLS: see [ErrAnonymous] and [ErrPlaintextTokens].
//
// While the store is down, Serve stays alive and unready. It gives up only on
// what waiting cannot cure, such as a wrong password or another layout.
func (s *Server) Serve(ctx context.Context, on Listeners) error {
	for _, l := range []net.Listener{on.HTTP, on.GRPC, on.RESP} {
		if l != nil {
			defer l.Close()
		}
	}
	switch {
	case s == nil || s.svc == nil || ctx == nil:
		return errors.New("serving needs a context, and a Server from New")
	case on.HTTP == nil && on.GRPC == nil && on.RESP == nil && !s.embedded.Load():
		return errors.New("the server needs an HTTP, a gRPC or a RESP listener")
	}
	if err := s.checkExposure(on); err != nil {
		return err
	}
	if s.served.Swap(true) {
		return errors.New("this Server has already served; make a new one")
	}
	s.log.Info("listening", "http", address(on.HTTP), "grpc", address(on.GRPC), "resp", address(on.RESP))

	// running outlasts ctx by the drain delay.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	tasks, failed := errgroup.WithContext(running)
	httpServer := s.http.NewServer()
	grpcServer := grpcapi.New(s.svc, s.policy, s.health, s.cfg.GRPCOptions)
	// Clients of Redis expect a connection to last, so the defaults are not for them.
	respPolicy := s.policy.WithTimeouts(s.cfg.IdleTimeout, s.cfg.MaxConnectionAge)
	respServer := respapi.New(s.svc, respPolicy)
	if on.HTTP != nil {
		l := s.limit(on.HTTP, service.HTTP, s.policy, probeConnections)
		tasks.Go(func() error { return httpapi.Serve(httpServer, l) })
	}
	if on.GRPC != nil {
		l := s.limit(on.GRPC, service.GRPC, s.policy, probeConnections)
		tasks.Go(func() error { return grpcServer.Serve(l) })
	}
	if on.RESP != nil {
		l := s.limit(on.RESP, service.RESP, respPolicy, 0)
		tasks.Go(func() error { return respServer.Serve(l) })
	}
	tasks.Go(func() error { return s.svc.Run(running) })

	select {
	case <-ctx.Done():
		s.svc.Drain()
		host.Sleep(failed, s.cfg.DrainDelay)
	case <-failed.Done():
		s.svc.Drain()
	}
	stop()
	s.finishCalls(grpcServer.Shutdown, respServer.Shutdown, func(ctx context.Context) {
		if httpServer.Shutdown(ctx) != nil {
			httpServer.Close()
		}
	})
	err := tasks.Wait()
	s.svc.Close()
	s.log.Info("stopped")
	return err
}

// The errors with which [Server.Serve] refuses a listener beyond loopback.
var (
	// ErrAnonymous is lifted by TokenFile, CallersFile, ClientCAFile or AllowAnonymous in [Config].
	ErrAnonymous = errors.New("no credentials are asked for, so anyone who can connect could use up counters")
	// ErrPlaintextTokens is lifted by CertFile or AllowPlaintextTokens in [Config].
	ErrPlaintextTokens = errors.New("TLS is off, so tokens would cross the network unencrypted")
)

func (s *Server) checkExposure(on Listeners) error {
	var risk error
	switch {
	case !s.svc.Restricted() && !s.cfg.AllowAnonymous:
		risk = ErrAnonymous
	case s.svc.Restricted() && s.cfg.CertFile == "" && !s.cfg.AllowPlaintextTokens:
		risk = ErrPlaintextTokens
	default:
		return nil
	}
	for _, l := range []net.Listener{on.HTTP, on.GRPC, on.RESP} {
		if l != nil && beyondLoopback(l) {
			return fmt.Errorf("%s is beyond loopback, and %w", l.Addr(), risk)
		}
	}
	return nil
}

func address(l net.Listener) string {
	if l == nil {
		return "off"
	}
	return l.Addr().String()
}

// beyondLoopback reports whether other machines can reach a listener.
func beyondLoopback(l net.Listener) bool {
	addr, ok := l.Addr().(*net.TCPAddr)
	return ok && !addr.IP.IsLoopback()
}

func (s *Server) limit(l net.Listener, p service.Protocol, policy *conns.Policy, spares int) net.Listener {
	open, refused := s.svc.Connections(p)
	return &conns.Listener{
		Listener: l, Policy: policy, Limit: s.cfg.MaxConnections, Spares: spares, Open: open, Refused: refused,
	}
}

// finishCalls shuts the protocols down side by side. Each cuts its calls off
// when its context ends.
func (s *Server) finishCalls(shutdowns ...func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.Background(), s.cfg.DrainTimeout)
	defer cancel()
	var all sync.WaitGroup
	for _, shutdown := range shutdowns {
		all.Go(func() { shutdown(ctx) })
	}
	all.Wait()
	if ctx.Err() != nil {
		s.log.Warn("cutting off calls that outlasted the drain timeout", "timeout", s.cfg.DrainTimeout)
	}
}
