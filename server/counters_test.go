package server_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

var billing = "callers:\n" +
	entry("boss", `allow: [{namespace: default, actions: [admin, read], counters: [orders, "inv:*"]}]`) +
	entry("till", `allow: [{namespace: default, actions: [issue, read], counters: ["*"]}], keys_per_day: 2`) +
	entry("other", `allow: [{namespace: default, actions: [issue], counters: ["*"]}]`)

func define(t *testing.T, st store.Store, name string, def counter.Definition) {
	t.Helper()
	if _, err := counter.Define(t.Context(), st, "", name, def); err != nil {
		t.Fatal(err)
	}
}

func TestAStrictCounterGivesTheVeryNextNumbersEverywhere(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	define(t, st, "inv:*", counter.Definition{Start: 1, Strict: true})
	cfg := server.Config{CounterReserve: time.Hour, LeafRoutes: true}
	a, b := idserver.StartReady(t, st, cfg), idserver.StartReady(t, st, cfg)
	c, err := client.New([]string{b.GRPC}, client.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	buffered, err := c.Counter("inv:2026.12", counter.Config{})
	if err != nil {
		t.Fatal(err)
	}
	defer buffered.Close()
	if _, err := buffered.Next(t.Context()); !errors.Is(err, counter.ErrInvalid) || !strings.Contains(err.Error(), "is strict") {
		t.Errorf("a buffered counter got %v", err)
	}

	for _, route := range []string{"ids", "blocks"} {
		wantHTTPError(t, a.Do(t, "POST", "/v1/counters/inv:2026.12/"+route, "", "Firn-Buffered: true"), 409, errcode.CounterStrict, "is strict")
	}

	first := a.Do(t, "POST", "/v1/counters/inv:2026.12/ids?count=2", "")
	got := fmt.Sprint(idsOf(t, first), converse(t, b, "INCR inv:2026.12", "INCRBY inv:2026.12 3"), a.Do(t, "POST", "/v1/counters/inv:2026.12/blocks", "").Body)
	block, blockErr := c.LeaseBlock(t.Context(), "inv:2026.12", 1)
	last := make([]int64, 1)
	fillErr := c.FillCounter(t.Context(), "inv:2026.12", last)
	got += fmt.Sprint(block, blockErr, last, fillErr) + a.Get(t, "/api/segment/get/inv:2026.12").Body
	if want := "[1 2]:3\n:6\n" + `{"first":"7","last":"7"}` + "\n{8 8} <nil> [9] <nil>10"; got != want || first.Header.Get("Firn-Strict") != "true" {
		t.Errorf("got %q, want %q; headers %v", got, want, first.Header)
	}
}

func TestACallerStartsOnlySoManyKeys(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	define(t, st, "inv:*", counter.Definition{Start: 1, MaxKeys: 3})
	// A reserve leases as soon as a counter opens.
	s := idserver.StartReady(t, st, server.Config{CallersFile: newFile(t, billing), CounterReserve: time.Minute})
	take := func(caller, key string) idserver.Reply {
		return s.Do(t, "POST", "/v1/counters/inv:"+key+"/ids", "", as(caller))
	}
	for _, key := range []string{"a", "b", "a"} {
		idsOf(t, take("till", key))
	}
	for i := range 30 {
		if r := take("till", fmt.Sprint(i)); r.Status != 429 || !strings.Contains(r.Body, "keys_per_day of 2") || r.Header.Get("Retry-After") == "" {
			t.Fatalf("a third key got %+v", r)
		}
	}
	idsOf(t, take("other", "c"))
	idsOf(t, take("till", "c"))
	wantHTTPError(t, take("other", "d"), 409, errcode.FamilyFull, "all of its 3 keys")
}

// sharedStore answers as a database server does.
type sharedStore struct{ store.Store }

func (s sharedStore) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	reply, err := s.Store.Get(ctx, req)
	reply.Local = false
	return reply, err
}

