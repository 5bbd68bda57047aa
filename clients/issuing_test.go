//go:build unix

package clients_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/store/storeurl"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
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
	createCounter(t, store, "orders", "--start", "9007199254740993")
	const unusual = ":1:{shop}/a@b"
	createCounter(t, store, unusual)
	ds.each("takes numbers", func(d *driver) {
		d.open(patient, servers)
		d.ids(crowd, "next", "orders")
		d.ids(load{callers: 8, each: 200}, "buffered", "orders")
		d.ids(once, "batch", "100", "orders")
		d.expect("unknown_counter", once, "next", "absent")
		d.expect("bad_argument", once, "next", "orders?count=2")
		d.ids(once, "next", unusual)
	})
}

func TestEachCounterPrefersOneServer(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t), newStore(t)
	servers := []*server{serve(t, store), serve(t, store), serve(t, store)}
	// The Go client sorts the servers by their gRPC addresses, and the others by their URLs.
	slices.SortFunc(servers, func(a, b *server) int { return strings.Compare(a.url, b.url) })
	byGRPC := slices.SortedFunc(slices.Values(servers), func(a, b *server) int { return strings.Compare(a.grpc, b.grpc) })
	createCounter(t, store, "orders")
	const place = 2 // the first four bytes of the SHA-256 of "orders", modulo 3

	const issued = `firn_server_ids_total{kind="counter"}`
	reaches := func(d *driver, s *server) bool {
		before := s.metric(d, issued)
		d.ids(series, "next", "Orders")
		return s.metric(d, issued)-before == series.each
	}
	for i := range ds.all {
		drivers{t, ds.all[i : i+1]}.each("finds it in any list", func(d *driver) {
			d.open(4*patient, []*server{servers[i%3], servers[(i+2)%3], servers[(i+1)%3]})
			if d.name == "go" { // which does not wait for all its servers to connect
				idserver.Eventually(d, "calls reach it", func() bool { return reaches(d, byGRPC[place]) })
			} else if !reaches(d, servers[place]) {
				d.Error("calls went to another server")
			}
		})
	}

	preferred := servers[place]
	preferred.Kill()
	ds.each("goes on without it", func(d *driver) { d.ids(series, "next", "orders") })
	preferred.start(t)
	for i := range ds.all[1:] {
		drivers{t, ds.all[i+1 : i+2]}.each("returns to it", func(d *driver) {
			idserver.Eventually(d, "calls reach it again", func() bool { return reaches(d, preferred) })
		})
	}
}

func TestUUIDsAndULIDs(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t, overHTTP...), newStore(t)
	s := serve(t, store, "--max-count", "30")
	// Google's front ends refuse a POST that does not give its length.
	front := impostor(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Content-Length") != "0" {
			w.WriteHeader(http.StatusLengthRequired)
			return
		}
		proxyTo(s).ServeHTTP(w, r)
	})
	ds.each("fetches them", func(d *driver) {
		d.open(patient, []*server{front}, "identity="+identity(d, store))
		d.ids(once, "next")
		for _, kind := range []string{"uuid7", "ulid"} {
			texts := strings.Fields(d.value(kind) + " " + d.value(kind, "70"))
			if !slices.IsSorted(texts) || len(slices.Compact(texts)) != 71 {
				d.Errorf("%s: %v", kind, texts)
			}
		}
		if id, err := uuid.Parse(d.value("uuid7")); err != nil || id.Version() != 7 {
			d.Errorf("got %v, %v", id, err)
		}
		_, err := ulid.Parse(d.value("ulid"))
		check(d, err)
	})
}

func TestNextSync(t *testing.T) {
	t.Parallel()
	ds, s := startDrivers(t, "typescript"), serve(t, newStore(t), "--max-count", "300")
	ds.each("takes what was warmed", func(d *driver) {
		d.open(patient, []*server{s})
		if r := d.expect("buffer_empty", once, "sync", "1")[0]; !strings.Contains(r.text, "warm(") {
			d.Errorf("the error gives no advice: %s", r.text)
		}
		d.expect("bad_argument", once, "warm", "10001")
		for range 3 {
			d.value("warm", "1000")
			d.ids(once, "sync", "1000")
		}
		d.value("warm", "1000")
	})
	s.Kill()
	ds.each("keeps it past its age while no server answers", func(d *driver) {
		d.ids(load{1, 1, 1500 * time.Millisecond}, "sync", "1000")
		idserver.Eventually(d, "a refill has failed, and the error names the server", func() bool {
			return strings.Contains(d.expect("buffer_empty", once, "sync", "100000")[0].text, s.url)
		})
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
	front := impostor(t, func(w http.ResponseWriter, r *http.Request) {
		r.Header.Del("Firn-Buffered")
		proxyTo(s).ServeHTTP(w, r)
	})
	createCounter(t, store, "invoices:*", "--strict")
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
	createCounter(t, store, "orders")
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
