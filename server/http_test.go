package server_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func TestHTTPIssuesEveryKind(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	for kind, shape := range map[string]string{
		"snowflake": `^[1-9]\d{10,18}$`,
		"uuid7":     `^[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`,
		"uuid4":     `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`,
		"ulid":      `^[0-7][0-9A-HJKMNP-TV-Z]{25}$`,
	} {
		var all []string
		for _, count := range []int{1, 50, 90, 100, 110, 10_000} {
			r := s.Do(t, http.MethodPost, fmt.Sprintf("/v1/ids?kind=%s&count=%d", kind, count), "")
			ids := idsOf(t, r)
			if len(ids) != count || !regexp.MustCompile(shape).MatchString(ids[count-1]) {
				t.Errorf("%d of %s: got %d, the last %q", count, kind, len(ids), ids[len(ids)-1])
			}
			if r.Header.Get("Cache-Control") != "no-store" || r.Header.Get("Content-Length") != strconv.Itoa(len(r.Body)) ||
				(r.Header.Get("Firn-Namespace-Identity") != "") != (kind == "snowflake") {
				t.Errorf("%d of %s: headers %v", count, kind, r.Header)
			}
			all = append(all, ids...)
		}
		if kind != "uuid4" && !slices.IsSorted(all) {
			t.Errorf("%s IDs do not increase", kind)
		}
		slices.Sort(all)
		if n := len(slices.Compact(all)); n != 10_351 || s.Metric(t, `firn_server_ids_total{kind="`+kind+`"}`) != 10_351 {
			t.Errorf("%d distinct IDs of %s, or another number in the metrics", n, kind)
		}
	}
	if got := s.Metric(t, `firn_server_call_duration_seconds_count{call="issue",protocol="http"}`); got != 24 {
		t.Errorf("timed %v calls, want 24", got)
	}
}

func TestHTTPAcceptsCallsAsPeopleWriteThem(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	for query, want := range map[string]int{"": 1, "?": 1, "?count=3&": 3, "?Count=%203+": 3, "?count=010": 10, "?kind=SNOWFLAKE&count=2&_=17": 2} {
		if got := len(idsOf(t, s.Get(t, "/v1/ids"+query))); got != want {
			t.Errorf("%q gave %d IDs, want %d", query, got, want)
		}
	}
	for _, body := range []string{"{}", "{ }\r\n", "null", "\uFEFF{}"} {
		idsOf(t, s.Do(t, http.MethodPost, "/v1/ids", body))
	}
	for accept, text := range map[string]bool{
		"text/plain": true, "Text/Plain; charset=utf-8": true, "text/plain, */*": true, "application/json;q=0.5, text/plain": true,
		"*/*": false, "application/json, text/plain, */*": false, "text/plain;q=0": false, "text/html": false,
	} {
		r := s.Get(t, "/v1/ids?count=2", "Accept: "+accept)
		if regexp.MustCompile(`^\d+\n\d+\n$`).MatchString(r.Body) != text || strings.HasPrefix(r.Header.Get("Content-Type"), "text/plain") != text {
			t.Errorf("Accept: %s gave %s %q", accept, r.Header.Get("Content-Type"), r.Body)
		}
	}
}