func TestManagingCountersOverHTTP(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	createCounter(t, st, "secret", 1)
	cfg := server.Config{CallersFile: newFile(t, billing), TokenFile: newFile(t, idserver.Token)}
	s := idserver.StartReady(t, sharedStore{st}, cfg)
	for _, c := range []struct {
		caller, request string
		status          int
		want            string
	}{
		{"boss", "POST /orders/create", 409, `"no_witness"`},
		{"boss", "POST /orders/create?trust_store=false", 409, "set trust_store"},
		{"boss", "POST /Orders/create?start=100&strict=true&trust_store=true", 200,
			`{"name":"orders","next":"100","strict":true}`},
		{"boss", "POST /orders/create", 409, `"counter_exists"`},
		{"boss", "POST /inv:*/create?max_keys=5&trust_store=true", 200, `{"name":"inv:*","next":"1","keys":0,"max_keys":5}`},
		{"boss", "POST /inv:a/create?max_keys=5", 400, "only a family"},
		{"boss", "POST /inv:a/create?strict=maybe", 400, "true or false"},
		{"boss", "POST /orders/raise", 400, "next must be"},
		{"boss", "POST /orders/raise?next=5", 409, `"counter_lowered"`},
		{"boss", "POST /orders/raise?next=500", 200, `"next":"500"`},
		{"boss", "POST /orders/retire", 200, `"retired":true`},
		{"till", "POST /orders/ids", 410, `"retired"`},
		{"boss", "POST /orders/revive", 200, `"strict":true}`},
		{"till", "POST /orders/ids", 200, `["500"]`},
		{"till", "GET /orders", 200, `"next":"501"`},
		{"till", "GET /typo", 404, `"unknown_counter"`},
		{"till", "GET ?after=orders", 200, `{"counters":[{"name":"inv:*","next":"1","keys":0,"max_keys":5},{"name":"secret","next":"1"}]}`},
		{"boss", "GET ", 200, `"max_keys":5},{"name":"orders","next":"501","strict":true}]}`},
		{"boss", "GET /secret", 403, "lacks the right read on counter"},
		{"boss", "POST /secret/retire", 403, "lacks the right admin on counter"},
		{"till", "POST /orders/retire", 403, "lacks the right admin"},
		{"other", "GET ", 403, "lacks the right read"},
		{"", "POST /new/create", 403, "callers file"},
	} {
		var headers []string
		if c.caller != "" {
			headers = append(headers, as(c.caller))
		}
		method, path, _ := strings.Cut(c.request, " ")
		if r := s.Do(t, method, "/v1/counters"+path, "", headers...); r.Status != c.status || !strings.Contains(r.Body, c.want) {
			t.Errorf("%s by %q: got %d %s; want %d %s", c.request, c.caller, r.Status, r.Body, c.status, c.want)
		}
	}
	wantHTTPError(t, s.Do(t, "POST", "/v1/counters/orders/retire", "", as("boss"), "Sec-Fetch-Site: cross-site"), 403, errcode.Forbidden, "another site")
	wantText(t, s.Log.String(), "event=counter_created caller=boss", "counter=orders next=500", "event=counter_retired", "event=counter_revived", "attempt=counter_raised")
	if page := s.Get(t, "/", as("boss")).Body; !strings.Contains(page, "family with 0 of 5 keys") || strings.Contains(page, "secret") {
		t.Errorf("the page shows the wrong counters:\n%s", page)
	}
}

func TestAnOpenServerRefusesChanges(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	_, err := firnv1.NewAdminServiceClient(dial(t, s, nil)).CreateCounter(t.Context(), &firnv1.CreateCounterRequest{Name: "orders"})
	wantGRPCError(t, err, "PermissionDenied", errcode.Forbidden, "callers file")
}

func TestCountersAreListedInPages(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	for i := range 1001 {
		createCounter(t, st, fmt.Sprintf("c%04d", i), 1)
	}
	admin := firnv1.NewAdminServiceClient(dial(t, idserver.StartReady(t, st, server.Config{CallersFile: newFile(t, billing)}), nil))
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+tokenOf("till"))
	first, err := admin.ListCounters(ctx, &firnv1.ListCountersRequest{})
	second, secondErr := admin.ListCounters(ctx, &firnv1.ListCountersRequest{After: first.GetNextAfter()})
	if len(first.GetCounters()) != 1000 || len(second.GetCounters()) != 1 || second.Counters[0].Name != "c1000" || second.NextAfter != "" {
		t.Errorf("got %d counters, %v, then %v, %v", len(first.GetCounters()), err, second, secondErr)
	}
}

