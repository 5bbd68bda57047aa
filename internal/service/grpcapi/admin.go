package grpcapi

import (
	"context"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/conns"
)

func (a *api) CreateCounter(
	ctx context.Context, req *firnv1.CreateCounterRequest,
) (*firnv1.CreateCounterResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	def := counter.Definition{Start: 1, Strict: req.GetStrict(), MaxKeys: int(req.GetMaxKeys())}
	def.TrustStore = req.GetTrustStore()
	f := req.GetFormat()
	def.Format = counter.Format{Pattern: f.GetPattern(), Zone: f.GetZone(), FiscalStart: time.Month(f.GetFiscalStart())}
	if req.Start != nil {
		def.Start = req.GetStart()
	}
	info, refusal := a.svc.CreateCounter(ctx, in.Call, req.GetName(), def)
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return &firnv1.CreateCounterResponse{Counter: newCounter(info)}, nil
}

func (a *api) GetCounter(ctx context.Context, req *firnv1.GetCounterRequest) (*firnv1.GetCounterResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	info, refusal := a.svc.Counter(ctx, in.Call, req.GetName())
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return &firnv1.GetCounterResponse{Counter: newCounter(info)}, nil
}

func (a *api) RaiseCounter(ctx context.Context, req *firnv1.RaiseCounterRequest) (*firnv1.RaiseCounterResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	info, refusal := a.svc.RaiseCounter(ctx, in.Call, req.GetName(), req.GetNext())
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return &firnv1.RaiseCounterResponse{Counter: newCounter(info)}, nil
}

func (a *api) RaiseKeyLimit(
	ctx context.Context, req *firnv1.RaiseKeyLimitRequest,
) (*firnv1.RaiseKeyLimitResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	info, refusal := a.svc.RaiseKeyLimit(ctx, in.Call, req.GetName(), int(req.GetMaxKeys()))
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return &firnv1.RaiseKeyLimitResponse{Counter: newCounter(info)}, nil
}

func (a *api) RetireCounter(
	ctx context.Context, req *firnv1.RetireCounterRequest,
) (*firnv1.RetireCounterResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	info, refusal := a.svc.RetireCounter(ctx, in.Call, req.GetName())
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return &firnv1.RetireCounterResponse{Counter: newCounter(info)}, nil
}

func (a *api) ReviveCounter(
	ctx context.Context, req *firnv1.ReviveCounterRequest,
) (*firnv1.ReviveCounterResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	info, refusal := a.svc.ReviveCounter(ctx, in.Call, req.GetName())
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return &firnv1.ReviveCounterResponse{Counter: newCounter(info)}, nil
}

func (a *api) ListCounters(ctx context.Context, req *firnv1.ListCountersRequest) (*firnv1.ListCountersResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	page, next, refusal := a.svc.Counters(ctx, in.Call, req.GetAfter())
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return sendLarge(ctx, a, in, len(page), func() *firnv1.ListCountersResponse {
		reply := &firnv1.ListCountersResponse{NextAfter: next}
		for _, info := range page {
			reply.Counters = append(reply.Counters, newCounter(info))
		}
		return reply
	})
}

func (a *api) GetNamespace(ctx context.Context, req *firnv1.GetNamespaceRequest) (*firnv1.GetNamespaceResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	ns, refusal := a.svc.Namespace(ctx, in.Call)
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return sendLarge(ctx, a, in, len(ns.Workers)+len(ns.Earlier), func() *firnv1.GetNamespaceResponse {
		reply := &firnv1.GetNamespaceResponse{
			Namespace: ns.Name, NamespaceIdentity: ns.Identity, Floor: int64(ns.Floor),
			Workers: newClaims(ns.Workers), Earlier: newClaims(ns.Earlier),
		}
		for _, era := range ns.Eras {
			reply.Eras = append(reply.Eras,
				&firnv1.Era{Floor: int64(era.Floor), Layout: era.Layout.String(), Start: stamp(era.Start)})
		}
		for _, r := range ns.Reservations {
			first, last, _ := r.Workers.Limits()
			reply.Reservations = append(reply.Reservations, &firnv1.Reservation{
				First: int32(first), Last: int32(last), Grantee: r.Grantee,
				Above: stamp(r.Above), Database: r.Database, Stop: stamp(r.Stop),
			})
		}
		return reply
	})
}

// sendLarge builds a reply of so many rows once there is room for it, and
// keeps the room until the reply has left.
func sendLarge[T proto.Message](ctx context.Context, a *api, in incoming, rows int, build func() T) (reply T, _ error) {
	hold, refusal := a.policy.Hold(ctx, in.conn, conns.ListBytes(rows))
	if refusal != nil {
		return reply, a.fail(in, refusal)
	}
	reply = build()
	if hold != nil {
		hold.Sending()
		a.codec.watch(ctx, reply, hold.Release)
	}
	return reply, nil
}

func newCounter(c counter.Info) *firnv1.Counter {
	var format *firnv1.Format
	if f := c.Format; f != (counter.Format{}) {
		format = &firnv1.Format{Pattern: f.Pattern, Zone: f.Zone, FiscalStart: int32(f.FiscalStart)}
	}
	return &firnv1.Counter{
		Name: c.Name, Next: c.Next, Exhausted: c.Exhausted, Strict: c.Strict, Retired: c.Retired,
		Keys: int32(c.Keys), MaxKeys: int32(c.MaxKeys), Format: format, Error: errorText(c.Err),
	}
}

func newClaims(workers []firn.Worker) (claims []*firnv1.Claim) {
	for _, w := range workers {
		claims = append(claims, &firnv1.Claim{
			Worker: int32(w.Number), Node: w.Node, Held: w.Held, Released: w.Released,
			WindowStart: stamp(w.WindowStart), Ceiling: stamp(w.Ceiling), Written: stamp(w.Written),
			Error: errorText(w.Err),
		})
	}
	return claims
}

// errorText is valid UTF-8, as protobuf demands, even if it quotes a damaged record.
func errorText(err error) string {
	if err == nil {
		return ""
	}
	return strings.ToValidUTF8(err.Error(), "\uFFFD")
}

// stamp leaves the zero time unset.
func stamp(t time.Time) *timestamppb.Timestamp {
	if t.IsZero() {
		return nil
	}
	return timestamppb.New(t)
}
