package etcdstore

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/namespace"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/storetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func mustOpen(t *testing.T, url string) *Store {
	s := must(Open(t.Context(), url, Options{}))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func plainClient(t *testing.T, server *etcd.Server) *clientv3.Client {
	c := must(server.Client())
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func hold(ctx context.Context, s *Store, key string, v store.Version, ttl time.Duration) (store.SwapResult, error) {
	return s.Swap(ctx, store.SwapRequest{Key: key, Version: v, Value: []byte("v"), TTL: ttl})
}

func get(ctx context.Context, s *Store, key string) (store.Entry, error) {
	res, err := s.Get(ctx, store.GetRequest{Key: key})
	return res.Entry, err
}

func wantUnusable(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), text) || strings.Contains(err.Error(), "hunter") {
		t.Errorf("got %v, want ErrUnusable with %q and no secret", err, text)
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	server := etcd.New(t)
	admin := plainClient(t, server)
	storetest.Run(t, storetest.Harness{
		Open:   func(t *testing.T) store.Store { return mustOpen(t, server.URL()) },
		Delete: func(t *testing.T, key string) { must(admin.Delete(t.Context(), "/firn/records/"+key)) },
	})
}

func TestCallersClient(t *testing.T) {
	t.Parallel()
	server := etcd.New(t)
	c := plainClient(t, server)
	c.KV = namespace.NewKV(c.KV, "team")
	s := must(New(c, Options{Prefix: "ids/"}))
	if res := must(hold(t.Context(), s, "a/b", "", time.Millisecond)); res.TTL != etcd.MinTTL {
		t.Errorf("granted %v, want etcd's minimum", res.TTL)
	}
	must(hold(t.Context(), s, "a/c", "", time.Hour))
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	// These paths are part of the stored format.
	for _, key := range []string{"team/ids/records/a/c", "team/ids/leases/a/c"} {
		if must(clientv3.NewKV(c).Get(t.Context(), key)).Count != 1 {
			t.Errorf("%s is absent", key)
		}
	}
	for _, s := range []*Store{s, nil, {}} {
		_, err := get(t.Context(), s, "a/b")
		wantUnusable(t, errors.Join(err, s.Close()), "not open")
	}
	for _, c := range []*clientv3.Client{nil, {}} {
		_, err := New(c, Options{})
		wantUnusable(t, err, "needs a client")
	}
}

func TestLeasesAreReusedAndNeverLeaked(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), etcd.New(t)
	var calls []string
	note := func(method string) {
		if name := method[strings.LastIndex(method, "/")+1:]; name != "Status" {
			calls = append(calls, name)
		}
	}
	c := must(clientv3.New(clientv3.Config{Endpoints: []string{server.Addr()}, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{
		grpc.WithChainUnaryInterceptor(func(ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, next grpc.UnaryInvoker, opts ...grpc.CallOption) error {
			note(method)
			return next(ctx, method, req, reply, cc, opts...)
		}),
		grpc.WithChainStreamInterceptor(func(ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, next grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
			note(method)
			return next(ctx, desc, cc, method, opts...)
		}),
	}}))
	defer c.Close()
	s, rival := must(New(c, Options{})), mustOpen(t, server.URL())
	defer s.Close()
	wantLeases := func(after string, want int) {
		t.Helper()
		// A revocation that is slow to answer goes on in the server.
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
			if got := len(must(c.Leases(ctx)).Leases); got == want {
				return
			} else if time.Now().After(deadline) {
				t.Fatalf("%d leases after %s, want %d", got, after, want)
			}
		}
	}

	v := must(hold(ctx, s, "k", "", time.Hour)).Version
	for range 5 {
		calls = nil
		v = must(hold(ctx, s, "k", v, time.Hour)).Version
		if got := strings.Join(calls, " "); got != "LeaseKeepAlive Txn" {
			t.Fatalf("a renewal made the calls %s", got)
		}
	}
	wantLeases("renewals", 1)
	if _, err := hold(ctx, rival, "k", "", time.Hour); !errors.Is(err, store.ErrConflict) {
		t.Fatal(err)
	}
	wantLeases("a lost race", 1)
	v = must(hold(ctx, s, "k", v, 2*time.Hour)).Version
	wantLeases("a change of TTL", 1)

	must(c.Revoke(ctx, must(c.Leases(ctx)).Leases[0].ID))
	if e := must(get(ctx, s, "k")); e.Held || e.Version != v {
		t.Fatalf("after a revocation by hand: %+v", e)
	}
	v = must(hold(ctx, s, "k", v, 2*time.Hour)).Version
	v = must(hold(ctx, rival, "k", v, time.Hour)).Version
	wantLeases("a takeover", 1)
	must(hold(ctx, rival, "k", v, 0))
	wantLeases("a release", 0)
}

