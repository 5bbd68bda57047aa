package client

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/health" // turns on client-side health checking
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/status"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	everyServer  = `{"loadBalancingConfig":[{"round_robin":{}}]}`
	readyServers = `{"loadBalancingConfig":[{"round_robin":{}}],"healthCheckConfig":{"serviceName":"firn.v1.IDService"}}`

	promptRetries = 2 // another server will probably answer at once
	firstPause    = 5 * time.Millisecond
	longestPause  = 250 * time.Millisecond
)

func newChannel(servers listResolver, cfg Config, serviceConfig string) (*grpc.ClientConn, error) {
	creds := insecure.NewCredentials()
	if cfg.TLS != nil {
		creds = credentials.NewTLS(cfg.TLS)
	}
	opts := []grpc.DialOption{
		grpc.WithResolvers(servers),
		grpc.WithNoProxy(), // NO_PROXY cannot match a list of hosts
		grpc.WithTransportCredentials(creds),
		grpc.WithDefaultServiceConfig(serviceConfig),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		// By default gRPC would leave a restarted server alone for two minutes.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 2 * time.Second},
			MinConnectTimeout: 5 * time.Second,
		}),
		// Fixed windows spare each reply a ping that measures the link.
		grpc.WithStaticStreamWindowSize(1 << 20),
		grpc.WithStaticConnWindowSize(4 << 20),
	}
	if cfg.TLS != nil && cfg.TLS.ServerName != "" {
		opts = append(opts, grpc.WithAuthority(cfg.TLS.ServerName))
	}
	if cfg.Token != "" {
		opts = append(opts, grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + cfg.Token}))
	}
	return grpc.NewClient(servers.Scheme()+":///servers", opts...)
}

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity is false because a service mesh may supply the TLS.
func (bearer) RequireTransportSecurity() bool { return false }

// call runs attempt against one server after another until it succeeds, fails
// for a reason that another server would share, or runs out of time. gRPC's
// own retry policy cannot do this: it has no deadline for one attempt, so a
// frozen server would use up the whole call.
func (c *Client) call(ctx context.Context, attempt func(context.Context, firnv1.IDServiceClient) error) error {
	deadline := time.Now().Add(c.cfg.Timeout)
	patience, pause := c.cfg.Timeout/5, firstPause
	if own, ok := ctx.Deadline(); ok {
		patience = min(patience, time.Until(own)/2) // leave time for another server
	}
	var cause error
	for try := 0; ; try++ {
		if err := c.stopped(); err != nil {
			return err
		}
		attemptCtx, cancel := context.WithTimeout(ctx, min(patience, time.Until(deadline)))
		err := attempt(attemptCtx, firnv1.NewIDServiceClient(c.channel()))
		cancel()
		if err == nil {
			return nil
		}
		if err := c.stopped(); err != nil {
			return err
		}
		switch code := status.Code(err); {
		case code == codes.DeadlineExceeded || code == codes.Canceled:
			patience = min(2*patience, c.cfg.Timeout) // perhaps every server is merely slow
			if cause == nil {
				cause = errors.New("no reply")
			}
		case code == codes.Unavailable || errors.Is(err, ErrIdentityMismatch):
			cause = explain(err)
		default:
			return explain(err)
		}
		if try >= promptRetries {
			host.Sleep(ctx, min(pause/2+rand.N(pause/2), time.Until(deadline)))
			pause = min(2*pause, longestPause)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%w: %w: %w", ErrUnavailable, cause, ctx.Err())
		}
		if time.Until(deadline) <= 0 {
			return fmt.Errorf("%w (tried %s for %v): %w", ErrUnavailable, c.servers, c.cfg.Timeout, cause)
		}
	}
}

// channel prefers the servers that say they are ready. When none does, any
// server is worth asking: it can still make UUIDs and hand out counters, and
// otherwise it says what is wrong.
func (c *Client) channel() *grpc.ClientConn {
	if c.ready.GetState() == connectivity.TransientFailure {
		return c.every
	}
	return c.ready
}

// remoteError is a server's refusal. It matches the library's error for the
// same cause, and gRPC's status functions see through it.
type remoteError struct {
	message string
	causes  []error
}

func (e *remoteError) Error() string   { return e.message }
func (e *remoteError) Unwrap() []error { return e.causes }

func explain(err error) error {
	st, ok := status.FromError(err)
	if !ok {
		return err
	}
	e := &remoteError{message: st.Message(), causes: []error{err}}
	if sent := errcode.FromGRPC(err); sent != nil {
		if cause := libraryError(sent.Code); cause != nil {
			e.causes = append(e.causes, cause)
		}
	}
	return e
}

func libraryError(code errcode.Code) error {
	switch code {
	case errcode.Fenced:
		return firn.ErrFenced
	case errcode.ClockBehind:
		return firn.ErrClockBehind
	case errcode.ClockAhead:
		return firn.ErrClockAhead
	case errcode.LayoutEnded:
		return firn.ErrLayoutEnded
	case errcode.BadRecord:
		return firn.ErrBadRecord
	case errcode.UnknownCounter:
		return counter.ErrNotFound
	case errcode.CounterExhausted:
		return counter.ErrExhausted
	case errcode.StoreSetBack:
		return counter.ErrSetBack
	default:
		return nil
	}
}
