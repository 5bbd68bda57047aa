package server

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"runtime"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/tap"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/service/errcode"
)

const healthMethods = "/grpc.health.v1.Health/"

func (s *Server) newGRPCServer(running context.Context) *grpc.Server {
	opts := []grpc.ServerOption{
		grpc.InTapHandle(s.admitGRPC),
		grpc.MaxRecvMsgSize(maxRequestBytes),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.MaxConcurrentStreams(maxCallsOnConnection),
		grpc.ConnectionTimeout(requestTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: idleTimeout, Time: time.Minute}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
		// Requests are tiny. They need no large buffer on each connection, and
		// no pings to measure the link.
		grpc.ReadBufferSize(2 << 10),
		grpc.StaticStreamWindowSize(64 << 10),
		grpc.StaticConnWindowSize(64 << 10),
		// Lasting goroutines keep their grown stacks from call to call.
		grpc.NumStreamWorkers(uint32(32 * runtime.GOMAXPROCS(0))),
	}
	if cfg := s.access.tlsConfig("h2"); cfg != nil {
		opts = append(opts, grpc.Creds(credentials.NewTLS(cfg)))
	}
	server := grpc.NewServer(opts...)
	firnv1.RegisterIDServiceServer(server, &idService{s: s, bulkStreams: make(chan struct{}, maxBulkStreams)})
	healthpb.RegisterHealthServer(server, healthService{s.issuer.health, running})
	reflection.Register(server)
	return server
}

func serveGRPC(server *grpc.Server, l net.Listener) error {
	if err := server.Serve(l); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// abortKey finds the function that ends a bulk stream from outside its handler.
type abortKey struct{}

// admitGRPC runs on a call's headers, so a refused caller costs no goroutine.
func (s *Server) admitGRPC(ctx context.Context, info *tap.Info) (context.Context, error) {
	if !strings.HasPrefix(info.FullMethodName, healthMethods) {
		if refusal := s.checkGRPC(ctx); refusal != nil {
			s.metrics.refused(refusal)
			return ctx, refusal
		}
	}
	if info.FullMethodName == firnv1.IDService_IssueStream_FullMethodName {
		// Only the context that is returned here can interrupt a blocked Send.
		ctx, abort := context.WithCancel(ctx)
		return context.WithValue(ctx, abortKey{}, abort), nil
	}
	return ctx, nil
}

func (s *Server) checkGRPC(ctx context.Context) *errcode.Error {
	if !s.access.restricted() {
		return nil
	}
	var conn *tls.ConnectionState
	if p, ok := peer.FromContext(ctx); ok {
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok {
			conn = &info.State
		}
	}
	return s.access.check(conn, metadata.ValueFromIncomingContext(ctx, "authorization"))
}

// healthService ends its watches when the server stops. They never end by
// themselves, so each would hold up the stop for the whole drain timeout.
type healthService struct {
	*health.Server
	running context.Context
}

func (h healthService) Watch(req *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	defer context.AfterFunc(h.running, cancel)()
	err := h.Server.Watch(req, watchStream{stream, ctx})
	if h.running.Err() != nil {
		return errDraining
	}
	return err
}

type watchStream struct {
	healthpb.Health_WatchServer
	ctx context.Context
}

func (w watchStream) Context() context.Context { return w.ctx }
