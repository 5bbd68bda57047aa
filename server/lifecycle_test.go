package server_test

import (
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/internal/testkit/setup"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/etcdstore"
	"github.com/firnid/firn/store/memstore"
)

// awaitUnready checks that both protocols send callers away, and stay alive.
func awaitUnready(t *testing.T, s *idserver.Server, conn *grpc.ClientConn, code errcode.Code) {
	t.Helper()
	idserver.Eventually(t, "the server is "+string(code), func() bool {
		return strings.Contains(s.Get(t, "/readyz").Body, `"`+string(code)+`"`) && !serving(t, conn, "") && !serving(t, conn, "firn.v1.IDService")
	})
	wantHTTPError(t, s.Get(t, "/readyz"), 503, code, "")
	if s.Get(t, "/healthz").Status != 200 || !serving(t, conn, "liveness") {
		t.Errorf("a server that is %s is not alive", code)
	}
	if page := s.Get(t, "/").Body; !strings.Contains(page, "Cannot issue IDs <code>"+string(code)) || !strings.Contains(page, "</html>") {
		t.Errorf("the status page of a server that is %s:\n%s", code, page)
	}
	if code == errcode.Draining {
		return
	}
	wantHTTPError(t, s.Get(t, "/v1/ids"), 503, code, "")
	_, err := firnv1.NewIDServiceClient(conn).Issue(t.Context(), &firnv1.IssueRequest{})
	wantGRPCError(t, err, "Unavailable", code, "")
	idsOf(t, s.Get(t, "/v1/ids?kind=uuid7"))
	if s.Metric(t, "firn_ready") != 0 {
		t.Error("firn_ready is not 0")
	}
}

func awaitReady(t *testing.T, s *idserver.Server, conn *grpc.ClientConn) {
	t.Helper()
	idserver.Eventually(t, "the server issues", func() bool {
		return s.Get(t, "/readyz").Status == 200 && serving(t, conn, "") && s.Get(t, "/v1/ids").Status == 200
	})
}

func heldWorkers(t *testing.T, st store.Store) (n int) {
	t.Helper()
	ns, err := firn.Inspect(t.Context(), st, "")
	if err != nil {
		t.Fatal(err)
	}
	for _, w := range ns.Workers {
		if w.Held {
			n++
		}
	}
	return n
}

