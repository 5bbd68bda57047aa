package client_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store/memstore"
)

// withCaller is a server with one caller; fields are its rights and quotas.
func withCaller(t *testing.T, fields string) server.Config {
	path := filepath.Join(t.TempDir(), "callers.yaml")
	idserver.Replace(t, path, fmt.Sprintf("callers:\n- {name: shop, token_sha256: [\"%x\"], %s}\n", sha256.Sum256([]byte(idserver.Token)), fields))
	return server.Config{CallersFile: path, OpenMetrics: true}
}

func asCaller(namespace string) client.Config {
	return client.Config{Token: idserver.Token, Namespace: namespace, Timeout: time.Minute}
}

func TestNamespacesAndRights(t *testing.T) {
	t.Parallel()
	ctx, st := t.Context(), memstore.New()
	gen, err := firn.Open(ctx, st, firn.Config{Namespace: "payments", Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	defer gen.Close()
	if _, err := counter.Create(ctx, st, "payments", "orders", 500); err != nil {
		t.Fatal(err)
	}
	s := idserver.StartReady(t, st, withCaller(t, `allow: [{namespace: payments, actions: [issue], counters: [orders]}, {namespace: absent, actions: [issue]}]`))

	cfg := asCaller(" Payments ")
	cfg.Identity = gen.Status().Identity
	c := connect(t, cfg, s.GRPC)
	block, err := c.LeaseBlock(ctx, "orders", 1)
	if err = errors.Join(err, next(ctx, c)); err != nil || block.First != 500 {
		t.Errorf("block %v, %v", block, err)
	}
	for namespace, want := range map[string]error{"": client.ErrForbidden, "absent": firn.ErrNoNamespace} {
		if err := next(ctx, connect(t, asCaller(namespace), s.GRPC)); !errors.Is(err, want) || errors.Is(err, client.ErrUnavailable) {
			t.Errorf("namespace %q: %v", namespace, err)
		}
	}
}

func TestAQuotaIsRespected(t *testing.T) {
	t.Parallel()
	const rights, refusals = `allow: [{namespace: default, actions: [issue]}]`, `firn_server_errors_total{code="rate_limited"}`
	ctx, st := t.Context(), memstore.New()

	t.Run("a short pause is waited out", func(t *testing.T) {
		s := idserver.StartReady(t, st, withCaller(t, rights+", ids_per_second: 1000"))
		c := connect(t, asCaller(""), s.GRPC)
		const calls = 4
		for range calls {
			if err := c.Fill(ctx, make([]firn.ID, 500)); err != nil {
				t.Fatal(err)
			}
		}
		if got := s.Metric(t, refusals); got > calls {
			t.Errorf("%v refusals", got)
		}
	})

	slow := idserver.StartReady(t, st, withCaller(t, rights+", ids_per_second: 1"))
	c := connect(t, asCaller(""), slow.GRPC)
	if err := c.Fill(ctx, make([]firn.ID, 10_000)); err != nil { // hours of the quota
		t.Fatal(err)
	}
	for range 3 {
		if err := next(ctx, c); !errors.Is(err, client.ErrRateLimited) || !errors.Is(err, client.ErrUnavailable) {
			t.Errorf("over the quota: %v", err)
		}
	}
	if got := slow.Metric(t, refusals); got != 1 {
		t.Errorf("the server had to refuse %v calls", got)
	}

	c = connect(t, asCaller(""), slow.GRPC, idserver.StartReady(t, st, withCaller(t, rights)).GRPC)
	idserver.Eventually(t, "a call has passed over the server", func() bool {
		nextWorker(t, c)
		return slow.Metric(t, refusals) == 2
	})
}

func TestAServerThatIgnoresTheNamespaceIsPassedOver(t *testing.T) {
	t.Parallel()
	st := memstore.New()
	if _, err := counter.Create(t.Context(), st, "", "orders", 1); err != nil {
		t.Fatal(err)
	}
	s := idserver.StartReady(t, st, server.Config{})
	// To the first release the field is unknown.
	strip := grpc.WithUnaryInterceptor(func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		m := req.(proto.Message).ProtoReflect()
		m.Clear(m.Descriptor().Fields().ByName("namespace"))
		return invoke(ctx, method, req, reply, conn, opts...)
	})
	for identity, want := range map[string]error{"": client.ErrIdentityMismatch, s.Get(t, "/v1/ids").Header.Get("Firn-Namespace-Identity"): nil} {
		c, err := client.NewWithOptions([]string{s.GRPC}, client.Config{Namespace: "payments", Identity: identity, Timeout: 2 * time.Second}, strip)
		if err != nil {
			t.Fatal(err)
		}
		_, blockErr := c.LeaseBlock(t.Context(), "orders", 1)
		if err := c.Fill(t.Context(), make([]firn.ID, 1)); !errors.Is(err, want) || !errors.Is(blockErr, want) {
			t.Errorf("with the identity %q: %v and %v; want %v", identity, err, blockErr, want)
		}
		c.Close()
	}
}
