package client_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

func connectWith(t *testing.T, cfg client.Config, opt grpc.DialOption, addrs ...string) *client.Client {
	t.Helper()
	c, err := client.NewWithOptions(addrs, cfg, opt)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

func fillOne(ctx context.Context, src firn.Source) error { return src.Fill(ctx, make([]firn.ID, 1)) }

func next(ctx context.Context, src firn.Source) error {
	_, err := src.Next(ctx)
	return err
}

func TestNoCallFailsBesideFrozenServers(t *testing.T) {
	t.Parallel()
	for name, take := range map[string]func(context.Context, firn.Source) error{"Fill": fillOne, "Next": next} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			st := memstore.New()
			frozen, good := idserver.StartReady(t, st, server.Config{}), idserver.StartReady(t, st, server.Config{})
			link := proxy.New(t, frozen.GRPC)
			defer link.Cut()
			// The callers' deadlines alone must get them past the frozen server.
			c := connect(t, client.Config{Timeout: time.Hour}, link.Addr(), good.GRPC)
			awaitWorker(t, c, frozen)
			awaitWorker(t, c, good) // so it is the frozen one's turn
			link.Partition()
			var callers sync.WaitGroup
			for range 64 {
				callers.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), 8*time.Second)
					defer cancel()
					if err := take(ctx, c); err != nil {
						t.Error(err)
					}
				})
			}
			callers.Wait()
			link.Heal()
			awaitWorker(t, c, frozen)
		})
	}
}

func TestAServerThatIsFrozenFromTheStartDelaysNothing(t *testing.T) {
	t.Parallel()
	good := idserver.StartReady(t, memstore.New(), server.Config{})
	link := proxy.New(t, good.GRPC)
	defer link.Cut()
	link.Partition()
	var attempts atomic.Int32
	count := func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		attempts.Add(1)
		return invoke(ctx, method, req, reply, cc, opts...)
	}
	nextWorker(t, connectWith(t, client.Config{Timeout: time.Hour}, grpc.WithUnaryInterceptor(count), link.Addr(), good.GRPC))
	if attempts.Load() != 1 {
		t.Errorf("%d attempts", attempts.Load())
	}
}

// A balancer of connections is one address, and each new connection may reach
// another server.
func TestBehindABalancerTheClientLeavesABadServer(t *testing.T) {
	t.Parallel()
	for _, fault := range []string{"unready", "frozen"} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			st := memstore.New()
			var clock idserver.Clock
			bad, good := idserver.StartReady(t, st, server.Config{Generator: firn.Config{Now: clock.Now}}), idserver.StartReady(t, st, server.Config{})
			link := proxy.New(t, bad.GRPC)
			defer link.Cut()
			var dials atomic.Int32
			c := connectWith(t, client.Config{Timeout: 8 * time.Second}, grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) {
				target := good.GRPC
				if dials.Add(1) <= 2 {
					target = link.Addr()
				}
				return new(net.Dialer).DialContext(ctx, "tcp", target)
			}), link.Addr())
			awaitWorker(t, c, bad)
			if fault == "frozen" {
				link.Partition()
			} else {
				bad.StepBack(t, &clock, time.Hour)
			}
			if got := nextWorker(t, c); got != good.Worker(t) {
				t.Errorf("got an ID of worker %d", got)
			}
		})
	}
}

func TestOneServerThatRefusesTheTokenFailsNoCall(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	strict, open := idserver.StartReady(t, st, server.Config{TokenFile: idserver.TokenFile(t)}), idserver.StartReady(t, st, server.Config{})
	c := connect(t, patient, strict.GRPC, open.GRPC)
	idserver.Eventually(t, "two calls have been refused", func() bool {
		nextWorker(t, c)
		return strict.Metric(t, `firn_server_errors_total{code="unauthenticated"}`) >= 2
	})
}

func TestBulkJobsLeaveRoomForNext(t *testing.T) {
	t.Parallel()
	s := idserver.StartReady(t, memstore.New(), server.Config{})
	var held atomic.Int32
	hold := func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		if req.(*firnv1.IssueRequest).Count >= 1000 {
			held.Add(1)
			<-ctx.Done()
		}
		return invoke(ctx, method, req, reply, cc, opts...)
	}
	c := connectWith(t, client.Config{Timeout: time.Hour}, grpc.WithUnaryInterceptor(hold), s.GRPC)
	var jobs sync.WaitGroup
	for range 300 {
		jobs.Go(func() {
			if err := c.Fill(t.Context(), make([]firn.ID, 1000)); !errors.Is(err, firn.ErrClosed) {
				t.Errorf("a job ended with %v", err)
			}
		})
	}
	idserver.Eventually(t, "the jobs have begun", func() bool { return held.Load() >= 32 })
	if err := errors.Join(next(t.Context(), c), fillOne(t.Context(), c)); err != nil || held.Load() != 32 {
		t.Errorf("beside %d large requests: %v", held.Load(), err)
	}
	c.Close()
	jobs.Wait()
}

// cutStore is a store that one process can lose.
type cutStore struct {
	store.Store
	cut atomic.Bool
}

func (s *cutStore) Swap(ctx context.Context, req store.SwapRequest) (store.SwapResult, error) {
	if s.cut.Load() {
		return store.SwapResult{}, errors.New("the store is out of reach")
	}
	return s.Store.Swap(ctx, req)
}

func TestACoastingServerIsTheSecondChoice(t *testing.T) {
	t.Parallel()
	st := &cutStore{Store: memstore.New()}
	first := idserver.StartReady(t, st.Store, server.Config{})
	second := idserver.StartReady(t, st, server.Config{Generator: firn.Config{OnOutage: firn.Coast, TTL: 2 * time.Second}})
	var coasted atomic.Int32
	count := grpc.WithUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		err := invoke(ctx, method, req, reply, cc, opts...)
		if reply.(*firnv1.IssueResponse).Coasting {
			coasted.Add(1)
		}
		return err
	})
	c := connectWith(t, patient, count, first.GRPC, second.GRPC)
	awaitWorker(t, c, first)
	awaitWorker(t, c, second)

	st.cut.Store(true)
	var got int
	idserver.Eventually(t, "the server coasts", func() bool {
		got = nextWorker(t, c)
		return coasted.Load() > 0
	})
	want := first.Worker(t)
	for range 40 {
		if got != want {
			t.Fatalf("got an ID of worker %d", got)
		}
		got = nextWorker(t, c)
	}
	if n := coasted.Load(); n > 10 {
		t.Errorf("the coasting server was asked %d times", n)
	}
	first.Drain()
	if err := first.Wait(); err != nil || nextWorker(t, c) != second.Worker(t) {
		t.Errorf("the coasting server was not used: %v", err)
	}
}
