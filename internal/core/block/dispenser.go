package block

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
)

// Config has no defaults.
type Config struct {
	Host   host.Host
	Source Source
	Name   string
	// Blocks start at MinSize, which may be 1, and grow up to MaxSize.
	MinSize, MaxSize int64
	// Timeout bounds a caller's wait for a block.
	Timeout time.Duration
	// Alert is called with no lock held.
	Alert func(alert.Event)
}

// span is a block being handed out.
type span struct {
	// taken counts the IDs asked for, and so may pass size.
	taken atomic.Uint64
	// Every caller writes the cache line of taken; the rest is only read.
	_     [120]byte
	first int64
	size  uint64
	// Whoever takes the ID at offset mark has the next block fetched.
	mark uint64
}

// newSpan marks the block at a tenth: early, so that an outage finds most of
// two blocks in hand, but not so early that a brief process wastes a second one.
func newSpan(b Block) *span {
	size := uint64(b.Last-b.First) + 1
	return &span{first: b.First, size: size, mark: size / 10}
}

// seal returns how many IDs were handed out. Callers that have loaded s already find it used up.
func (s *span) seal() (taken uint64) { return min(s.taken.Add(s.size)-s.size, s.size) }

// Dispenser hands out IDs from one block while it fetches the next.
type Dispenser struct {
	current atomic.Pointer[span] // nil when no block is in use
	// resumes is the host's count from before any block in hand was asked for.
	resumes atomic.Uint64

	cfg    Config
	strict bool
	// reserve is how long the IDs in hand should last, or zero.
	reserve time.Duration
	// life ends at Close.
	life context.Context
	end  context.CancelFunc

	mu     sync.Locker // guards the rest, and changes of current
	spares []*span
	fetch  *fetch // the one under way, or nil
	sizer  sizer
	watch  watch
	line   line
	// spent counts the IDs handed out from blocks before the current one.
	spent uint64
	// whole counts those asked for in whole blocks.
	whole uint64
	rate  host.Rate
	// keeping says that keepReserve is running.
	keeping bool
}

// Init readies d, which must not be copied afterwards. It leases nothing.
func (d *Dispenser) Init(cfg Config) {
	d.cfg, d.mu = cfg, cfg.Host.NewLock()
	d.life, d.end = context.WithCancel(context.Background())
	d.sizer = sizer{least: cfg.MinSize, most: cfg.MaxSize}
	d.watch = watch{seen: unseen}
}

// Start comes before the first call. A strict dispenser takes each call's IDs
// straight from the source. Any other keeps enough in hand to outlast reserve.
func (d *Dispenser) Start(strict bool, reserve time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.strict = strict
	if !strict {
		d.reserve = reserve
		d.wakeKeeper()
	}
}

// Next returns an ID.
func (d *Dispenser) Next(ctx context.Context) (int64, error) {
	if d != nil {
		if s := d.current.Load(); s != nil && !d.wasResumed() {
			offset := s.taken.Add(1) - 1
			if offset < s.size {
				id := s.first + int64(offset)
				if offset == s.mark {
					d.prefetch()
				}
				return id, nil
			}
		}
	}
	return d.nextFromNewBlock(ctx)
}

func (d *Dispenser) nextFromNewBlock(ctx context.Context) (int64, error) {
	var id [1]int64
	err := d.Fill(ctx, id[:])
	return id[0], err
}

// Fill fills ids in rising order. After an error they are all zero.
func (d *Dispenser) Fill(ctx context.Context, ids []int64) error {
	if d == nil || d.mu == nil {
		return errNotOpened
	}
	if d.strict && len(ids) > 0 {
		b, err := d.Lease(ctx, int64(len(ids)))
		for i := range ids {
			ids[i] = b.First + int64(i)
		}
		if err != nil {
			clear(ids)
		}
		return err
	}
	for rest := ids; len(rest) > 0; {
		if d.wasResumed() {
			d.mu.Lock()
			d.dropIfResumed()
			d.mu.Unlock()
		}
		s := d.current.Load()
		if n := d.take(s, rest); n > 0 {
			rest = rest[n:]
		} else if err := d.replace(ctx, s, int64(len(rest))); err != nil {
			clear(ids)
			return err
		}
	}
	return nil
}

