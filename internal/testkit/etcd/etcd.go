// Package etcd runs a real etcd as a child process. The program is built from
// the dev module, so tests need only Go, and the main module needs no server.
package etcd

import (
	"context"
	"errors"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
)

const (
	// MinTTL is the shortest lease that etcd grants with its default timing.
	MinTTL = 2 * time.Second
	// NoSync is the flag that skips fsync, which only a crash of the machine would miss.
	NoSync = "--unsafe-no-fsync"
)

// Program returns the path of etcd, which Go builds once and keeps in its cache.
var Program = sync.OnceValues(func() (string, error) {
	top, err := need.Checkout()
	if err != nil {
		return "", err
	}
	return need.Go(filepath.Join(top, "dev"), "tool", "-n", "go.etcd.io/etcd/server/v3")
})

// Server is a cluster of one member. It keeps its address across restarts.
type Server struct {
	dir, addr string
	// health answers without TLS or a login, whatever the client port demands.
	health string
	flags  []string

	mu      sync.Mutex
	running *proc.Process
}

// Start runs etcd with its data in dir, and any further flags of etcd's. With
// --cert-file, the client port speaks TLS.
func Start(dir string, flags ...string) (*Server, error) {
	addr, addrErr := proc.FreeAddr()
	peer, peerErr := proc.FreeAddr()
	health, healthErr := proc.FreeAddr()
	if err := errors.Join(addrErr, peerErr, healthErr); err != nil {
		return nil, err
	}
	clientURL, peerURL := "http://"+addr, "http://"+peer
	if slices.ContainsFunc(flags, func(f string) bool { return strings.HasPrefix(f, "--cert-file") }) {
		clientURL = "https://" + addr
	}
	s := &Server{dir: dir, addr: addr, health: "http://" + health}
	s.flags = append([]string{
		"--name=test", "--data-dir=" + dir, "--initial-cluster=test=" + peerURL,
		"--listen-client-urls=" + clientURL, "--advertise-client-urls=" + clientURL,
		"--listen-peer-urls=" + peerURL, "--initial-advertise-peer-urls=" + peerURL,
		"--listen-metrics-urls=" + s.health,
		"--log-level=error", "--enable-grpc-gateway=false", "--bcrypt-cost=4",
	}, flags...)
	if err := s.Restart(); err != nil {
		return nil, err
	}
	return s, nil
}

// New starts a server that ends with the test. It does not sync its disk.
func New(tb testing.TB, flags ...string) *Server {
	tb.Helper()
	s, err := Start(tb.TempDir(), append([]string{NoSync}, flags...)...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Kill)
	return s
}

// Addr is the client address, as host:port.
func (s *Server) Addr() string { return s.addr }

// URL is the store URL.
func (s *Server) URL() string { return "etcd://" + s.addr }

// Client returns a plain client, which the caller closes.
func (s *Server) Client() (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: []string{s.addr}, Logger: zap.NewNop()})
}

// RestartWith is Restart with further flags, which stay.
func (s *Server) RestartWith(flags ...string) error {
	s.flags = append(s.flags, flags...)
	return s.Restart()
}

// Restart stops the server if it runs, and starts it on the same data.
func (s *Server) Restart() error {
	s.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	program, err := Program()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return err
	}
	cmd := exec.Command(program, s.flags...)
	// etcd would take settings from the user's ETCD_* variables.
	cmd.Env = []string{}
	p, err := proc.Start(cmd, filepath.Join(s.dir, "etcd.log"))
	if err != nil {
		return err
	}
	if err := p.WaitReady(s.ready); err != nil {
		p.Kill()
		return err
	}
	s.running = p
	return nil
}

func (s *Server) ready(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.health+"/readyz", nil)
	if err != nil {
		return err
	}
	req.Close = true
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return errors.New(res.Status)
	}
	return nil
}

// Stop ends the server. It does nothing if the server is not running.
func (s *Server) Stop() { s.halt(func(p *proc.Process) { p.Stop(os.Interrupt) }) }

// Kill ends the server as a crash would.
func (s *Server) Kill() { s.halt((*proc.Process).Kill) }

func (s *Server) halt(end func(*proc.Process)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		end(s.running)
		s.running = nil
	}
}
