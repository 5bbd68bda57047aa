package server_test

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func TestEveryProtocolDrawsOnOneFormattedSeries(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	def := counter.Definition{Start: 1, Strict: true, Format: counter.Format{Pattern: "{scope}/{YY}/{N:3}"}}
	if _, err := counter.Define(t.Context(), st, "", "orders", def); err != nil {
		t.Fatal(err)
	}
	createCounter(t, st, "plain", 1)
	s := idserver.StartReady(t, st, server.Config{})
	post := func(path string) idserver.Reply { return s.Do(t, http.MethodPost, "/v1/counters/"+path, "") }

	r := post("orders/numbers?scope=Acme&date=2025-06-30&count=2")
	if r.Body != `{"numbers":["Acme/25/001","Acme/25/002"]}`+"\n" || r.Header.Get("Firn-Namespace-Identity") == "" {
		t.Errorf("HTTP gave %s with %v", r.Body, r.Header)
	}
	req := &firnv1.IssueNumbersRequest{Counter: "Orders", Scope: "Acme", Date: "2025-01-01"}
	reply, err := stub(t, s).IssueNumbers(t.Context(), req)
	if !slices.Equal(reply.GetNumbers(), []string{"Acme/25/003"}) || !reply.GetStrict() {
		t.Errorf("gRPC gave %v, %v", reply, err)
	}
	got := converse(t, s, "FIRN.NUMBER orders date 2025-12-31 SCOPE Acme", "FIRN.NUMBER orders SCOPE", "INCR orders")
	if !strings.HasPrefix(got, "$11\nAcme/25/004\n") || !strings.Contains(got, "(bad_request)") ||
		!strings.Contains(got, "(counter_formatted)") {
		t.Errorf("the Redis protocol gave %s", got)
	}
	r = post("orders/numbers?date=2025-01-01&scope=" + url.QueryEscape(`a","b`))
	if r.Body != `{"numbers":["a\",\"b/25/001"]}`+"\n" {
		t.Errorf("a scope with quotes gave %s", r.Body)
	}

	wantHTTPError(t, post("orders/numbers"), 400, errcode.BadRequest, "needs a scope")
	wantHTTPError(t, post("orders/numbers?scope=a&date="), 400, errcode.BadRequest, "date is empty")
	wantHTTPError(t, post("orders/numbers?scope=a&date=2025-02-30"), 400, errcode.BadRequest, "YYYY-MM-DD")
	wantHTTPError(t, post("orders/numbers?scope=a&count=1001"), 400, errcode.BadCount, "1000")
	wantHTTPError(t, post("plain/numbers"), 400, errcode.BadRequest, "has no format")
	wantHTTPError(t, post("ordres/numbers"), 404, errcode.UnknownCounter, "ordres")
	wantHTTPError(t, post("orders/ids"), 400, errcode.CounterFormatted, "{scope}/{YY}/{N:3}")
	_, err = stub(t, s).Issue(t.Context(), &firnv1.IssueRequest{Counter: "orders:25:a", Buffered: true})
	wantGRPCError(t, err, "FailedPrecondition", errcode.CounterStrict, "")
}

func TestTheRightOnAFormattedCountersNameCoversItsSeries(t *testing.T) {
	t.Parallel()
	callers := "callers:\n" + entry("shop", `allow: [{namespace: default, actions: [issue, read, admin], counters: [orders]}]`) +
		entry("other", `allow: [{namespace: default, actions: [issue], counters: [refunds]}]`)
	s := start(t, server.Config{CallersFile: newFile(t, callers)})
	post := func(caller, path string) idserver.Reply {
		return s.Do(t, http.MethodPost, "/v1/counters/orders/"+path, "", as(caller))
	}
	const shown = `"format":"{FY}-{N}","zone":"Asia/Tokyo","fiscal_start":4`
	for _, c := range []struct {
		reply idserver.Reply
		want  string
	}{
		{post("shop", "create?format=%7BFY%7D-%7BN%7D&zone=Asia/Tokyo&fiscal_start=4&max_keys=1"), shown},
		{post("shop", "numbers?date=2026-03-31"), `["2025-1"]`},
		{post("other", "numbers?date=2026-03-31"), "forbidden"},
		{post("shop", "numbers?date=2026-04-01"), "family_full"},
		{post("shop", "limit?max_keys=2"), `"keys":1,"max_keys":2`},
		{post("shop", "numbers?date=2026-04-01"), `["2026-1"]`},
		{s.Get(t, "/v1/counters", as("shop")), shown},
	} {
		if !strings.Contains(c.reply.Body, c.want) {
			t.Errorf("got %s, want %s", c.reply.Body, c.want)
		}
	}
}
