package server_test

import (
	"crypto/tls"
	"encoding/json"
	"log/slog"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/firnid/firn"
	firnv1 "github.com/firnid/firn/api/firn/v1"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

func start(t *testing.T, cfg server.Config) *idserver.Server {
	return idserver.StartReady(t, memstore.New(), cfg)
}

func createCounter(t testing.TB, st store.Store, name string, first int64) {
	t.Helper()
	if _, err := counter.Create(t.Context(), st, "", name, first); err != nil {
		t.Fatal(err)
	}
}

func layout(t *testing.T, spec string) firn.Layout {
	t.Helper()
	l, err := firn.ParseLayout(spec)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func dial(t *testing.T, s *idserver.Server, secure *tls.Config) *grpc.ClientConn {
	t.Helper()
	creds := insecure.NewCredentials()
	if secure != nil {
		creds = credentials.NewTLS(secure)
	}
	conn, err := grpc.NewClient("passthrough:///"+s.GRPC, grpc.WithTransportCredentials(creds), grpc.WithStaticStreamWindowSize(64<<10))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

func stub(t *testing.T, s *idserver.Server) firnv1.IDServiceClient {
	return firnv1.NewIDServiceClient(dial(t, s, nil))
}

func serving(t *testing.T, conn *grpc.ClientConn, service string) bool {
	t.Helper()
	reply, err := healthpb.NewHealthClient(conn).Check(t.Context(), &healthpb.HealthCheckRequest{Service: service})
	if err != nil {
		t.Fatal(err)
	}
	return reply.GetStatus() == healthpb.HealthCheckResponse_SERVING
}

// idsOf fails unless the reply is a JSON list of strings.
func idsOf(t *testing.T, r idserver.Reply) []string {
	t.Helper()
	var body map[string][]string
	if err := json.Unmarshal([]byte(r.Body), &body); err != nil || r.Status != 200 || len(body) != 1 {
		t.Fatalf("status %d, body %.200q: %v", r.Status, r.Body, err)
	}
	return body["ids"]
}

func wantHTTPError(t *testing.T, r idserver.Reply, status int, code errcode.Code, says string) {
	t.Helper()
	var body struct{ Error errcode.Error }
	err := json.Unmarshal([]byte(r.Body), &body)
	if err != nil || r.Status != status || body.Error.Code != code || !strings.Contains(body.Error.Message, says) {
		t.Errorf("got %d %.300s; want %d, %s, %q", r.Status, r.Body, status, code, says)
	}
	if r.Header.Get("Content-Type") != "application/json" || r.Header.Get("Cache-Control") != "no-store" || (status == 503) != (r.Header.Get("Retry-After") != "") {
		t.Errorf("headers of a %d: %v", status, r.Header)
	}
}

func wantGRPCError(t *testing.T, err error, grpcCode string, code errcode.Code, says string) {
	t.Helper()
	sent := errcode.FromGRPC(err)
	if sent == nil || status.Code(err).String() != grpcCode || sent.Code != code || !strings.Contains(sent.Message, says) {
		t.Errorf("got %v (%#v); want %s, %s, %q", err, sent, grpcCode, code, says)
	}
}

func recoverNamespace(t *testing.T, st store.Store, r firn.Recovery) {
	t.Helper()
	r.LongestTTL, r.Logger = 50*time.Millisecond, slog.New(slog.DiscardHandler)
	if _, err := firn.Recover(t.Context(), st, r); err != nil {
		t.Fatal(err)
	}
}
