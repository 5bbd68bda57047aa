package main

import (
	"context"
	"errors"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

// stallingStore holds a write back on request.
type stallingStore struct {
	store.Store
	// stall takes a channel, and the next write waits until that is closed.
	stall chan chan struct{}
}

func (s stallingStore) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	select {
	case resume := <-s.stall:
		<-resume
	default:
	}
	return s.Store.Swap(ctx, req)
}

// stalled measures whether a renewal that hangs in the store reaches callers.
func (b *bench) stalled(ctx context.Context) ([]target, error) {
	layout, err := firn.ParseLayout(uncappedSpec)
	if err != nil {
		return nil, err
	}
	st := stallingStore{memstore.New(), make(chan chan struct{})}
	gen, err := open(ctx, st, firn.Config{Layout: layout, TTL: 3 * time.Second})
	if err != nil {
		return nil, err
	}
	defer gen.Close()

	next := nextOf(ctx, "Next", gen)
	var during, after []float64
	for range b.rounds {
		resume := make(chan struct{})
		select {
		case st.stall <- resume:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		_, warmErr := next.run(min(b.round, 20*time.Millisecond)) // The wait for a renewal has left the core cold.
		stalled, err := timeCalls(next, b.round)
		close(resume)
		if err := errors.Join(warmErr, err); err != nil {
			return nil, err
		}
		free, err := timeCalls(next, b.round)
		if err != nil {
			return nil, err
		}
		during, after = append(during, stalled.p999), append(after, free.p999)
	}
	// A tail varies from round to round, so "the same" allows a quarter more.
	return []target{noLonger("p99.9 of `Next` while a renewal is stalled", median(during), "no stall", median(after), 1.25)}, nil
}

// idle measures a generator that nobody calls. By default it watches for 10 s,
// which takes in a renewal.
func (b *bench) idle(ctx context.Context) ([]target, error) {
	// The watcher wakes ten times a second, so a timer that does only that is the floor.
	ticker := time.NewTicker(100 * time.Millisecond)
	bare, err := b.coresWhileIdle(ctx, ticker.C)
	ticker.Stop()
	if err != nil {
		return nil, err
	}
	st := memstore.New()
	gen, err := open(ctx, st, firn.Config{})
	if err != nil {
		return nil, err
	}
	defer gen.Close()
	cores, err := b.coresWhileIdle(ctx, nil)
	if err != nil {
		return nil, err
	}

	const many = 200
	before := liveBytes()
	for range many {
		gen, err := open(ctx, st, firn.Config{})
		if err != nil {
			return nil, err
		}
		defer gen.Close()
	}
	each := (liveBytes() - before) / many
	return []target{
		{work: "An idle generator: CPU", firn: percent(cores) + " of a core", peer: "a bare 10 Hz timer: " + percent(bare), goal: "< 0.2%", met: cores < 0.002},
		{work: "An idle generator: heap and stacks", firn: size(each), goal: "< 100 KB", met: each < 100e3},
	}, nil
}

// coresWhileIdle returns the process's share of a core while it only waits on ticks, which may be nil.
func (b *bench) coresWhileIdle(ctx context.Context, ticks <-chan time.Time) (float64, error) {
	debug.FreeOSMemory() // or the runtime would do it during the watch
	cpu, began, done := cpuTime(), time.Now(), time.After(100*b.round)
	for {
		select {
		case <-ticks:
		case <-done:
			return (cpuTime() - cpu).Seconds() / time.Since(began).Seconds(), nil
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // The second empties the pools.
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc + stats.StackInuse)
}
