//go:build unix

package clients_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/proxy"
)

var (
	crowd  = load{callers: 64, each: 1}
	series = load{callers: 1, each: 20}
)

func TestKill9(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t), newStore(t)
	a, b := serve(t, store), serve(t, store)
	ds.each("uses both", func(d *driver) {
		d.open(patient, []*server{a, b})
		d.ids(series, "batch", "1")
	})
	time.AfterFunc(200*time.Millisecond, a.Kill)
	ds.each("loses one in mid-call", func(d *driver) {
		d.ids(load{4, 50, 10 * time.Millisecond}, "batch", "10")
		d.ids(load{4, 500, 0}, "next")
	})
	a.Kill()
	b.Kill()
	ds.each("loses both", func(d *driver) {
		d.open(hasty, []*server{a, b})
		d.expect("unavailable", crowd, "next")
		d.open(patient, []*server{a, b})
	})
	a.start(t)
	ds.each("gets one back", func(d *driver) { d.ids(crowd, "next") })
}

func TestSIGSTOP(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t), newStore(t)
	a, b := serve(t, store), serve(t, store)
	ds.each("uses both", func(d *driver) {
		d.open(patient, []*server{a, b})
		d.ids(series, "batch", "1")
	})
	check(t, a.Pause())
	ds.each("waits for a frozen server only once", func(d *driver) {
		results := d.expect("ok", load{1, 30, 100 * time.Millisecond}, "batch", "1")
		// A server has a fifth of the deadline to answer.
		if slow := slices.DeleteFunc(results, func(r result) bool { return r.took < patient/6 }); len(slow) > 1 {
			d.Errorf("these calls waited: %v", slow)
		}
		d.ids(crowd, "next")
	})
	check(t, b.Pause())
	ds.each("fails all callers together", func(d *driver) {
		d.open(hasty, []*server{a, b})
		for _, words := range [][]string{{"next"}, {"batch", "5"}} {
			start := time.Now()
			d.expect("unavailable", crowd, words...)
			if took := time.Since(start); took > hasty+2*slack {
				d.Errorf("%q: the last caller failed after %v", words, took)
			}
		}
	})
}

// outage starts a server with worker 1 and cuts it off from its store, beside a healthy one with worker 2.
func outage(t *testing.T, flags ...string) (cutOff, healthy *server) {
	db := postgres.New(t)
	output(t, firnCommand(t, "namespace", "create", "default", "--store", db.URL()))
	link := proxy.New(t, db.Addr())
	healthy = serve(t, db.URL(), "--worker-range", "2")
	cutOff = serve(t, postgres.URL(link.Addr(), "postgres"), append(flags, "--worker-range", "1", "--ttl", "3s")...)
	link.Cut()
	return cutOff, healthy
}

func TestFence(t *testing.T) {
	t.Parallel()
	ds := startDrivers(t)
	fenced, healthy := outage(t)
	fenced.await(t, "/readyz", "", "fenced")
	ds.each("passes it over", func(d *driver) {
		d.open(patient, []*server{fenced, healthy})
		d.ids(series, "batch", "1")
		d.ids(crowd, "next")
		if d.name != "go" {
			d.open(patient, []*server{balancer(d, fenced, healthy)})
			d.ids(once, "next")
		}
	})
	ds.each("names the cause", func(d *driver) {
		d.open(hasty, []*server{fenced})
		d.expect("fenced", once, "next")
	})
}

func TestCoasting(t *testing.T) {
	t.Parallel()
	ds := startDrivers(t)
	coasting, healthy := outage(t, "--on-outage", "coast")
	coasting.await(t, "/v1/ids", "", `"coasting":true`)
	ds.each("prefers another", func(d *driver) {
		d.open(patient, []*server{coasting, healthy})
		if d.name == "go" { // which does not wait for the other server to connect
			idserver.Eventually(d, "the healthy server is used", func() bool { return worker(d.ids(once, "batch", "1")[0]) == 2 })
		}
		for _, id := range append(d.ids(series, "batch", "1"), d.ids(crowd, "next")...) {
			if worker(id) != 2 {
				d.Fatalf("ID %d is from the coasting server", id)
			}
		}
	})
	healthy.Kill()
	ds.each("takes the second choice", func(d *driver) { d.ids(series, "batch", "1") })
}

