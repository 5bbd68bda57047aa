package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/service/health"
)

// maxOverviewCounters bounds the status page.
const maxOverviewCounters = 200

// Overview is what a caller may see of one namespace.
type Overview struct {
	Health health.Account
	// Status is the generator's. Without one, it has what the store records.
	Status  firn.Status
	Listing Listing[firn.Namespace]
	Usage   []Usage
	// Counters are the first of the Matching ones, which the filter admits and
	// the caller may read. Those in use on this server come first.
	Counters []CounterOverview
	Matching int
	// Public says that the caller can decode public IDs, and Metrics that it can read those.
	Public, Metrics bool
}

// CounterOverview is a counter in the store, and on this server.
type CounterOverview struct {
	Name string
	// Stored is nil if no listing has shown the counter yet.
	Stored *counter.Info
	// Here is nil unless this server has it open.
	Here *counter.Status
}

// Overview describes the call's namespace, with the counters whose names hold
// filter. If the call names no namespace and may not read the server's own, it
// describes one that the caller may read.
func (s *Service) Overview(ctx context.Context, call Call, filter string) (Overview, *errcode.Error) {
	caller := call.Caller
	if call.Namespace == "" && !s.MayRead(caller) {
		if readable := s.Readable(caller); len(readable) > 0 {
			call.Namespace = readable[0]
		}
	}
	ns, refusal := s.enter(ctx, call, callers.Read, "")
	if refusal != nil {
		return Overview{}, refusal
	}
	// A family can have a million counters, so they are listed less often.
	ns.counters.listing.refresh(listingTimeout)
	o := Overview{
		Listing: ns.listing.get(ctx, time.Second, time.Second),
		Status:  ns.status(),
		Usage:   s.usageShownTo(caller, ns),
		Public:  s.access.keys != nil && caller.May(callers.Public, ns.name, ""),
		Metrics: s.MayReadMetrics(caller) == nil,
	}
	mayRead := func(name string) bool { return caller.May(callers.Read, ns.name, name) }
	o.Health = ns.account(o.Status, mayRead)
	if found := o.Listing.Found; found != nil && o.Status.Identity == "" {
		o.Status.Identity = found.Identity
		o.Status.Layout = found.Layout
		o.Status.Floor = found.Floor
		o.Status.Eras = found.Eras
	}
	filter = strings.ToLower(filter)
	o.Counters, o.Matching = ns.counters.overview(ctx, func(name string) bool {
		return strings.Contains(name, filter) && mayRead(name)
	})
	return o, nil
}

// overview shows the open counters even while the store cannot be listed.
func (cs *counters) overview(ctx context.Context, shown func(name string) bool) (_ []CounterOverview, matching int) {
	var stored []counter.Info
	if found := cs.listing.get(ctx, listingTimeout, 250*time.Millisecond).Found; found != nil {
		stored = *found
	}
	// Keys come after other names, so that one large family does not hide every other counter.
	const isKey, notOpen = 1, 2
	ranks := map[string]int{}
	rank := func(name string, base int) {
		if strings.Contains(name, ":") && !record.IsFamily(name) {
			base += isKey
		}
		if shown(name) {
			ranks[name] = base
		}
	}
	for _, info := range stored {
		rank(info.Name, notOpen)
	}
	for name := range cs.open.Range {
		rank(name.(string), 0)
	}
	names := slices.SortedFunc(maps.Keys(ranks), func(a, b string) int {
		return cmp.Or(cmp.Compare(ranks[a], ranks[b]), strings.Compare(a, b))
	})

	var first []CounterOverview
	for _, name := range names[:min(len(names), maxOverviewCounters)] {
		overview := CounterOverview{Name: name}
		if i, found := slices.BinarySearchFunc(stored, name, byName); found {
			overview.Stored = &stored[i]
		}
		if c := cs.peek(name); c != nil {
			overview.Here = new(c.currentStatus())
		}
		first = append(first, overview)
	}
	return first, len(names)
}

// MayRead reports whether c may read the server's own namespace.
func (s *Service) MayRead(c *callers.Caller) bool { return c.May(callers.Read, s.own.name, "") }

// Readable names the namespaces that c may read, as far as the server knows of them.
func (s *Service) Readable(c *callers.Caller) []string {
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
