package zkstore

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/firnid/firn/internal/testkit/storefault"
	"github.com/firnid/firn/internal/testkit/zookeeper"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storetest"
)

var quiet = slog.New(slog.DiscardHandler)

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

func wantUnusable(t *testing.T, err error, cause string) {
	t.Helper()
	if !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), secret) {
		t.Errorf("got %v, want ErrUnusable that mentions %q and no secret", err, cause)
	}
}

// refusal returns the first lasting error, or nil. On a busy machine a
// connection may time out before the server has said anything.
func refusal(t *testing.T, url string) (err error) {
	t.Helper()
	st := open(t, url)
	eventually(t, "the server accepts or refuses", func() bool {
		_, err = st.Get(t.Context(), store.GetRequest{Key: "k"})
		return err == nil || errors.Is(err, store.ErrUnusable)
	})
	return err
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func open(t *testing.T, url string) *Store {
	t.Helper()
	st := must(Open(t.Context(), url, Options{Logger: quiet}))(t)
	t.Cleanup(func() { check(t, st.Close()) })
	return st
}

func get(t *testing.T, st *Store, key string) store.Entry {
	t.Helper()
	return must(st.Get(t.Context(), store.GetRequest{Key: key}))(t).Entry
}

func swap(t *testing.T, st *Store, key string, version store.Version, ttl time.Duration) store.SwapResult {
	t.Helper()
	return must(st.Swap(t.Context(), store.SwapRequest{Key: key, Version: version, Value: []byte("v"), TTL: ttl}))(t)
}

// plainClient is what an operator or a caller of New has, but for the default
// limit of a second on a dial, which a busy machine exceeds.
func plainClient(addr string, timeout time.Duration) (*zk.Conn, error) {
	conn, _, err := zk.Connect([]string{addr}, timeout, zk.WithLogger(debugLog{quiet}),
		zk.WithDialer(func(network, addr string, _ time.Duration) (net.Conn, error) {
			return net.DialTimeout(network, addr, time.Minute)
		}))
	return conn, err
}

func connect(tb testing.TB, addr string, timeout time.Duration) *zk.Conn {
	tb.Helper()
	conn, err := plainClient(addr, timeout)
	check(tb, err)
	tb.Cleanup(conn.Close)
	return conn
}

// remove deletes a record and its children in one step.
func remove(addr, key string) error {
	conn, err := plainClient(addr, zookeeper.MaxTTL)
	if err != nil {
		return err
	}
	defer conn.Close()
	node := defaultRoot + "/" + key + recordSuffix
	for range 10 { // a renewal may replace the lease in between
		var children []string
		if children, _, err = conn.Children(node); err != nil {
			return err
		}
		var ops []any
		for _, name := range children {
			ops = append(ops, &zk.DeleteRequest{Path: node + "/" + name, Version: -1})
		}
		if _, err = conn.Multi(append(ops, &zk.DeleteRequest{Path: node, Version: -1})...); err == nil {
			break
		}
	}
	return err
}

func backend(s *zookeeper.Server) storefault.Backend {
	return storefault.Backend{
		Addr: s.Addr(),
		Open: func(addr string) (store.Store, error) {
			return Open(context.Background(), "zookeeper://"+addr, Options{Logger: quiet})
		},
		Delete:  func(key string) error { return remove(s.Addr(), key) },
		Restart: s.Restart,
		TTL:     zookeeper.MinTTL,
	}
}

// TestServer runs the tests that can share a server, all at once since they mostly wait.
func TestServer(t *testing.T) {
	t.Parallel()
	s := zookeeper.New(t)
	var all sync.WaitGroup
	for name, test := range map[string]func(*testing.T, *zookeeper.Server){
		"Conformance":            testConformance,
		"ConformanceOnOwnClient": testConformanceOnOwnClient,
		"StoredFormat":           testStoredFormat,
		"ReadsCreateNothing":     testReadsCreateNothing,
		"RecreatedDuringSwap":    testRecreatedDuringSwap,
		"GrantedTimeout":         testGrantedTimeout,
		"SessionExpiry":          testSessionExpiry,
		"LeaseOutlivesClose":     testLeaseOutlivesClose,
		"LostReply":              testLostReply,
		"SilentServer":           testSilentServer,
		"Digest":                 testDigest,
		"Unreachable":            testUnreachable,
	} {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, s) }) })
	}
	all.Go(func() { t.Run("Restore", testRestore) })
	all.Go(func() { t.Run("TLS", testTLS) })
	all.Wait()
}

func TestFaults(t *testing.T) {
	t.Parallel()
	storefault.Run(t, backend(zookeeper.New(t)))
}

func harness(s *zookeeper.Server, open func(*testing.T) store.Store) storetest.Harness {
	return storetest.Harness{
		Open:   open,
		Delete: func(t *testing.T, key string) { check(t, remove(s.Addr(), key)) },
		TTL:    zookeeper.MinTTL,
	}
}

func testConformance(t *testing.T, s *zookeeper.Server) {
	storetest.Run(t, harness(s, func(t *testing.T) store.Store { return open(t, s.URL()) }))
}

func testConformanceOnOwnClient(t *testing.T, s *zookeeper.Server) {
	storetest.Run(t, harness(s, func(t *testing.T) store.Store {
		return must(New(connect(t, s.Addr(), zookeeper.MinTTL), zookeeper.MinTTL, Options{}))(t)
	}))
}

func BenchmarkScale(b *testing.B) {
	storefault.Scale(b, backend(zookeeper.New(b)), storefault.Fleet{Size: 1024, Connections: 64})
}
