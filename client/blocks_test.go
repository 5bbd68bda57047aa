package client_test

import (
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

func withOrders(t *testing.T) store.Store {
	t.Helper()
	st := memstore.New()
	if _, err := counter.Create(t.Context(), st, "", "orders", 1); err != nil {
		t.Fatal(err)
	}
	return st
}

func openOrders(t *testing.T, c *client.Client) *counter.Counter {
	t.Helper()
	orders, err := c.Counter("orders", counter.Config{Timeout: time.Minute, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { orders.Close() })
	return orders
}

// holdingOrders starts a server that holds the next 10,000 orders.
func holdingOrders(t *testing.T, st store.Store) *idserver.Server {
	return idserver.StartReady(t, st, server.Config{Counters: []string{"orders"}, BlockSize: 10_000})
}

func TestNewCountersShareTheServersNumbersInAnOutage(t *testing.T) {
	t.Parallel()
	st := &cutStore{Store: withOrders(t)}
	low, high := holdingOrders(t, st), holdingOrders(t, st)
	st.cut.Store(true)

	const pods, payments = 4, 243
	var all []int64
	var orders *counter.Counter
	for range pods {
		orders = openOrders(t, connect(t, patient, low.GRPC, high.GRPC))
		numbers := make([]int64, payments)
		if err := orders.Fill(t.Context(), numbers); err != nil || !slices.IsSorted(numbers) {
			t.Fatalf("got %v, %v", numbers, err)
		}
		all = append(all, numbers...)
	}
	slices.Sort(all)
	if distinct := len(slices.Compact(all)); distinct != pods*payments {
		t.Errorf("%d of %d numbers are distinct", distinct, pods*payments)
	}
	const issued = `firn_server_ids_total{kind="counter"}`
	if drawn := low.Metric(t, issued) + high.Metric(t, issued); drawn > 5*pods*payments {
		t.Errorf("%v numbers were drawn to use %d", drawn, pods*payments)
	}

	st.cut.Store(false)
	idserver.Eventually(t, "the counter leases from the store again", func() bool {
		for range 20 {
			nextOrder(t, orders)
		}
		return strings.Contains(low.Log.String()+high.Log.String(), "event=block ")
	})
}

func nextOrder(t *testing.T, orders *counter.Counter) int64 {
	t.Helper()
	number, err := orders.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return number
}

func TestACounterPassesOverNumbersBelowItsOwn(t *testing.T) {
	t.Parallel()
	st := &cutStore{Store: withOrders(t)}
	low, high := holdingOrders(t, st), holdingOrders(t, st)
	links := []*proxy.Proxy{proxy.New(t, low.GRPC), proxy.New(t, low.GRPC), proxy.New(t, low.GRPC)}
	addrs := []string{high.GRPC}
	for _, link := range links {
		link.Cut()
		addrs = append(addrs, link.Addr())
	}
	st.cut.Store(true)
	c := connect(t, patient, addrs...)
	orders := openOrders(t, c)
	last := nextOrder(t, orders)

	for _, link := range links {
		link.Heal()
	}
	awaitWorker(t, c, low)
	for range 200 {
		number := nextOrder(t, orders)
		if number <= last || number > 20_000 {
			t.Fatalf("got %d after %d", number, last)
		}
		last = number
	}
}

func TestASlowRefusalCostsAStrictCounterNoNumber(t *testing.T) {
	t.Parallel()
	ctx, st := t.Context(), memstore.New()
	if _, err := counter.Define(ctx, st, "", "orders", counter.Definition{Start: 1, Strict: true}); err != nil {
		t.Fatal(err)
	}
	link := proxy.New(t, idserver.StartReady(t, st, server.Config{}).GRPC)
	c := connect(t, patient, link.Addr())
	nextWorker(t, c)
	link.DelayReplies(time.Second) // long enough for a draw to be sent too
	if _, err := openOrders(t, c).Next(ctx); !errors.Is(err, counter.ErrInvalid) {
		t.Errorf("buffered: %v", err)
	}
	link.Heal()
	var number [1]int64
	if err := c.FillCounter(ctx, "orders", number[:]); err != nil || number[0] != 1 {
		t.Errorf("got %d, %v", number[0], err)
	}
}

func TestClientsAgreeOnAServerForEachCounter(t *testing.T) {
	t.Parallel()
	st := withOrders(t)
	a, b := holdingOrders(t, st), holdingOrders(t, st)
	var numbers []int64
	for _, addrs := range [][]string{{a.GRPC, b.GRPC}, {b.GRPC, a.GRPC}} {
		c := connect(t, patient, addrs...)
		awaitWorker(t, c, a)
		awaitWorker(t, c, b)
		for range 5 {
			var number [1]int64
			if err := c.FillCounter(t.Context(), "orders", number[:]); err != nil {
				t.Fatal(err)
			}
			numbers = append(numbers, number[0])
		}
	}
	if !slices.IsSorted(numbers) || numbers[9]-numbers[0] != 9 {
		t.Errorf("the numbers are from both servers: %v", numbers)
	}
}
