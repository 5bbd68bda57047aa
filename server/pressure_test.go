package server_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// leaveUnread makes 256 calls for UUIDs on a new gRPC connection.
func leaveUnread(t *testing.T, s *idserver.Server, method string, req any) {
	conn := dial(t, s, nil)
	for range 256 {
		stream, err := conn.NewStream(t.Context(), &grpc.StreamDesc{ServerStreams: true}, method)
		if err == nil {
			err = stream.SendMsg(req)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

// It measures the whole process, clients included, so it does not run in parallel.
func TestUnreadRepliesHoldBoundedMemory(t *testing.T) {
	s := start(t, server.Config{DrainTimeout: time.Millisecond})
	before := liveHeap()
	leaveUnread(t, s, firnv1.IDService_IssueStream_FullMethodName, &firnv1.IssueStreamRequest{Count: 1e9, Kind: firnv1.Kind_KIND_UUID7})
	for range 2 {
		leaveUnread(t, s, firnv1.IDService_Issue_FullMethodName, &firnv1.IssueRequest{Count: 10_000, Kind: firnv1.Kind_KIND_UUID7})
	}
	last := 0.0
	idserver.Eventually(t, "the server has made all that it will", func() bool {
		time.Sleep(300 * time.Millisecond)
		previous := last
		last = s.Metric(t, `firn_server_ids_total{kind="uuid7"}`)
		return last > 0 && last == previous
	})
	// The server's budget and the clients' windows are 48 MiB each. Without a budget it is over a gigabyte.
	if grown := liveHeap() - before; grown > 160<<20 {
		t.Errorf("the heap grew by %d MiB", grown>>20)
	} else {
		t.Logf("the heap grew by %d MiB", grown>>20)
	}
	idsOf(t, s.Get(t, "/v1/ids?count=10000&kind=uuid7"))
}

func TestUnreadRepliesTimeOutOnEveryProtocol(t *testing.T) {
	t.Parallel()
	for protocol, leave := range map[string]func(*testing.T, *idserver.Server){
		"grpc": func(t *testing.T, s *idserver.Server) {
			leaveUnread(t, s, firnv1.IDService_Issue_FullMethodName, &firnv1.IssueRequest{Count: 10_000, Kind: firnv1.Kind_KIND_ULID})
		},
		"resp": func(t *testing.T, s *idserver.Server) {
			fmt.Fprint(dialTCP(t, s.RESP), strings.Repeat("FIRN.NEXT 10000 ulid\r\n", 200))
		},
	} {
		t.Run(protocol, func(t *testing.T) {
			t.Parallel()
			s := idserver.StartReady(t, memstore.New(), server.Config{DrainTimeout: time.Millisecond}, server.WithStallTimeout(3*time.Second))
			leave(t, s)
			s.AwaitLog(t, "stopped reading")
		})
	}
}

// A leak of room would leave these calls waiting.
func TestRoomForRepliesIsGivenBack(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	ids := stub(t, s)
	for range 40 {
		_, err := ids.Issue(t.Context(), &firnv1.IssueRequest{Count: 10_000, Kind: firnv1.Kind_KIND_UUID4})
		if err != nil || s.Get(t, "/v1/ids?count=10000&kind=uuid4").Status != 200 {
			t.Fatal(err)
		}
	}
	if strings.Contains(s.Log.String(), "stopped reading") {
		t.Error("a reader was cut off")
	}
}

func TestProbesPassTheLimitOfConnections(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{MaxConnections: 1, DrainTimeout: time.Millisecond})
	for range 300 { // more than the spares, too
		dialTCP(t, strings.TrimPrefix(s.URL, "http://"))
	}
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		if r := s.Get(t, path); r.Status != 200 {
			t.Errorf("%s: %v", path, r)
		}
	}
	wantHTTPError(t, s.Get(t, "/v1/ids"), 503, errcode.Overloaded, "connections")
	s.AwaitLog(t, "refusing connections")
}

func TestConnectionsAreShed(t *testing.T) {
	t.Parallel()
	for _, why := range []string{"unready", "old"} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			var clock idserver.Clock
			cfg := server.Config{Generator: firn.Config{Now: clock.Now}, IdleTimeout: time.Hour}
			if why == "old" {
				cfg.MaxConnectionAge = 200 * time.Millisecond
			}
			s := start(t, cfg)
			conn, resp := dial(t, s, nil), dialTCP(t, s.RESP)
			serving(t, conn, "")
			if why == "unready" {
				s.StepBack(t, &clock, time.Hour)
			}
			idserver.Eventually(t, "gRPC's client is sent away", func() bool { return conn.GetState() != connectivity.Ready })
			idserver.Eventually(t, "HTTP's client is sent away", func() bool {
				reply, err := s.Client.Head(s.URL + "/healthz")
				return err == nil && reply.Body.Close() == nil && reply.Close
			})
			fmt.Fprint(resp, "FIRN.NEXT\r\n")
			if got, err := io.ReadAll(resp); err != nil || strings.HasPrefix(string(got), "-TRYAGAIN") != (why == "unready") {
				t.Errorf("the Redis client got %q, %v", got, err)
			}
		})
	}
}

