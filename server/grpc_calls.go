package server

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
)

// idService words the service's calls for gRPC.
type idService struct {
	firnv1.UnimplementedIDServiceServer
	s           *Server
	bulkStreams chan struct{} // a semaphore
}

func (g *idService) fail(refusal *errcode.Error) error {
	g.s.metrics.refused(refusal)
	return refusal
}

func (g *idService) Issue(ctx context.Context, req *firnv1.IssueRequest) (*firnv1.IssueResponse, error) {
	o, refusal := orderFor(req.GetKind(), req.GetCounter())
	if refusal != nil {
		return nil, g.fail(refusal)
	}
	if o.count, refusal = checkCount("count", req.GetCount(), 1, g.s.cfg.MaxCount); refusal != nil {
		return nil, g.fail(refusal)
	}
	return g.issue(ctx, o)
}

func (g *idService) issue(ctx context.Context, o order) (*firnv1.IssueResponse, error) {
	defer g.s.metrics.observe(overGRPC, callIssue, time.Now())
	b, refusal := g.s.issue(ctx, o)
	if refusal != nil {
		return nil, g.fail(refusal)
	}
	defer b.release()
	reply := &firnv1.IssueResponse{}
	switch o.kind {
	case kindSnowflake:
		reply.Ids, reply.NamespaceIdentity = make([]int64, o.count), b.from.identity
		for i, id := range b.snowflakes {
			reply.Ids[i] = int64(id)
		}
	case kindCounter:
		reply.Ids, reply.NamespaceIdentity = slices.Clone(b.numbers), b.from.identity
	default:
		b.text = b.appendText(b.text[:0], " ")
		reply.TextIds = strings.Split(string(b.text), " ") // two allocations for any count
	}
	return reply, nil
}

func (g *idService) IssueStream(req *firnv1.IssueStreamRequest, stream firnv1.IDService_IssueStreamServer) error {
	o, refusal := orderFor(req.GetKind(), req.GetCounter())
	if refusal != nil {
		return g.fail(refusal)
	}
	left, refusal := checkCount("count", req.GetCount(), 0, maxStreamCount)
	if refusal != nil {
		return g.fail(refusal)
	}
	batchSize, refusal := checkCount("batch_size", req.GetBatchSize(), g.s.cfg.MaxCount, g.s.cfg.MaxCount)
	if refusal != nil {
		return g.fail(refusal)
	}
	select {
	case g.bulkStreams <- struct{}{}:
		defer func() { <-g.bulkStreams }()
	default:
		return g.fail(refuse(errcode.Overloaded, "this server has %d streams open, which is its limit; use another", maxBulkStreams))
	}

	ctx := stream.Context()
	abort := func() {
		g.s.log.Warn("ending a stream whose caller has stopped reading", "after", g.s.stallTimeout)
		ctx.Value(abortKey{}).(context.CancelFunc)()
	}
	for ; left > 0; left -= o.count {
		o.count = min(left, batchSize)
		if refusal := g.s.checkGRPC(ctx); refusal != nil { // the token may have been withdrawn
			return g.fail(refusal)
		}
		reply, err := g.issue(ctx, o)
		if err != nil {
			return err
		}
		// Send blocks while the caller's flow-control window is full.
		stalled := time.AfterFunc(g.s.stallTimeout, abort)
		err = stream.Send(&firnv1.IssueStreamResponse{Ids: reply.Ids, TextIds: reply.TextIds, NamespaceIdentity: reply.NamespaceIdentity})
		stalled.Stop()
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *idService) LeaseBlock(ctx context.Context, req *firnv1.LeaseBlockRequest) (*firnv1.LeaseBlockResponse, error) {
	defer g.s.metrics.observe(overGRPC, callLeaseBlock, time.Now())
	size, refusal := checkCount("size", req.GetSize(), defaultBlockSize, counter.MaxBlockSize)
	if refusal != nil {
		return nil, g.fail(refusal)
	}
	block, from, refusal := g.s.leaseBlock(ctx, req.GetCounter(), size)
	if refusal != nil {
		return nil, g.fail(refusal)
	}
	return &firnv1.LeaseBlockResponse{First: block.First, Last: block.Last, NamespaceIdentity: from.identity}, nil
}

func (g *idService) Decode(_ context.Context, req *firnv1.DecodeRequest) (*firnv1.DecodeResponse, error) {
	defer g.s.metrics.observe(overGRPC, callDecode, time.Now())
	result, refusal := g.s.decode(req.GetId(), nil)
	if refusal != nil {
		return nil, g.fail(refusal)
	}
	reply := &firnv1.DecodeResponse{Id: result.ID, Kind: result.Kind}
	if !result.Time.IsZero() {
		reply.Time = timestamppb.New(result.Time)
	}
	if result.Kind == decode.KindSnowflake {
		reply.Worker, reply.Sequence = new(int32(result.Worker)), new(int32(result.Sequence))
	}
	return reply, nil
}

func orderFor(k firnv1.Kind, counterName string) (order, *errcode.Error) {
	if counterName != "" {
		if k != firnv1.Kind_KIND_UNSPECIFIED {
			return order{}, refuse(errcode.BadRequest, "give either a kind or a counter, not both")
		}
		return order{kind: kindCounter, counter: counterName}, nil
	}
	switch k {
	case firnv1.Kind_KIND_UNSPECIFIED, firnv1.Kind_KIND_SNOWFLAKE:
		return order{kind: kindSnowflake}, nil
	case firnv1.Kind_KIND_UUID7:
		return order{kind: kindUUID7}, nil
	case firnv1.Kind_KIND_UUID4:
		return order{kind: kindUUID4}, nil
	case firnv1.Kind_KIND_ULID:
		return order{kind: kindULID}, nil
	default:
		return order{}, refuse(errcode.BadRequest, "this server does not know kind %d", k)
	}
}

// checkCount checks a field that protobuf leaves zero when it is unset.
func checkCount(name string, field int32, unset, limit int) (int, *errcode.Error) {
	n := int(field)
	if n == 0 {
		n = unset
	}
	if n < 1 || n > limit {
		return 0, badCount(name, strconv.Itoa(n), limit)
	}
	return n, nil
}
