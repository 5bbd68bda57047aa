package client

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	_ "google.golang.org/grpc/health" // turns on client-side health checking
	"google.golang.org/grpc/keepalive"
)

// Of gRPC's policies, round_robin is the one that watches health.
const (
	roundRobin      = `"loadBalancingConfig":[{"round_robin":{}}]`
	checkedConfig   = `{` + roundRobin + `,"healthCheckConfig":{"serviceName":"firn.v1.IDService"}}`
	uncheckedConfig = `{` + roundRobin + `}`
)

// link is the way to one server. Each channel connects when it is first used.
type link struct {
	// checked takes calls only while the server says that it is ready. An
	// unready server can still make UUIDs and hand out counters, and otherwise
	// says what is wrong, so it is asked over unchecked.
	checked, unchecked *grpc.ClientConn

	// users counts the attempts in flight, and the server while this is its
	// link. The pool's lock guards it.
	users int
}

func (l *link) release() {
	l.users--
	if l.users == 0 {
		go l.close() // may wait for a frozen server
	}
}

func (l *link) close() {
	// These fail only when called a second time.
	l.checked.Close()
	l.unchecked.Close()
}

// dialer makes a link to an IP:PORT, whose certificate has the given name.
type dialer func(target, name string) (*link, error)

func newDialer(cfg Config, extra []grpc.DialOption) (dialer, error) {
	if slices.Contains(extra, nil) {
		return nil, errors.New("a dial option is nil")
	}
	creds, serverName := insecure.NewCredentials(), ""
	if cfg.TLS != nil {
		creds, serverName = credentials.NewTLS(cfg.TLS), cfg.TLS.ServerName
	}
	opts := []grpc.DialOption{
		grpc.WithNoProxy(), // NO_PROXY would be matched against IP addresses, not names
		grpc.WithTransportCredentials(creds),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: 10 * time.Second, Timeout: 5 * time.Second}),
		// By default gRPC would leave a restarted server alone for two minutes.
		grpc.WithConnectParams(grpc.ConnectParams{
			Backoff: backoff.Config{
				BaseDelay:  100 * time.Millisecond,
				Multiplier: 1.6,
				Jitter:     0.2,
				MaxDelay:   2 * time.Second,
			},
			MinConnectTimeout: 5 * time.Second,
		}),
		// Fixed windows spare each reply a ping that measures the link.
		grpc.WithStaticStreamWindowSize(1 << 20),
		grpc.WithStaticConnWindowSize(4 << 20),
	}
	if cfg.Token != "" {
		opts = append(opts, grpc.WithPerRPCCredentials(bearer{"authorization": "Bearer " + cfg.Token}))
	}
	opts = append(opts, extra...)

	dial := func(target, name string) (*link, error) {
		channel := func(serviceConfig string) (*grpc.ClientConn, error) {
			own := []grpc.DialOption{
				grpc.WithAuthority(cmp.Or(serverName, name)),
				grpc.WithDefaultServiceConfig(serviceConfig),
			}
			return grpc.NewClient("passthrough:///"+url.PathEscape(target), append(own, opts...)...)
		}
		checked, err := channel(checkedConfig)
		if err != nil {
			return nil, err
		}
		unchecked, err := channel(uncheckedConfig)
		if err != nil {
			checked.Close()
			return nil, err
		}
		return &link{checked: checked, unchecked: unchecked, users: 1}, nil
	}
	// A link that is never used does no I/O, and shows whether gRPC takes the options.
	trial, err := dial("127.0.0.1:"+defaultPort, "localhost")
	if err != nil {
		return nil, err
	}
	trial.close()
	return dial, nil
}

type bearer map[string]string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return b, nil
}

// RequireTransportSecurity is false because [Config.checkTokenIsProtected] has decided already.
func (bearer) RequireTransportSecurity() bool { return false }
