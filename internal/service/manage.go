package service

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/store"
)

// countersPerPage keeps a page of the longest names near 250 kB.
const countersPerPage = 1000

// counterJob has the form of package counter's functions.
type counterJob func(ctx context.Context, st store.Store, namespace, name string) (counter.Info, error)

// CreateCounter makes a counter or a family.
func (s *Service) CreateCounter(
	ctx context.Context, call Call, name string, def counter.Definition,
) (counter.Info, *errcode.Error) {
	define := func(ctx context.Context, st store.Store, namespace, name string) (counter.Info, error) {
		return counter.Define(ctx, st, namespace, name, def)
	}
	info, refusal := s.change(ctx, call, "counter_created", name, define)
	if refusal != nil && refusal.Code == errcode.NoWitness {
		refusal.Message += ", or set trust_store in the request"
	}
	return info, refusal
}

// RaiseCounter makes next the first ID of a counter's next block.
func (s *Service) RaiseCounter(ctx context.Context, call Call, name string, next int64) (counter.Info, *errcode.Error) {
	raise := func(ctx context.Context, st store.Store, namespace, name string) (counter.Info, error) {
		return counter.Raise(ctx, st, namespace, name, next)
	}
	return s.change(ctx, call, "counter_raised", name, raise)
}

// RaiseKeyLimit lets a family start up to maxKeys counters.
func (s *Service) RaiseKeyLimit(
	ctx context.Context, call Call, name string, maxKeys int,
) (counter.Info, *errcode.Error) {
	raise := func(ctx context.Context, st store.Store, namespace, name string) (counter.Info, error) {
		return counter.RaiseKeyLimit(ctx, st, namespace, name, maxKeys)
	}
	return s.change(ctx, call, "key_limit_raised", name, raise)
}

// RetireCounter makes a counter or a family refuse to issue.
func (s *Service) RetireCounter(ctx context.Context, call Call, name string) (counter.Info, *errcode.Error) {
	return s.change(ctx, call, "counter_retired", name, counter.Retire)
}

// ReviveCounter undoes [Service.RetireCounter].
func (s *Service) ReviveCounter(ctx context.Context, call Call, name string) (counter.Info, *errcode.Error) {
	return s.change(ctx, call, "counter_revived", name, counter.Revive)
}

// change also logs an attempt that failed, since one that was cut short may have taken effect.
func (s *Service) change(
	ctx context.Context, call Call, event, name string, job counterJob,
) (counter.Info, *errcode.Error) {
	ns, name, refusal := s.enterCounter(ctx, call, callers.Admin, name)
	if refusal != nil {
		return counter.Info{}, refusal
	}
	info, err := job(ctx, s.store, ns.name, name)
	details := []slog.Attr{slog.String("namespace", ns.name), slog.String("counter", name)}
	if err != nil {
		details = append(details, slog.String("attempt", event), slog.String("reason", err.Error()))
		s.audit.record(call, "change_failed", details...)
		return info, refusalIn(ctx, err)
	}
	details = append(details, decimalAttr("next", info.Next), slog.Bool("strict", info.Strict))
	s.audit.record(call, event, details...)
	return info, nil
}

// Counter reads a counter or a family from the store.
func (s *Service) Counter(ctx context.Context, call Call, name string) (counter.Info, *errcode.Error) {
	ns, name, refusal := s.enterCounter(ctx, call, callers.Read, name)
	if refusal != nil {
		return counter.Info{}, refusal
	}
	reading, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	info, err := counter.Inspect(reading, s.store, ns.name, name)
	return info, refusalIn(ctx, err)
}

// Counters returns a page of the counters that the caller may read, sorted by
// name. If there are more, next is the after of the next page.
func (s *Service) Counters(
	ctx context.Context, call Call, after string,
) (page []counter.Info, next string, refusal *errcode.Error) {
	ns, refusal := s.enter(ctx, call, callers.Read, "")
	if refusal != nil {
		return nil, "", refusal
	}
	for {
		// One more than a page shows whether another follows.
		stored, err := counter.ListPage(ctx, s.store, ns.name, after, countersPerPage+1)
		if err != nil {
			return nil, "", refusalIn(ctx, err)
		}
		readable, more := ns.readableCounters(call.Caller, stored, countersPerPage-len(page))
		page = append(page, readable...)
		if more {
			next = page[len(page)-1].Name
		}
		if more || len(stored) <= countersPerPage {
			slices.SortFunc(page, func(a, b counter.Info) int { return byName(a, b.Name) })
			return page, next, nil
		}
		after = stored[len(stored)-1].Name
	}
}

func (ns *namespace) readableCounters(
	caller *callers.Caller, all []counter.Info, limit int,
) (readable []counter.Info, more bool) {
	for _, c := range all {
		// The right on a formatted counter is on the name that its callers use.
		formatted := c.Format != counter.Format{} && caller.May(callers.Read, ns.name, strings.TrimSuffix(c.Name, ":*"))
		if !formatted && !caller.May(callers.Read, ns.name, c.Name) {
			continue
		}
		if len(readable) == limit {
			return readable, true
		}
		readable = append(readable, c)
	}
	return readable, false
}
