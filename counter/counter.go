// Package counter hands out small, dense integers from named counters.
//
// A process leases a block of numbers from the store, hands them out without a
// lock, and fetches the next block in the background. It rides out an outage of
// the store for as long as the blocks in hand last.
//
// No number is issued twice, but there are gaps: what a process has not used when
// it ends is lost. Between processes there is no order beyond that within a
// block. A strict counter (see [Define]) takes each number from the store
// instead, so its numbers rise across processes, and it has gaps only where a
// call failed, or met a loss or a change of the namespace's stores.
//
// That holds under the promise of package firn. In a store that several hosts
// share, a new counter therefore needs a witness (see [Define]). Without one,
// counters stop after a restore until [firn.Recover] (see [BreakPolicy]).
package counter

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// MaxBlockSize is the largest block that any call or [Config] may ask for.
const MaxBlockSize = 1_000_000_000

const (
	defaultBlockSize    = 10
	defaultMaxBlockSize = 1_000_000
	// These are the defaults with a reserve. It must cover an outage that comes
	// before the rate is known, and the usual largest block would cut it short.
	reserveBlockSize    = 10_000
	reserveMaxBlockSize = 100_000_000
	maxReserve          = 30 * 24 * time.Hour
	defaultTimeout      = 10 * time.Second
	minTimeout          = time.Millisecond
	maxTimeout          = 24 * time.Hour
)

// Config is the settings of a [Counter]. The zero Config suits most uses.
type Config struct {
	// Namespace holds the counter. The default is "default". [New] ignores it.
	Namespace string

	// BlockSize is the size of the first block, and the least. The default is
	// 10, or 10,000 with a Reserve, but at most MaxBlockSize.
	BlockSize int64
	// MaxBlockSize is the size up to which blocks grow, until one lasts a
	// minute. The default is 1,000,000, or BlockSize if that is more. Larger
	// blocks outlast longer outages and leave larger gaps.
	MaxBlockSize int64

	// Reserve is how long an outage of the store the numbers in hand should outlast
	// at the present rate, from a second to 30 days. With it, [Open] waits for a
	// first block, and MaxBlockSize, which bounds the reserve too, defaults to
	// 100,000,000. A process that ends leaves its reserve as a gap.
	Reserve time.Duration

	// OnBreak says what to do when writes may be lost that no witness makes up
	// for. The default is [Stop]. [New] ignores it.
	OnBreak BreakPolicy

	// Timeout bounds the wait for a block, from 1 ms to 24 h. Once leases have
	// failed for that long, calls that find no number in hand fail at once. The
	// default is 10 s.
	Timeout time.Duration

	// OnEvent receives alerts: [firn.EventRenewalFailed] when leases begin to
	// fail, [firn.EventStoreSetBack], [firn.EventBreak], and [firn.EventRecovered]
	// when leases work again.
	// It may be called from several goroutines, and must return promptly.
	OnEvent func(firn.Event)
	// Logger gets the alerts too. The default is [slog.Default].
	Logger *slog.Logger
}

// Block is the numbers from First to Last, both included.
type Block struct{ First, Last int64 }

// Len returns how many numbers b has.
func (b Block) Len() int64 { return b.Last - b.First + 1 }

// Source leases a block of 1 to size numbers, above every block that it has
// returned before. It returns once ctx ends. A failed call is tried again,
// unless its error matches [store.ErrUnusable], [firn.ErrBadRecord],
// [firn.ErrClosed] or one of this package's other than [ErrUnavailable].
type Source func(ctx context.Context, size int64) (Block, error)

// Counter hands out the numbers of one counter. It is safe for concurrent use.
type Counter struct {
	ids block.Dispenser
	// ledger is nil for a counter from New.
	ledger *block.Ledger
	name   string
	found  block.Found
}

// Open returns the named counter, which must exist or belong to a family: see
// [Create] and [Define]. Without a Reserve it leases nothing before the first
// call. ctx bounds only the opening.
func Open(ctx context.Context, st store.Store, name string, cfg Config) (*Counter, error) {
	place, err := newPlace(st, cfg.Namespace, name)
	if err != nil {
		return nil, err
	}
	if cfg, err = cfg.resolve(); err != nil {
		return nil, err
	}
	c := &Counter{name: place.Name}
	place.OnBreak, place.Logger, place.News = block.Policy(cfg.OnBreak), cfg.Logger, replica.Process
	place.Alert, place.Doubt = func(e alert.Event) { cfg.report(c.name, e) }, c.ids.Discard
	place.Timeout = min(place.Timeout, cfg.Timeout/4)
	place.Issued, place.MaxSize = c.ids.Issued, cfg.MaxBlockSize
	c.ledger = block.NewLedger(place)
	c.init(place.Host, c.ledger.Lease, cfg)
	err = block.Retry(ctx, place.Host, cfg.Timeout, func(ctx context.Context) (err error) {
		c.found, err = c.ledger.Check(ctx)
		return err
	})
	if err == nil {
		err = c.start(ctx, cfg)
	}
	if err != nil {
		_ = c.Close()
		return nil, explainFormatted(ctx, st, cfg.Namespace, name, err)
	}
	return c, nil
}

func (c *Counter) start(ctx context.Context, cfg Config) error {
	c.ids.Start(c.found.Strict, cfg.Reserve)
	if cfg.Reserve == 0 {
		return nil
	}
	return c.Warm(ctx)
}