func TestHTTPRefusesWrongCalls(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	counts := []string{"0", "-1", "10001", "99999999999999999999999", "1.5", "1e3", "0x10", "ten", "", "%ff", "1,000"}
	for _, count := range counts {
		r := s.Get(t, "/v1/ids?count="+count)
		wantHTTPError(t, r, 400, errcode.BadCount, "from 1 to 10000")
		if !strings.Contains(r.Body, `"limit":10000`) {
			t.Errorf("no limit in %s", r.Body)
		}
	}
	if got := s.Metric(t, `firn_server_errors_total{code="bad_count"}`); got != float64(len(counts)) {
		t.Errorf("counted %v errors, want %d", got, len(counts))
	}
	for _, c := range []struct {
		method, path, body string
		status             int
		code               errcode.Code
		says               string
	}{
		{"GET", "/v1/ids?kind=counter", "", 400, errcode.BadRequest, "snowflake, uuid7, uuid4 or ulid"},
		{"GET", "/v1/ids?count=%zz", "", 400, errcode.BadRequest, "invalid URL escape"},
		{"GET", "/v1/ids?count=1;kind=ulid", "", 400, errcode.BadRequest, "semicolon"},
		{"GET", "/v1/ids?count=1&Count=2", "", 400, errcode.BadRequest, "twice"},
		{"GET", "/v1/ids?n=5", "", 400, errcode.BadRequest, "takes count, kind, namespace"},
		{"GET", "/v1/ids?count=1&count=2", "", 400, errcode.BadRequest, "twice"},
		{"POST", "/v1/ids", `{"count":5}`, 400, errcode.BadRequest, "in the query"},
		{"POST", "/v1/ids", strings.Repeat(" ", 5000), 413, errcode.BodyTooLarge, "4096"},
		{"DELETE", "/v1/ids", "", 405, errcode.MethodNotAllowed, "GET, HEAD, POST"},
		{"GET", "/v1/counters/a/ids", "", 405, errcode.MethodNotAllowed, "POST"},
		{"POST", "/v1/counters/a/ids", "", 404, errcode.UnknownCounter, `"a"`},
		{"POST", "/v1/counters/a%20b/ids", "", 400, errcode.BadRequest, "counter"},
		{"POST", "/v1/counters/../ids", "", 404, errcode.NotFound, "openapi"},
		{"POST", "/v1/counters//blocks", "", 404, errcode.NotFound, "openapi"},
		{"POST", "/v1/counters/%7Ba%7D%2Fb@c/ids", "", 404, errcode.UnknownCounter, `"{a}/b@c"`},
		{"POST", "/v1/counters/a/blocks?size=1000000001", "", 400, errcode.BadCount, "from 1 to 1000000000"},
		{"POST", "/v1/counters/ids", "", 405, errcode.MethodNotAllowed, "GET"},
		{"GET", "//v1/ids", "", 404, errcode.NotFound, "openapi"},
		{"GET", "/v1/decode/nonsense", "", 400, errcode.BadID, ""},
		{"GET", "/v1/decode/", "", 404, errcode.NotFound, "openapi"},
		{"GET", "/v1/decode/1?layout=twitter", "", 400, errcode.BadRequest, "takes namespace"},
	} {
		wantHTTPError(t, s.Do(t, c.method, c.path, c.body), c.status, c.code, c.says)
	}
	if r := s.Get(t, "/v1/ids", "X-Padding: "+strings.Repeat("x", 32<<10)); r.Status != http.StatusRequestHeaderFieldsTooLarge {
		t.Errorf("32 KiB of headers got status %d", r.Status)
	}
	if got := s.Metric(t, "firn_ids_total"); got != 0 {
		t.Errorf("wrong calls used %v IDs", got)
	}
}