// A restored cluster hands out old revisions again, as a new one does here.
func TestVersionDoesNotMatchAReusedRevision(t *testing.T) {
	t.Parallel()
	before, after := mustOpen(t, etcd.New(t).URL()), mustOpen(t, etcd.New(t).URL())
	mine := must(before.Swap(t.Context(), store.SwapRequest{Key: "k", Value: []byte("mine")})).Version
	must(after.Swap(t.Context(), store.SwapRequest{Key: "k", Value: []byte("a rival's")}))
	if _, err := hold(t.Context(), after, "k", mine, 0); !errors.Is(err, store.ErrConflict) {
		t.Errorf("got %v, want ErrConflict", err)
	}
}

func TestUnreachable(t *testing.T) {
	t.Parallel()
	server := etcd.New(t)
	server.Stop()
	for _, s := range []*Store{mustOpen(t, server.URL()), must(New(plainClient(t, server), Options{}))} {
		_, err := get(t.Context(), s, "k")
		if err == nil || errors.Is(err, store.ErrUnusable) || !strings.Contains(err.Error(), "etcd at "+server.Addr()+": dial tcp") {
			t.Errorf("got %v, want a plain error with the address and the cause", err)
		}
	}
}

func TestLeavesAnEndpointThatHangs(t *testing.T) {
	t.Parallel()
	server := etcd.New(t)
	proxies := []*proxy.Proxy{proxy.New(t, server.Addr()), proxy.New(t, server.Addr())}
	s := mustOpen(t, "etcd://"+proxies[0].Addr()+","+proxies[1].Addr())
	must(get(t.Context(), s, "k"))
	bad := proxies[s.current.Load()]
	bad.Partition()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := get(ctx, s, "k"); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	var v store.Version
	for range 5 {
		v = must(hold(t.Context(), s, "k", v, time.Minute)).Version
	}
}

func TestQuota(t *testing.T) {
	t.Parallel()
	server := etcd.New(t, "--quota-backend-bytes=1048576", "--backend-batch-limit=1")
	var log bytes.Buffer
	s := must(Open(t.Context(), server.URL(), Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
	defer s.Close()
	req := store.SwapRequest{Key: "k", Value: bytes.Repeat([]byte("x"), 8<<10)}
	for i := range 1000 {
		s.history.due = time.Time{}
		res, err := s.Swap(t.Context(), req)
		s.history.running.Wait()
		if i == 10 && log.Len() > 0 {
			t.Errorf("warned too early: %s", &log)
		}
		if err != nil {
			wantUnusable(t, err, "--auto-compaction-retention")
			if !strings.Contains(log.String(), "over half its quota") {
				t.Error("etcd filled up without a warning")
			}
			found := must(s.Examine(t.Context()))
			if len(found) != 1 || found[0].Kind != store.FindingCapacity || !strings.Contains(found[0].Remedy, "alarm disarm") {
				t.Errorf("Examine = %q", found)
			}
			return
		}
		req.Version = res.Version
	}
	t.Fatal("etcd never filled up")
}

func TestLongHistoryWarnsWhenTheSizeIsHidden(t *testing.T) {
	t.Parallel()
	ctx, c := t.Context(), plainClient(t, etcd.New(t))
	var log bytes.Buffer
	s := must(New(c, Options{Logger: slog.New(slog.NewTextHandler(&log, nil))}))
	defer s.Close()
	keysOnly := &clientv3.Client{KV: c.KV}
	revision := must(c.Put(ctx, "k", "v")).Header.Revision

	s.checkHistory(ctx, keysOnly, revision+longHistory)
	if !strings.Contains(log.String(), "growing uncompacted") {
		t.Errorf("no warning, only %q", &log)
	}
	log.Reset()
	must(c.Compact(ctx, must(c.Put(ctx, "k", "v")).Header.Revision))
	if s.checkHistory(ctx, keysOnly, revision+longHistory); log.Len() > 0 {
		t.Errorf("after compaction: %s", &log)
	}
}
