package kubestore

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/kube"
	"github.com/firnid/firn/internal/testkit/storefault"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storetest"
)

// cluster is a namespace in which token has the documented role and no more.
type cluster struct {
	*kube.Server
	namespace, token string
}

const documentedRole = "../../deploy/rbac.yaml"

func must[T any](v T, err error) func(testing.TB) T {
	return func(tb testing.TB) T {
		tb.Helper()
		check(tb, err)
		return v
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func newCluster(tb testing.TB, server *kube.Server, namespace string, role []byte) cluster {
	tb.Helper()
	check(tb, server.CreateNamespace(tb.Context(), namespace))
	check(tb, server.Apply(tb.Context(), namespace, role))
	return cluster{server, namespace, must(server.Token(tb.Context(), namespace, "firn"))(tb)}
}

func startCluster(tb testing.TB) cluster {
	tb.Helper()
	c := newCluster(tb, kube.New(tb), "ids", must(os.ReadFile(documentedRole))(tb))
	check(tb, c.AwaitAccess(tb.Context(), "ids:firn", "ids"))
	return c
}

func (c cluster) dial(addr string) (store.Store, error) {
	url, err := c.URL(addr, c.namespace, c.token)
	if err != nil {
		return nil, err
	}
	return Open(context.Background(), url, Options{})
}

func (c cluster) open(t *testing.T, addr string) store.Store {
	t.Helper()
	st := must(c.dial(addr))(t)
	t.Cleanup(func() { check(t, st.Close()) })
	return st
}

func (c cluster) leasePath(key string) string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + c.namespace + "/leases/" + leaseName(key)
}

func (c cluster) remove(key string) error {
	_, err := c.Do(context.Background(), http.MethodDelete, c.leasePath(key), nil)
	return err
}

func (c cluster) backend(ttl time.Duration) storefault.Backend {
	return storefault.Backend{Addr: c.Addr(), Open: c.dial, Delete: c.remove, Restart: c.Restart, TTL: ttl}
}

// TestServer shares one API server, because starting one takes seconds of CPU.
func TestServer(t *testing.T) {
	c := startCluster(t)
	var all sync.WaitGroup
	for name, test := range map[string]func(*testing.T, cluster){
		"Conformance":         testConformance,
		"StoredFormat":        testStoredFormat,
		"ServerClockDecides":  testServerClockDecides,
		"VersionOfAnyVersion": testVersionOfAnyVersion,
		"EveryVerbIsNeeded":   testEveryVerbIsNeeded,
		"WrongSettings":       testWrongSettings,
		"Unreachable":         testUnreachable,
		"DeadConnection":      testDeadConnection,
		"OthersMetadataStays": testOthersMetadataStays,
		"FlowSchema":          testFlowSchema,
		"Examine":             testInspect,
		"ForeignLease":        testForeignLease,
	} {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, c) }) })
	}
	all.Wait()

	t.Run("Faults", func(t *testing.T) {
		b := c.backend(2 * time.Second)
		b.Restart = func() error { return restartUnderWatch(t, c) }
		storefault.Run(t, b)
	})
}

// restartUnderWatch checks that a server which is still reading its roles is
// not mistaken for one that denies access.
func restartUnderWatch(t *testing.T, c cluster) error {
	st := c.open(t, c.Addr())
	ctx, stop := context.WithCancel(t.Context())
	var watcher sync.WaitGroup
	watcher.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if _, err := st.Get(ctx, store.GetRequest{Key: "watch"}); errors.Is(err, store.ErrUnusable) {
				t.Errorf("during a restart: %v", err)
				return
			}
		}
	})
	defer watcher.Wait()
	defer stop()
	return c.Restart()
}

func testConformance(t *testing.T, c cluster) {
	storetest.Run(t, storetest.Harness{
		Open:   func(t *testing.T) store.Store { return must(c.dial(c.Addr()))(t) },
		Delete: func(t *testing.T, key string) { check(t, c.remove(key)) },
		TTL:    1500 * time.Millisecond,
	})
}

// BenchmarkScale gives each generator a store of its own, as pods have. A reply with Retry-After
// pauses a whole store, so generators that shared one would mostly wait for each other's refusals.
func BenchmarkScale(b *testing.B) {
	storefault.Scale(b, startCluster(b).backend(2*time.Second), storefault.Fleet{Size: 1024, Connections: 1024})
}

func wantUnusable(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), cause) {
		t.Errorf("got %v, want ErrUnusable that mentions %q", err, cause)
	}
}
