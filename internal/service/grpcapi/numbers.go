package grpcapi

import (
	"context"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service"
	"github.com/firnid/firn/internal/service/conns"
)

func (a *api) IssueNumbers(ctx context.Context, req *firnv1.IssueNumbersRequest) (*firnv1.IssueNumbersResponse, error) {
	in := callOf(ctx, req.GetNamespace())
	count, refusal := checkCount("count", req.GetCount(), 1, a.svc.MaxNumbers())
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	// The room comes first, because a refusal after the numbers were taken would leave a gap.
	hold, refusal := a.policy.Hold(ctx, in.conn, conns.ListBytes(count))
	if refusal != nil {
		return nil, a.fail(in, refusal)
	}
	doc := counter.Document{Scope: req.GetScope(), Date: req.GetDate()}
	order := service.NumberOrder{Counter: req.GetCounter(), Document: doc, Count: count}
	numbers, refusal := a.svc.IssueNumbers(ctx, in.Call, order)
	if refusal != nil {
		hold.Release()
		return nil, a.fail(in, refusal)
	}
	reply := &firnv1.IssueNumbersResponse{
		Numbers: numbers.Texts, NamespaceIdentity: numbers.Identity, Namespace: in.Echo(),
		Strict: numbers.Strict, Coasting: numbers.Coasting,
	}
	if hold != nil {
		hold.Sending()
		a.codec.watch(ctx, reply, hold.Release)
	}
	return reply, nil
}
