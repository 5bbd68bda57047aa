package service

import (
	"context"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// Issue fills an order. The caller releases the batch.
func (s *Service) Issue(ctx context.Context, call Call, o Order) (*Batch, *errcode.Error) {
	defer s.metrics.observe(call.Protocol, callIssue, time.Now())
	var ns *namespace
	var refusal *errcode.Error
	if o.Kind == Counter {
		ns, o.Counter, refusal = s.enterCounter(ctx, call, callers.Issue, o.Counter)
	} else {
		ns, refusal = s.enter(ctx, call, callers.Issue, "")
	}
	if refusal != nil {
		return nil, refusal
	}
	return s.issueIn(ctx, call, ns, o)
}

// issueIn is Issue for a caller that has been admitted.
func (s *Service) issueIn(ctx context.Context, call Call, ns *namespace, o Order) (*Batch, *errcode.Error) {
	if refusal := spendOn(ctx, call.Caller, o); refusal != nil {
		return nil, refusal
	}

	b := newBatch(o)
	if refusal := ns.fill(ctx, call.Caller, b); refusal != nil {
		if b.Strict {
			s.leaseFailed(call, ns, o.Counter, o.Count, refusal)
		} else {
			call.Caller.Refund(o.Count)
		}
		b.Release()
		return nil, refusal
	}
	ns.count(call.Caller, o.Kind, int64(o.Count))
	return b, nil
}

// spendOn counts an order against the caller's rate. A stream's batch waits
// where another order is refused.
func spendOn(ctx context.Context, c *callers.Caller, o Order) *errcode.Error {
	for {
		refusal := spend(c, o.Count)
		if refusal == nil || !o.Bulk {
			return refusal
		}
		if !host.Sleep(ctx, refusal.RetryAfter) {
			return refusal
		}
	}
}

func spend(c *callers.Caller, ids int) *errcode.Error {
	wait := c.Spend(ids)
	if wait == 0 {
		return nil
	}
	wait = wait.Truncate(time.Millisecond) + time.Millisecond
	refusal := errcode.New(errcode.RateLimited,
		"caller %s is over its ids_per_second of %d; try again in %v", c.Name, c.IDsPerSecond, wait)
	refusal.Limit = c.IDsPerSecond
	refusal.RetryAfter = wait
	return refusal
}

func (ns *namespace) fill(ctx context.Context, caller *callers.Caller, b *Batch) *errcode.Error {
	if b.Bulk {
		turns := ns.turns[b.Kind]
		select {
		case turns <- struct{}{}:
			defer func() { <-turns }()
		case <-ctx.Done():
			return refusalIn(ctx, ctx.Err())
		}
	}
	switch b.Kind {
	case Snowflake:
		return ns.fillSnowflakes(ctx, b)
	case Counter:
		return ns.fillFromCounter(ctx, caller, b)
	case UUID7:
		b.uuids = resize(b.uuids, b.Count)
		uuid.FillV7(b.uuids)
	case UUID4:
		b.uuids = resize(b.uuids, b.Count)
		uuid.FillV4(b.uuids)
	case ULID:
		b.ulids = resize(b.ulids, b.Count)
		ulid.Fill(b.ulids)
	}
	return nil
}

func (ns *namespace) fillSnowflakes(ctx context.Context, b *Batch) *errcode.Error {
	gen, refusal := ns.generator(ctx)
	if refusal != nil {
		return refusal
	}
	b.Origin = ns.origin()
	b.snowflakes = resize(b.snowflakes, b.Count)
	return refusalIn(ctx, gen.Fill(ctx, b.snowflakes))
}

func (ns *namespace) fillFromCounter(ctx context.Context, caller *callers.Caller, b *Batch) *errcode.Error {
	c, refusal := ns.counters.get(ctx, caller, b.Counter)
	if refusal != nil {
		return refusal
	}
	defer c.release()
	if c.strict && b.Buffered {
		return refuseBuffer(b.Counter)
	}
	b.Origin = ns.origin()
	b.Strict = c.strict
	b.numbers = resize(b.numbers, b.Count)
	return refusalIn(ctx, c.Fill(ctx, b.numbers))
}

func refuseBuffer(name string) *errcode.Error {
	return errcode.New(errcode.CounterStrict,
		"counter %q is strict, so its numbers may not be buffered; take each when it is needed", name)
}
