// Package zookeeper runs a real, standalone ZooKeeper server.
package zookeeper

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
)

// The bounds that the server puts on session timeouts. They are ZooKeeper's defaults.
const (
	MinTTL = 4 * time.Second
	MaxTTL = 40 * time.Second
)

const (
	debianJar = "/usr/share/java/zookeeper.jar"
	install   = "install Debian's zookeeper, or set ZOOKEEPER_CLASSPATH to a release's lib/*"
)

// Server is one server. It keeps its address across restarts.
type Server struct {
	dir, addr string
	process   *proc.Process
}

// New starts a server that ends with the test.
func New(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	need.Long(tb)
	need.Program(tb, "java", install)
	if classPath() == "" {
		need.Missing(tb, "ZooKeeper", install)
	}
	s, err := Start(tb.TempDir(), settings...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Stop)
	return s
}

func classPath() string {
	if path := os.Getenv("ZOOKEEPER_CLASSPATH"); path != "" {
		return path
	}
	if _, err := os.Stat(debianJar); err != nil {
		return ""
	}
	// The jar's own class path lacks a logger, and a part of Netty that TLS needs.
	return debianJar + ":/usr/share/java/slf4j-simple.jar:/usr/share/java/netty-codec.jar:/usr/share/java/netty-resolver.jar"
}

// Start runs a server with its data in dir. Settings are further lines of zoo.cfg.
func Start(dir string, settings ...string) (*Server, error) {
	port, err := proc.FreePort()
	if err != nil {
		return nil, err
	}
	s := &Server{dir: dir, addr: proc.Addr(port)}
	// The short tick ends sessions on time; the default adds up to 2 s.
	config := fmt.Sprintf(`dataDir=%s
clientPort=%d
clientPortAddress=127.0.0.1
tickTime=200
minSessionTimeout=%d
maxSessionTimeout=%d
maxClientCnxns=0
preAllocSize=1024
admin.enableServer=false
%s
`, filepath.ToSlash(s.DataDir()), port, MinTTL.Milliseconds(), MaxTTL.Milliseconds(), strings.Join(settings, "\n"))
	if err := os.WriteFile(filepath.Join(dir, "zoo.cfg"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	if err := s.Restart(); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// Addr is the client address, as host:port.
func (s *Server) Addr() string { return s.addr }

// URL is the store URL.
func (s *Server) URL() string { return "zookeeper://" + s.addr }

// DataDir is the directory that a backup would copy.
func (s *Server) DataDir() string { return filepath.Join(s.dir, "data") }

// Restart kills the server if it runs, and starts it on the same data.
func (s *Server) Restart() error {
	s.Kill()
	cmd := exec.Command("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData",
		"-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
		"-cp", classPath(), "org.apache.zookeeper.server.ZooKeeperServerMain", filepath.Join(s.dir, "zoo.cfg"))
	var err error
	if s.process, err = proc.Start(cmd, filepath.Join(s.dir, "zookeeper.log")); err != nil {
		return err
	}
	return s.process.WaitReady(s.serving)
}

func (s *Server) serving(context.Context) error {
	conn, err := net.DialTimeout("tcp", s.addr, time.Second)
	if err != nil {
		return err
	}
	defer conn.Close()
	// A server that is starting may accept a connection and never answer it.
	_ = conn.SetDeadline(time.Now().Add(2 * time.Second))
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return err
	}
	if reply, err := io.ReadAll(conn); !bytes.Contains(reply, []byte("Mode: ")) {
		return errors.Join(fmt.Errorf("the server says %q", reply), err)
	}
	return nil
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// Stop ends the server, which has no gentler way than [Server.Kill].
func (s *Server) Stop() { s.Kill() }
