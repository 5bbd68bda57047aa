package remote

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
)

// admin makes one call of the AdminService.
func admin[Req, Reply any](ctx context.Context, s *Service, timeout time.Duration,
	method func(firnv1.AdminServiceClient, context.Context, Req, ...grpc.CallOption) (Reply, error), req Req,
) (Reply, error) {
	return call(ctx, s, timeout, func(ctx context.Context, conn *grpc.ClientConn) (Reply, error) {
		return method(firnv1.NewAdminServiceClient(conn), ctx, req)
	})
}

// Define is [counter.Define].
func (s *Service) Define(ctx context.Context, name string, def counter.Definition) (counter.Info, error) {
	reply, err := admin(ctx, s, callTimeout, firnv1.AdminServiceClient.CreateCounter,
		&firnv1.CreateCounterRequest{
			Namespace: s.namespace, Name: name, Start: &def.Start, Strict: def.Strict, MaxKeys: int32(def.MaxKeys),
		})
	return info(reply.GetCounter()), err
}

// Inspect is [counter.Inspect].
func (s *Service) Inspect(ctx context.Context, name string) (counter.Info, error) {
	reply, err := admin(ctx, s, callTimeout, firnv1.AdminServiceClient.GetCounter,
		&firnv1.GetCounterRequest{Namespace: s.namespace, Name: name})
	return info(reply.GetCounter()), err
}

// Raise is [counter.Raise].
func (s *Service) Raise(ctx context.Context, name string, next int64) (counter.Info, error) {
	reply, err := admin(ctx, s, callTimeout, firnv1.AdminServiceClient.RaiseCounter,
		&firnv1.RaiseCounterRequest{Namespace: s.namespace, Name: name, Next: next})
	return info(reply.GetCounter()), err
}

// Retire is [counter.Retire].
func (s *Service) Retire(ctx context.Context, name string) (counter.Info, error) {
	reply, err := admin(ctx, s, retireTimeout, firnv1.AdminServiceClient.RetireCounter,
		&firnv1.RetireCounterRequest{Namespace: s.namespace, Name: name})
	return info(reply.GetCounter()), err
}

// Revive is [counter.Revive].
func (s *Service) Revive(ctx context.Context, name string) (counter.Info, error) {
	reply, err := admin(ctx, s, retireTimeout, firnv1.AdminServiceClient.ReviveCounter,
		&firnv1.ReviveCounterRequest{Namespace: s.namespace, Name: name})
	return info(reply.GetCounter()), err
}

// List is [counter.List], for the counters that the caller may read.
func (s *Service) List(ctx context.Context) (all []counter.Info, _ error) {
	for req := (&firnv1.ListCountersRequest{Namespace: s.namespace}); ; {
		reply, err := admin(ctx, s, callTimeout, firnv1.AdminServiceClient.ListCounters, req)
		if err != nil {
			return nil, err
		}
		for _, c := range reply.GetCounters() {
			all = append(all, info(c))
		}
		if req.After = reply.GetNextAfter(); req.After == "" {
			return all, nil
		}
	}
}

func info(c *firnv1.Counter) counter.Info {
	return counter.Info{
		Name: c.GetName(), Next: c.GetNext(), Exhausted: c.GetExhausted(),
		Strict: c.GetStrict(), Retired: c.GetRetired(),
		Keys: int(c.GetKeys()), MaxKeys: int(c.GetMaxKeys()), Err: errorOf(c.GetError()),
	}
}

func errorOf(text string) error {
	if text == "" {
		return nil
	}
	return errors.New(text)
}
