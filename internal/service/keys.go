package service

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
)

// This file answers what code that was written for Redis asks about its keys.
// A key exists if it is a counter, or a family's key that has started.

// KeyExists needs no store for a counter that is in use here.
func (s *Service) KeyExists(ctx context.Context, call Call, key string) (bool, *errcode.Error) {
	ns, name, refusal := s.enterKey(ctx, call, key)
	if refusal != nil {
		return false, refusal
	}
	return ns.counters.exists(ctx, name)
}

// KeyValue returns the last number of a strict counter, or nil if the key does
// not exist. Any other counter has no such number: each server is at a
// different place in a block of its own.
func (s *Service) KeyValue(ctx context.Context, call Call, key string) (*int64, *errcode.Error) {
	ns, name, refusal := s.enterKey(ctx, call, key)
	if refusal != nil {
		return nil, refusal
	}
	// It costs the store a read, so it counts as one ID.
	if refusal := spend(call.Caller, 1); refusal != nil {
		return nil, refusal
	}
	info, refusal := ns.counters.inspect(ctx, name)
	switch {
	case info == nil:
		return nil, refusal
	case info.Format != counter.Format{}:
		return nil, errcode.New(errcode.CounterFormatted,
			"counter %q has a format, and a last number in each series", name)
	case !info.Strict:
		return nil, errcode.New(errcode.BadRequest,
			"counter %q is not strict, so it has no one last number to read; use what INCR returned", name)
	case info.Exhausted:
		return new(int64(math.MaxInt64)), nil
	}
	return new(info.Next - 1), nil
}

// ExpireKey changes nothing, and reports whether the key exists. Code lets a
// key expire to tidy up once it has moved on to the next day's, so it refuses
// only a counter outside any family, where the aim must be to start again.
func (s *Service) ExpireKey(ctx context.Context, call Call, key string) (bool, *errcode.Error) {
	ns, name, refusal := s.enterKey(ctx, call, key)
	if refusal != nil {
		return false, refusal
	}
	exists, refusal := ns.counters.exists(ctx, name)
	if !exists {
		return false, refusal
	}
	inFamily, refusal := ns.counters.inFamily(ctx, name)
	if refusal == nil && !inFamily {
		refusal = errcode.New(errcode.MethodNotAllowed,
			"counter %q cannot expire, because it would repeat its numbers; use a family with a key for each period",
			name)
	}
	return inFamily, refusal
}

// StartKey starts a family's key above last, and above where the family starts
// its keys. It reports false if the key exists. It never creates any other
// counter, since one that is missing may have been lost.
func (s *Service) StartKey(ctx context.Context, call Call, key string, last int64) (bool, *errcode.Error) {
	ns, name, refusal := s.enterCounter(ctx, call, callers.Issue, key)
	if refusal != nil {
		return false, refusal
	}
	cs := ns.counters
	if cs.startedHere(name) {
		return false, nil
	}
	if refusal := cs.refuseByListing(ctx, call.Caller, name); refusal != nil {
		return false, refusal
	}
	c, startsKey, refusal := cs.openUnused(ctx, call.Caller, name)
	if refusal != nil {
		cs.countMiss(refusal)
		return false, refusal
	}
	defer c.Close()
	if !startsKey {
		return false, nil
	}
	started, refusal := s.startAbove(ctx, call, ns, c, last)
	if !started {
		call.Caller.RefundKey()
	}
	return started, refusal
}

func (s *Service) startAbove(
	ctx context.Context, call Call, ns *namespace, c *counter.Counter, last int64,
) (bool, *errcode.Error) {
	name := c.Status().Name
	family, refusal := ns.counters.family(ctx, name)
	if family == nil {
		return false, refusal
	}
	// To skip numbers is to take them, unless the caller could also raise the counter.
	next := max(last+1, family.Next)
	skipped := next - family.Next
	if skipped > int64(call.Caller.MaxBlock) && !call.Caller.May(callers.Admin, ns.name, name) {
		return false, s.refuseLargeBlock(call.Caller, skipped)
	}

	writing, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	started, err := c.StartAt(writing, next)
	if !started {
		return false, refusalIn(ctx, err)
	}
	s.audit.record(call, "key_started",
		slog.String("namespace", ns.name), slog.String("counter", name), decimalAttr("next", next))
	return true, nil
}

// enterKey admits a caller that may take a counter's numbers, or read it.
func (s *Service) enterKey(ctx context.Context, call Call, key string) (*namespace, string, *errcode.Error) {
	ns, name, refusal := s.enterCounter(ctx, call, callers.Issue, key)
	if refusal != nil && refusal.Code == errcode.Forbidden {
		ns, name, refusal = s.enterCounter(ctx, call, callers.Read, key)
	}
	if refusal == nil && record.IsFamily(name) {
		refusal = errcode.New(errcode.BadRequest, "%q is a family; put a key in place of the star", name)
	}
	return ns, name, refusal
}

func (cs *counters) startedHere(name string) bool {
	c := cs.peek(name)
	return c != nil && !c.Status().Unstarted
}

func (cs *counters) exists(ctx context.Context, name string) (bool, *errcode.Error) {
	if cs.startedHere(name) {
		return true, nil
	}
	info, refusal := cs.inspect(ctx, name)
	return info != nil, refusal
}

// inspect reads a counter from the store. It returns nil if there is none.
func (cs *counters) inspect(ctx context.Context, name string) (*counter.Info, *errcode.Error) {
	// An open counter is no miss, and may be newer than a listing.
	if cs.peek(name) == nil {
		listed := cs.listingInFlood(ctx)
		if listed != nil && !listed(name) && !slices.ContainsFunc(record.Families(name), listed) {
			return nil, nil
		}
	}
	info, refusal := cs.read(ctx, name)
	if info != nil || refusal != nil {
		return info, refusal
	}
	inFamily, refusal := cs.inFamily(ctx, name)
	if refusal == nil && !inFamily {
		cs.misses.Reserve()
	}
	return nil, refusal
}

// inFamily reads the store only for a family that it has not seen, since none is ever removed.
func (cs *counters) inFamily(ctx context.Context, name string) (bool, *errcode.Error) {
	for _, family := range record.Families(name) {
		if _, seen := cs.families.Load(family); seen {
			return true, nil
		}
	}
	family, refusal := cs.family(ctx, name)
	return family != nil, refusal
}

// family reads the narrowest family that holds a name. It returns nil if there is none.
func (cs *counters) family(ctx context.Context, name string) (*counter.Info, *errcode.Error) {
	for _, family := range record.Families(name) {
		info, refusal := cs.read(ctx, family)
		if refusal != nil {
			return nil, refusal
		}
		if info != nil {
			cs.families.Store(family, true)
			return info, nil
		}
	}
	return nil, nil
}

func (cs *counters) read(ctx context.Context, name string) (*counter.Info, *errcode.Error) {
	reading, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	info, err := counter.Inspect(reading, cs.s.store, cs.ns.name, name)
	if errors.Is(err, counter.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, refusalIn(ctx, err)
	}
	return &info, nil
}