// countingStore counts the reads of counters.
type countingStore struct {
	store.Store
	reads atomic.Int64
}

func (c *countingStore) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	if strings.Contains(req.Key, "/counters/") {
		c.reads.Add(1)
	}
	return c.Store.Get(ctx, req)
}

func TestUnknownCountersDoNotFloodTheStore(t *testing.T) {
	t.Parallel()
	st := &countingStore{Store: memstore.New()}
	createCounter(t, st.Store, "orders", 1)
	createCounter(t, st.Store, "days:*", 7)
	s := idserver.StartReady(t, st, server.Config{})
	var lines []string
	for i := range 2000 {
		lines = append(lines, fmt.Sprint("INCR typo", i))
	}
	began := time.Now()
	got := converse(t, s, append(lines, "INCR orders", "INCR days:2026-12-25")...)
	allowed := 50 + int64(10*time.Since(began).Seconds())
	if n := st.reads.Load(); n > allowed || strings.Count(got, "(unknown_counter)") != 2000 || !strings.HasSuffix(got, ":1\n:7\n") {
		t.Errorf("%d reads, and the replies end in %q", n, got[len(got)-100:])
	}
}

func TestEventsComeOneAtATime(t *testing.T) {
	t.Parallel()
	var inside, seen atomic.Int64
	release := make(chan struct{})
	st := memstore.New()
	s := idserver.StartReady(t, st, server.Config{OnBreak: counter.Stop, Generator: firn.Config{OnEvent: func(firn.Event) {
		if inside.Add(1) > 1 {
			t.Error("two events at once")
			return
		}
		<-release
		inside.Add(-1)
		seen.Add(1)
	}}})
	for _, name := range []string{"a", "b"} {
		createCounter(t, st, name, 1)
		s.Do(t, "POST", "/v1/counters/"+name+"/blocks", "")
	}
	for _, name := range []string{"a", "b"} {
		st.Delete("default/counters/" + name)
		wantHTTPError(t, s.Do(t, "POST", "/v1/counters/"+name+"/blocks", ""), 409, errcode.StoreSetBack, "")
	}
	close(release)
	idserver.Eventually(t, "both events arrive", func() bool { return seen.Load() >= 2 })
}

func TestEmbedding(t *testing.T) {
	t.Parallel()
	registry := prometheus.NewRegistry()
	var intercepted atomic.Int64
	cfg := server.Config{Registerer: registry, GRPCOptions: []grpc.ServerOption{
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			intercepted.Add(1)
			return next(ctx, req)
		}),
	}}
	var handler http.Handler
	s := idserver.StartReady(t, memstore.New(), cfg, func(s *server.Server) { handler = s.Handler() })
	if _, err := stub(t, s).Issue(t.Context(), &firnv1.IssueRequest{}); err != nil || intercepted.Load() != 1 {
		t.Errorf("%d calls intercepted, %v", intercepted.Load(), err)
	}
	own := httptest.NewServer(handler)
	defer own.Close()
	s.URL = own.URL
	idsOf(t, s.Get(t, "/v1/ids?count=5000"))
	families, err := registry.Gather()
	if wantText(t, fmt.Sprint(families), "firn_ready", "firn_server_caller_ids_total"); err != nil {
		t.Error(err)
	}
	if _, err := server.New(memstore.New(), cfg); err == nil {
		t.Error("two servers registered the same metrics")
	}
}

