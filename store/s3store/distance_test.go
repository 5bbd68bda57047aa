package s3store

import (
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/bucket"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/store"
	pgstore "github.com/firnid/firn/store/sqlstore/postgres"
)

var quiet = slog.New(slog.DiscardHandler)

// pair is PostgreSQL, and a bucket whose replies can be delayed.
type pair struct {
	b     *testing.B
	db    *postgres.Server
	front *proxy.Proxy
}

func newPair(b *testing.B) pair {
	return pair{b, postgres.New(b), proxy.New(b, bucket.MinIO.New(b).Addr())}
}

func (p pair) database() store.Store {
	st, err := pgstore.Open(p.b.Context(), p.db.URL()+"&pool_max_conns=2", pgstore.Options{Logger: quiet})
	check(p.b, err)
	p.b.Cleanup(func() { _ = st.Close() })
	return st
}

// both has new connections, as a new process would.
func (p pair) both() store.Store {
	return firn.WithWitness(p.database(), open(p.b, bucket.URL(p.front.Addr(), "firn")))
}

func (p pair) create(st store.Store, name string) {
	_, err := firn.CreateNamespace(p.b.Context(), st, firn.NamespaceConfig{Name: name})
	check(p.b, err)
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// BenchmarkDistantStart starts processes among 1,000 workers' records, 20 ms from the bucket. Run it with -benchtime 1x.
func BenchmarkDistantStart(b *testing.B) {
	p := newPair(b)
	near := p.both()
	p.create(near, "default")
	var fill errgroup.Group
	fill.SetLimit(8)
	for worker := range 1000 {
		fill.Go(func() error {
			config := firn.Config{Node: "gone-" + strconv.Itoa(worker), WorkerRange: firn.Workers(worker, worker), Logger: quiet}
			gen, err := firn.Open(b.Context(), near, config)
			if err != nil {
				return err
			}
			return gen.Close()
		})
	}
	check(b, fill.Wait())

	p.front.DelayReplies(20 * time.Millisecond)
	var times []time.Duration
	for b.Loop() {
		for i := range 15 {
			st, began := p.both(), time.Now()
			gen, err := firn.Open(b.Context(), st, firn.Config{Node: "new-" + strconv.Itoa(i), Logger: quiet})
			check(b, err)
			times = append(times, time.Since(began))
			check(b, gen.Close())
			check(b, st.Close())
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(times).Seconds(), "s-median")
	b.ReportMetric(slices.Max(times).Seconds(), "s-longest")
	if slices.Max(times) > time.Second {
		b.Errorf("a start took %v, and the median %v; the target is 1 s", slices.Max(times), median(times))
	}
}

// BenchmarkDistantCounter compares a buffered counter that has a witness 20 ms
// away with one that has none, in turns. Run it with -benchtime 1x.
func BenchmarkDistantCounter(b *testing.B) {
	p := newPair(b)
	stores := []store.Store{p.database(), p.both()}
	for i, st := range stores {
		name := "n" + strconv.Itoa(i)
		p.create(st, name)
		_, err := counter.Define(b.Context(), st, name, "orders", counter.Definition{Start: 1, TrustStore: true})
		check(b, err)
	}
	p.front.DelayReplies(20 * time.Millisecond)
	compare := func(unit string, pause time.Duration, maxBlock int64) {
		var counters [2]*counter.Counter
		for i, st := range stores {
			config := counter.Config{Namespace: "n" + strconv.Itoa(i), MaxBlockSize: maxBlock, Logger: quiet}
			c, err := counter.Open(b.Context(), st, "orders", config)
			check(b, err)
			defer c.Close()
			counters[i] = c
			drawFor(b, c, 3*time.Second, pause) // Its blocks grow.
		}
		var rates [2]float64
		for range 4 {
			for i, c := range counters {
				rates[i] += drawFor(b, c, 500*time.Millisecond, pause) / 4
			}
		}
		b.ReportMetric(rates[1]/1e6, "M/s-"+unit)
		b.ReportMetric(rates[1]/rates[0], "of-no-witness-"+unit)
	}
	for b.Loop() {
		compare("paced", time.Millisecond, 0)
		compare("flat-out", 0, 0)
		compare("flat-out-large-blocks", 0, 100_000_000)
	}
	b.ReportMetric(0, "ns/op")
}

// drawFor takes numbers one by one, with a pause after each thousand, and returns how many a second.
func drawFor(b *testing.B, c *counter.Counter, d, pause time.Duration) float64 {
	began, taken := time.Now(), 0
	for ; time.Since(began) < d; taken += 1000 {
		for range 1000 {
			if _, err := c.Next(b.Context()); err != nil {
				b.Fatal(err)
			}
		}
		time.Sleep(pause)
	}
	return float64(taken) / time.Since(began).Seconds()
}

// requestCounter counts the requests that Amazon S3 bills at each of its two prices.
type requestCounter struct {
	next          http.RoundTripper
	reads, writes atomic.Int64
}

func (c *requestCounter) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method == http.MethodGet && !req.URL.Query().Has("list-type") {
		c.reads.Add(1)
	} else {
		c.writes.Add(1)
	}
	return c.next.RoundTrip(req)
}

// BenchmarkRequests counts a generator's requests of its witness. Run it with -benchtime 1x.
func BenchmarkRequests(b *testing.B) {
	p := newPair(b)
	witness, counted := open(b, bucket.URL(p.front.Addr(), "firn")), &requestCounter{next: http.DefaultTransport}
	witness.connections.RegisterProtocol("http", counted)
	st := firn.WithWitness(p.database(), witness)
	p.create(st, "default")
	gen, err := firn.Open(b.Context(), st, firn.Config{TTL: 3 * time.Second, Logger: quiet})
	check(b, err)
	defer gen.Close()
	for b.Loop() {
		time.Sleep(2500 * time.Millisecond)
		reads, writes, renewals := counted.reads.Load(), counted.writes.Load(), gen.Status().Counts.Renewals
		time.Sleep(10 * time.Second)
		renewed := float64(gen.Status().Counts.Renewals - renewals)
		b.ReportMetric(renewed/10*3, "renewals/TTL")
		b.ReportMetric(float64(counted.reads.Load()-reads)/renewed, "GETs/renewal")
		b.ReportMetric(float64(counted.writes.Load()-writes)/renewed, "PUTs+LISTs/renewal")
	}
	b.ReportMetric(0, "ns/op")
}
