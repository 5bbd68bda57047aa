//go:build unix

package server_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/idserver"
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
	want(b.eval(`performance.getEntriesByType("resource").length == 0`), "true")

	b.submit("#id", " "+id+" ")
	want(b.text("#decoded"), fmt.Sprint("Worker ", s.Worker(t), " Sequence"))
	want(b.text("#decoded"), "Issued by firn-0")
	b.screenshot("ready")
	b.submit("#id", "01ARZ3NDEKTSV4RRFFQ69G5FAV")
	want(b.text("#decoded"), "Kind ulid Time 2016-07-30T23:54:10.259Z")

	s.StepBack(t, &clock, time.Hour)
	b.call("Emulation.setDeviceMetricsOverride", object{"width": 390, "height": 800, "deviceScaleFactor": 1, "mobile": false})
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": "dark"}}})
	b.submit("#id", `">`+markup)
	want(b.text("#state"), "Cannot issue IDs clock_behind")
	want(b.eval(`document.querySelector("#id").value`), `">`+markup)
	want(b.eval(`document.querySelector("#decoded").className`), "problem")
	want(b.eval(`document.querySelectorAll("img, b, script").length == 0`), "true")
	want(b.eval(`document.documentElement.scrollWidth <= innerWidth`), "true")
	b.screenshot("unready-narrow-dark")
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
