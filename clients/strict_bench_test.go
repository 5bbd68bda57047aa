//go:build unix

package clients_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn/client"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/proxy"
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
	addrs := strictServers(b, postgres.New(b).URL())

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

// BenchmarkDistantStrictCounter is the spread set-up, with servers whose round trip to the store takes 5 ms.
func BenchmarkDistantStrictCounter(b *testing.B) {
	const measured, target = 10 * time.Second, 300 * time.Millisecond
	link := proxy.New(b, postgres.New(b).Addr())
	link.DelayReplies(5 * time.Millisecond)
	addrs := strictServers(b, postgres.URL(link.Addr(), "postgres"))
	for b.Loop() {
		times := timeStrictCalls(b, measured, func(i int) []string { return addrs[i : i+1] })
		slices.Sort(times)
		p50, p99 := times[len(times)/2], times[len(times)*99/100]
		b.ReportMetric(float64(len(times))/measured.Seconds(), "numbers/s")
		b.ReportMetric(p50.Seconds()*1000, "p50-ms")
		b.ReportMetric(p99.Seconds()*1000, "p99-ms")
		if p99 > target {
			b.Errorf("the p99 is %v (target %v)", p99, target)
		}
	}
	b.ReportMetric(0, "ns/op")
}

// strictServers creates the strict counter, and returns the addresses of eight servers.
func strictServers(b *testing.B, store string) (addrs []string) {
	output(b, firnCommand(b, "namespace", "create", "default", "--store", store))
	createCounter(b, store, "orders", "--strict", "--trust-store")
	for range 8 {
		addrs = append(addrs, serve(b, store).grpc)
	}
	return addrs
}

// strictRate returns the numbers a second of eight clients, whose servers come from serversOf.
func strictRate(b *testing.B, serversOf func(i int) []string) float64 {
	const measured = 2 * time.Second
	return float64(len(timeStrictCalls(b, measured, serversOf))) / measured.Seconds()
}

// timeStrictCalls returns the time of each call that those clients begin within a span, after a warm-up.
func timeStrictCalls(b *testing.B, span time.Duration, serversOf func(i int) []string) (times []time.Duration) {
	const warmUp = 500 * time.Millisecond
	from := time.Now().Add(warmUp)
	var callers sync.WaitGroup
	var mu sync.Mutex
	for i := range 8 {
		c, err := client.New(serversOf(i), client.Config{Timeout: time.Minute})
		check(b, err)
		defer c.Close()
		for range 8 {
			callers.Go(func() {
				var number [1]int64
				for began := time.Now(); began.Sub(from) < span; began = time.Now() {
					if err := c.FillCounter(b.Context(), "orders", number[:]); err != nil {
						b.Error(err)
						return
					}
					if began.After(from) {
						mu.Lock()
						times = append(times, time.Since(began))
						mu.Unlock()
					}
				}
			})
		}
	}
	callers.Wait()
	return times
}
