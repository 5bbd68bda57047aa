// Package etcd runs a real etcd inside the calling process.
package etcd

import (
	"errors"
	"net/url"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/firnid/firn/internal/testkit/proc"
)

// MinTTL is the shortest lease that etcd grants with its default timing.
const MinTTL = 2 * time.Second

// Server is a cluster of one member. It keeps its address across restarts.
type Server struct {
	dir, addr, peer string
	tune            []func(*embed.Config)

	mu      sync.Mutex
	running *embed.Etcd
}

// Start runs etcd with its data in dir. Each tune may change the configuration.
func Start(dir string, tune ...func(*embed.Config)) (*Server, error) {
	addr, err := proc.FreeAddr()
	if err != nil {
		return nil, err
	}
	peer, err := proc.FreeAddr()
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, addr: addr, peer: peer, tune: tune}
	if err := s.Restart(); err != nil {
		return nil, err
	}
	return s, nil
}

// New starts a server that ends with the test. It does not sync its disk.
func New(tb testing.TB, tune ...func(*embed.Config)) *Server {
	tb.Helper()
	s, err := Start(tb.TempDir(), append(tune, NoSync)...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Stop)
	return s
}

// NoSync skips fsync, which only a crash of the machine would miss.
func NoSync(c *embed.Config) { c.UnsafeNoFsync = true }

// Config returns the configuration of a quiet member that is alone in its cluster.
func Config(name, dir, addr, peer string) *embed.Config {
	c := embed.NewConfig()
	c.Name, c.Dir = name, dir
	c.ListenClientUrls = []url.URL{{Scheme: "http", Host: addr}}
	c.AdvertiseClientUrls = c.ListenClientUrls
	c.ListenPeerUrls = []url.URL{{Scheme: "http", Host: peer}}
	c.AdvertisePeerUrls = c.ListenPeerUrls
	c.InitialCluster = c.InitialClusterFromName(name)
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zap.NewNop())
	c.EnableGRPCGateway = false
	c.BcryptCost = 4
	return c
}

// Addr is the client address, as host:port.
func (s *Server) Addr() string { return s.addr }

// URL is the store URL.
func (s *Server) URL() string { return "etcd://" + s.addr }

// Client returns a plain client, which the caller closes.
func (s *Server) Client() (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: []string{s.addr}, Logger: zap.NewNop()})
}

// Restart stops the server if it runs, and starts it on the same data.
func (s *Server) Restart() error {
	s.Stop()
	s.mu.Lock()
	defer s.mu.Unlock()
	c := Config("test", s.dir, s.addr, s.peer)
	for _, tune := range s.tune {
		tune(c)
	}
	e, err := embed.StartEtcd(c)
	if err != nil {
		return err
	}
	select {
	case <-e.Server.ReadyNotify():
		s.running = e
		return nil
	case <-time.After(2 * time.Minute):
		e.Close()
		return errors.New("etcd did not become ready")
	}
}

// Stop ends the server. It does nothing if the server is not running.
func (s *Server) Stop() { s.halt(false) }

// Kill ends the server without letting requests finish, which is as near to
// a crash as a server in this process can come.
func (s *Server) Kill() { s.halt(true) }

func (s *Server) halt(hard bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return
	}
	if hard {
		s.running.Server.HardStop()
	}
	s.running.Close()
	s.running = nil
}
