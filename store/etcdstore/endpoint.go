package etcdstore

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/store"
)

// endpoint is one member of the cluster, or the caller's client for them all.
type endpoint struct {
	addr   string
	client *clientv3.Client
	owned  bool
	tls    *tls.Config
	login  *login
}

type operation func(context.Context, *clientv3.Client) error

var errClosed = fmt.Errorf("%w: the etcd store is not open", store.ErrUnusable)

// do runs op on one endpoint, and leaves that endpoint if op fails.
func (s *Store) do(caller context.Context, op operation) error {
	if s == nil || s.life == nil || s.life.Err() != nil {
		return errClosed
	}
	if err := errs.ContextErr(caller); err != nil {
		return err
	}
	// A member cut off from its leader then says so, instead of hanging.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(caller))
	defer cancel()
	defer context.AfterFunc(s.life, cancel)()

	i, err := s.connect(ctx)
	if err == nil {
		e := s.endpoints[i]
		if e.login != nil {
			err = e.login.run(ctx, e.client, op)
		} else {
			err = op(ctx, e.client)
		}
		if err == nil || errors.Is(err, store.ErrConflict) {
			return err
		}
		s.current.CompareAndSwap(i, (i+1)%uint32(len(s.endpoints)))
		err = s.explain(ctx, e, err)
	}
	if s.life.Err() != nil {
		return errClosed
	}
	return err
}

// connect returns the current endpoint if it is connected, else the first to answer.
func (s *Store) connect(ctx context.Context) (uint32, error) {
	current := s.current.Load()
	if conn := s.endpoints[current].client.ActiveConnection(); conn == nil || conn.GetState() == connectivity.Ready {
		return current, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	errs := make([]error, len(s.endpoints))
	answered := make(chan uint32, len(s.endpoints))
	for i, e := range s.endpoints {
		go func() {
			if err := e.probe(ctx); err != nil {
				errs[i] = s.explain(ctx, e, err)
			}
			answered <- uint32(i)
		}()
	}
	for range s.endpoints {
		if i := <-answered; errs[i] == nil {
			s.current.CompareAndSwap(current, i)
			return i, nil
		}
	}
	all := errs[0]
	for _, err := range errs[1:] {
		all = fmt.Errorf("%w; %w", all, err)
	}
	return 0, all
}

// probe learns why there is no connection. The client's own calls would wait
// for one until their context ends, and then hide the cause.
func (e *endpoint) probe(ctx context.Context) error {
	conn := e.client.ActiveConnection()
	_, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{}, grpc.WaitForReady(false))
	switch status.Code(err) {
	case codes.Unavailable:
		if cause := e.diagnoseTLS(ctx, err); cause != nil {
			return cause
		}
		return err
	case codes.DeadlineExceeded, codes.Canceled:
		return err
	}
	return nil
}
