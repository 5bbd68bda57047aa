// Package remote is the command's way to the service's counters and namespaces.
package remote

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/firnid/firn/client"
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	defaultPort    = "8471"
	connectTimeout = 5 * time.Second
	// callTimeout outlasts a server's own wait for its store.
	callTimeout = 30 * time.Second
	// retireTimeout leaves time to mark each counter of a family.
	retireTimeout = 11 * time.Minute
	// maxReplyBytes holds a million claims.
	maxReplyBytes = 128 << 20
)

// Service is some servers of one namespace. Unlike package client it asks one
// at a time, because a change must not be made twice.
type Service struct {
	servers          []server
	token, namespace string
}

type server struct {
	addr string
	conn *grpc.ClientConn
}

// New takes what [client.New] does, and does no I/O.
func New(addrs []string, cfg client.Config) (*Service, error) {
	checked, err := client.New(addrs, cfg)
	if err != nil {
		return nil, err
	}
	checked.Close()
	creds := insecure.NewCredentials()
	if cfg.TLS != nil {
		creds = credentials.NewTLS(cfg.TLS)
	}
	s := &Service{token: cfg.Token, namespace: cfg.Namespace}
	for _, addr := range addrs {
		addr = strings.TrimSpace(addr)
		if addr == "" {
			continue
		}
		if _, _, err := net.SplitHostPort(addr); err != nil {
			addr = net.JoinHostPort(strings.Trim(addr, "[]"), defaultPort)
		}
		conn, err := grpc.NewClient("passthrough:///"+url.PathEscape(addr),
			grpc.WithAuthority(addr), grpc.WithNoProxy(), grpc.WithTransportCredentials(creds),
			grpc.WithConnectParams(grpc.ConnectParams{
				Backoff: backoff.DefaultConfig, MinConnectTimeout: connectTimeout,
			}),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(maxReplyBytes)))
		if err != nil {
			s.Close()
			return nil, err
		}
		s.servers = append(s.servers, server{addr, conn})
	}
	return s, nil
}

// Close drops the connections.
func (s *Service) Close() {
	for _, server := range s.servers {
		server.conn.Close() // It fails only when called twice.
	}
}

// ErrRefused matches the error of a server that understood a call and will not do it.
var ErrRefused = errors.New("refused")

// refusal also matches the library's error for its code.
type refusal struct {
	error
	code errcode.Code
}

func (r refusal) Is(target error) bool {
	return target == ErrRefused || errors.Is(r.code.Cause(), target)
}

// call goes on to the next server only when one is unavailable.
func call[T any](
	ctx context.Context, s *Service, timeout time.Duration, try func(context.Context, *grpc.ClientConn,
	) (T, error)) (reply T, err error) {
	if s.token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+s.token)
	}
	var failures []error
	for _, server := range s.servers {
		bounded, cancel := context.WithTimeout(ctx, timeout)
		reply, err = try(bounded, server.conn)
		cancel()
		message := status.Convert(err).Message()
		switch code := status.Code(err); {
		case err == nil:
			return reply, nil
		case code == codes.DeadlineExceeded:
			return reply, fmt.Errorf("%s: no answer within %v; a change may still take effect", server.addr, timeout)
		case code == codes.Unauthenticated:
			return reply, fmt.Errorf("%s: %s (see --server-token-file and --server-cert)", server.addr, message)
		case code != codes.Unavailable && errcode.FromGRPC(err) != nil:
			return reply, refusal{errors.New(message), errcode.FromGRPC(err).Code}
		}
		failures = append(failures, fmt.Errorf("%s: %s", server.addr, message))
	}
	return reply, errors.Join(failures...)
}
