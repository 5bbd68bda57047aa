package etcdstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/firnid/firn/internal/backend/storeconf"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

const (
	defaultPort  = 2379
	maxEndpoints = 64
)

// Open returns a store for a URL of the form
//
//	etcd://[USER[:PASSWORD]@]HOST[:PORT][,HOST[:PORT]...][/PREFIX][?NAME=VALUE&...]
//
// The parameters are password_file, password_env, tls=true, ca_file,
// cert_file, key_file and server_name; each of the last four turns TLS on.
//
// Open makes no connection, so it succeeds while etcd is down. A wrong
// password or certificate fails the first call, as [store.ErrUnusable].
func Open(ctx context.Context, url string, opts Options) (*Store, error) {
	if err := errs.ContextErr(ctx); err != nil {
		return nil, err
	}
	s, err := open(url, opts)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnusable, err)
	}
	return s, nil
}

func open(url string, opts Options) (*Store, error) {
	u, err := storeconf.Parse(url, "etcd")
	if err != nil {
		return nil, err
	}
	addrs, err := u.Addrs(defaultPort)
	if err != nil {
		return nil, err
	}
	password, err := u.Password()
	if err != nil {
		return nil, err
	}
	secure, err := u.TLS()
	if err != nil {
		return nil, err
	}
	if err := u.Done(); err != nil {
		return nil, err
	}
	switch {
	case len(addrs) > maxEndpoints:
		return nil, fmt.Errorf("store URL names %d hosts; the limit is %d", len(addrs), maxEndpoints)
	case u.User == "" && password() != "":
		return nil, errors.New("store URL has a password but no user; write etcd://USER@HOST")
	case u.User != "" && password() == "":
		return nil, errors.New("store URL has a user but no password; add password_file or password_env")
	case u.Path != "" && opts.Prefix != "" && u.Path != strings.Trim(opts.Prefix, "/"):
		return nil, errors.New("the store URL's path and Options.Prefix name different prefixes")
	case u.Path != "":
		opts.Prefix = u.Path
	}
	s, err := newStore(opts)
	if err != nil {
		return nil, err
	}
	for _, addr := range addrs {
		e, err := newEndpoint(addr, secure, u.User, password)
		if err != nil {
			return nil, errors.Join(err, s.Close())
		}
		s.endpoints = append(s.endpoints, e)
	}
	s.current.Store(rand.Uint32N(uint32(len(addrs))))
	return s, nil
}

// newEndpoint gives each member a client of its own. One client would take
// the members in turn, and so keep sending requests to one that hangs.
func newEndpoint(addr string, secure *tls.Config, user string, password func() string) (*endpoint, error) {
	e := &endpoint{addr: addr, owned: true, tls: secure}
	dial := []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
		// gRPC's own backoff grows to two minutes, far longer than a lease.
		Backoff:           backoff.Config{BaseDelay: 100 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: time.Second},
		MinConnectTimeout: 5 * time.Second,
	})}
	if secure != nil && secure.ServerName != "" {
		// gRPC checks the certificate against the authority, not this field.
		dial = append(dial, grpc.WithAuthority(secure.ServerName))
	}
	if user != "" {
		e.login = newLogin(user, password)
		dial = append(dial, grpc.WithPerRPCCredentials(e.login))
	}
	var err error
	e.client, err = clientv3.New(clientv3.Config{
		Endpoints:            []string{addr},
		TLS:                  secure,
		DialOptions:          dial,
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: 5 * time.Second,
		MaxUnaryRetries:      1, // one attempt: the caller decides what to repeat
		Logger:               zap.NewNop(),
	})
	return e, err
}
