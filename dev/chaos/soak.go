package main

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/firnid/firn/client"
	"github.com/firnid/firn/uuid"
)

// gauge is a measure of the server that must stay flat.
type gauge struct {
	name, metric string
	unit         float64
	// It may grow by slack, and by share of itself.
	slack, share float64
}

var gauges = []gauge{
	{"resident memory, MiB", "process_resident_memory_bytes", 1 << 20, 0, 0.1},
	// The collector's goal is twice the live heap, without the garbage's sawtooth.
	{"heap goal, MiB", "go_memstats_next_gc_bytes", 1 << 20, 1, 0},
	{"goroutines", "go_goroutines", 1, 5, 0},
	{"descriptors", "process_open_fds", 1, 2, 0},
}

const (
	soakSamples = 100
	// warmCollections is how many runs of the collector bring the heap to its working size.
	warmCollections = 4
)

// soak keeps one server under a fixed mix of calls, and samples its own metrics.
func soak(r *rig) {
	server := r.server("server", r.prepare(r.startStore(1))...)
	server.leaks = r.plant == plantLeak
	r.launch(server)
	loadGRPC(r, r.connect([]*node{server}))
	loadHTTP(r, server.http)
	loadRedis(r, server.resp)

	r.until("the server is warm", func() bool { return metric(server.scrape(), "go_gc_duration_seconds_count") >= warmCollections })

	series := make([][]float64, len(gauges))
	began, cpu := time.Now(), metric(server.scrape(), "process_cpu_seconds_total")
	for n := range soakSamples {
		r.sleep(r.duration / soakSamples)
		page, line := server.scrape(), ""
		for i, g := range gauges {
			series[i] = append(series[i], metric(page, g.metric)/g.unit)
			line += fmt.Sprintf("%s %.1f; ", g.name, series[i][n])
		}
		if n%10 == 0 {
			r.say("%s", line)
		}
	}
	r.note("server's processor time", "%.2f of a core", (metric(server.scrape(), "process_cpu_seconds_total")-cpu)/time.Since(began).Seconds())
	for i, g := range gauges {
		first, last := ends(series[i])
		r.note(g.name, "%.1f to %.1f in the first fifth, %.1f to %.1f in the last", slices.Min(first), slices.Max(first), slices.Min(last), slices.Max(last))
		if g.grew(series[i]) {
			r.miss("not flat: %s", g.name)
		}
	}
}

func ends(series []float64) (first, last []float64) {
	return series[:len(series)/5], series[len(series)-len(series)/5:]
}

// grew compares the end's lowest with the start's highest, so that calls in flight are no growth.
func (g gauge) grew(series []float64) bool {
	first, last := ends(series)
	return slices.Min(last) > slices.Max(first)*(1+g.share)+g.slack
}

// scrape returns a server's metrics.
func (n *node) scrape() []byte {
	web := &http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	return must(fetch(n.rig.ctx, web, http.MethodGet, "http://"+n.http+"/metrics", http.StatusOK))
}

func metric(page []byte, name string) float64 {
	found := regexp.MustCompile(`\n` + name + ` (\S+)`).FindSubmatch(page)
	if found == nil {
		check(fmt.Errorf("the server has no metric %s on this system", name))
	}
	return must(strconv.ParseFloat(string(found[1]), 64))
}

func perSecond(calls time.Duration) time.Duration { return time.Second / calls }

func unaudited(do func(context.Context) error) request {
	return func(ctx context.Context) (call, error) { return call{Kind: other}, do(ctx) }
}

func loadGRPC(r *rig, c *client.Client) {
	t := r.newTally("grpc")
	r.load(t, perSecond(100), batchOf(snowflakes, 100, c.Fill))
	r.load(t, perSecond(50), oneOf(c))
	r.load(t, perSecond(50), numbersOf(c, 10))
	r.load(t, perSecond(10), unaudited(func(ctx context.Context) error { return c.FillUUID7(ctx, make([]uuid.UUID, 100)) }))
	r.load(t, perSecond(1), func(ctx context.Context) (call, error) {
		block, err := c.LeaseBlock(ctx, counterName, 1000)
		if err != nil {
			return call{Kind: numbers}, err
		}
		return call{Kind: numbers, Runs: []idRun{{block.First, block.Last}}}, nil
	})
}

func loadHTTP(r *rig, addr string) {
	t := r.newTally("http")
	kept, brief := &http.Client{Transport: &http.Transport{}}, &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}
	r.onClose(kept.CloseIdleConnections)
	r.load(t, perSecond(100), overHTTP(kept, snowflakes, addr, 10))
	r.load(t, perSecond(25), overHTTP(kept, numbers, addr, 10))
	r.load(t, perSecond(10), overHTTP(brief, snowflakes, addr, 1))
	r.load(t, perSecond(1), overHTTP(kept, snowflakes, addr, 10_000))
	page := func(calls time.Duration, method string, path func() string, status int) {
		r.load(t, perSecond(calls), unaudited(func(ctx context.Context) error {
			_, err := fetch(ctx, kept, method, "http://"+addr+path(), status)
			return err
		}))
	}
	page(1, http.MethodGet, func() string { return "/" }, http.StatusOK)
	page(10, http.MethodGet, func() string { return "/v1/ids?kind=ulid&count=10" }, http.StatusOK)
	page(10, http.MethodGet, func() string { return "/v1/decode/" + max(t.latest().id, 1).String() }, http.StatusOK)
	page(5, http.MethodGet, func() string { return "/v1/ids?count=none" }, http.StatusBadRequest)
	// A name that is new each time must leave nothing behind.
	page(5, http.MethodPost, func() string { return fmt.Sprintf("/v1/counters/typo%d/ids", time.Now().UnixNano()) }, http.StatusNotFound)
}

func loadRedis(r *rig, addr string) {
	t := r.newTally("redis")
	connect := func() *redis.Client {
		return redis.NewClient(&redis.Options{Addr: addr, MaxRetries: -1, MaxIdleConns: 4, DialTimeout: r.limit, ReadTimeout: r.limit, PoolTimeout: r.limit})
	}
	kept := connect()
	r.onClose(func() { _ = kept.Close() })
	incr := func(ctx context.Context, c *redis.Client, ids []int64) error {
		replies, err := c.Pipelined(ctx, func(p redis.Pipeliner) error {
			for range ids {
				p.Incr(ctx, counterName)
			}
			return nil
		})
		for i, reply := range replies {
			ids[i] = reply.(*redis.IntCmd).Val()
		}
		return err
	}
	keptIncr := func(ctx context.Context, ids []int64) error { return incr(ctx, kept, ids) }
	r.load(t, perSecond(100), batchOf(numbers, 1, keptIncr))
	r.load(t, perSecond(10), batchOf(numbers, 50, keptIncr))
	r.load(t, perSecond(5), batchOf(numbers, 1, func(ctx context.Context, ids []int64) error {
		brief := connect()
		defer brief.Close()
		return incr(ctx, brief, ids)
	}))
	r.load(t, perSecond(50), batchOf(snowflakes, 10, func(ctx context.Context, ids []int64) error {
		got, err := kept.Do(ctx, "FIRN.NEXT", len(ids)).Int64Slice()
		if err == nil && copy(ids, got) != len(ids) {
			err = fmt.Errorf("FIRN.NEXT gave %d of %d IDs", len(got), len(ids))
		}
		return err
	}))
}