func TestReadinessFollowsTheStore(t *testing.T) {
	need.Long(t)
	t.Parallel()
	db := etcd.New(t)
	setup.NamespacesAt(t, db.URL(), "default")
	link := proxy.New(t, db.Addr())
	link.Cut()
	st, err := etcdstore.Open(t.Context(), "etcd://"+link.Addr(), etcdstore.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	s := idserver.Start(t, st, server.Config{Generator: firn.Config{TTL: etcd.MinTTL, Node: "web-1"}})
	conn := dial(t, s, nil)

	s.AwaitLog(t, "cannot claim a worker")
	awaitUnready(t, s, conn, errcode.Starting)
	wantHTTPError(t, s.Get(t, "/readyz"), 503, errcode.Starting, link.Addr())
	wantHTTPError(t, s.Get(t, "/v1/decode/1"), 503, errcode.Starting, "")

	link.Heal()
	awaitReady(t, s, conn)
	s.AwaitLog(t, "node=web-1")

	link.Cut()
	awaitUnready(t, s, conn, errcode.Fenced)
	s.AwaitLog(t, `level=ERROR msg="not ready" cause=fenced`)
	wantHTTPError(t, s.Do(t, http.MethodPost, "/v1/counters/a/ids", ""), 503, errcode.StoreUnavailable, link.Addr())
	if s.Metric(t, `firn_stopped{cause="fenced"}`) != 1 || s.Metric(t, "firn_fence_remaining_seconds") != 0 || s.Metric(t, "firn_renewal_failures_total") == 0 {
		t.Error("the metrics do not show the fence")
	}

	link.Heal()
	awaitReady(t, s, conn)
}

func TestReadinessFollowsTheClock(t *testing.T) {
	t.Parallel()
	var clock idserver.Clock
	s := start(t, server.Config{Generator: firn.Config{Now: clock.Now}, TokenFile: idserver.TokenFile(t)})
	s.StepBack(t, &clock, time.Hour)
	if body := s.Get(t, "/readyz", anonymous).Body; body != `{"error":{"code":"clock_behind","message":"not ready"}}`+"\n" {
		t.Errorf("a stranger is told %s", body)
	}

	var other idserver.Clock
	s = start(t, server.Config{Generator: firn.Config{Now: other.Now}})
	conn := dial(t, s, nil)
	s.StepBack(t, &other, time.Hour)
	awaitUnready(t, s, conn, errcode.ClockBehind)
	if s.Metric(t, `firn_clock_steps_total{direction="back"}`) != 1 || s.Metric(t, "firn_clock_behind_seconds") < 3000 {
		t.Error("the metrics do not show the step")
	}
	other.Step(time.Hour)
	awaitReady(t, s, conn)
}

func TestDrainDelayKeepsAnsweringWhileUnready(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	s := idserver.StartReady(t, st, server.Config{DrainDelay: time.Hour})
	conn := dial(t, s, nil)
	s.Drain()
	awaitUnready(t, s, conn, errcode.Draining)
	idsOf(t, s.Get(t, "/v1/ids"))
	if resp, err := s.Client.Get(s.URL + "/healthz"); err != nil || resp.Body.Close() != nil || !resp.Close {
		t.Errorf("a draining server keeps its HTTP connections: %v", err)
	}
	s.Break()
	if err := s.Wait(); !errors.Is(err, net.ErrClosed) || heldWorkers(t, st) != 0 {
		t.Errorf("Serve returned %v, with %d workers held", err, heldWorkers(t, st))
	}

	const delay = 200 * time.Millisecond
	s = idserver.StartReady(t, st, server.Config{DrainDelay: delay})
	began := time.Now()
	s.Drain()
	if err := s.Wait(); err != nil || time.Since(began) < delay {
		t.Errorf("Serve returned %v after %v", err, time.Since(began))
	}
}

func TestStoppingFinishesCallsButNotHealthWatches(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	s := idserver.StartReady(t, st, server.Config{DrainTimeout: time.Hour})
	conn := dial(t, s, nil)
	watch, err := healthpb.NewHealthClient(conn).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	if err != nil {
		t.Fatal(err)
	}
	stream := openStream(t, firnv1.NewIDServiceClient(conn), &firnv1.IssueStreamRequest{Count: 200_000})
	if _, err := stream.Header(); err != nil {
		t.Fatal(err)
	}

	s.Drain()
	for err == nil {
		_, err = watch.Recv()
	}
	if heldWorkers(t, st) != 1 {
		t.Error("the worker was released under a call in flight")
	}
	if ids, err := readAll(stream); err != nil || len(ids) != 200_000 {
		t.Errorf("the stream in flight got %d IDs and %v", len(ids), err)
	}
	if err := s.Wait(); err != nil || heldWorkers(t, st) != 0 {
		t.Errorf("Serve returned %v, with %d workers held", err, heldWorkers(t, st))
	}
}

func TestDrainTimeoutCutsOffTheRest(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	s := idserver.StartReady(t, st, server.Config{DrainTimeout: 50 * time.Millisecond})
	if _, err := openStream(t, stub(t, s), &firnv1.IssueStreamRequest{Count: 1_000_000_000}).Recv(); err != nil {
		t.Fatal(err)
	}
	s.Drain()
	if err := s.Wait(); err != nil || heldWorkers(t, st) != 0 || !strings.Contains(s.Log.String(), "cutting off") {
		t.Errorf("Serve returned %v, with %d workers held", err, heldWorkers(t, st))
	}
}

func TestStoppingDoesNotWaitForAHandshake(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{DrainTimeout: time.Hour})
	silent, err := net.Dial("tcp", s.GRPC)
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	if _, err := silent.Read(make([]byte, 1)); err != nil { // the server speaks first
		t.Fatal(err)
	}
	began := time.Now()
	s.Drain()
	// Left alone, the handshake would last ten seconds.
	if err := s.Wait(); err != nil || time.Since(began) > 8*time.Second {
		t.Errorf("Serve returned %v after %v", err, time.Since(began))
	}
}

// Under the old identity, callers would take the new counter's IDs for fresh ones.
func TestCountersOfAReplacedNamespaceAreRefused(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	old := idserver.StartReady(t, st, server.Config{})
	createCounter(t, st, "orders", 1)
	st.Delete("default/namespace")
	refuses := func() {
		for _, path := range []string{"/v1/counters/orders/ids", "/v1/counters/orders/blocks"} {
			wantHTTPError(t, old.Do(t, http.MethodPost, path, ""), 503, errcode.Fenced, "missing or has been replaced")
		}
	}
	refuses()
	setup.Namespaces(t, st, "default")
	refuses()
	recovery := firn.Recovery{Guess: true, LongestTTL: 50 * time.Millisecond, Logger: slog.New(slog.DiscardHandler)}
	if _, err := firn.Recover(t.Context(), st, recovery); err != nil {
		t.Fatal(err)
	}
	fresh := idserver.StartReady(t, st, server.Config{})
	refuses()
	idsOf(t, fresh.Do(t, http.MethodPost, "/v1/counters/orders/ids", ""))
}

