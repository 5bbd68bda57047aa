package remote

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	req := &firnv1.CreateCounterRequest{
		Namespace: s.namespace, Name: name, Start: &def.Start, Strict: def.Strict, MaxKeys: int32(def.MaxKeys),
		TrustStore: def.TrustStore,
	}
	if f := def.Format; f != (counter.Format{}) {
		req.Format = &firnv1.Format{Pattern: f.Pattern, Zone: f.Zone, FiscalStart: int32(f.FiscalStart)}
	}
	reply, err := admin(ctx, s, callTimeout, firnv1.AdminServiceClient.CreateCounter, req)
	made := info(reply.GetCounter())
	if err == nil && made.Format != def.Format {
		err = fmt.Errorf("the server runs a release without formats, and has made %q without one; "+
			"upgrade it, and choose another name", made.Name)
	}
	return made, err
}

// RaiseKeyLimit is [counter.RaiseKeyLimit].
func (s *Service) RaiseKeyLimit(ctx context.Context, name string, maxKeys int) (counter.Info, error) {
	req := &firnv1.RaiseKeyLimitRequest{Namespace: s.namespace, Name: name, MaxKeys: int32(maxKeys)}
	reply, err := admin(ctx, s, callTimeout, firnv1.AdminServiceClient.RaiseKeyLimit, req)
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
			slices.SortFunc(all, func(a, b counter.Info) int { return strings.Compare(a.Name, b.Name) })
			return all, nil
		}
	}
}

func info(c *firnv1.Counter) counter.Info {
	f := c.GetFormat()
	return counter.Info{
		Format: counter.Format{Pattern: f.GetPattern(), Zone: f.GetZone(), FiscalStart: time.Month(f.GetFiscalStart())},
		Name:   c.GetName(), Next: c.GetNext(), Exhausted: c.GetExhausted(),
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
