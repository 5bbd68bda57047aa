package etcdstore

import (
	"context"
	"errors"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// login keeps the token of a password login. The client's own login would
// block Open while etcd is down, and hash the password at every keepalive.
type login struct {
	user     string
	password func() string
	token    atomic.Pointer[string] // nil until logged in
	turn     chan struct{}
}

func newLogin(user string, password func() string) *login {
	return &login{user: user, password: password, turn: make(chan struct{}, 1)}
}

// GetRequestMetadata implements gRPC's PerRPCCredentials.
func (l *login) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	if token := l.token.Load(); token != nil && *token != "" {
		return map[string]string{rpctypes.TokenFieldNameGRPC: *token}, nil
	}
	return nil, nil
}

// RequireTransportSecurity implements gRPC's PerRPCCredentials.
func (*login) RequireTransportSecurity() bool { return false }

// run logs in if need be, and repeats op if etcd refused its token. A refused
// request has had no effect.
func (l *login) run(ctx context.Context, c *clientv3.Client, op operation) (err error) {
	for range 3 {
		var token *string
		if token, err = l.ensure(ctx, c); err != nil {
			return err
		}
		if err = op(ctx, c); !isAny(err, rpctypes.ErrInvalidAuthToken, rpctypes.ErrAuthOldRevision, rpctypes.ErrUserEmpty) {
			return err
		}
		l.token.CompareAndSwap(token, nil)
	}
	return err
}

func (l *login) ensure(ctx context.Context, c *clientv3.Client) (*string, error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if token := l.token.Load(); token != nil {
		return token, nil
	}
	token := new(string)
	res, err := c.Authenticate(ctx, l.user, l.password())
	if err == nil {
		*token = res.Token
	} else if !errors.Is(err, rpctypes.ErrAuthNotEnabled) {
		return nil, err
	}
	l.token.Store(token)
	return token, nil
}
