//go:build unix

package server_test

import (
	"encoding/base64"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

func openGenerator(t *testing.T, st store.Store, node string, worker int) *firn.Generator {
	t.Helper()
	gen, err := firn.Open(t.Context(), st, firn.Config{Node: node, WorkerRange: firn.Workers(worker, worker), TTL: time.Hour, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { gen.Close() })
	return gen
}

// rewrite writes a worker's record without a lease, as a crash leaves it.
func rewrite(t *testing.T, st store.Store, worker int, value []byte) {
	t.Helper()
	key := fmt.Sprint("default/workers/", worker)
	got, err := st.Get(t.Context(), store.GetRequest{Key: key})
	if value == nil {
		value = got.Entry.Value
	}
	if err == nil {
		_, err = st.Swap(t.Context(), store.SwapRequest{Key: key, Version: got.Entry.Version, Value: value})
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestStatusPageInABrowser(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x onerror="document.title=1"> & </title><b>`
	b := newBrowser(t)
	st := memstore.New()
	for i := range 6 {
		openGenerator(t, st, fmt.Sprint("payments-7d9f-", i), 3+i*i*29)
	}
	openGenerator(t, st, markup, 70)
	openGenerator(t, st, "left-cleanly", 200).Close()
	openGenerator(t, st, "crashed", 300)
	rewrite(t, st, 300, nil)
	rewrite(t, st, 1000, []byte("damaged"))
	var clock idserver.Clock
	s := idserver.StartReady(t, st, server.Config{Generator: firn.Config{Node: "firn-0", WorkerRange: firn.Workers(17, 900), Now: clock.Now}})
	id := idsOf(t, s.Get(t, "/v1/ids"))[0]
	want := func(got, want string) {
		t.Helper()
		if !strings.Contains(got, want) {
			t.Errorf("the page has %q, want %q", got, want)
		}
	}

	b.call("Emulation.setDeviceMetricsOverride", object{"width": 1100, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.open(s.URL)
	want(b.text("#state"), "Issuing IDs")
	want(b.text(".legend"), "1 held by this server 7 held by others 1 cooling down 1 unreadable 1,014 free")
	want(b.text("table"), "300 cooling down crashed")
	want(b.text("table"), "70 held "+markup)
	want(b.eval(`document.querySelector("rect.held[x='6'][y='1']").textContent`), "Worker 70: held ("+markup+")")
	want(b.eval(`getComputedStyle(document.querySelector("rect.mine")).fill`), "rgb(18, 122, 75)") // the policy admits the style sheet
	want(b.eval(`[...document.querySelectorAll("rect.barred")].reduce((n, r) => n + r.width.baseVal.value * r.height.baseVal.value, 0) == 17 + 123`), "true")
	want(b.eval(`performance.getEntriesByType("resource").filter(r => r.initiatorType != "fetch").length == 0`), "true")

	b.submit("#id", " "+id+" ")
	want(b.text("#decoded"), fmt.Sprint("Worker ", s.Worker(t), " Sequence"))
	want(b.text("#decoded"), "Issued by firn-0")
	b.screenshot("ready")
	b.submit("#id", "01ARZ3NDEKTSV4RRFFQ69G5FAV")
	want(b.text("#decoded"), "Kind ulid Time 2016-07-30T23:54:10.259Z")

	b.submit("#id", "GET /orders/"+id+"?trace=919108f7-52d1-4320-9bac-f847db4148a8 200")
	want(b.text("#decoded"), "Issued by firn-0 ID 919108f7-52d1-4320-9bac-f847db4148a8 Kind uuid4 Time This kind of ID holds none.")

	s.StepBack(t, &clock, time.Hour)
	b.call("Emulation.setDeviceMetricsOverride", object{"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": "dark"}}})
	b.submit("#id", `">`+markup)
	want(b.text("#state"), "Cannot issue IDs clock_behind")
	want(b.eval(`document.querySelector("#id").value`), `">`+markup)
	want(b.eval(`document.querySelector("#decoded p").className`), "problem")
	want(b.eval(`document.querySelectorAll("img, #decode b, #workers b").length == 0 && document.scripts.length == 1`), "true")
	want(b.eval(`document.documentElement.scrollWidth <= innerWidth`), "true")
	b.screenshot("unready-narrow-dark")
}

func TestStatusPageFollowsAnOutageOnAPhone(t *testing.T) {
	t.Parallel()
	b := newBrowser(t)
	witness := &failingStore{Store: memstore.New()}
	st := firn.WithWitness(memstore.New(), witness)
	for i := range 300 {
		createCounter(t, st, fmt.Sprint("c", i), 1)
	}
	createCounter(t, st, "warehouse-orders", 1<<62)
	s := idserver.StartReady(t, st, server.Config{
		Generator: firn.Config{TTL: 2 * time.Second, OnOutage: firn.Coast}, Counters: []string{"warehouse-orders"},
	})
	await := func(selector, text string) {
		t.Helper()
		idserver.Eventually(t, selector+" has "+text, func() bool { return strings.Contains(b.text(selector), text) })
	}
	b.call("Emulation.setDeviceMetricsOverride", object{"width": 390, "height": 700, "deviceScaleFactor": 1, "mobile": false})
	b.open(s.URL)
	await("#total", "Showing 200 of 301")
	wantText(t, b.text("#counters tbody tr"), "warehouse-orders 4611686018427")
	b.submit("#filter", "C29")
	await("#total", "Showing 11 of 11")
	b.submit("#id", idsOf(t, s.Get(t, "/v1/ids"))[0])
	for _, claim := range []string{
		`document.querySelector("#decoded").getBoundingClientRect().bottom <= innerHeight`,
		`[...document.querySelectorAll("td")].every(td => td.getBoundingClientRect().right <= innerWidth)`,
		`document.querySelector("td.name").offsetWidth > 300`,
	} {
		if b.eval(claim) != "true" {
			t.Errorf("false: %s", claim)
		}
	}

	// From here on the page is never loaded again.
	witness.down.Store(true)
	await("#state", "restart nothing")
	wantText(t, b.text("#state"), "Without the store")
	b.screenshot("outage-narrow")
	if title := b.eval("document.title"); strings.HasPrefix(title, "Issuing IDs") {
		t.Errorf("the tab says %q", title)
	}
	witness.down.Store(false)
	await("#state", "Issuing IDs If the store stopped")
	s.Drain()
	idserver.Eventually(t, "the page says that it is stale", func() bool { return b.eval(`stale.hidden`) == "false" })
}

func TestStatusPageForATeam(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	createNamespace(t, st, "default", "default")
	createNamespace(t, st, "payments", "twitter")
	s := idserver.StartReady(t, st, server.Config{CallersFile: newFile(t, company)})
	browse := func(caller, path string) idserver.Reply {
		password := base64.StdEncoding.EncodeToString([]byte(":" + tokenOf(caller)))
		return s.Get(t, path, "Authorization: Basic "+password, "Accept: text/html,*/*")
	}
	page := browse("auditor", "/?id=1541815603606036480").Body
	wantText(t, page, "Not in use on this server", "twitter, with a tick", "2022-06-28", "</html>")
	if strings.Contains(page, `href="metrics"`) || browse("auditor", "/openapi.yaml").Status != 200 || browse("ops", "/metrics").Status != 200 {
		t.Error("the page links to what its reader cannot open")
	}
	wantText(t, browse("auditor", "/?namespace=default").Body, "lacks the right read", `<a href="./?namespace=payments">`)
	wantText(t, browse("stranger", "/").Body, "<!doctype html>", "token as the password")

	s.Get(t, "/v1/layout?namespace=payments", as("auditor"))
	ns, err := firn.Inspect(t.Context(), st, "payments")
	if err != nil || slices.ContainsFunc(ns.Workers, func(w firn.Worker) bool { return w.Held }) {
		t.Errorf("looking at a namespace left it with the workers %v, %v", ns.Workers, err)
	}
}

func TestStatusPageIsRedUntilRecovery(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	s := idserver.StartReady(t, st, server.Config{Generator: firn.Config{TTL: time.Second, OnOutage: firn.Coast}})
	st.Delete(fmt.Sprint("default/workers/", s.Worker(t)))
	s.AwaitLog(t, "event=break")
	idserver.Eventually(t, "the server has its lease again", func() bool {
		return s.Metric(t, "firn_ready") == 1 && s.Metric(t, "firn_coasting") == 0
	})
	wantText(t, s.Get(t, "/").Body, "<title>The store may have lost writes", "firn recover --dry-run --namespace default")
	wantText(t, s.Get(t, "/metrics").Body, `finding="awaits_recovery",firn_namespace="default",level="bad"} 1`)
	recoverNamespace(t, st, firn.Recovery{Guess: true})
	idserver.Eventually(t, "the page is green", func() bool { return strings.Contains(s.Get(t, "/").Body, "<title>Issuing IDs") })
}

func TestIdleCountersLoseTheirErrorsWithTheCause(t *testing.T) {
	need.Long(t)
	t.Parallel()
	records := memstore.New()
	st := &failingStore{Store: records}
	createCounter(t, st, "orders", 1)
	define(t, st, "invoices", counter.Definition{Start: 1, Strict: true})
	s := idserver.StartReady(t, st, server.Config{Counters: []string{"orders"}})
	take := func(name string) idserver.Reply { return s.Do(t, "POST", "/v1/counters/"+name+"/ids", "") }
	isGreen := func() bool { return strings.Contains(s.Get(t, "/").Body, "<title>Issuing IDs") }
	idsOf(t, take("invoices"))

	// The store goes back to before both counters' numbers.
	for _, name := range []string{"orders", "invoices"} {
		records.Delete("default/counters/" + name)
	}
	wantHTTPError(t, take("invoices"), 409, errcode.StoreSetBack, "")
	wantHTTPError(t, s.Do(t, "POST", "/v1/counters/orders/blocks", ""), 409, errcode.StoreSetBack, "")
	recoverNamespace(t, st, firn.Recovery{HighestCounters: map[string]int64{"orders": 10, "invoices": 1}})
	idserver.Eventually(t, "the page is green after the recovery", isGreen)
	idserver.Eventually(t, "the warm counter is refilled", func() bool {
		return s.Metric(t, `firn_counters_reserve_ids{counter="orders"}`) > 0
	})
	if got := idsOf(t, take("invoices"))[0]; got != "2" {
		t.Errorf("the checks left the strict counter at %s", got)
	}

	st.down.Store(true)
	wantHTTPError(t, take("invoices"), 503, errcode.StoreUnavailable, "")
	st.down.Store(false)
	idserver.Eventually(t, "the page is green after the outage", isGreen)
}

func TestStatusPageSuitsEveryLayout(t *testing.T) {
	t.Parallel()
	for spec, want := range map[string]string{
		"mastodon":                             "has one worker",
		"sonyflake":                            "65,536 workers, 512 to a row",
		"time=32,worker=30,sequence=1,tick=1s": "1,073,741,824 workers",
	} {
		page := start(t, server.Config{Generator: firn.Config{Layout: layout(t, spec)}}).Get(t, "/").Body
		if !strings.Contains(page, want) || !strings.Contains(page, "</html>") || len(page) > 20_000 {
			t.Errorf("%s: want a small page with %q, got\n%.20000s", spec, want, page)
		}
	}
}
