package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

const (
	maxGeneratorWait = 100 * time.Millisecond // then the service is asked
	fillChunk        = 10_000                 // IDs that a generator can make within that wait
)

var errNoFallback = errors.New("the Fallback did not come from client.NewFallback")

// noWait lets a generator issue only if it need not wait.
var noWait = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// Fallback is a [firn.Source] that can start while the store is down. It opens
// a generator in the background, asks the service whenever that cannot issue,
// and goes back by itself. Its IDs are only roughly in time order.
//
// The generator is held to the client's [Config].Identity as a server is. It
// is safe for concurrent use.
type Fallback struct {
	service *Client
	log     *slog.Logger

	gen         atomic.Pointer[firn.Generator] // nil until it is open
	openErr     atomic.Pointer[error]
	outage      atomic.Pointer[outage] // nil while the generator issues
	outageBegan host.Signal

	ctx      context.Context // ends when the Fallback is closed
	cancel   context.CancelFunc
	running  sync.WaitGroup
	closeErr error
}

var _ firn.Source = (*Fallback)(nil)

// outage is a time in which the generator cannot issue.
type outage struct {
	over context.Context
	end  context.CancelFunc
}

func newOutage() *outage {
	over, end := context.WithCancel(context.Background())
	return &outage{over, end}
}

// NewFallback returns at once. It calls openStore until that succeeds, and
// then [firn.Open] with cfg until that does, logging each failure. Close closes
// the generator and the store, but not service.
//
// The generator never creates its namespace, even in an empty local store,
// because the IDs of a new one could collide with the service's.
func NewFallback(
	service *Client, openStore func(context.Context) (store.Store, error), cfg firn.Config,
) (*Fallback, error) {
	if err := cmp.Or(service.usable(context.Background()), cfg.Validate()); err != nil {
		return nil, err
	}
	if openStore == nil {
		return nil, errors.New("the function that opens the store is nil")
	}
	cfg.Namespace = cmp.Or(cfg.Namespace, service.cfg.Namespace)
	cfg.MustExist = true
	f := &Fallback{service: service, log: cmp.Or(cfg.Logger, slog.Default()), outageBegan: host.NewSignal()}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.setOpenErr(errors.New("it is waiting for the store or for a free worker"))
	f.outage.Store(newOutage())
	f.running.Go(func() { f.closeErr = f.run(openStore, cfg) })
	return f, nil
}

// Next returns an ID from the generator, or else from the service.
func (f *Fallback) Next(ctx context.Context) (firn.ID, error) {
	if err := f.usable(ctx); err != nil {
		return 0, err
	}
	if f.outage.Load() == nil {
		if id, err := f.gen.Load().Next(noWait); err == nil {
			return id, nil
		}
	}
	var id firn.ID
	err := f.fromEither(ctx, func(ctx context.Context, from firn.Source) (err error) {
		id, err = from.Next(ctx)
		return err
	})
	return id, err
}

// Fill is [Fallback.Next] for many IDs. After an error, ids is zeroed.
func (f *Fallback) Fill(ctx context.Context, ids []firn.ID) error {
	err := f.usable(ctx)
	for chunk := range slices.Chunk(ids, fillChunk) {
		if err != nil {
			break
		}
		err = f.fromEither(ctx, func(ctx context.Context, from firn.Source) error { return from.Fill(ctx, chunk) })
	}
	if err != nil {
		clear(ids)
	}
	return err
}

// Status is the generator's. Its Err says why calls go to the service, so it
// suits metrics and alerts but not a readiness probe.
func (f *Fallback) Status() firn.Status {
	if f == nil || f.service == nil {
		return firn.Status{Err: errNoFallback}
	}
	if gen := f.gen.Load(); gen != nil {
		return gen.Status()
	}
	return firn.Status{Err: *f.openErr.Load()}
}

// Close closes the generator and the store. Calls then fail with an error that
// matches [firn.ErrClosed].
func (f *Fallback) Close() error {
	if f == nil || f.service == nil {
		return nil
	}
	f.cancel()
	f.running.Wait()
	return f.closeErr
}

func (f *Fallback) usable(ctx context.Context) error {
	switch {
	case f == nil || f.service == nil:
		return errNoFallback
	case f.ctx.Err() != nil:
		return errClosed
	}
	return f.service.usable(ctx)
}

// fromEither runs take on the generator, or on the service during an outage.
func (f *Fallback) fromEither(ctx context.Context, take func(context.Context, firn.Source) error) error {
	down := f.outage.Load()
	if down == nil {
		err := f.fromGenerator(ctx, take)
		if err == nil || ctx.Err() != nil {
			return err
		}
		down = f.beginOutage(err)
	}
	// The service may be down too, and must not hold the call once the generator is back.
	serviceCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(down.over, cancel)()
	err := take(serviceCtx, f.service)
	if err == nil || ctx.Err() != nil {
		return err
	}
	if err := f.usable(ctx); err != nil {
		return err
	}
	if down.over.Err() == nil {
		if generatorErr := f.Status().Err; generatorErr != nil {
			return fmt.Errorf("%w; nor can this process: %w", err, generatorErr)
		}
	}
	// The generator is back, or was merely busy.
	if take(ctx, f.gen.Load()) == nil {
		return nil
	}
	return take(ctx, f.service)
}

// fromGenerator asks the generator, and leaves time for the service.
func (f *Fallback) fromGenerator(ctx context.Context, take func(context.Context, firn.Source) error) error {
	wait := maxGeneratorWait
	if deadline, ok := ctx.Deadline(); ok {
		wait = min(wait, time.Until(deadline)/2)
	}
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	return take(ctx, f.gen.Load())
}

// beginOutage returns the present outage, which another call may have begun.
// The background loop may end that one at any moment, so this tries again.
func (f *Fallback) beginOutage(cause error) *outage {
	fresh := newOutage()
	for {
		if down := f.outage.Load(); down != nil {
			return down
		}
		if f.outage.CompareAndSwap(nil, fresh) {
			// A generator that was merely busy is no news.
			if !errors.Is(cause, context.DeadlineExceeded) {
				f.log.Warn("taking IDs from the service", "error", cause)
			}
			f.outageBegan.Notify()
			return fresh
		}
	}
}
