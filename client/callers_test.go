package client_test

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/setup"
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
	setup.Namespaces(t, st, "default", "payments")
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

func TestACounterKeepsToTheCallersLargestBlock(t *testing.T) {
	t.Parallel()
	st := withOrders(t)
	rights := `allow: [{namespace: default, actions: [issue], counters: [orders]}], max_block: 7`
	c := connect(t, asCaller(""), idserver.StartReady(t, st, withCaller(t, rights)).GRPC)
	if err := openOrders(t, c).Fill(t.Context(), make([]int64, 50)); err != nil {
		t.Error(err)
	}
	if _, err := c.LeaseBlock(t.Context(), "orders", 8); !errors.Is(err, client.ErrForbidden) {
		t.Errorf("a block of a given size: %v", err)
	}
}

// New does no I/O, so nothing is sent to these addresses.
func TestATokenNeedsTLSBeyondLoopback(t *testing.T) {
	for addrs, refused := range map[string]bool{
		"127.0.0.1,127.1.2.3:9,[::1],LOCALHOST": false,
		"127.0.0.1,firn.invalid":                true,
		"localhost.invalid":                     true,
		"192.0.2.1":                             true,
	} {
		list := strings.Split(addrs, ",")
		c, err := client.New(list, client.Config{Token: "secret"})
		if errors.Is(err, client.ErrPlaintextToken) != refused || (err != nil) != refused {
			t.Errorf("%s: %v", addrs, err)
		}
		c.Close()
		connect(t, client.Config{}, list...)
		connect(t, client.Config{Token: "secret", TLS: &tls.Config{}}, list...)
		connect(t, client.Config{Token: "secret", AllowPlaintextTokens: true}, list...)
	}
}