func TestHTTPDecodesWithTheServersLayout(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{Generator: firn.Config{Layout: layout(t, "twitter")}})
	for id, want := range map[string]string{
		"1541815603606036480":                  `{"id":"1541815603606036480","kind":"snowflake","time":"2022-06-28T16:07:40.105Z","worker":378,"sequence":0,"layout":"twitter"}`,
		"017F22E2-79B0-7CC3-98C4-DC0C0C07398F": `{"id":"017f22e2-79b0-7cc3-98c4-dc0c0c07398f","kind":"uuid7","time":"2022-02-22T19:22:22.000Z"}`,
		"919108f7-52d1-4320-9bac-f847db4148a8": `{"id":"919108f7-52d1-4320-9bac-f847db4148a8","kind":"uuid4"}`,
	} {
		if got := s.Get(t, "/v1/decode/"+url.PathEscape(" "+id+"\r\n")).Body; got != want+"\n" {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestHTTPCounters(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	s := idserver.StartReady(t, st, server.Config{OnBreak: counter.Stop, BlockSize: 10_000})
	post := func(path string) idserver.Reply { return s.Do(t, http.MethodPost, "/v1/counters/"+path, "") }

	wantHTTPError(t, post("orders/ids"), 404, errcode.UnknownCounter, "orders")
	createCounter(t, st, "orders", 100)
	if got := idsOf(t, post("orders/ids?count=2")); !slices.Equal(got, []string{"100", "101"}) {
		t.Errorf("got %q", got)
	}
	if got := idsOf(t, post("Orders/ids")); !slices.Equal(got, []string{"102"}) {
		t.Errorf("another letter case gave %q", got)
	}
	if r := post("orders/blocks?size=5"); r.Body != `{"first":"10100","last":"10104"}`+"\n" || r.Header.Get("Firn-Namespace-Identity") == "" {
		t.Errorf("got %s with %v", r.Body, r.Header)
	}

	createCounter(t, st, "last", math.MaxInt64-1)
	if r := post("last/blocks"); r.Body != `{"first":"9223372036854775806","last":"9223372036854775807"}`+"\n" {
		t.Errorf("got %s", r.Body)
	}
	wantHTTPError(t, post("last/ids"), 409, errcode.CounterExhausted, "last")

	createCounter(t, st, "old", 1)
	if _, err := counter.Retire(t.Context(), st, "", "old"); err != nil {
		t.Fatal(err)
	}
	wantHTTPError(t, post("old/ids"), 410, errcode.Retired, "old")

	// A loss comes last, since it stops every counter of the namespace.
	st.Delete("default/counters/orders")
	createCounter(t, st, "orders", 100)
	wantHTTPError(t, post("orders/blocks"), 409, errcode.StoreSetBack, "orders")
	wantHTTPError(t, post("orders/ids"), 409, errcode.StoreSetBack, "orders")
	if s.Metric(t, "firn_store_set_backs_total") == 0 {
		t.Error("the counter's set-back is not in the metrics")
	}
}

func TestConnectionsBeyondTheLimitAreClosed(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{MaxConnections: 1})
	open := func() net.Conn { return dialTCP(t, s.RESP) }
	greeted := func(conn net.Conn) bool {
		_, _ = conn.Write([]byte("PING\r\n"))
		n, _ := conn.Read(make([]byte, 1))
		return n == 1
	}
	first := open()
	if !greeted(first) || greeted(open()) || s.Metric(t, `firn_server_refused_connections_total{protocol="resp"}`) != 1 {
		t.Error("want the first connection served and the second refused")
	}
	first.Close()
	idserver.Eventually(t, "there is room again", func() bool { return greeted(open()) })
}

func TestOpenAPIDescribesTheServer(t *testing.T) {
	t.Parallel()
	var routes map[string][]string
	s := idserver.StartReady(t, memstore.New(), server.Config{}, func(s *server.Server) { routes = s.Routes() })
	text := s.Get(t, "/openapi.yaml").Body
	var doc struct {
		Paths      map[string]map[string]json.RawMessage
		Components map[string]map[string]struct{ Properties map[string]json.RawMessage }
	}
	if err := yaml.Unmarshal([]byte(text), &doc); err != nil || text != firnv1.OpenAPI() {
		t.Fatalf("reading the document: %v", err)
	}

	wildcard := regexp.MustCompile(`\{\w+\}`)
	served := map[string][]string{}
	for pattern, methods := range routes {
		served[wildcard.ReplaceAllString(strings.TrimSuffix(pattern, "{$}"), "{}")] = methods
	}
	described := map[string][]string{}
	for path, item := range doc.Paths {
		delete(item, "parameters")
		described[wildcard.ReplaceAllString(path, "{}")] = slices.Sorted(maps.Keys(item))
	}
	if !maps.EqualFunc(described, served, func(a, b []string) bool {
		return strings.ToUpper(strings.Join(a, " ")) == strings.Replace(strings.Join(b, " "), " HEAD", "", 1)
	}) {
		t.Errorf("described %v, served %v", described, routes)
	}
	for _, ref := range regexp.MustCompile(`#/components/(\w+)/(\w+)`).FindAllStringSubmatch(text, -1) {
		if _, ok := doc.Components[ref[1]][ref[2]]; !ok {
			t.Errorf("%s leads nowhere", ref[0])
		}
	}
	for _, code := range errcode.All() {
		if !strings.Contains(text, "- "+string(code)) {
			t.Errorf("the code %s is missing", code)
		}
	}
	var decoded map[string]json.RawMessage
	if err := json.Unmarshal([]byte(s.Get(t, "/v1/decode/1541815603606036480").Body), &decoded); err != nil {
		t.Fatal(err)
	}
	for field := range decoded {
		if doc.Components["schemas"]["Decoded"].Properties[field] == nil {
			t.Errorf("the field %s is missing", field)
		}
	}
}
