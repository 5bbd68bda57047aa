package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

const (
	generatorPoll = 20 * time.Millisecond
	openTimeout   = 30 * time.Second
)

// run owns the store and the generator, and ends each outage.
func (f *Fallback) run(openStore func(context.Context) (store.Store, error), cfg firn.Config) (err error) {
	st, ok := retryOpen(f, openStore)
	if !ok {
		return nil
	}
	if st != nil { // firn.Open reports a nil one
		defer func() { err = errors.Join(err, st.Close()) }()
	}
	gen, ok := retryOpen(f, func(ctx context.Context) (*firn.Generator, error) {
		return firn.Open(ctx, st, cfg)
	})
	if !ok {
		return nil
	}
	if err := f.service.checkIdentity("this process's store", gen.Status().Identity); err != nil {
		f.setOpenErr(err)
		f.log.Error("the generator will not be used", "error", err)
		return gen.Close()
	}
	f.gen.Store(gen)
	for f.ctx.Err() == nil {
		down := f.outage.Load()
		if down != nil && canIssue(gen) {
			f.outage.Store(nil)
			down.end()
		}
		if f.outage.Load() == nil {
			select {
			case <-f.outageBegan:
			case <-f.ctx.Done():
			}
		}
		host.Sleep(f.ctx, generatorPoll)
	}
	return gen.Close()
}

// canIssue asks Status first, so that looking does not count as a refused call.
func canIssue(gen *firn.Generator) bool {
	if gen.Status().Err != nil {
		return false
	}
	_, err := gen.Next(noWait)
	return err == nil
}

// retryOpen calls open until it succeeds or f is closed.
func retryOpen[T any](f *Fallback, open func(context.Context) (T, error)) (opened T, ok bool) {
	pause := host.Backoff{First: 100 * time.Millisecond, Limit: 10 * time.Second}
	for {
		ctx, cancel := context.WithTimeout(f.ctx, openTimeout)
		opened, err := open(ctx)
		cancel()
		if err == nil || f.ctx.Err() != nil {
			return opened, err == nil
		}
		f.setOpenErr(err)
		f.log.Warn("cannot open the generator; taking IDs from the service", "error", err)
		if pause.Wait(f.ctx, f.service.pool.host) != nil {
			return opened, false
		}
	}
}

func (f *Fallback) setOpenErr(cause error) {
	err := fmt.Errorf("the generator is not open: %w", cause)
	f.openErr.Store(&err)
}
