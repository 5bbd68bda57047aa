package service

import (
	"cmp"
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// Issue fills an order. The caller releases the batch.
func (s *Service) Issue(ctx context.Context, call Call, o Order) (_ *Batch, refusal *errcode.Error) {
	defer s.metrics.observe(call.Protocol, callIssue, time.Now())
	if o.Kind == Counter {
		if o.Counter, refusal = counterName(o.Counter); refusal != nil {
			return nil, refusal
		}
	}
	ns, refusal := s.enter(ctx, call, callers.Issue, o.Counter)
	if refusal != nil {
		return nil, refusal
	}
	for refusal = spend(call.Caller, o.Count); refusal != nil; refusal = spend(call.Caller, o.Count) {
		if !o.Bulk || !host.Sleep(ctx, refusal.RetryAfter) {
			return nil, refusal
		}
	}
	b, refusal := ns.fill(ctx, call.Caller, o)
	if refusal != nil {
		call.Caller.Refund(o.Count)
		return nil, refusal
	}
	ns.count(call.Caller, o.Kind, int64(o.Count))
	return b, nil
}

func spend(c *callers.Caller, ids int) *errcode.Error {
	wait := c.Spend(ids)
	if wait == 0 {
		return nil
	}
	wait = wait.Truncate(time.Millisecond) + time.Millisecond
	refusal := errcode.New(errcode.RateLimited, "caller %s is over its ids_per_second of %d; try again in %v", c.Name, c.IDsPerSecond, wait)
	refusal.Limit, refusal.RetryAfter = c.IDsPerSecond, wait
	return refusal
}

func (ns *namespace) fill(ctx context.Context, caller *callers.Caller, o Order) (*Batch, *errcode.Error) {
	if o.Bulk {
		select {
		case ns.turns[o.Kind] <- struct{}{}:
			defer func() { <-ns.turns[o.Kind] }()
		case <-ctx.Done():
			return nil, refusalIn(ctx, ctx.Err())
		}
	}
	b := newBatch(o)
	switch o.Kind {
	case UUID7:
		b.uuids = resize(b.uuids, o.Count)
		uuid.FillV7(b.uuids)
	case UUID4:
		b.uuids = resize(b.uuids, o.Count)
		uuid.FillV4(b.uuids)
	case ULID:
		b.ulids = resize(b.ulids, o.Count)
		ulid.Fill(b.ulids)
	default:
		if refusal := ns.fillNumbers(ctx, caller, b); refusal != nil {
			b.Release()
			return nil, refusal
		}
	}
	return b, nil
}

func (ns *namespace) fillNumbers(ctx context.Context, caller *callers.Caller, b *Batch) *errcode.Error {
	gen, refusal := ns.generator(ctx)
	if refusal != nil {
		return refusal
	}
	b.Origin = Origin{gen.identity, ns.coasting.Load()}
	if b.Kind == Snowflake {
		b.snowflakes = resize(b.snowflakes, b.Count)
		return refusalIn(ctx, gen.Fill(ctx, b.snowflakes))
	}
	c, refusal := ns.counters.get(ctx, gen, caller, b.Counter)
	if refusal != nil {
		return refusal
	}
	b.numbers = resize(b.numbers, b.Count)
	return refusalIn(ctx, c.Fill(ctx, b.numbers))
}

// BlockOrder is a request for consecutive IDs of a counter.
type BlockOrder struct {
	Counter string
	// Size is from 1 to [Service.MaxBlock]. Zero means the default, or the
	// caller's limit if that is less.
	Size int
	// FromHand lets a small block come from the IDs that the server holds,
	// which spares the store a write.
	FromHand bool
}

// LeaseBlock gives the caller a block for good.
func (s *Service) LeaseBlock(ctx context.Context, call Call, o BlockOrder) (block counter.Block, from Origin, refusal *errcode.Error) {
	defer s.metrics.observe(call.Protocol, callLeaseBlock, time.Now())
	if o.Counter, refusal = counterName(o.Counter); refusal != nil {
		return block, from, refusal
	}
	ns, refusal := s.enter(ctx, call, callers.Issue, o.Counter)
	if refusal != nil {
		return block, from, refusal
	}
	c := call.Caller
	if o.Size = cmp.Or(o.Size, min(DefaultBlockSize, c.MaxBlock, s.cfg.MaxBlock)); o.Size > c.MaxBlock {
		refusal = errcode.New(errcode.Forbidden, "a block of %d is over caller %s's max_block of %d", o.Size, c.Name, c.MaxBlock)
		refusal.Limit = c.MaxBlock
		return block, from, refusal
	}
	if refusal = spend(c, o.Size); refusal != nil {
		return block, from, refusal
	}
	if block, from, refusal = ns.lease(ctx, c, o); refusal != nil {
		c.Refund(o.Size)
		return block, from, refusal
	}
	ns.count(c, Counter, block.Len())
	s.audit.record(call, "block", slog.String("namespace", ns.name), slog.String("counter", o.Counter),
		// As text, because many readers of JSON logs round 64-bit numbers.
		slog.String("first", strconv.FormatInt(block.First, 10)), slog.String("last", strconv.FormatInt(block.Last, 10)))
	return block, from, nil
}

func (ns *namespace) lease(ctx context.Context, caller *callers.Caller, o BlockOrder) (counter.Block, Origin, *errcode.Error) {
	if o.FromHand && o.Size <= ns.s.cfg.MaxCount {
		b, refusal := ns.fill(ctx, caller, Order{Kind: Counter, Counter: o.Counter, Count: o.Size})
		if refusal != nil {
			return counter.Block{}, Origin{}, refusal
		}
		defer b.Release()
		// IDs that straddle two of the server's blocks become a gap.
		if block := (counter.Block{First: b.numbers[0], Last: b.numbers[o.Size-1]}); block.Len() == int64(o.Size) {
			return block, b.Origin, nil
		}
	}
	gen, refusal := ns.generator(ctx)
	if refusal != nil {
		return counter.Block{}, Origin{}, refusal
	}
	c, refusal := ns.counters.get(ctx, gen, caller, o.Counter)
	if refusal != nil {
		return counter.Block{}, Origin{}, refusal
	}
	block, err := c.Lease(ctx, int64(o.Size))
	return block, Origin{gen.identity, ns.coasting.Load()}, refusalIn(ctx, err)
}
