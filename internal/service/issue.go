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
	b := newBatch(o)
	if refusal = ns.fill(ctx, call.Caller, b); refusal != nil {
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

func (ns *namespace) fill(ctx context.Context, caller *callers.Caller, b *Batch) *errcode.Error {
	o := b.Order
	if o.Bulk {
		select {
		case ns.turns[o.Kind] <- struct{}{}:
			defer func() { <-ns.turns[o.Kind] }()
		case <-ctx.Done():
			return refusalIn(ctx, ctx.Err())
		}
	}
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
		return ns.fillNumbers(ctx, caller, b)
	}
	return nil
}

func (ns *namespace) fillNumbers(ctx context.Context, caller *callers.Caller, b *Batch) *errcode.Error {
	if b.Kind == Snowflake {
		gen, refusal := ns.generator(ctx)
		if refusal != nil {
			return refusal
		}
		b.Origin, b.snowflakes = Origin{Identity: gen.identity, Coasting: ns.coasting.Load()}, resize(b.snowflakes, b.Count)
		return refusalIn(ctx, gen.Fill(ctx, b.snowflakes))
	}
	c, from, refusal := ns.counter(ctx, caller, b.Counter)
	if refusal != nil {
		return refusal
	}
	if c.strict && b.Buffered {
		return refuseBuffer(b.Counter)
	}
	b.Origin, b.numbers = from, resize(b.numbers, b.Count)
	return refusalIn(ctx, c.Fill(ctx, b.numbers))
}

func (ns *namespace) counter(ctx context.Context, caller *callers.Caller, name string) (*openCounter, Origin, *errcode.Error) {
	gen, refusal := ns.generator(ctx)
	if refusal != nil {
		return nil, Origin{}, refusal
	}
	c, refusal := ns.counters.get(ctx, gen, caller, name)
	if refusal != nil {
		return nil, Origin{}, refusal
	}
	return c, Origin{gen.identity, ns.coasting.Load(), c.strict}, nil
}

func refuseBuffer(name string) *errcode.Error {
	return errcode.New(errcode.CounterStrict, "counter %q is strict, so its numbers may not be buffered; take each when it is needed", name)
}

// BlockOrder is a request for consecutive IDs of a counter.
type BlockOrder struct {
	Counter string
	// Size is from 1 to [Service.MaxBlock]. Zero means one of a strict counter,
	// and otherwise the default, or the caller's limit if that is less.
	Size int
	// FromHand lets a small block come from the IDs that the server holds,
	// which spares the store a write.
	FromHand bool
	// Buffered says that the caller will keep the IDs for later, which a strict counter refuses.
	Buffered bool
}

// LeaseBlock gives the caller a block for good.
func (s *Service) LeaseBlock(ctx context.Context, call Call, o BlockOrder) (block counter.Block, from Origin, refusal *errcode.Error) {
	defer s.metrics.observe(call.Protocol, callLeaseBlock, time.Now())
	ns, name, refusal := s.enterCounter(ctx, call, callers.Issue, o.Counter)
	if refusal != nil {
		return block, from, refusal
	}
	caller := call.Caller
	if o.Counter = name; o.Size > caller.MaxBlock {
		refusal = errcode.New(errcode.Forbidden, "a block of %d is over caller %s's max_block of %d", o.Size, caller.Name, caller.MaxBlock)
		refusal.Limit = caller.MaxBlock
		return block, from, refusal
	}
	c, from, refusal := ns.counter(ctx, caller, name)
	switch {
	case refusal != nil:
		return block, from, refusal
	case c.strict && o.Buffered:
		return block, from, refuseBuffer(name)
	case c.strict:
		o.Size, o.FromHand = cmp.Or(o.Size, 1), false
	default:
		o.Size = cmp.Or(o.Size, min(DefaultBlockSize, caller.MaxBlock, s.cfg.MaxBlock))
	}
	if refusal = spend(caller, o.Size); refusal != nil {
		return block, from, refusal
	}
	block, err := s.lease(ctx, c, o)
	if err != nil {
		refusal = refusalIn(ctx, err)
		s.leaseFailed(call, ns, name, o.Size, refusal)
		return block, from, refusal
	}
	ns.count(caller, Counter, block.Len())
	s.audit.record(call, "block", slog.String("namespace", ns.name), slog.String("counter", name),
		// As text, because many readers of JSON logs round 64-bit numbers.
		slog.String("first", strconv.FormatInt(block.First, 10)), slog.String("last", strconv.FormatInt(block.Last, 10)))
	return block, from, nil
}

// leaseFailed refunds the caller only if the refusal proves that the counter
// has not moved. A write that was cut short may have landed.
func (s *Service) leaseFailed(call Call, ns *namespace, name string, size int, refusal *errcode.Error) {
	switch refusal.Code {
	case errcode.UnknownCounter, errcode.Retired, errcode.CounterExhausted, errcode.BadRequest:
		call.Caller.Refund(size)
	default:
		s.audit.record(call, "block_failed", slog.String("namespace", ns.name), slog.String("counter", name),
			slog.Int("size", size), slog.String("reason", refusal.Message))
	}
}

func (s *Service) lease(ctx context.Context, c *openCounter, o BlockOrder) (counter.Block, error) {
	if o.FromHand && o.Size <= s.cfg.MaxCount {
		b := newBatch(Order{Kind: Counter, Count: o.Size})
		defer b.Release()
		b.numbers = resize(b.numbers, o.Size)
		if err := c.Fill(ctx, b.numbers); err != nil {
			return counter.Block{}, err
		}
		// IDs that straddle two of the server's blocks become a gap.
		if block := (counter.Block{First: b.numbers[0], Last: b.numbers[o.Size-1]}); block.Len() == int64(o.Size) {
			return block, nil
		}
	}
	return c.Lease(ctx, int64(o.Size))
}
