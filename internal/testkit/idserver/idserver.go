// Package idserver runs real ID servers inside a test.
package idserver

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
)

// Server is a running server on free loopback ports.
type Server struct {
	// URL is the base of the HTTP routes, and GRPC and RESP are each a HOST:PORT.
	URL, GRPC, RESP string
	// Log is what the server has logged.
	Log Log
	// Client makes the requests of Do. Replace it for TLS.
	Client *http.Client

	on     server.Listeners
	token  string
	cancel context.CancelFunc
	done   chan struct{}
	err    error
}

// Start starts a server that ends with the test. If cfg names a token file,
// the methods of Server show [Token].
func Start(tb testing.TB, st store.Store, cfg server.Config, tune ...func(*server.Server)) *Server {
	tb.Helper()
	transport := &http.Transport{}
	s := &Server{done: make(chan struct{}), Client: &http.Client{Transport: transport}}
	cfg.Generator.Logger = slog.New(slog.NewTextHandler(&s.Log, nil))
	srv, err := server.New(st, cfg)
	if err != nil {
		tb.Fatal(err)
	}
	for _, f := range tune {
		f(srv)
	}
	on := server.Listeners{HTTP: listen(tb), GRPC: listen(tb), RESP: listen(tb)}
	s.URL, s.GRPC, s.RESP = "http://"+on.HTTP.Addr().String(), on.GRPC.Addr().String(), on.RESP.Addr().String()
	if cfg.CertFile != "" {
		s.URL = "https://" + on.HTTP.Addr().String()
	}
	if cfg.TokenFile != "" {
		s.token = Token
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.on, s.cancel = on, cancel
	go func() {
		defer close(s.done)
		s.err = srv.Serve(ctx, on)
	}()
	tb.Cleanup(func() {
		s.Client.CloseIdleConnections()
		s.Drain()
		s.Break()
		<-s.done
		if tb.Failed() {
			tb.Logf("log of the server at %s:\n%s", s.URL, s.Log.String())
		}
	})
	return s
}

// StartReady is Start, and returns once the server can issue.
func StartReady(tb testing.TB, st store.Store, cfg server.Config, tune ...func(*server.Server)) *Server {
	tb.Helper()
	s := Start(tb, st, cfg, tune...)
	s.AwaitLog(tb, "msg=ready")
	return s
}

// Drain tells the server to stop, as SIGTERM would.
func (s *Server) Drain() { s.cancel() }

// Break closes the HTTP listener under the server, which ends any drain delay.
func (s *Server) Break() { s.on.HTTP.Close() }

// Wait returns what Serve returned.
func (s *Server) Wait() error {
	<-s.done
	return s.err
}

// Reply is an HTTP reply that has been read.
type Reply struct {
	Status int
	Header http.Header
	Body   string
}

// Do makes a request. Each header is "Name: value".
func (s *Server) Do(tb testing.TB, method, path, body string, headers ...string) Reply {
	tb.Helper()
	req, err := http.NewRequestWithContext(tb.Context(), method, s.URL+path, strings.NewReader(body))
	if err != nil {
		tb.Fatal(err)
	}
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Set(name, value)
	}
	resp, err := s.Client.Do(req)
	if err != nil {
		tb.Fatal(err)
	}
	defer resp.Body.Close()
	data, err := io.ReadAll(resp.Body)
	if err != nil {
		tb.Fatal(err)
	}
	return Reply{resp.StatusCode, resp.Header, string(data)}
}

// Get is Do for a GET.
func (s *Server) Get(tb testing.TB, path string, headers ...string) Reply {
	tb.Helper()
	return s.Do(tb, http.MethodGet, path, "", headers...)
}

// Metric returns the value of a series, written as /metrics writes it.
func (s *Server) Metric(tb testing.TB, series string) float64 {
	tb.Helper()
	_, rest, _ := strings.Cut(s.Get(tb, "/metrics").Body, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		tb.Fatalf("no series %s: %v", series, err)
	}
	return value
}

// Worker takes an ID, and returns its worker under the default layout.
func (s *Server) Worker(tb testing.TB) int {
	tb.Helper()
	id, err := firn.ParseID(strings.TrimSpace(s.Get(tb, "/v1/ids", "Accept: text/plain").Body))
	if err != nil {
		tb.Fatal(err)
	}
	fields, err := firn.Layout{}.Decode(id)
	if err != nil {
		tb.Fatal(err)
	}
	return fields.Worker
}

// AwaitLog waits until the server has logged text.
func (s *Server) AwaitLog(tb testing.TB, text string) {
	tb.Helper()
	Eventually(tb, "the log has "+text, func() bool { return strings.Contains(s.Log.String(), text) })
}

// StepBack issues an ID, steps the server's clock back behind it, and waits
// until the server is unready.
func (s *Server) StepBack(tb testing.TB, clock *Clock, d time.Duration) {
	tb.Helper()
	s.Get(tb, "/v1/ids")
	clock.Step(-d)
	s.AwaitLog(tb, `msg="not ready" cause=clock_behind`)
}

// Clock is the machine's clock plus an offset.
type Clock struct{ offset atomic.Int64 }

// Now is for [firn.Config].Now.
func (c *Clock) Now() time.Time { return time.Now().Round(0).Add(time.Duration(c.offset.Load())) }

// Step moves the clock by d.
func (c *Clock) Step(d time.Duration) { c.offset.Add(int64(d)) }

// Log is a buffer that is safe for concurrent use.
type Log struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}

// Eventually polls until ok, and fails the test after two minutes.
func Eventually(tb testing.TB, what string, ok func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !ok(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting until %s", what)
		}
	}
}

// HangUpPort returns a loopback port that closes every connection, like a
// server that has crashed.
func HangUpPort(tb testing.TB) string {
	l := listen(tb)
	tb.Cleanup(func() { l.Close() })
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			conn.Close()
		}
	}()
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

// listen uses a reserved port, since clients dial on after a server has stopped.
func listen(tb testing.TB) net.Listener {
	tb.Helper()
	addr, err := proc.FreeAddr()
	if err != nil {
		tb.Fatal(err)
	}
	l, err := net.Listen("tcp", addr)
	if err != nil {
		tb.Fatal(err)
	}
	return l
}
