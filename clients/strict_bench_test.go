//go:build unix

package clients_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn/client"
	"github.com/firnid/firn/internal/testkit/postgres"
)

// BenchmarkStrictCounter takes single numbers of one strict counter in
// PostgreSQL, through eight Go clients with eight callers each. Run it with
// -benchtime 1x. The figures are numbers a second, and their ratios:
//
//	one     every client knows the same one server
//	eight   every client knows all eight servers, and prefers one by itself
//	spread  each client knows a different one of the eight
//
// The target is eight/one of 0.8 or more.
func BenchmarkStrictCounter(b *testing.B) {
	store := postgres.New(b).URL()
	output(b, firnCommand(b, "namespace", "create", "default", "--store", store))
	createCounter(b, store, "orders", "--strict")
	var addrs []string
	for range 8 {
		addrs = append(addrs, serve(b, store).grpc)
	}

	const rounds = 3 // The set-ups take turns, so that a busy spell of the machine hits all three.
	var one, eight, spread float64
	for b.Loop() {
		for range rounds {
			one += strictRate(b, func(int) []string { return addrs[:1] })
			eight += strictRate(b, func(int) []string { return addrs })
			spread += strictRate(b, func(i int) []string { return addrs[i : i+1] })
		}
	}
	b.ReportMetric(one/float64(rounds*b.N), "one/s")
	b.ReportMetric(eight/one, "eight/one")
	b.ReportMetric(spread/one, "spread/one")
	b.ReportMetric(0, "ns/op")
}

// strictRate returns the numbers a second of eight clients, whose servers come from serversOf.
func strictRate(b *testing.B, serversOf func(i int) []string) float64 {
	const warmUp, measured = 500 * time.Millisecond, 2 * time.Second
	ctx, cancel := context.WithCancel(b.Context())
	var callers sync.WaitGroup
	var taken atomic.Int64
	for i := range 8 {
		c, err := client.New(serversOf(i), client.Config{Timeout: time.Minute})
		check(b, err)
		defer c.Close()
		for range 8 {
			callers.Go(func() {
				var number [1]int64
				for ctx.Err() == nil {
					err := c.FillCounter(b.Context(), "orders", number[:])
					if err != nil {
						b.Error(err)
						return
					}
					taken.Add(1)
				}
			})
		}
	}
	time.Sleep(warmUp)
	before, start := taken.Load(), time.Now()
	time.Sleep(measured)
	rate := float64(taken.Load()-before) / time.Since(start).Seconds()
	cancel()
	callers.Wait()
	return rate
}
