//go:build unix

package clients_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
)

// server is a process of firn serve.
type server struct {
	*proc.Process
	url, grpc string
	args      []string
}

// newStore returns the URL of an empty store.
func newStore(tb testing.TB) string { return "local:" + tb.TempDir() }

func firnCommand(tb testing.TB, args ...string) *exec.Cmd {
	need.Long(tb)
	check(tb, buildFirn())
	cmd := exec.Command(filepath.Join(work, "firn"), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FIRN_") })
	return cmd
}

// serve starts a server with a long lease, unless flags say otherwise.
func serve(tb testing.TB, store string, flags ...string) *server {
	tb.Helper()
	addr, err := proc.FreeAddr()
	check(tb, err)
	s := &server{url: "http://" + addr}
	if slices.Contains(flags, "--tls-cert") {
		s.url = "https://" + addr
	}
	s.grpc, err = proc.FreeAddr()
	check(tb, err)
	if !slices.Contains(flags, "--ttl") {
		flags = append(flags, "--ttl", "2m")
	}
	s.args = append([]string{"serve", "--store", store, "--http", addr, "--grpc", s.grpc, "--open-metrics"}, flags...)
	s.start(tb)
	return s
}

func (s *server) start(tb testing.TB) {
	tb.Helper()
	var err error
	s.Process, err = proc.Start(firnCommand(tb, s.args...), filepath.Join(tb.TempDir(), "log"))
	check(tb, err)
	tb.Cleanup(s.Kill)
	check(tb, s.WaitReady(func(context.Context) error {
		if !strings.Contains(s.LogTail(), "msg=ready") {
			return errors.New("it has not logged that it is ready")
		}
		return nil
	}))
}

func (s *server) get(tb testing.TB, path, token string) string {
	tb.Helper()
	req, err := http.NewRequestWithContext(tb.Context(), http.MethodGet, s.url+path, nil)
	check(tb, err)
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	resp, err := http.DefaultClient.Do(req)
	check(tb, err)
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	check(tb, err)
	return string(body)
}

// await waits until a reply holds text.
func (s *server) await(tb testing.TB, path, token, text string) {
	tb.Helper()
	idserver.Eventually(tb, path+" says "+text, func() bool { return strings.Contains(s.get(tb, path, token), text) })
}

// metric returns the value of a series, or 0 if it has none yet.
func (s *server) metric(tb testing.TB, series string) int {
	_, rest, _ := strings.Cut(s.get(tb, "/metrics", ""), "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, _ := strconv.ParseFloat(text, 64)
	return int(value)
}

// identity returns that of a namespace, which flags name.
func identity(tb testing.TB, store string, flags ...string) string {
	var shown struct{ Identity string }
	out := output(tb, firnCommand(tb, append([]string{"layout", "show", "--json", "--store", store}, flags...)...))
	check(tb, json.Unmarshal([]byte(out), &shown))
	return shown.Identity
}

// worker reads an ID of the default layout.
func worker(id int64) int64 { return id >> 12 & 1023 }

// balancer leads its first connection to one server, and later ones to another, as a Kubernetes Service may.
func balancer(tb testing.TB, first, later *server) *server {
	type targetKey struct{}
	var used atomic.Bool
	front := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, _ = strings.Cut(r.In.Context().Value(targetKey{}).(string), "://")
	}})
	front.Config.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		if used.Swap(true) {
			return context.WithValue(ctx, targetKey{}, later.url)
		}
		return context.WithValue(ctx, targetKey{}, first.url)
	}
	front.Start()
	tb.Cleanup(front.Close)
	return &server{url: front.URL}
}

// impostor is something other than a Firn server at a server's address.
func impostor(tb testing.TB, answer http.HandlerFunc) *server {
	s := httptest.NewServer(answer)
	tb.Cleanup(s.Close)
	return &server{url: s.URL}
}

func writeFile(tb testing.TB, content string) string {
	path := filepath.Join(tb.TempDir(), "file")
	idserver.Replace(tb, path, content)
	return path
}

func createCounter(tb testing.TB, store, name string, flags ...string) {
	tb.Helper()
	output(tb, firnCommand(tb, append([]string{"counter", "create", name, "--store", store}, flags...)...))
}

// proxyTo passes requests on to s.
func proxyTo(s *server) http.Handler {
	return &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.Scheme, r.Out.URL.Host, _ = strings.Cut(s.url, "://")
	}}
}
