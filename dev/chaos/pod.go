package main

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storeurl"
)

// settings are what servers and pods have in common.
type settings struct {
	Name string
	// Stores has the store's URL, then any witness's.
	Stores   []string
	TTL      time.Duration
	Workers  firn.WorkerRange
	OnOutage firn.OutagePolicy
	OnClock  firn.ClockPolicy
	// Reserve is the counter's.
	Reserve time.Duration
}

// podSpec is an application that uses the library. It writes its calls to standard output.
type podSpec struct {
	settings
	// It asks for Batch IDs each Every, and for order numbers each OrderEvery. Each call has Limit.
	Batch                    int
	Every, OrderEvery, Limit time.Duration
	// Block, if set, is the size of every block of the counter.
	Block int64
	// Service, if set, has the servers to fall back on.
	Service []string
	// Repeat hands out the first ID twice, and the first counter number.
	Repeat bool
}

// source is a generator or a fallback.
type source interface {
	firn.Source
	Status() firn.Status
	Close() error
}

func openStores(ctx context.Context, urls []string) (store.Store, error) {
	st, err := storeurl.Open(ctx, urls[0])
	if err != nil || len(urls) == 1 {
		return st, err
	}
	witness, err := storeurl.Open(ctx, urls[1])
	if err != nil {
		return nil, errors.Join(err, st.Close())
	}
	return firn.WithWitness(st, witness), nil
}

func (p *podSpec) run(ctx context.Context, now func() time.Time) error {
	var mu sync.Mutex
	out := gob.NewEncoder(os.Stdout)
	tell := func(c call) {
		mu.Lock()
		defer mu.Unlock()
		if err := out.Encode(c); err != nil {
			panic(err) // An ID that the parent does not hear of would escape the audit.
		}
	}
	ids, orders := caller{p.Every, p.Limit, tell}, caller{p.OrderEvery, p.Limit, tell}
	config := firn.Config{Node: p.Name, TTL: p.TTL, WorkerRange: p.Workers, OnOutage: p.OnOutage, OnClockBack: p.OnClock, Now: now}
	var both sync.WaitGroup

	if p.Service != nil {
		service, err := client.New(p.Service, client.Config{Timeout: p.Limit})
		if err != nil {
			return err
		}
		defer service.Close()
		fallback, err := client.NewFallback(service, func(ctx context.Context) (store.Store, error) { return openStores(ctx, p.Stores) }, config)
		if err != nil {
			return err
		}
		defer fallback.Close()
		both.Go(func() { ids.inTurn(ctx, p.draw(fallback)) })
		both.Go(func() { orders.inTurn(ctx, numbersOf(service, orderBatch)) })
		both.Wait()
		return nil
	}

	st, err := openStores(ctx, p.Stores)
	if err != nil {
		return err
	}
	defer st.Close()
	both.Go(func() {
		if gen, ok := persist(ctx, tell, func(ctx context.Context) (*firn.Generator, error) { return firn.Open(ctx, st, config) }); ok {
			defer gen.Close()
			ids.inTurn(ctx, p.planted(p.draw(gen)))
		}
	})
	both.Go(func() {
		config := counter.Config{BlockSize: p.Block, MaxBlockSize: p.Block, Reserve: p.Reserve}
		if c, ok := persist(ctx, tell, func(ctx context.Context) (*counter.Counter, error) { return counter.Open(ctx, st, counterName, config) }); ok {
			defer c.Close()
			orders.inTurn(ctx, p.planted(batchOf(numbers, orderBatch, c.Fill)))
		}
	})
	both.Wait()
	return nil
}

// persist opens again after each failure, as a pod that is restarted would.
func persist[T any](ctx context.Context, tell func(call), open func(context.Context) (T, error)) (T, bool) {
	for {
		limited, cancel := context.WithTimeout(ctx, time.Hour)
		opened, err := open(limited)
		cancel()
		if err == nil || !host.Sleep(ctx, 100*time.Millisecond) {
			return opened, err == nil
		}
		fmt.Fprintln(os.Stderr, "failed to start:", err)
		tell(call{Kind: starting, Err: err.Error()})
	}
}

// draw takes a batch's first ID from Next, so that both ways to draw are audited.
func (p *podSpec) draw(from source) request {
	ids := make([]firn.ID, p.Batch)
	return func(ctx context.Context) (c call, err error) {
		if ids[0], err = from.Next(ctx); err != nil {
			return c, err
		}
		if err = from.Fill(ctx, ids[1:]); err != nil {
			return call{Runs: runsOf(ids[:1])}, err
		}
		return call{Runs: runsOf(ids), Coasting: from.Status().Coasting}, nil
	}
}

// planted makes the first call that succeeds repeat its first ID, if the pod has that flaw.
func (p *podSpec) planted(req request) request {
	repeat := p.Repeat
	return func(ctx context.Context) (call, error) {
		c, err := req(ctx)
		if repeat && err == nil {
			c.Runs, repeat = append(c.Runs, idRun{c.Runs[0].First, c.Runs[0].First}), false
		}
		return c, err
	}
}

func numbersOf(service *client.Client, size int) request {
	return batchOf(numbers, size, func(ctx context.Context, ids []int64) error { return service.FillCounter(ctx, counterName, ids) })
}
