package service

import (
	"context"
	"log/slog"
	"strconv"
	"time"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
)

// BlockOrder is a request for consecutive IDs of a counter.
type BlockOrder struct {
	Counter string
	// Size is from 1 to [Service.MaxBlock]. Zero means one of a strict counter,
	// and otherwise the default, or the caller's limit if that is less.
	Size int
	// FromHand lets a small block come from the IDs that the server holds,
	// which spares the store a write.
	FromHand bool
	// Buffered says that the caller will keep the IDs for later, which a strict
	// counter refuses. A buffer can use a block of any size, so one that is over
	// the caller's limit is cut down and not refused.
	Buffered bool
}

// Leased is a block that belongs to the caller for good.
type Leased struct {
	counter.Block
	Origin
}

// LeaseBlock fills a BlockOrder.
func (s *Service) LeaseBlock(ctx context.Context, call Call, o BlockOrder) (Leased, *errcode.Error) {
	defer s.metrics.observe(call.Protocol, callLeaseBlock, time.Now())
	ns, name, refusal := s.enterCounter(ctx, call, callers.Issue, o.Counter)
	if refusal != nil {
		return Leased{}, refusal
	}
	caller := call.Caller
	if o.Size > caller.MaxBlock && !o.Buffered {
		return Leased{}, s.refuseLargeBlock(caller, int64(o.Size))
	}
	c, refusal := ns.counters.get(ctx, caller, name)
	if refusal != nil {
		return Leased{}, refusal
	}
	defer c.release()
	if c.strict && o.Buffered {
		return Leased{}, refuseBuffer(name)
	}
	size := s.blockSize(o, c, caller)
	if refusal := spend(caller, size); refusal != nil {
		return Leased{}, refusal
	}

	var block counter.Block
	var err error
	if o.FromHand && !c.strict && size <= s.cfg.MaxCount {
		block, err = takeFromHand(ctx, c, size)
	} else {
		block, err = c.Lease(ctx, int64(size))
	}
	if err != nil {
		refusal := refusalIn(ctx, err)
		s.leaseFailed(call, ns, name, size, refusal)
		return Leased{}, refusal
	}

	ns.count(caller, Counter, block.Len())
	s.audit.record(call, "block", slog.String("namespace", ns.name), slog.String("counter", name),
		decimalAttr("first", block.First), decimalAttr("last", block.Last))
	leased := Leased{block, ns.origin()}
	leased.Strict = c.strict
	return leased, nil
}

// decimalAttr is text, because many readers of JSON logs round 64-bit numbers.
func decimalAttr(key string, n int64) slog.Attr { return slog.String(key, strconv.FormatInt(n, 10)) }

func (s *Service) blockSize(o BlockOrder, c *openCounter, caller *callers.Caller) int {
	switch {
	case o.Size != 0:
		return min(o.Size, caller.MaxBlock)
	case c.strict:
		return 1
	}
	return min(DefaultBlockSize, caller.MaxBlock, s.cfg.MaxBlock)
}

func (s *Service) refuseLargeBlock(c *callers.Caller, size int64) *errcode.Error {
	refusal := errcode.New(errcode.Forbidden,
		"a block of %d is over caller %s's max_block of %d", size, c.Name, c.MaxBlock)
	if !s.Restricted() {
		refusal = errcode.New(errcode.Forbidden,
			"a block of %d is over the limit of %d for a caller without credentials; "+
				"take smaller ones, or give the server --token-file or --callers", size, c.MaxBlock)
	}
	refusal.Limit = c.MaxBlock
	return refusal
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

// takeFromHand makes a block of the IDs that the server holds, if they are consecutive.
func takeFromHand(ctx context.Context, c *openCounter, size int) (counter.Block, error) {
	b := newBatch(Order{Kind: Counter, Count: size})
	defer b.Release()
	b.numbers = resize(b.numbers, size)
	if err := c.Fill(ctx, b.numbers); err != nil {
		return counter.Block{}, err
	}
	block := counter.Block{First: b.numbers[0], Last: b.numbers[size-1]}
	if block.Len() == int64(size) {
		return block, nil
	}
	// They straddle two of the server's blocks, and become a gap.
	return c.Lease(ctx, int64(size))
}
