// Package grpcapi words the service for gRPC.
package grpcapi

import (
	"context"
	"crypto/tls"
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
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	healthMethods = "/grpc.health.v1.Health/"
	// livenessService is the health service that is always serving.
	livenessService = "liveness"
)

func (s *Server) newGRPCServer() *grpc.Server {
	policy := s.api.policy
	opts := []grpc.ServerOption{
		grpc.InTapHandle(s.api.admit),
		grpc.ForceServerCodecV2(s.api.codec),
		grpc.MaxRecvMsgSize(conns.MaxRequestBytes),
		grpc.MaxHeaderListSize(conns.MaxHeaderBytes),
		grpc.MaxConcurrentStreams(conns.MaxCalls),
		grpc.ConnectionTimeout(conns.RequestTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{
			MaxConnectionIdle: policy.IdleTimeout, MaxConnectionAge: max(policy.MaxAge, 0), Time: time.Minute,
		}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{
			MinTime: 5 * time.Second, PermitWithoutStream: true,
		}),
		// Requests are tiny. They need no large buffer on each connection, and
		// no pings to measure the link.
		grpc.ReadBufferSize(2 << 10),
		grpc.StaticStreamWindowSize(64 << 10),
		grpc.StaticConnWindowSize(64 << 10),
		// Lasting goroutines keep their grown stacks from call to call.
		grpc.NumStreamWorkers(uint32(32 * runtime.GOMAXPROCS(0))),
	}
	if cfg := s.api.svc.TLSConfig("h2"); cfg != nil {
		opts = append(opts, grpc.Creds(credentials.NewTLS(cfg)))
	}
	server := grpc.NewServer(append(opts, s.options...)...)
	firnv1.RegisterIDServiceServer(server, s.api)
	firnv1.RegisterPublicIDServiceServer(server, s.api)
	firnv1.RegisterAdminServiceServer(server, s.api)
	healthpb.RegisterHealthServer(server, healthService{s.health.server, s.stopping})
	reflection.Register(server)
	return server
}

// callKey finds the incoming that admit made.
type callKey struct{}

// incoming is a call whose caller is known.
type incoming struct {
	service.Call
	conn *conns.Conn
}

// admit runs on a call's headers, so a refused caller costs no goroutine.
func (a *api) admit(ctx context.Context, info *tap.Info) (context.Context, error) {
	if strings.HasPrefix(info.FullMethodName, healthMethods) {
		return ctx, nil
	}
	in, refusal := a.identify(ctx)
	if in.conn != nil && in.conn.Spare {
		refusal = service.ErrCrowded
	}
	if refusal != nil {
		return ctx, a.fail(in, refusal)
	}
	return context.WithValue(ctx, callKey{}, in), nil
}

func (a *api) identify(ctx context.Context) (in incoming, refusal *errcode.Error) {
	in.Protocol = service.GRPC
	var secure *tls.ConnectionState
	if p, ok := peer.FromContext(ctx); ok {
		in.conn = conns.Of(p.LocalAddr)
		if in.conn != nil {
			in.Peer = in.conn.Peer
		}
		if info, ok := p.AuthInfo.(credentials.TLSInfo); ok {
			secure = new(info.State)
		}
	}
	var token string
	if a.svc.Restricted() {
		token = service.BearerToken(metadata.ValueFromIncomingContext(ctx, "authorization"))
	}
	in.Caller, refusal = a.svc.Authenticate(secure, token)
	return in, refusal
}

func callOf(ctx context.Context, namespace string) incoming {
	in := ctx.Value(callKey{}).(incoming)
	in.Namespace = namespace
	return in
}

// Health is the state that the health service reports.
type Health struct{ server *health.Server }

// NewHealth returns a Health that is alive and not ready.
func NewHealth() *Health {
	h := &Health{health.NewServer()}
	h.server.SetServingStatus(livenessService, healthpb.HealthCheckResponse_SERVING)
	h.SetReady(false)
	return h
}

// SetReady changes the readiness.
func (h *Health) SetReady(ready bool) {
	status := healthpb.HealthCheckResponse_NOT_SERVING
	if ready {
		status = healthpb.HealthCheckResponse_SERVING
	}
	names := []string{"", firnv1.IDService_ServiceDesc.ServiceName, firnv1.PublicIDService_ServiceDesc.ServiceName}
	for _, name := range names {
		h.server.SetServingStatus(name, status)
	}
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
		return service.ErrDraining
	}
	return err
}

type watchStream struct {
	healthpb.Health_WatchServer
	ctx context.Context
}

func (w watchStream) Context() context.Context { return w.ctx }