func TestWrongIdentity(t *testing.T) {
	t.Parallel()
	ds, store, strayStore := startDrivers(t), newStore(t), newStore(t)
	right, stray := serve(t, store, "--worker-range", "1"), serve(t, strayStore, "--worker-range", "2")
	both, pin := []*server{stray, right}, "identity="+identity(t, store)
	createCounter(t, store, "orders")
	ds.each("pinned", func(d *driver) {
		for range 4 { // each starts at a random server
			d.open(patient, both, pin)
			for _, id := range append(d.ids(once, "next"), d.ids(series, "batch", "1")...) {
				if worker(id) != 1 {
					d.Fatalf("ID %d is from the stray server", id)
				}
			}
			d.ids(series, "next", "orders") // which the stray does not have
		}
		d.open(hasty, []*server{stray}, pin)
		d.expect("identity_mismatch", once, "next")
	})
	ds.each("unpinned", func(d *driver) {
		d.open(patient, both)
		d.run(load{1, 20, 20 * time.Millisecond}, "batch", "1")
		d.expect("identity_mismatch", series, "next")
	})

	createCounter(t, strayStore, "orders")
	regions := pin + "," + strings.ToUpper(identity(t, strayStore))
	ds.each("two regions", func(d *driver) {
		d.open(patient, both, regions)
		d.ids(series, "next", "orders") // the second region would repeat these
		d.open(patient, []*server{stray}, regions)
		d.ids(once, "next")
	})
}

func TestImpostors(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t, overHTTP...), newStore(t)
	servers := []*server{serve(t, store, "--worker-range", "1")}
	ours := identity(t, store)
	for _, body := range []string{`<html>`, `null`, `{"ids":["12`, `{"ids":[12]}`, `{"ids":["-1"]}`, `{"ids":["1","2"]}`, strings.Repeat("[", 2<<20)} {
		servers = append(servers, impostor(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Firn-Namespace-Identity", ours)
			fmt.Fprint(w, body)
		}))
	}
	servers = append(servers,
		impostor(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"ids":["12"]}`) }),
		impostor(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }),
		impostor(t, http.NotFound))
	trickle := impostor(t, func(w http.ResponseWriter, r *http.Request) {
		for i := 0; i < 400 && r.Context().Err() == nil; i++ {
			fmt.Fprint(w, " ")
			w.(http.Flusher).Flush()
			time.Sleep(50 * time.Millisecond)
		}
	})
	ds.each("takes nothing from them", func(d *driver) {
		d.open(4*patient, servers)
		for _, id := range d.ids(series, "batch", "1") {
			if worker(id) != 1 {
				d.Fatalf("ID %d is from an impostor", id)
			}
		}
		d.open(hasty, []*server{trickle})
		d.expect("unavailable", once, "batch", "1")
		d.open(patient, []*server{trickle, servers[0]})
		d.ids(load{callers: 1, each: 2}, "batch", "1")
	})
}

func TestSetBackIsFinal(t *testing.T) {
	t.Parallel()
	ds, store := startDrivers(t, overHTTP...), newStore(t)
	unaware := serve(t, store)
	createCounter(t, store, "orders")
	// The first server that a client asks after its first number has noticed a set-back.
	pair := func(d *driver) []*server {
		var requests atomic.Int32
		answer := func(w http.ResponseWriter, r *http.Request) {
			if requests.Add(1) != 2 {
				proxyTo(unaware).ServeHTTP(w, r)
				return
			}
			w.WriteHeader(http.StatusConflict)
			fmt.Fprint(w, `{"error":{"code":"store_set_back","message":"the counter \"orders\" is \u003c before"}}`)
		}
		return []*server{impostor(d, answer), impostor(d, answer)}
	}
	ds.each("does not ask another server", func(d *driver) {
		d.open(patient, pair(d))
		results := d.run(load{callers: 1, each: 2}, "next", "orders")
		if !slices.ContainsFunc(results, func(r result) bool { return r.code == "store_set_back" && r.text == `the counter "orders" is < before` }) {
			d.Errorf("got %v", results)
		}
		// Here it is a refill that meets the refusal, while the caller pauses.
		d.open(patient, pair(d))
		results = d.run(load{1, 3, 100 * time.Millisecond}, "buffered", "orders")
		if !slices.ContainsFunc(results, func(r result) bool { return r.code == "store_set_back" }) {
			d.Fatalf("no caller heard of it: %v", results)
		}
	})
}
