// Package kube runs a real Kubernetes API server, with RBAC, on an embedded
// etcd. It has no controllers and no nodes, so it stores pods but runs none.
package kube

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
)

const (
	program = "kube-apiserver"
	install = "install conda-forge's kubernetes-server, or put a Kubernetes release's kube-apiserver on PATH"
)

// Server is one API server. It keeps its address and certificate across restarts.
type Server struct {
	dir, addr  string
	adminToken string
	etcd       *etcd.Server
	process    *proc.Process
}

// New starts a server that ends with the test.
func New(tb testing.TB) *Server {
	tb.Helper()
	need.Long(tb)
	need.Program(tb, program, install)
	s, err := Start(tb.TempDir())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Stop)
	return s
}

// Start runs a server with its data in dir.
func Start(dir string) (*Server, error) {
	addr, err := proc.FreeAddr()
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, addr: addr, adminToken: rand.Text()}
	if err := s.writeCredentials(); err != nil {
		return nil, err
	}
	if s.etcd, err = etcd.Start(s.file("etcd"), etcd.NoSync); err != nil {
		return nil, err
	}
	if err := s.Restart(); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Server) file(name string) string { return filepath.Join(s.dir, name) }

func (s *Server) writeCredentials() error {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return err
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(s.file("accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}), 0o600),
		os.WriteFile(s.file("tokens.csv"), []byte(s.adminToken+",admin,admin,system:masters\n"), 0o600))
}

// Addr is the server's address, as host:port.
func (s *Server) Addr() string { return s.addr }

// CAFile is the path of the certificates that vouch for the server.
func (s *Server) CAFile() string { return s.file("apiserver.crt") }

// Restart kills the API server if it runs, and starts it on the same data.
func (s *Server) Restart() error {
	s.Kill()
	host, port, _ := net.SplitHostPort(s.addr)
	cmd := exec.Command(program,
		"--etcd-servers=http://"+s.etcd.Addr(),
		"--bind-address="+host, "--advertise-address="+host, "--secure-port="+port,
		"--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/24",
		"--cert-dir="+s.dir,
		"--token-auth-file="+s.file("tokens.csv"),
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://"+s.addr,
		"--service-account-key-file="+s.file("accounts.key"),
		"--service-account-signing-key-file="+s.file("accounts.key"))
	// Starting is mostly garbage collection otherwise.
	cmd.Env = []string{"GOGC=400"}
	var err error
	if s.process, err = proc.Start(cmd, s.file("apiserver.log")); err != nil {
		return err
	}
	return s.process.WaitReady(func(ctx context.Context) error {
		_, err := s.Do(ctx, http.MethodGet, "/readyz", nil)
		return err
	})
}

// Kill ends the API server as a crash would. Its etcd goes on.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// Stop ends the API server and its etcd.
func (s *Server) Stop() {
	s.Kill()
	s.etcd.Stop()
}
