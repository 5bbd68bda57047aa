package remote

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
)

// Namespace is [firn.Inspect], for the eras, the workers and the reservations.
func (s *Service) Namespace(ctx context.Context) (firn.Namespace, error) {
	reply, err := admin(ctx, s, callTimeout, firnv1.AdminServiceClient.GetNamespace,
		&firnv1.GetNamespaceRequest{Namespace: s.namespace})
	if err != nil {
		return firn.Namespace{}, err
	}
	ns := firn.Namespace{
		Name: reply.GetNamespace(), Identity: reply.GetNamespaceIdentity(), Floor: firn.ID(reply.GetFloor()),
		Workers: workers(reply.GetWorkers()), Earlier: workers(reply.GetEarlier()),
	}
	for _, era := range reply.GetEras() {
		ns.Layout, err = firn.ParseLayout(era.GetLayout())
		if err != nil {
			return firn.Namespace{}, fmt.Errorf("the server's layout: %w", err)
		}
		ns.Eras = append(ns.Eras,
			firn.Era{Layout: ns.Layout, Floor: firn.ID(era.GetFloor()), Start: timeOf(era.GetStart())})
	}
	for _, r := range reply.GetReservations() {
		ns.Reservations = append(ns.Reservations, firn.Reservation{
			Workers: firn.Workers(int(r.GetFirst()), int(r.GetLast())), Grantee: r.GetGrantee(),
			Above: timeOf(r.GetAbove()), Database: r.GetDatabase(), Stop: timeOf(r.GetStop()),
		})
	}
	return ns, nil
}

// DecodePublic returns the ID behind a public ID, by the server's keys.
func (s *Service) DecodePublic(ctx context.Context, text string) (firn.ID, error) {
	req := &firnv1.DecodePublicRequest{Namespace: s.namespace, PublicId: text}
	decode := func(ctx context.Context, conn *grpc.ClientConn) (*firnv1.DecodePublicResponse, error) {
		return firnv1.NewPublicIDServiceClient(conn).DecodePublic(ctx, req)
	}
	reply, err := call(ctx, s, callTimeout, decode)
	return firn.ID(reply.GetId()), err
}

func workers(claims []*firnv1.Claim) (all []firn.Worker) {
	for _, c := range claims {
		all = append(all, firn.Worker{
			Number: int(c.GetWorker()), Node: c.GetNode(), Held: c.GetHeld(), Released: c.GetReleased(),
			WindowStart: timeOf(c.GetWindowStart()), Ceiling: timeOf(c.GetCeiling()),
			Written: timeOf(c.GetWritten()), Err: errorOf(c.GetError()),
		})
	}
	return all
}

func timeOf(stamp *timestamppb.Timestamp) time.Time {
	if stamp == nil {
		return time.Time{}
	}
	return stamp.AsTime()
}
