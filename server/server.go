// Package server is the ID service: one generator, UUIDs, ULIDs and counters
// over gRPC and HTTP, with health checks, metrics and a status page.
//
// The command `firn serve` runs it. Use this package to serve from a store of
// your own, or to start a real server in a test.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

// Server serves the IDs of one namespace.
type Server struct {
	cfg Config
	log *slog.Logger

	access   *access
	issuer   *issuer
	counters *counters
	census   *census
	metrics  *serverMetrics

	// stallTimeout is how long a caller may leave a reply unread.
	stallTimeout time.Duration
	served       atomic.Bool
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
	s := &Server{cfg: cfg, log: cfg.Generator.Logger, stallTimeout: time.Minute}
	if s.access, err = newAccess(cfg); err != nil {
		return nil, err
	}
	s.issuer = newIssuer(st, cfg.Generator)
	s.counters = newCounters(st, cfg.Generator)
	s.census = &census{store: st, namespace: cfg.Generator.Namespace}
	s.metrics = newServerMetrics(s)
	return s, nil
}

// Listeners are the sockets of a [Server], without TLS. One may be nil.
type Listeners struct {
	HTTP, GRPC net.Listener
}

// Serve answers calls until ctx ends. Then it goes unready, finishes the calls
// in flight, releases its workers and returns. It can be called once, and it
// always closes the listeners.
//
// While the store is down, Serve stays alive and unready. It gives up only on
// what waiting cannot cure, such as a wrong password or another layout.
func (s *Server) Serve(ctx context.Context, on Listeners) error {
	for _, l := range []net.Listener{on.HTTP, on.GRPC} {
		if l != nil {
			defer l.Close()
		}
	}
	switch {
	case s == nil || s.issuer == nil || ctx == nil:
		return errors.New("serving needs a context, and a Server from New")
	case on.HTTP == nil && on.GRPC == nil:
		return errors.New("the server needs an HTTP or a gRPC listener")
	case s.served.Swap(true):
		return errors.New("this Server has already served; make a new one")
	}
	s.announce(on)

	// running outlasts ctx by the drain delay.
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	tasks, failed := errgroup.WithContext(running)
	httpServer, grpcServer := s.newHTTPServer(), s.newGRPCServer(running)
	if on.HTTP != nil {
		tasks.Go(func() error { return serveHTTP(httpServer, s.limit(on.HTTP, overHTTP)) })
	}
	if on.GRPC != nil {
		tasks.Go(func() error { return serveGRPC(grpcServer, handshakeListener{s.limit(on.GRPC, overGRPC), running}) })
	}
	tasks.Go(func() error { return s.issuer.run(running) })
	tasks.Go(func() error { s.access.watch(running); return nil })

	select {
	case <-ctx.Done():
		s.issuer.drain()
		host.Sleep(failed, s.cfg.DrainDelay)
	case <-failed.Done():
		s.issuer.drain()
	}
	stop()
	s.finishCalls(httpServer, grpcServer)
	err := tasks.Wait()
	s.census.close()
	s.counters.close()
	s.issuer.close()
	s.log.Info("stopped")
	return err
}

func (s *Server) announce(on Listeners) {
	addr := func(l net.Listener) string {
		if l == nil {
			return "off"
		}
		if beyondLoopback(l) && s.cfg.CertFile == "" && s.cfg.TokenFile == "" {
			s.log.Warn("listening beyond loopback with neither TLS nor tokens: anyone who can connect can take IDs", "address", l.Addr().String())
		}
		return l.Addr().String()
	}
	s.log.Info("listening", "http", addr(on.HTTP), "grpc", addr(on.GRPC))
}

func (s *Server) limit(l net.Listener, p protocol) net.Listener {
	return limitListener{
		Listener: l, limit: s.cfg.MaxConnections,
		open: &s.metrics.connections[p], refused: s.metrics.refusedConnections[p].Inc,
	}
}

func (s *Server) finishCalls(httpServer *http.Server, grpcServer *grpc.Server) {
	ctx, cancel := context.WithTimeout(context.Background(), s.cfg.DrainTimeout)
	defer cancel()
	cutOff := context.AfterFunc(ctx, func() {
		s.log.Warn("cutting off calls that outlasted the drain timeout", "timeout", s.cfg.DrainTimeout)
		httpServer.Close()
		grpcServer.Stop()
	})
	var both sync.WaitGroup
	both.Go(func() { _ = httpServer.Shutdown(ctx) }) // its failure is the cut-off above
	both.Go(grpcServer.GracefulStop)
	both.Wait()
	cutOff()
}
