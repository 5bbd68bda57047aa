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
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
	_ "github.com/jackc/pgx/v5/stdlib" // the driver for Open

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/sqlserver"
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
	*sqlserver.Server
	bin string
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
	s, err := prepare(dir, settings)
	if err != nil {
		return nil, err
	}
	if err := s.Begin(s.initialize); err != nil {
		return nil, err
	}
	return s, nil
}

// prepare returns a server that has no data yet.
func prepare(dir string, settings []string) (*Server, error) {
	initdb, err := filepath.EvalSymlinks(need.Find("initdb", programDirs...))
	if err != nil || initdb == "." {
		return nil, errors.New("initdb is not installed: " + install)
	}
	if dir, err = serverDir(dir); err != nil {
		return nil, err
	}
	s := &Server{bin: filepath.Dir(initdb)}
	s.Server, err = sqlserver.New(dir, sqlserver.Engine{
		Launch:   s.launch,
		Open:     func(database string) (*sql.DB, error) { return sql.Open("pgx", URL(s.Addr(), database)) },
		Own:      giveToServer,
		Database: "postgres",
		Stop:     os.Interrupt,
		Crash:    syscall.SIGQUIT,
	}, settings)
	return s, err
}

func (s *Server) initialize() error {
	passwordFile, err := s.WriteFile("password", []byte(Password))
	if err != nil {
		return err
	}
	// MD5 keeps a login cheap, where SCRAM takes long under the race detector.
	return s.tool("initdb", "--pgdata=data", "--username="+User, "--pwfile="+passwordFile,
		"--auth=md5", "--encoding=UTF8", "--locale=C", "--no-sync")
}

func (s *Server) launch(settings []string) (*proc.Process, error) {
	args := []string{"-D", "data", "-h", "127.0.0.1", "-p", strconv.Itoa(s.Port()), "-k", ""}
	for _, setting := range append([]string{"shared_buffers=16MB", "max_connections=300"}, settings...) {
		args = append(args, "-c", setting)
	}
	return s.run(filepath.Join(s.bin, "postgres"), args...)
}

// tool runs one of PostgreSQL's programs to its end.
func (s *Server) tool(name string, args ...string) error {
	if err := sqlserver.Finish(s.run(filepath.Join(s.bin, name), args...)); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

func (s *Server) run(program string, args ...string) (*proc.Process, error) {
	cmd := exec.Command(program, args...)
	cmd.Dir = s.Path(".")
	if err := runUnprivileged(cmd); err != nil {
		return nil, err
	}
	return proc.Start(cmd, s.Path(filepath.Base(program)+".log"))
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

// URL leads the administrator to the database "postgres".
func (s *Server) URL() string { return URL(s.Addr(), "postgres") }

// URL leads the administrator to a database at addr, which may be a proxy's.
// It has a query already, so add parameters with '&'.
func URL(addr, database string) string {
	return "postgres://" + User + ":" + Password + "@" + addr + "/" + database + "?sslmode=disable"
}