var errNotOpened = fmt.Errorf("%w: this Counter did not come from Open or New", ErrInvalid)

// take fills the start of ids from s, and returns how many it filled.
func (d *Dispenser) take(s *span, ids []int64) int {
	if s == nil || s.taken.Load() >= s.size {
		return 0
	}
	end := s.taken.Add(uint64(len(ids)))
	offset := end - uint64(len(ids))
	if offset >= s.size {
		return 0
	}
	if offset <= s.mark && s.mark < end {
		d.prefetch()
	}
	ids = ids[:min(end, s.size)-offset]
	first := s.first + int64(offset)
	for i := range ids {
		ids[i] = first + int64(i)
	}
	return len(ids)
}

// replace returns once the used-up span is no longer the current one.
func (d *Dispenser) replace(ctx context.Context, used *span, demand int64) error {
	if ctx == nil {
		return errNilContext
	}
	h := d.cfg.Host
	for began := h.Mono(); ; {
		d.mu.Lock()
		f, err := d.promote(used, demand)
		if f == nil {
			d.mu.Unlock()
			return err
		}
		// Counting from the start of the outage keeps callers from piling up.
		if f.failure != nil {
			began = min(began, f.began)
		}
		d.mu.Unlock()

		var done bool
		if left := d.cfg.Timeout - h.Mono().Sub(began); left > 0 {
			done, err = h.Wait(ctx, f.done, left)
		}
		d.mu.Lock()
		failure, waited := f.failure, h.Mono().Sub(f.began)
		d.mu.Unlock()
		switch {
		case done && failure == nil:
		case done:
			return failure
		case err != nil:
			return interrupted(err, failure)
		case failure == nil:
			return fmt.Errorf("%w: %q has no IDs left, and no block came within %v",
				ErrUnavailable, d.cfg.Name, d.cfg.Timeout)
		default:
			return fmt.Errorf("%w: %q has no IDs left, and has tried to lease a block for %v: %w",
				ErrUnavailable, d.cfg.Name, waited.Round(time.Millisecond), failure)
		}
	}
}

// promote puts the spare block to use, or else returns the fetch to wait for.
func (d *Dispenser) promote(used *span, demand int64) (*fetch, error) {
	d.dropIfResumed()
	d.wakeKeeper()
	switch current := d.current.Load(); {
	case d.life.Err() != nil:
		return nil, d.closed()
	case current != used && current != nil:
		return nil, nil
	case len(d.spares) > 0:
		if current != nil {
			d.spent += current.size
		}
		d.current.Store(d.spares[0])
		d.spares = d.spares[1:]
		return nil, nil
	case d.fetch == nil:
		d.startFetch(demand)
	}
	d.sizer.waited = true
	return d.fetch, nil
}

// Lease returns a whole block from the source, apart from those in hand.
func (d *Dispenser) Lease(ctx context.Context, size int64) (Block, error) {
	if d == nil || d.mu == nil {
		return Block{}, errNotOpened
	}
	if err := CheckSize("a block's size", size); err != nil {
		return Block{}, err
	}
	if d.strict {
		return d.exactly(ctx, size)
	}
	d.mu.Lock()
	d.whole += uint64(size)
	d.mu.Unlock()
	var b Block
	err := Retry(ctx, d.cfg.Host, d.cfg.Timeout, func(ctx context.Context) (err error) {
		b, err = d.lease(ctx, size)
		return err
	})
	return b, err
}

// Close abandons the blocks in hand and cancels the fetch, without waiting for it.
func (d *Dispenser) Close() {
	if d == nil || d.mu == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.end()
	d.drop()
}

// Discard abandons the blocks in hand, and with inFlight the one being fetched.
func (d *Dispenser) Discard(inFlight bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if inFlight {
		d.watch.setBacks++
	}
	d.drop()
}

func (d *Dispenser) drop() {
	if s := d.current.Swap(nil); s != nil {
		d.spent += s.seal()
	}
	d.spares = nil
	d.wakeKeeper()
}

var errClosed = errs.KindOf(errs.ErrClosed, "closed")

func (d *Dispenser) closed() error {
	return fmt.Errorf("counter %q is %w", d.cfg.Name, errClosed)
}
