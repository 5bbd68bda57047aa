package zkstore

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/firnid/firn/internal/testkit/proxy"
	"github.com/firnid/firn/internal/testkit/zookeeper"
	"github.com/firnid/firn/store"
)

const secret = "s3cret-passw0rd"

func TestWrongSettings(t *testing.T) {
	for url, cause := range map[string]string{
		"zk://host":                              "zookeeper://",
		"zookeeper://":                           "no host",
		"zookeeper://host:port":                  "port",
		"zookeeper://firn@host":                  "both a user and a password",
		"zookeeper://host?password=" + secret:    "both a user and a password",
		"zookeeper://a%3Ab:" + secret + "@host":  "':'",
		"zookeeper://host/a/../b":                "must be like /apps/firn",
		"zookeeper://host/a%00":                  "must be like /apps/firn",
		"zookeeper://host?timeout=1s":            "password_file",
		"zookeeper://firn:" + secret + "@host/.": "must be like /apps/firn",
	} {
		_, err := Open(t.Context(), url, Options{})
		wantUnusable(t, err, cause)
	}
	_, err := New(nil, time.Second, Options{})
	wantUnusable(t, err, "connection")
	_, err = New(new(zk.Conn), 0, Options{})
	wantUnusable(t, err, "session timeout")
	_, err = New(new(zk.Conn), time.Second, Options{Root: "firn"})
	wantUnusable(t, err, "absolute")
}

func testDigest(t *testing.T, s *zookeeper.Server) {
	file := filepath.Join(t.TempDir(), "password")
	check(t, os.WriteFile(file, []byte(secret+"\r\n"), 0o600))
	place := s.Addr() + "/private/firn"
	version := swap(t, open(t, "zookeeper://firn:"+secret+"@"+place), "a/k", "", 0).Version
	version = swap(t, open(t, "zookeeper://firn@"+place+"?password_file="+file), "a/k", version, 0).Version

	check(t, os.WriteFile(file, []byte("stale"), 0o600))
	rotated := open(t, "zookeeper://firn@"+place+"?password_file="+file)
	_, err := rotated.Roots(t.Context())
	wantUnusable(t, err, "password")
	check(t, os.WriteFile(file, []byte(secret), 0o600))
	must(rotated.Roots(t.Context()))(t)

	for _, login := range []string{"", "firn:not-" + secret + "@", "other:" + secret + "@"} {
		st := open(t, "zookeeper://"+login+place)
		_, getErr := st.Get(t.Context(), store.GetRequest{Key: "a/k"})
		_, listErr := st.List(t.Context(), store.ListRequest{Prefix: "a/"})
		_, updateErr := st.Swap(t.Context(), store.SwapRequest{Key: "a/k", Version: version, Value: []byte("v")})
		_, createErr := st.Swap(t.Context(), store.SwapRequest{Key: "b/k", Value: []byte("v"), TTL: firstTimeout})
		for _, err := range []error{getErr, listErr, updateErr, createErr} {
			wantUnusable(t, err, "check the user, the password")
		}
	}
}

func testUnreachable(t *testing.T, s *zookeeper.Server) {
	p := proxy.New(t, s.Addr())
	st := open(t, "zookeeper://"+p.Addr())
	// On a busy machine the limit may pass before the call has turned to a server.
	fails := func(limit time.Duration) (err error) {
		eventually(t, "the error names the server", func() bool {
			if _, err = within(t, limit, st.Get, store.GetRequest{Key: "k"}); err == nil || errors.Is(err, store.ErrUnusable) {
				t.Fatalf("got %v, want a passing error", err)
			}
			return strings.Contains(err.Error(), p.Addr())
		})
		return err
	}
	p.Partition()
	if err := fails(100 * time.Millisecond); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v, want the context's error", err)
	}
	p.Cut()
	eventually(t, "the error names the cause", func() bool { return strings.Contains(fails(time.Minute).Error(), "hung up") })
}

func TestNotZooKeeper(t *testing.T) {
	t.Parallel()
	web := httptest.NewUnstartedServer(http.NotFoundHandler())
	web.Config.ReadHeaderTimeout = 100 * time.Millisecond
	web.Start()
	defer web.Close()
	wantUnusable(t, refusal(t, "zookeeper://"+web.Listener.Addr().String()), "does not speak ZooKeeper's protocol")
}

func TestZeroStore(t *testing.T) {
	for _, st := range []*Store{nil, {}} {
		_, getErr := st.Get(t.Context(), store.GetRequest{Key: "k"})
		_, listErr := st.List(t.Context(), store.ListRequest{Prefix: "k/"})
		_, swapErr := st.Swap(t.Context(), store.SwapRequest{Key: "k", Value: []byte("v")})
		for _, err := range []error{getErr, listErr, swapErr} {
			wantUnusable(t, err, "Open or New")
		}
		check(t, st.Close())
	}
}
