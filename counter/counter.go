// Package counter hands out small, dense integers from named counters.
//
// A process leases a block of IDs from the store, hands them out without a
// lock, and fetches the next block in the background. It rides out an outage of
// the store for as long as the blocks in hand last.
//
// No ID is issued twice, but there are gaps: what a process has not used when
// it ends is lost. Between processes there is no order beyond that within a
// block. So do not use a counter for numbers that must be consecutive.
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
	"github.com/firnid/firn/store"
)

// MaxBlockSize is the largest block that any call or [Config] may ask for.
const MaxBlockSize = block.MaxSize

const (
	defaultBlockSize    = 10_000
	defaultMaxBlockSize = 1_000_000
	defaultTimeout      = 10 * time.Second
	minTimeout          = time.Millisecond
	maxTimeout          = 24 * time.Hour
)

// Config is the settings of a [Counter]. The zero Config suits most uses.
type Config struct {
	// Namespace holds the counter. The default is "default". [New] ignores it.
	Namespace string

	// BlockSize is the size of the first block, and the least. The default is
	// 10,000, or MaxBlockSize if that is less.
	BlockSize int64
	// MaxBlockSize is the size up to which blocks double, until one lasts a
	// minute. The default is 1,000,000, or BlockSize if that is more. Larger
	// blocks outlast longer outages and leave larger gaps.
	MaxBlockSize int64

	// Timeout bounds the wait for a block, from 1 ms to 24 h. Once leases have
	// failed for that long, calls that find no ID in hand fail at once. The
	// default is 10 s.
	Timeout time.Duration

	// OnEvent receives alerts: [firn.EventRenewalFailed] when leases begin to
	// fail, [firn.EventStoreSetBack], and [firn.EventRecovered] after either.
	// It may be called from several goroutines, and must return promptly.
	OnEvent func(firn.Event)
	// Logger gets the alerts too. The default is [slog.Default].
	Logger *slog.Logger
}

// Block is the IDs from First to Last, both included.
type Block struct{ First, Last int64 }

// Len returns the number of IDs in b.
func (b Block) Len() int64 { return b.Last - b.First + 1 }

// Source leases a block of 1 to size IDs, above every block that it has
// returned before. It returns once ctx ends. A failed call is tried again,
// unless its error matches [store.ErrUnusable], [firn.ErrBadRecord],
// [firn.ErrClosed] or one of this package's other than [ErrUnavailable].
type Source func(ctx context.Context, size int64) (Block, error)

// Counter hands out the IDs of one counter. It is safe for concurrent use.
type Counter struct{ ids block.Dispenser }

// Open returns the named counter, which must exist: see [Create]. It leases
// nothing before the first call. ctx bounds only the opening.
func Open(ctx context.Context, st store.Store, name string, cfg Config) (*Counter, error) {
	h := host.NewSystem()
	ledger, name, err := newLedger(h, st, cfg.Namespace, name)
	if err != nil {
		return nil, err
	}
	if cfg, err = cfg.resolve(); err != nil {
		return nil, err
	}
	if err := block.Retry(ctx, h, cfg.Timeout, ledger.Check); err != nil {
		return nil, err
	}
	return newCounter(h, ledger.Lease, name, cfg), nil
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
	return newCounter(host.NewSystem(), func(ctx context.Context, size int64) (block.Block, error) {
		b, err := src(ctx, size)
		return block.Block(b), err
	}, name, cfg), nil
}

func newCounter(h host.Host, src block.Source, name string, cfg Config) *Counter {
	c := new(Counter)
	c.ids.Init(block.Config{
		Host: h, Source: src, Name: name,
		MinSize: cfg.BlockSize, MaxSize: cfg.MaxBlockSize, Timeout: cfg.Timeout,
		Alert: func(a alert.Event) { cfg.report(name, a) },
	})
	return c
}

// dispenser lets a nil Counter fail with an error.
func (c *Counter) dispenser() *block.Dispenser {
	if c == nil {
		return nil
	}
	return &c.ids
}

// Next returns an ID above any that c returned before the call. It consults ctx
// only if it must wait for a block.
func (c *Counter) Next(ctx context.Context) (int64, error) { return c.dispenser().Next(ctx) }

// Fill fills ids in rising order, as [Counter.Next] would. They need not be
// consecutive. After an error, none of them may be used.
func (c *Counter) Fill(ctx context.Context, ids []int64) error { return c.dispenser().Fill(ctx, ids) }

// Lease returns a whole block of size IDs for the caller to use as it likes,
// straight from the store or source. From a store, a block is shorter than
// asked only when it ends at the largest int64.
func (c *Counter) Lease(ctx context.Context, size int64) (Block, error) {
	b, err := c.dispenser().Lease(ctx, size)
	return Block(b), err
}

// Close abandons the IDs in hand and stops fetching. Later calls fail with
// [firn.ErrClosed]. The store stays open.
func (c *Counter) Close() error {
	c.dispenser().Close()
	return nil
}

// resolve fills in the defaults and checks the result.
func (cfg Config) resolve() (Config, error) {
	cfg.MaxBlockSize = cmp.Or(cfg.MaxBlockSize, max(defaultMaxBlockSize, min(cfg.BlockSize, MaxBlockSize)))
	cfg.BlockSize = cmp.Or(cfg.BlockSize, min(defaultBlockSize, cfg.MaxBlockSize))
	cfg.Timeout = cmp.Or(cfg.Timeout, defaultTimeout)
	err := cmp.Or(block.CheckSize("MaxBlockSize", cfg.MaxBlockSize), block.CheckSize("BlockSize", cfg.BlockSize))
	switch {
	case err != nil:
	case cfg.BlockSize > cfg.MaxBlockSize:
		err = fmt.Errorf("%w: BlockSize %d is above MaxBlockSize %d", ErrInvalid, cfg.BlockSize, cfg.MaxBlockSize)
	case cfg.Timeout < minTimeout || cfg.Timeout > maxTimeout:
		err = fmt.Errorf("%w: Timeout is from %v to %v, not %v", ErrInvalid, minTimeout, maxTimeout, cfg.Timeout)
	}
	return cfg, err
}

func (cfg Config) report(name string, a alert.Event) {
	level := slog.LevelWarn
	if a.Kind == alert.StoreSetBack {
		level = slog.LevelError
	}
	cmp.Or(cfg.Logger, slog.Default()).Log(context.Background(), level, a.Message, "event", string(a.Kind), "counter", name)
	if cfg.OnEvent != nil {
		cfg.OnEvent(firn.Event{Kind: firn.EventKind(a.Kind), Worker: a.Worker, Message: a.Message, Err: a.Err})
	}
}