// slowStore does one thing at a time, and counts its listings.
type slowStore struct {
	store.Store
	delay time.Duration
	lists atomic.Int64

	mu        sync.Mutex
	busyUntil time.Time
}

func newSlowStore(st store.Store, delay time.Duration) *slowStore {
	return &slowStore{Store: st, delay: delay}
}

// book returns when a read that comes now is answered. With a timetable, a read
// that wakes late on a busy machine does not hold up those behind it.
func (s *slowStore) book() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	if now := time.Now(); now.After(s.busyUntil) {
		s.busyUntil = now
	}
	s.busyUntil = s.busyUntil.Add(s.delay)
	return s.busyUntil
}

func (s *slowStore) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	select {
	case <-time.After(time.Until(s.book())):
		return s.Store.Get(ctx, req)
	case <-ctx.Done():
		return store.GetResult{}, ctx.Err()
	}
}

func (s *slowStore) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	if strings.Contains(req.Prefix, "/named/") {
		s.lists.Add(1)
	}
	return s.Store.List(ctx, req)
}

// atOnce makes n calls side by side, and fails the test for each that is refused.
func atOnce(t *testing.T, n int, call func(i int) error) {
	var all sync.WaitGroup
	var refused atomic.Int64
	for i := range n {
		all.Go(func() {
			if err := call(i); err != nil && refused.Add(1) == 1 {
				t.Errorf("call %d: %v", i, err)
			}
		})
	}
	all.Wait()
	if refused.Load() > 0 {
		t.Errorf("%d of %d calls were refused", refused.Load(), n)
	}
}

func TestManyNamespacesFirstUsedAtOnce(t *testing.T) {
	need.Long(t)
	t.Parallel()
	const others = 255
	fast := memstore.New()
	createNamespace(t, fast, "default", "default")
	for i := range others {
		createNamespace(t, fast, fmt.Sprint("team", i), "default")
	}
	// Together, the first uses need this store for longer than any one may take.
	cfg := server.Config{CallersFile: newFile(t, company), Generator: firn.Config{TTL: time.Hour}}
	ids := stub(t, idserver.StartReady(t, newSlowStore(fast, 8*time.Millisecond), cfg))
	atOnce(t, 1000, func(i int) error {
		_, err := ids.Issue(asGRPC(t, "ops"), &firnv1.IssueRequest{Namespace: fmt.Sprint("team", i%others)})
		return err
	})
}

func TestManyKeysFirstUsedAtOnce(t *testing.T) {
	need.Long(t)
	t.Parallel()
	fast := memstore.New()
	createCounter(t, fast, "days:*", 1)
	// Together, the first uses need this store for longer than any one may take.
	ids := stub(t, idserver.StartReady(t, newSlowStore(fast, 4*time.Millisecond), server.Config{}))
	atOnce(t, 200, func(i int) error {
		_, err := ids.Issue(t.Context(), &firnv1.IssueRequest{Counter: fmt.Sprint("days:", i)})
		return err
	})
}

func TestFirstUsesOfManyKeysListNothing(t *testing.T) {
	t.Parallel()
	st := newSlowStore(memstore.New(), 0)
	createCounter(t, st, "days:*", 1)
	for i := range 64 {
		createCounter(t, st, fmt.Sprint("days:", i), 1)
	}
	ids := stub(t, idserver.StartReady(t, st, server.Config{}))
	before := st.lists.Load()
	atOnce(t, 64, func(i int) error {
		_, err := ids.Issue(t.Context(), &firnv1.IssueRequest{Counter: fmt.Sprint("days:", i)})
		return err
	})
	if n := st.lists.Load() - before; n > 0 {
		t.Errorf("the counters were listed %d times", n)
	}
}
