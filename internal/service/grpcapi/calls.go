package grpcapi

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
)

const (
	// MaxStreams is the most calls of IssueStream at once.
	MaxStreams     = 256
	maxStreamCount = 1_000_000_000
	// maxStreamBatchBytes fits 10,000 64-bit IDs. A stream has one batch on its
	// way and one waiting, so MaxStreams bounds the memory of them all.
	maxStreamBatchBytes = 80_000
)

// api holds the handlers.
type api struct {
	firnv1.UnimplementedIDServiceServer
	firnv1.UnimplementedPublicIDServiceServer
	firnv1.UnimplementedAdminServiceServer
	svc     *service.Service
	policy  *conns.Policy
	codec   *codec
	streams chan struct{} // a semaphore
}

func (a *api) fail(in incoming, refusal *errcode.Error) error {
	a.svc.Refused(in.Call, refusal)
	return refusal
}

// wireBytes is the most that an ID takes in a reply.
func wireBytes(k service.Kind) int {
	if k.Numeric() {
		return 8
	}
	return 38
}

func (a *api) Issue(ctx context.Context, req *firnv1.IssueRequest) (*firnv1.IssueResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	o, refusal := orderFor(req.GetKind(), req.GetCounter())
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	o.Buffered = req.GetBuffered()
	o.Count, refusal = checkCount("count", req.GetCount(), 1, a.svc.MaxCount())
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	hold, refusal := a.policy.Hold(ctx, in.conn, o.Count*wireBytes(o.Kind))
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	reply, err := a.issue(ctx, in, o)
	if err != nil {
		hold.Release()
		return nil, err
	}
	if hold != nil {
		hold.Sending()
		a.codec.watch(ctx, reply, hold.Release)
	}
	return reply, nil
}

func (a *api) issue(ctx context.Context, in incoming, o service.Order) (*firnv1.IssueResponse, error) {
	b, refusal := a.svc.Issue(ctx, in.Call, o)
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	defer b.Release()
	reply := &firnv1.IssueResponse{
		NamespaceIdentity: b.Identity, Coasting: b.Coasting, Namespace: in.Echo(), Strict: b.Strict,
	}
	if o.Kind.Numeric() {
		reply.Ids = b.Numbers()
	} else {
		b.Text = b.AppendText(b.Text, " ")
		reply.TextIds = strings.Split(string(b.Text), " ") // two allocations for any count
	}
	return reply, nil
}

func (a *api) IssueStream(req *firnv1.IssueStreamRequest, stream firnv1.IDService_IssueStreamServer) error {
	ctx := stream.Context()
	in := callOf(ctx, req.GetNamespace())
	o, refusal := orderFor(req.GetKind(), req.GetCounter())
	if refusal != nil {
		return a.fail(in, refusal)
	}
	left, refusal := checkCount("count", req.GetCount(), 0, maxStreamCount)
	if refusal != nil {
		return a.fail(in, refusal)
	}
	batchSize, refusal := checkCount("batch_size", req.GetBatchSize(), a.svc.MaxCount(), a.svc.MaxCount())
	if refusal != nil {
		return a.fail(in, refusal)
	}
	select {
	case a.streams <- struct{}{}:
		defer func() { <-a.streams }()
	default:
		return a.fail(in, errcode.New(errcode.Overloaded,
			"this server has %d streams open, which is its limit; use another", MaxStreams))
	}

	// The stream keeps its place until its last batch has left.
	var sent chan struct{}
	defer func() { a.await(ctx, in.conn, sent) }()
	o.Bulk = true
	for ; left > 0; left -= o.Count {
		now, refusal := a.identify(ctx) // the token or a right may have been withdrawn
		if refusal != nil {
			return a.fail(now, refusal)
		}
		in.Caller = now.Caller
		o.Count = min(left, batchSize, maxStreamBatchBytes/wireBytes(o.Kind))
		if rate := in.Caller.IDsPerSecond; rate > 0 {
			o.Count = min(o.Count, rate)
		}
		made, err := a.issue(ctx, in, o)
		if err != nil {
			return err
		}
		a.await(ctx, in.conn, sent)
		reply := &firnv1.IssueStreamResponse{
			Ids: made.Ids, TextIds: made.TextIds,
			NamespaceIdentity: made.NamespaceIdentity, Coasting: made.Coasting, Namespace: made.Namespace,
		}
		done := make(chan struct{})
		stopWatching := a.codec.watch(ctx, reply, func() { close(done) })
		if err := stream.Send(reply); err != nil {
			return err
		}
		sent = done
		if stopWatching() && a.codec.forget(reply) {
			sent = nil // an interceptor has sent something else
		}
	}
	return nil
}

