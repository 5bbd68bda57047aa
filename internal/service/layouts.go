package service

import (
	"context"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/service/health"
)

// Layouts is what it takes to decode a namespace's IDs.
type Layouts struct {
	Namespace, Identity string
	// Layout and Floor are those in force.
	Layout firn.Layout
	Floor  firn.ID
	Eras   firn.Eras
}

// Layouts describes the call's namespace.
func (s *Service) Layouts(ctx context.Context, call Call) (Layouts, *errcode.Error) {
	ns, refusal := s.enter(ctx, call, callers.Read, "")
	if refusal != nil {
		return Layouts{}, refusal
	}
	return ns.layouts(ctx)
}

// layouts asks the generator if there is one, and else the store. To look at a
// namespace must not claim one of its workers.
func (ns *namespace) layouts(ctx context.Context) (Layouts, *errcode.Error) {
	if gen := ns.gen.Load(); gen != nil {
		status := gen.Status()
		return Layouts{ns.name, status.Identity, status.Layout, status.Floor, status.Eras}, nil
	}
	listing := ns.listing.get(ctx, time.Second, storeTimeout)
	switch found := listing.Found; {
	case found != nil && ns.acceptIdentity(found.Identity):
		return Layouts{ns.name, found.Identity, found.Layout, found.Floor, found.Eras}, nil
	case found != nil:
		return Layouts{}, errcode.New(errcode.Fenced, "%v; use another server", errReplaced)
	case ns.wanted.Load():
		return Layouts{}, health.Unopened(ns.whyUnopened())
	case listing.Err != nil:
		return Layouts{}, refusalFor(listing.Err)
	}
	return Layouts{}, errcode.New(errcode.StoreUnavailable, "the store has not answered for %v", storeTimeout)
}

// Namespace returns what the store records of the call's namespace.
func (s *Service) Namespace(ctx context.Context, call Call) (firn.Namespace, *errcode.Error) {
	ns, refusal := s.enter(ctx, call, callers.Read, "")
	if refusal != nil {
		return firn.Namespace{}, refusal
	}
	listed, err := ns.listing.since(ctx, time.Now())
	return listed, refusalIn(ctx, err)
}
