package service

import (
	"context"
	"slices"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
)

// Status returns the status of the namespace's generator, once it is open.
func (s *Service) Status(ctx context.Context, call Call) (firn.Status, *errcode.Error) {
	ns, refusal := s.enter(ctx, call, callers.Read, "")
	if refusal != nil {
		return firn.Status{}, refusal
	}
	gen, refusal := ns.generator(ctx)
	if refusal != nil {
		return firn.Status{}, refusal
	}
	return gen.Status(), nil
}

// Decode reads an ID of any kind. With listed it also finds the issuing node.
func (s *Service) Decode(ctx context.Context, call Call, text string, listed *firn.Namespace) (decode.Result, *errcode.Error) {
	defer s.metrics.observe(call.Protocol, callDecode, time.Now())
	ns, refusal := s.enter(ctx, call, callers.Read, "")
	if refusal != nil {
		return decode.Result{}, refusal
	}
	id, err := decode.Parse([]byte(text))
	if err != nil {
		return decode.Result{}, errcode.New(errcode.BadID, "%v", err)
	}
	decoder := decode.Decoder{Namespace: listed}
	if id.Form == decode.Int64 { // a guessed layout would give wrong fields
		gen, refusal := ns.generator(ctx)
		if refusal != nil {
			return decode.Result{}, refusal
		}
		decoder.Layout = gen.Status().Layout // it can change while the generator is fenced
	}
	result, err := decoder.Decode(id)
	if err != nil {
		return decode.Result{}, errcode.New(errcode.BadID, "%v", err)
	}
	return result, nil
}

// Overview is what a caller may see of one namespace.
type Overview struct {
	Status  firn.Status
	Unready *errcode.Error
	Listing Listing[firn.Namespace]
	Usage   []Usage
	// Readable names the namespaces that the caller may read, as far as the
	// server knows of them.
	Readable []string
	// Public says that the caller can decode public IDs.
	Public bool
}

// Overview describes the call's namespace. If the call names none and may not
// read the server's own, it describes one that the caller may read.
func (s *Service) Overview(ctx context.Context, call Call) (Overview, *errcode.Error) {
	readable := s.readable(call.Caller)
	if call.Namespace == "" && len(readable) > 0 && !s.MayRead(call.Caller) {
		call.Namespace = readable[0]
	}
	ns, refusal := s.enter(ctx, call, callers.Read, "")
	if refusal != nil {
		return Overview{}, refusal
	}
	_, _ = ns.generator(ctx) // to wait for a first claim; Unready tells of a failure
	listing := ns.census.get(ctx, time.Second, time.Second)
	status := ns.status()
	return Overview{
		Status: status, Unready: ns.judge(status), Listing: listing, Usage: ns.usages(), Readable: readable,
		Public: s.access.keys != nil && call.Caller.May(callers.Public, ns.name, ""),
	}, nil
}

// MayRead reports whether c may read the server's own namespace.
func (s *Service) MayRead(c *callers.Caller) bool { return c.May(callers.Read, s.own.name, "") }

func (s *Service) readable(c *callers.Caller) []string {
	names := []string{s.own.name}
	for _, ns := range s.others.all() {
		names = append(names, ns.name)
	}
	for _, grant := range c.Allow {
		names = append(names, grant.Namespace)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == callers.Every || !c.May(callers.Read, name, "") })
}