// New returns a counter whose blocks come from src, such as the ID service.
// It does no I/O. The name appears in errors and alerts.
func New(src Source, name string, cfg Config) (*Counter, error) {
	if src == nil {
		return nil, fmt.Errorf("%w: the source is nil", ErrInvalid)
	}
	name, err := counterName(name)
	if err != nil {
		return nil, err
	}
	if cfg, err = cfg.resolve(); err != nil {
		return nil, err
	}
	c := &Counter{name: name}
	c.init(host.NewSystem(), func(ctx context.Context, size int64) (block.Block, error) {
		b, err := src(ctx, size)
		return block.Block(b), err
	}, cfg)
	c.ids.Start(false, cfg.Reserve)
	return c, nil
}

func (c *Counter) init(h host.Host, src block.Source, cfg Config) {
	c.ids.Init(block.Config{
		Host: h, Source: src, Name: c.name,
		MinSize: cfg.BlockSize, MaxSize: cfg.MaxBlockSize, Timeout: cfg.Timeout,
		Alert: func(e alert.Event) { cfg.report(c.name, e) },
	})
}

// dispenser lets a nil Counter fail with an error.
func (c *Counter) dispenser() *block.Dispenser {
	if c == nil {
		return nil
	}
	return &c.ids
}

// Next returns a number above any that c returned before the call. It consults ctx
// only if it must wait for a block.
func (c *Counter) Next(ctx context.Context) (int64, error) { return c.dispenser().Next(ctx) }

// Fill fills ids in rising order, as [Counter.Next] would. They need not be
// consecutive. After an error, none of them may be used.
func (c *Counter) Fill(ctx context.Context, ids []int64) error { return c.dispenser().Fill(ctx, ids) }

// Lease returns a whole block of size numbers for the caller to use as it likes,
// straight from the store or source. From a store, a block is shorter than
// asked only when it ends at the largest int64.
func (c *Counter) Lease(ctx context.Context, size int64) (Block, error) {
	b, err := c.dispenser().Lease(ctx, size)
	return Block(b), err
}

// Warm returns once a block is in hand, so that an outage does not find the
// counter empty. It takes no number. A strict counter has nothing to warm.
func (c *Counter) Warm(ctx context.Context) error { return c.dispenser().Warm(ctx) }

// AsSource returns the counter for code that takes a [firn.Source]. Its IDs hold no time.
func (c *Counter) AsSource() firn.Source { return idSource{c} }

type idSource struct{ counter *Counter }

func (s idSource) Next(ctx context.Context) (firn.ID, error) {
	id, err := s.counter.Next(ctx)
	return firn.ID(id), err
}

func (s idSource) Fill(ctx context.Context, ids []firn.ID) error {
	numbers := make([]int64, len(ids))
	err := s.counter.Fill(ctx, numbers)
	for i, n := range numbers {
		ids[i] = firn.ID(n)
	}
	return err
}

// Close abandons the numbers in hand and stops fetching. Later calls fail with
// [firn.ErrClosed]. The store stays open.
func (c *Counter) Close() error {
	c.dispenser().Close()
	if c != nil && c.ledger != nil {
		c.ledger.Close()
	}
	return nil
}

// resolve fills in the defaults and checks the result.
func (cfg Config) resolve() (Config, error) {
	least, most := int64(defaultBlockSize), int64(defaultMaxBlockSize)
	if cfg.Reserve > 0 {
		least, most = reserveBlockSize, reserveMaxBlockSize
	}
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	cfg.MaxBlockSize = cmp.Or(cfg.MaxBlockSize, max(most, min(cfg.BlockSize, MaxBlockSize)))
	cfg.BlockSize = cmp.Or(cfg.BlockSize, min(least, cfg.MaxBlockSize))
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	err := cmp.Or(block.CheckSize("MaxBlockSize", cfg.MaxBlockSize), block.CheckSize("BlockSize", cfg.BlockSize))
	switch {
	case err != nil:
	case cfg.BlockSize > cfg.MaxBlockSize:
		err = fmt.Errorf("%w: BlockSize %d is above MaxBlockSize %d", ErrInvalid, cfg.BlockSize, cfg.MaxBlockSize)
	case cfg.Reserve != 0 && (cfg.Reserve < time.Second || cfg.Reserve > maxReserve):
		err = fmt.Errorf("%w: Reserve is from 1s to %v, not %v", ErrInvalid, maxReserve, cfg.Reserve)
	case cfg.OnBreak < Stop || cfg.OnBreak > Ignore:
		err = fmt.Errorf("%w: OnBreak is Stop, Skip or Ignore, not %v", ErrInvalid, cfg.OnBreak)
	case cfg.Timeout < minTimeout || cfg.Timeout > maxTimeout:
		err = fmt.Errorf("%w: Timeout is from %v to %v, not %v", ErrInvalid, minTimeout, maxTimeout, cfg.Timeout)
	}
	return cfg, err
}

// Validate reports what [Open] would refuse without asking the store.
func (cfg Config) Validate() error {
	_, err := cfg.resolve()
	return err
}

func (cfg Config) report(name string, e alert.Event) {
	cfg.Logger.Log(context.Background(), alert.Level(e.Kind), e.Message, "event", string(e.Kind), "counter", name)
	if cfg.OnEvent != nil {
		cfg.OnEvent(e)
	}
}
