package server_test

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

func TestWarmCountersKeepTheServerReadyWhileTheyLast(t *testing.T) {
	t.Parallel()
	st := &failingStore{Store: memstore.New()}
	st.down.Store(true)
	s := idserver.Start(t, st, server.Config{Generator: firn.Config{TTL: time.Second}, Counters: []string{" Orders", "old"}, BlockSize: 50})
	s.AwaitLog(t, "cannot claim a worker yet")
	st.down.Store(false)
	createCounter(t, st, "old", 1)
	if _, err := counter.Retire(t.Context(), st, "", "old"); err != nil {
		t.Fatal(err)
	}
	s.AwaitLog(t, `still trying" counter=orders`)
	wantHTTPError(t, s.Get(t, "/readyz"), 503, errcode.Starting, `counter "orders" has no first block`)
	createCounter(t, st, "orders", 1)
	s.AwaitLog(t, "msg=ready")

	st.down.Store(true)
	idserver.Eventually(t, "the generator is fenced", func() bool { return s.Get(t, "/v1/ids").Status == 503 })
	if got := idsOf(t, s.Do(t, "POST", "/v1/counters/orders/ids?count=49", "")); got[48] != "49" || s.Get(t, "/readyz").Status != 200 {
		t.Errorf("got %v; want 1 to 49 from a ready server", got)
	}
	wantText(t, s.Get(t, "/").Body, "Issuing only from counters")
	if left := s.Metric(t, `firn_counters_reserve_ids{counter="orders"}`); left != 1 {
		t.Errorf("the metrics have %v IDs in hand", left)
	}
	idsOf(t, s.Do(t, "POST", "/v1/counters/orders/ids", ""))
	wantHTTPError(t, s.Get(t, "/readyz"), 503, errcode.Fenced, "")
}

func TestCounterSettingsAreChecked(t *testing.T) {
	for says, cfg := range map[string]server.Config{
		"is a family":        {Counters: []string{"invoices:*"}},
		"the limit is 1000":  {Counters: make([]string, 1001)},
		"above MaxBlockSize": {BlockSize: 10, MaxBlockSize: 5},
		"Reserve is from":    {CounterReserve: time.Millisecond},
	} {
		if _, err := server.New(memstore.New(), cfg); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v; want %q", err, says)
		}
	}
}

func TestServingWithAWitness(t *testing.T) {
	t.Parallel()
	witness := &failingStore{Store: memstore.New()}
	st := firn.WithWitness(memstore.New(), witness)
	createCounter(t, st, "orders", 7)
	s := idserver.StartReady(t, st, server.Config{Counters: []string{"orders"}, CounterReserve: time.Minute})
	for range 30 { // enough to be answered from a listing
		wantHTTPError(t, s.Do(t, "POST", "/v1/counters/typo/ids", ""), 404, errcode.UnknownCounter, "typo")
	}
	witness.down.Store(true)
	if got := idsOf(t, s.Do(t, "POST", "/v1/counters/orders/ids", "")); got[0] != "7" || s.Metric(t, "firn_witness_in_use") != 1 {
		t.Errorf("got %v; want 7, with a witness", got)
	}
	witness.down.Store(false)
}

func TestOtherNamespacesMayTakeLanesIfTheirLayoutAllows(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	createNamespace(t, st, "default", "default")
	createNamespace(t, st, "slow", "time=41,worker=10,sequence=2")
	createNamespace(t, st, "sony", "sonyflake")
	s := idserver.StartReady(t, st, server.Config{CallersFile: newFile(t, company), Generator: firn.Config{MaxLanes: 4}})
	idsOf(t, s.Get(t, "/v1/ids?namespace=sony", as("ops")))
	idserver.Eventually(t, "a saturated namespace takes another lane", func() bool {
		idsOf(t, s.Get(t, "/v1/ids?namespace=slow&count=4000", as("ops")))
		return strings.Count(s.Get(t, "/v1/workers?namespace=slow", as("ops")).Body, `"held"`) > 1
	})
}

func TestAWarmCounterIsRefilledAfterABreak(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	createCounter(t, st, "orders", 1)
	s := idserver.StartReady(t, st, server.Config{Generator: firn.Config{TTL: time.Second}, Counters: []string{"orders"}})
	target := admin.Target{Host: host.NewSystem(), Store: st, Namespace: "default", Logger: slog.New(slog.DiscardHandler)}
	if _, err := target.Recover(t.Context(), admin.Recovery{Guess: true}); err != nil {
		t.Fatal(err)
	}
	idserver.Eventually(t, "it has a second block, though nobody calls", func() bool {
		return s.Metric(t, `firn_counters_leases_total{counter="orders"}`) > 1 && s.Metric(t, `firn_counters_reserve_ids{counter="orders"}`) > 0
	})
	wantText(t, s.Get(t, "/").Body, "an operator began a recovery")
}

func TestAServerWithoutTheRequiredWitnessStops(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	both := firn.WithWitness(st, memstore.New())
	createNamespace(t, both, "default", "default")
	createNamespace(t, st, "plain", "default")
	target := admin.Target{Host: host.NewSystem(), Store: both, Namespace: "default", Logger: slog.New(slog.DiscardHandler)}
	if err := target.RequireWitness(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := idserver.Start(t, st, server.Config{}).Wait(); !errors.Is(err, firn.ErrWrongStores) {
		t.Errorf("Serve returned %v", err)
	}
	s := idserver.StartReady(t, st, server.Config{Generator: firn.Config{Namespace: "plain"}, CallersFile: newFile(t, company)})
	wantHTTPError(t, s.Get(t, "/v1/ids?namespace=default", as("ops")), 503, errcode.WrongStores, "requires its witness")
}