func TestAServerThatWaitsForAWorkerServesItsCounters(t *testing.T) {
	t.Parallel()
	st, cfg := memstore.New(), server.Config{Generator: firn.Config{WorkerRange: firn.Workers(3, 3)}}
	first := idserver.StartReady(t, st, cfg)
	createCounter(t, st, "orders", 1)
	createCounter(t, st, "refunds", 50)
	cfg.Counters = []string{"orders"}
	second := idserver.Start(t, st, cfg)
	idserver.Eventually(t, "the cause shows, and the counter is warm", func() bool {
		return second.Metric(t, `firn_stopped{cause="no_worker"}`) == 1 &&
			second.Metric(t, `firn_counters_reserve_ids{counter="orders"}`) > 0
	})
	const identity = "Firn-Namespace-Identity"
	reply := second.Do(t, http.MethodPost, "/v1/counters/refunds/ids", "")
	if idsOf(t, reply)[0] != "50" || reply.Header.Get(identity) != first.Get(t, "/v1/ids").Header.Get(identity) {
		t.Errorf("a counter gave %+v", reply)
	}
	wantText(t, converse(t, second, "INCR orders"), ":1\n")
	wantHTTPError(t, second.Get(t, "/readyz"), 503, errcode.Starting, "no worker")
	first.Drain()
	awaitReady(t, second, dial(t, second, nil))
}

func TestServerGivesUpOnWhatWaitingCannotCure(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	idserver.StartReady(t, st, server.Config{})
	s := idserver.Start(t, st, server.Config{Generator: firn.Config{Layout: layout(t, "twitter")}, DrainDelay: time.Hour})
	if err := s.Wait(); !errors.Is(err, firn.ErrLayoutMismatch) {
		t.Errorf("Serve returned %v", err)
	}
}

func TestHeldWorkersCountLaterClaims(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	s := idserver.StartReady(t, st, server.Config{Generator: firn.Config{WorkerRange: firn.Workers(0, 9)}})
	idserver.StartReady(t, st, server.Config{Generator: firn.Config{WorkerRange: firn.Workers(5, 9), Lanes: 1}})
	idserver.StartReady(t, st, server.Config{Generator: firn.Config{WorkerRange: firn.Workers(10, 10)}})
	idserver.Eventually(t, "two workers count as held", func() bool { return s.Metric(t, "firn_workers_held") == 2 })
	if got := s.Metric(t, "firn_workers_allowed"); got != 10 {
		t.Errorf("%v workers are allowed", got)
	}
}

// claimsToBePublic is a loopback listener that reports another address.
type claimsToBePublic struct{ net.Listener }

func (claimsToBePublic) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero, Port: 8470} }

func TestBeyondLoopbackAServerNeedsCredentialsAndTLS(t *testing.T) {
	t.Parallel()
	tokens, ca := idserver.TokenFile(t), idserver.NewCA(t)
	secure := ca.ServerConfig(t)
	served := net.ErrClosed // the listener is closed, which ends a server that did start
	for i, c := range []struct {
		cfg  server.Config
		want error
	}{
		{server.Config{}, server.ErrAnonymous},
		{secure, server.ErrAnonymous},
		{server.Config{AllowPlaintextTokens: true}, server.ErrAnonymous},
		{server.Config{AllowAnonymous: true}, served},
		{server.Config{TokenFile: tokens, AllowAnonymous: true}, server.ErrPlaintextTokens},
		{server.Config{CallersFile: newFile(t, company)}, server.ErrPlaintextTokens},
		{server.Config{TokenFile: tokens, AllowPlaintextTokens: true}, served},
		{server.Config{TokenFile: tokens, CertFile: secure.CertFile, KeyFile: secure.KeyFile}, served},
		{server.Config{ClientCAFile: newFile(t, ca.PEM), CertFile: secure.CertFile, KeyFile: secure.KeyFile}, served},
	} {
		c.cfg.Generator.Logger = slog.New(slog.DiscardHandler)
		srv, err := server.New(memstore.New(), c.cfg)
		if err != nil {
			t.Fatal(err)
		}
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		l.Close()
		on := server.Listeners{RESP: claimsToBePublic{l}}
		if err := srv.Serve(t.Context(), on); !errors.Is(err, c.want) {
			t.Errorf("case %d: Serve returned %v, want %v", i, err, c.want)
		}
		if srv.Serve(t.Context(), on) == nil || new(server.Server).Serve(t.Context(), on) == nil {
			t.Error("a used or zero Server served")
		}
	}
}
