// Package postgres runs PostgreSQL and PgBouncer for tests and benchmarks.
package postgres

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver for Open

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
)

// The administrator's account.
const (
	User     = "postgres"
	Password = "test-password"
)

const install = "install the package postgresql"

var programDirs = []string{"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/opt/homebrew/opt/postgresql*/bin"}

// Server is one PostgreSQL cluster on loopback.
type Server struct {
	dir       string
	bin       string
	port      int
	settings  []string
	process   *proc.Process
	databases atomic.Int32
}

// Need skips the test if PostgreSQL is not installed.
func Need(tb testing.TB) {
	tb.Helper()
	need.Program(tb, "initdb", install, programDirs...)
}

// New starts a server that ends with the test.
func New(tb testing.TB, settings ...string) *Server {
	tb.Helper()
	Need(tb)
	s, err := Start("", settings...)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(s.Close)
	return s
}

// Start creates a cluster in a new directory below dir, or below the temporary
// directory if dir is empty or closed to the server's account. Each setting is
// name=value. Call Close when done.
func Start(dir string, settings ...string) (*Server, error) {
	initdb, err := filepath.EvalSymlinks(need.Find("initdb", programDirs...))
	if err != nil || initdb == "." {
		return nil, errors.New("initdb is not installed: " + install)
	}
	s := &Server{bin: filepath.Dir(initdb), settings: settings}
	if s.port, err = proc.FreePort(); err != nil {
		return nil, err
	}
	if s.dir, err = serverDir(dir); err != nil {
		return nil, err
	}
	if err = s.initialize(); err == nil {
		err = s.Restart()
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) initialize() error {
	passwordFile, err := s.WriteFile("password", []byte(Password))
	if err != nil {
		return err
	}
	// MD5 keeps a login cheap, where SCRAM takes long under the race detector.
	p, err := s.run(filepath.Join(s.bin, "initdb"), "--pgdata=data", "--username="+User, "--pwfile="+passwordFile,
		"--auth=md5", "--encoding=UTF8", "--locale=C", "--no-sync")
	if err != nil {
		return err
	}
	if err := p.Wait(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, p.LogTail())
	}
	return nil
}

func (s *Server) run(program string, args ...string) (*proc.Process, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.dir
	if err := runUnprivileged(cmd); err != nil {
		return nil, err
	}
	return proc.Start(cmd, filepath.Join(s.dir, filepath.Base(program)+".log"))
}

// WriteFile puts a file that the server can read beside the directory "data",
// and returns its path.
func (s *Server) WriteFile(name string, content []byte) (string, error) {
	path := filepath.Join(s.dir, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return "", err
	}
	return path, giveToServer(path)
}

// Restart stops the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() error { return s.RestartWith() }

// RestartWith is Restart with more settings, which last.
func (s *Server) RestartWith(settings ...string) error {
	s.Stop()
	s.settings = append(s.settings, settings...)
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(s.port), "-k", ""}
	for _, setting := range append([]string{"shared_buffers=16MB", "max_connections=300"}, s.settings...) {
		args = append(args, "-c", setting)
	}
	var err error
	if s.process, err = s.run(filepath.Join(s.bin, "postgres"), args...); err != nil {
		return err
	}
	return s.process.WaitReady(ping(s.URL()))
}

func ping(url string) func(context.Context) error {
	return func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	}
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() { s.end(os.Interrupt) }

// Kill ends every process of the server at once, as a crash would: what it has
// not written is lost, and the next start runs recovery.
func (s *Server) Kill() { s.end(syscall.SIGQUIT) }

func (s *Server) end(sig os.Signal) {
	if s.process != nil {
		s.process.Stop(sig)
	}
}

// Close ends the server and removes its data.
func (s *Server) Close() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

// Addr is the server's host:port.
func (s *Server) Addr() string { return proc.Addr(s.port) }

// URL leads the administrator to the database "postgres".
func (s *Server) URL() string { return URL(s.Addr(), "postgres") }

// URL leads the administrator to a database at addr, which may be a proxy's.
// It has a query already, so add parameters with '&'.
func URL(addr, database string) string {
	return "postgres://" + User + ":" + Password + "@" + addr + "/" + database + "?sslmode=disable"
}

// Open connects the administrator to a database.
func (s *Server) Open(database string) (*sql.DB, error) {
	return sql.Open("pgx", URL(s.Addr(), database))
}

// CreateDatabase makes an empty database and returns its name.
func (s *Server) CreateDatabase() (string, error) {
	db, err := s.Open("postgres")
	if err != nil {
		return "", err
	}
	defer db.Close()
	name := fmt.Sprint("db", s.databases.Add(1))
	_, err = db.Exec("CREATE DATABASE " + name)
	return name, err
}
