//go:build unix

package clients_test

import (
	"net/http/httputil"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/store/storeurl"
)

func Test64Callers(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t), newStore(t)
	servers := []*server{serve(t, store), serve(t, store, "--max-count", "700")}
	ds.each("share a client", func(d *driver) {
		d.open(patient, servers)
		d.ids(load{callers: 64, each: 200}, "next")
		d.ids(crowd, "batch", "3")
		if n := len(d.ids(once, "batch", "25000")); n != 25000 {
			d.Errorf("the batch has %d IDs", n)
		}
		d.value("close")
		d.expect("closed", once, "next")
		d.expect("closed", once, "batch", "1")
	})
}

func TestCounters(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t), newStore(t)
	servers := []*server{serve(t, store), serve(t, store)}
	output(t, firnCommand(t, "counter", "create", "orders", "--start", "9007199254740993", "--store", store))
	ds.each("takes numbers", func(d *driver) {
		d.open(patient, servers)
		d.ids(crowd, "next", "orders")
		d.ids(load{callers: 8, each: 200}, "buffered", "orders")
		d.ids(once, "batch", "100", "orders")
		d.expect("unknown_counter", once, "next", "absent")
		d.expect("bad_argument", once, "next", "../ids")
	})
}

func TestStrictCounter(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t), newStore(t)
	servers := []*server{serve(t, store), serve(t, store)}
	st, err := storeurl.Open(t.Context(), store)
	check(t, err)
	defer st.Close()
	ds.each("leaves no gap", func(d *driver) {
		name, start := "invoices:2026."+d.name, int64(1000*(1+slices.Index(ds.all, d)))
		_, err := counter.Define(d.Context(), st, "default", name, counter.Definition{Start: start, Strict: true})
		check(d, err)
		d.open(4*patient, servers)
		d.expect("counter_strict", load{callers: 4, each: 3}, "buffered", name)
		for i, n := range d.ids(series, "next", name) {
			if n != start+int64(i) {
				d.Fatalf("number %d is %d", i, n)
			}
		}
	})
}

func TestStrictCounterBehindAProxy(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t, overHTTP...), newStore(t)
	s := serve(t, store)
	front := impostor(t, (&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, _ = strings.Cut(s.url, "://")
		r.Out.Header.Del("Firn-Buffered")
	}}).ServeHTTP)
	output(t, firnCommand(t, "counter", "create", "invoices:*", "--strict", "--store", store))
	ds.each("loses one number to a buffer", func(d *driver) {
		name := "invoices:" + d.name
		d.open(4*patient, []*server{front})
		d.expect("counter_strict", load{callers: 1, each: 5}, "buffered", name)
		if got := d.value("next", name); got != "2" {
			d.Errorf("the next number is %s", got)
		}
	})
}

func TestDemand(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t), newStore(t)
	ds.each("is followed down", func(d *driver) {
		s := serve(d, store, "--node", d.name)
		issued := func() int { return s.metric(d, `firn_server_ids_total{kind="snowflake"}`) }
		d.open(patient, []*server{s})
		d.ids(load{callers: 1, each: 20000}, "next")
		const calls = `firn_server_call_duration_seconds_count{call="issue",protocol=`
		if n := s.metric(d, calls+`"http"}`) + s.metric(d, calls+`"grpc"}`); n < 1 || n > 500 {
			d.Errorf("20,000 IDs took %d requests", n)
		}
		d.ids(load{1, 6, 1500 * time.Millisecond}, "next")

		before, start := issued(), time.Now()
		ids := d.ids(load{1, 2, 2 * time.Second}, "next")
		if n := issued() - before; n < 1 || n > 60 {
			d.Errorf("%d IDs were fetched to use 2", n)
		}
		const epochMillis = 1767225600000
		if made := time.UnixMilli(ids[1]>>22 + epochMillis); made.Before(start) {
			d.Errorf("an ID from %v was handed out after %v", made, start.Add(4*time.Second))
		}
	})
}

func TestSlowCallerFindsAnID(t *testing.T) {
	t.Parallel()
	ds, s := startDrivers(t, overHTTP...), serve(t, newStore(t))
	ds.each("is served by the buffer", func(d *driver) {
		link := proxy.New(d, strings.TrimPrefix(s.url, "http://"))
		link.DelayReplies(150 * time.Millisecond)
		d.open(patient, []*server{{url: "http://" + link.Addr()}})
		d.ids(once, "next")
		// A busy machine may make a refill late, but not all of them.
		results := d.expect("ok", load{1, 3, 2 * time.Second}, "next")
		if !slices.ContainsFunc(results, func(r result) bool { return r.took < 150*time.Millisecond }) {
			d.Errorf("each call was a round trip: %v", results)
		}
	})
}

func TestProcessEnds(t *testing.T) {
	t.Parallel()
	ds, s := startDrivers(t, overHTTP...), serve(t, newStore(t))
	ds.each("starts", func(d *driver) {
		d.open(time.Hour, []*server{s})
		d.ids(series, "next")
	})
	check(t, s.Pause())
	ds.each("leaves a refill hanging", func(d *driver) {
		time.Sleep(time.Second)
		d.in.Close()
		select {
		case <-d.process.Done():
			check(d, d.process.Wait())
		case <-time.After(time.Minute):
			d.Error("the client keeps its process alive")
		}
	})
}

func TestFork(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t, "python", "asyncio"), newStore(t)
	s := serve(t, store)
	output(t, firnCommand(t, "counter", "create", "orders", "--store", store))
	ds.each("shares no buffer with its child", func(d *driver) {
		d.open(patient, []*server{s})
		for _, fork := range [][]string{{"fork", "libc", "buffered", "orders"}, {"fork", "os", "buffered", "orders"}, {"fork", "os", "next"}} {
			call := fork[2:]
			d.ids(load{callers: 1, each: 500}, call...)
			d.ids(series, fork...)
			d.ids(series, call...)
		}
	})
}