// await waits until a batch, if there is one, has left or its stream has ended.
func (a *api) await(ctx context.Context, conn *conns.Conn, sent <-chan struct{}) {
	if sent == nil {
		return
	}
	select {
	case <-sent:
	case <-ctx.Done():
	case <-time.After(a.policy.Stall):
		a.policy.CutOff(conn, a.policy.Stall)
	}
}

func (a *api) LeaseBlock(ctx context.Context, req *firnv1.LeaseBlockRequest) (*firnv1.LeaseBlockResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	if _, refusal := checkCount("size", req.GetSize(), 1, a.svc.MaxBlock()); refusal != nil {
		return nil, a.fail(in, refusal)
	}
	order := service.BlockOrder{Counter: req.GetCounter(), Size: int(req.GetSize()), Buffered: req.GetBuffered()}
	block, refusal := a.svc.LeaseBlock(ctx, in.Call, order)
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return &firnv1.LeaseBlockResponse{
		First: block.First, Last: block.Last, NamespaceIdentity: block.Identity, Namespace: in.Echo(),
	}, nil
}

func (a *api) EncodePublic(ctx context.Context, req *firnv1.EncodePublicRequest) (*firnv1.EncodePublicResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	text, refusal := a.svc.EncodePublic(ctx, in.Call, req.GetPrefix(), firn.ID(req.GetId()))
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return &firnv1.EncodePublicResponse{PublicId: text}, nil
}

func (a *api) DecodePublic(ctx context.Context, req *firnv1.DecodePublicRequest) (*firnv1.DecodePublicResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	id, refusal := a.svc.DecodePublic(ctx, in.Call, req.GetPrefix(), req.GetPublicId())
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	return &firnv1.DecodePublicResponse{Id: int64(id)}, nil
}

func (a *api) Decode(ctx context.Context, req *firnv1.DecodeRequest) (*firnv1.DecodeResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	result, refusal := a.svc.Decode(ctx, in.Call, req.GetId())
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	reply := &firnv1.DecodeResponse{
		Id: result.ID, Kind: result.Kind, Time: stamp(result.Time), Layout: result.Layout, Node: result.Node,
		Uuid: result.UUID, PublicId: result.Public, Implausible: result.Implausible, Namespace: in.Echo(),
	}
	if result.Kind == decode.KindSnowflake {
		reply.Worker, reply.Sequence = new(int32(result.Worker)), new(int32(result.Sequence))
	}
	return reply, nil
}

func orderFor(k firnv1.Kind, counterName string) (service.Order, *errcode.Error) {
	if counterName != "" {
		if k != firnv1.Kind_KIND_UNSPECIFIED {
			return service.Order{}, errcode.New(errcode.BadRequest, "give either a kind or a counter, not both")
		}
		return service.Order{Kind: service.Counter, Counter: counterName}, nil
	}
	switch k {
	case firnv1.Kind_KIND_UNSPECIFIED, firnv1.Kind_KIND_SNOWFLAKE:
		return service.Order{Kind: service.Snowflake}, nil
	case firnv1.Kind_KIND_UUID7:
		return service.Order{Kind: service.UUID7}, nil
	case firnv1.Kind_KIND_UUID4:
		return service.Order{Kind: service.UUID4}, nil
	case firnv1.Kind_KIND_ULID:
		return service.Order{Kind: service.ULID}, nil
	default:
		return service.Order{}, errcode.New(errcode.BadRequest, "this server does not know kind %d", k)
	}
}

// checkCount checks a field that protobuf leaves zero when it is unset.
func checkCount(name string, field int32, unset, limit int) (int, *errcode.Error) {
	n := int(field)
	if n == 0 {
		n = unset
	}
	if n < 1 || n > limit {
		return 0, service.BadCount(name, strconv.Itoa(n), limit)
	}
	return n, nil
}