func TestEachIDIsDecodedByItsEra(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	take := func(s *idserver.Server) string { return idsOf(t, s.Get(t, "/v1/ids"))[0] }
	old := idserver.StartReady(t, st, server.Config{Generator: firn.Config{Node: "old", Layout: layout(t, "js53")}})
	before := take(old)
	old.Drain()
	if err := old.Wait(); err != nil {
		t.Fatal(err)
	}
	ns, err := firn.SetLayout(t.Context(), st, firn.LayoutChange{Layout: layout(t, "default")})
	if err != nil {
		t.Fatal(err)
	}
	s := idserver.StartReady(t, st, server.Config{Generator: firn.Config{Node: "new"}})
	for id, want := range map[string][2]string{before: {"js53", "old"}, take(s): {"default", "new"}} {
		fields := fmt.Sprintf(`"layout":%q,"node":%q}`, want[0], want[1])
		wantText(t, s.Get(t, "/v1/decode/"+id).Body, fields)
		wantText(t, converse(t, s, "FIRN.DECODE "+id), fields)
		wantText(t, s.Get(t, "/?id="+id).Body, "<dd>"+want[0]+"</dd>", "Issued by</dt><dd><bdi>"+want[1], "<h2>Eras")
		if reply, err := stub(t, s).Decode(t.Context(), &firnv1.DecodeRequest{Id: id}); reply.GetLayout() != want[0] || reply.GetNode() != want[1] {
			t.Errorf("gRPC gave %v, %v; want %v", reply, err, want)
		}
	}
	described := s.Get(t, "/v1/layout?namespace=Default")
	wantText(t, described.Body, fmt.Sprintf(`"eras":[{"floor":"0","layout":%q,"start":"20`, layout(t, "js53")), fmt.Sprintf(`{"floor":"%d","layout":%q,`, ns.Eras[1].Floor, ns.Layout))
	wantText(t, s.Get(t, "/v1/decode/507f1f77bcf86cd799439011").Body, `"kind":"objectid"`)
	wantText(t, s.Get(t, "/v1/workers").Body, `"state":"held","node":"new"`, `"reservations":[]`)
	if described.Status != http.StatusOK || described.Header.Get("Firn-Namespace") != "default" || s.Metric(t, "firn_eras") != 2 {
		t.Errorf("got %+v", described)
	}
}

func TestGRPCProbesPassAtTheLimitOfConnections(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{MaxConnections: 1})
	if _, err := stub(t, s).Issue(t.Context(), &firnv1.IssueRequest{}); err != nil {
		t.Fatal(err)
	}
	if !serving(t, dial(t, s, nil), "liveness") {
		t.Error("a full server is taken for a dead one")
	}
	_, err := stub(t, s).Issue(t.Context(), &firnv1.IssueRequest{})
	wantGRPCError(t, err, "Unavailable", errcode.Overloaded, "connections")
	if s.Metric(t, `firn_server_refused_connections_total{protocol="grpc"}`) < 2 {
		t.Error("the connections beyond the limit were not counted")
	}
}

// muteStore lands the writes of counters but, once it is mute, acknowledges none.
type muteStore struct {
	store.Store
	mute   atomic.Bool
	landed chan struct{}
}

func (m *muteStore) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	result, err := m.Store.Swap(ctx, req)
	if !m.mute.Load() || !strings.Contains(req.Key, "/counters/") {
		return result, err
	}
	select {
	case m.landed <- struct{}{}:
	default:
	}
	<-ctx.Done()
	return store.SwapResult{}, ctx.Err()
}

func TestNumbersThatACallerDoesNotWaitForAreChargedAndLogged(t *testing.T) {
	t.Parallel()
	for name, strict := range map[string]bool{"a block": false, "a strict counter's IDs": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			st := &muteStore{Store: memstore.New(), landed: make(chan struct{}, 1)}
			define(t, st, "orders", counter.Definition{Start: 1, Strict: strict})
			s := idserver.StartReady(t, st, server.Config{CallersFile: newFile(t, company)})
			st.mute.Store(true)
			ctx, cancel := context.WithCancel(asGRPC(t, "slow"))
			defer cancel()
			go func() {
				select {
				case <-st.landed:
					cancel()
				case <-ctx.Done():
				}
			}()
			var err error
			if strict {
				_, err = stub(t, s).Issue(ctx, &firnv1.IssueRequest{Counter: "orders", Count: 5000})
			} else {
				_, err = stub(t, s).LeaseBlock(ctx, &firnv1.LeaseBlockRequest{Counter: "orders", Size: 5000})
			}
			if err == nil {
				t.Fatal("the call succeeded")
			}
			s.AwaitLog(t, "event=block_failed caller=slow")
			wantText(t, s.Log.String(), "counter=orders size=5000")
			wantText(t, s.Get(t, "/v1/ids", as("slow")).Body, string(errcode.RateLimited))
		})
	}
}
