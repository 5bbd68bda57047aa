package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
)

// maxOverviewCounters bounds the status page.
const maxOverviewCounters = 200

// CounterOverview is a counter in the store, and on this server.
type CounterOverview struct {
	counter.Info
	// Here is nil unless this server has it open.
	Here *counter.Status
}

// Overview is what a caller may see of one namespace.
type Overview struct {
	Status  firn.Status
	Unready *errcode.Error
	Listing Listing[firn.Namespace]
	Usage   []Usage
	// Counters are the first of those that the caller may read, as last listed.
	Counters     []CounterOverview
	MoreCounters bool
	// Readable names the namespaces that the caller may read, as far as the
	// server knows of them.
	Readable []string
	// MayCoast says that the generator coasts in an outage.
	MayCoast bool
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
	// A family can have a million counters, so they are listed less often.
	ns.counters.listing.refresh(listingTimeout)
	listing := ns.listing.get(ctx, time.Second, time.Second)
	counters, more := ns.counterOverviews(ctx, call.Caller)
	status := ns.status()
	return Overview{
		Status: status, Unready: ns.unready(status), Listing: listing, Usage: s.usageShownTo(call.Caller, ns),
		Readable: readable,
		Counters: counters, MoreCounters: more, MayCoast: ns.cfg.OnOutage == firn.Coast,
		Public: s.access.keys != nil && call.Caller.May(callers.Public, ns.name, ""),
	}, nil
}

func (ns *namespace) counterOverviews(ctx context.Context, caller *callers.Caller) (all []CounterOverview, more bool) {
	listed := ns.counters.listing.get(ctx, listingTimeout, 250*time.Millisecond).Found
	if listed == nil {
		return nil, false
	}
	// Keys come last, so that one large family does not hide every other counter.
	var others, keys []counter.Info
	for _, c := range *listed {
		if strings.Contains(c.Name, ":") && !record.IsFamily(c.Name) {
			keys = append(keys, c)
		} else {
			others = append(others, c)
		}
	}
	infos, more := ns.readableCounters(caller, append(others, keys...), maxOverviewCounters)
	for _, info := range infos {
		overview := CounterOverview{Info: info}
		if c := ns.counters.peek(info.Name); c != nil {
			overview.Here = new(c.Status())
		}
		all = append(all, overview)
	}
	return all, more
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
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return name == callers.Every || !c.May(callers.Read, name, "")
	})
}
