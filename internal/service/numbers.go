package service

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/numfmt"
)

// maxNumbers keeps a reply of the longest formatted numbers near 250 kB.
const maxNumbers = 1000

// NumberOrder is a request for the numbers of a formatted counter.
type NumberOrder struct {
	Counter string
	counter.Document
	// Count is from 1 to [Service.MaxNumbers].
	Count int
}

// Numbers is a filled NumberOrder.
type Numbers struct {
	Texts []string
	Origin
}

// MaxNumbers is the most formatted numbers in one reply.
func (s *Service) MaxNumbers() int { return min(maxNumbers, s.MaxCount()) }

// IssueNumbers fills a NumberOrder. The right on a formatted counter's name covers all its series.
func (s *Service) IssueNumbers(ctx context.Context, call Call, o NumberOrder) (Numbers, *errcode.Error) {
	defer s.metrics.observe(call.Protocol, callIssue, time.Now())
	ns, name, refusal := s.enterCounter(ctx, call, callers.Issue, strings.TrimSuffix(o.Counter, ":*"))
	if refusal != nil {
		return Numbers{}, refusal
	}
	format, refusal := ns.counters.format(ctx, name)
	if refusal != nil {
		return Numbers{}, refusal
	}
	series, err := format.SeriesOf(time.Now(), o.Date, o.Scope)
	if err != nil {
		return Numbers{}, errcode.New(errcode.BadRequest, "%v", err)
	}
	b, refusal := s.issueIn(ctx, call, ns, Order{Kind: Counter, Counter: name + ":" + series.Key(), Count: o.Count})
	if refusal != nil {
		return Numbers{}, refusal
	}
	defer b.Release()
	texts := make([]string, o.Count)
	for i, n := range b.numbers {
		texts[i] = format.Render(series, n)
	}
	return Numbers{texts, b.Origin}, nil
}

// format reads a counter's format from the store only once, since none ever changes.
func (cs *counters) format(ctx context.Context, name string) (*numfmt.Format, *errcode.Error) {
	if known, ok := cs.formats.Load(name); ok {
		return known.(*numfmt.Format), nil
	}
	format, refusal := cs.readFormat(ctx, name)
	cs.countMiss(refusal)
	if refusal == nil {
		cs.formats.Store(name, format)
	}
	return format, refusal
}

func (cs *counters) readFormat(ctx context.Context, name string) (*numfmt.Format, *errcode.Error) {
	missing := refusalFor(block.NotFound(cs.ns.name, name))
	listed := cs.listingInFlood(ctx)
	if listed != nil && !slices.ContainsFunc([]string{name, name + ":*"}, listed) {
		return nil, missing
	}
	info, refusal := cs.read(ctx, name)
	switch {
	case refusal != nil:
		return nil, refusal
	case info == nil:
		return nil, missing
	case info.Format == counter.Format{}:
		return nil, errcode.New(errcode.BadRequest, "counter %q has no format; ask for its plain IDs", name)
	}
	f := info.Format
	format, err := numfmt.Parse(numfmt.Spec{Pattern: f.Pattern, Zone: f.Zone, FiscalStart: int(f.FiscalStart)})
	if err != nil { // Another server may know the zone, or run a later release.
		return nil, errcode.New(errcode.BadRecord, "counter %q: %v", name, err)
	}
	return format, nil
}
