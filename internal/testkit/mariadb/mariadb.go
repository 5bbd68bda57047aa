// Package mariadb runs MariaDB for tests and benchmarks.
package mariadb

import (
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

	"github.com/go-sql-driver/mysql"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
)

// The administrator's account.
const (
	User     = "admin"
	Password = "test-password"
)

const (
	install    = "install the package mariadb-server"
	programDir = "/usr/sbin"

	setup = `CREATE DATABASE IF NOT EXISTS firn;
CREATE USER IF NOT EXISTS ` + User + ` IDENTIFIED BY '` + Password + `';
GRANT ALL ON *.* TO ` + User + ` WITH GRANT OPTION;
DROP USER IF EXISTS root@localhost, root@'127.0.0.1', root@'::1';
`
)

// Server is one MariaDB server on loopback.
type Server struct {
	dir       string
	port      int
	settings  []string
	process   *proc.Process
	databases atomic.Int32
}

// Need skips the test if MariaDB is not installed.
func Need(tb testing.TB) {
	tb.Helper()
	need.Program(tb, "mariadbd", install, programDir)
}

// Start creates a server in a new directory below dir, or below the temporary
// directory if dir is empty. Each setting is name=value. Call Close when done.
func Start(dir string, settings ...string) (*Server, error) {
	if need.Find("mariadbd", programDir) == "" {
		return nil, errors.New("mariadbd is not installed: " + install)
	}
	s := &Server{settings: settings}
	var err error
	if s.port, err = proc.FreePort(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp(dir, "firn-mariadb-"); err != nil {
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
	if _, err := s.WriteFile("setup.sql", []byte(setup)); err != nil {
		return err
	}
	p, err := s.run("mariadb-install-db", "--auth-root-authentication-method=normal", "--skip-test-db", "--innodb-flush-log-at-trx-commit=0")
	if err != nil {
		return err
	}
	if err := p.Wait(); err != nil {
		return fmt.Errorf("mariadb-install-db: %w\n%s", err, p.LogTail())
	}
	return nil
}

func (s *Server) run(program string, args ...string) (*proc.Process, error) {
	// A starting server deletes the temporary tables that it finds, so each has its own tmpdir.
	common := []string{"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--tmpdir=" + s.dir,
		"--skip-name-resolve", "--innodb-buffer-pool-size=16M", "--innodb-log-file-size=8M"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	cmd := exec.Command(need.Find(program, programDir), append(common, args...)...)
	return proc.Start(cmd, filepath.Join(s.dir, program+".log"))
}

// WriteFile puts a file that the server can read beside the directory "data",
// and returns its path.
func (s *Server) WriteFile(name string, content []byte) (string, error) {
	path := filepath.Join(s.dir, name)
	return path, os.WriteFile(path, content, 0o600)
}

// Restart stops the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() error { return s.RestartWith() }

// RestartWith is Restart with more settings, which last.
func (s *Server) RestartWith(settings ...string) error {
	s.Stop()
	s.settings = append(s.settings, settings...)
	args := []string{"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(s.port), "--socket=mariadb.sock",
		"--init-file=" + filepath.Join(s.dir, "setup.sql"), "--max-connections=300"}
	for _, setting := range s.settings {
		args = append(args, "--"+setting)
	}
	db, err := s.Open("firn")
	if err != nil {
		return err
	}
	defer db.Close()
	if s.process, err = s.run("mariadbd", args...); err != nil {
		return err
	}
	return s.process.WaitReady(db.PingContext)
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() {
	if s.process != nil {
		s.process.Stop(syscall.SIGTERM)
	}
}

// Kill ends the server as a crash would.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill()
	}
}

// Close ends the server and removes its data.
func (s *Server) Close() {
	s.Kill()
	_ = os.RemoveAll(s.dir)
}

// Addr is the server's host:port.
func (s *Server) Addr() string { return proc.Addr(s.port) }

// URL leads the administrator to the database "firn".
func (s *Server) URL() string { return URL(s.Addr(), "firn") }

// URL leads the administrator to a database at addr, which may be a proxy's.
// It has a query already, so add parameters with '&'.
func URL(addr, database string) string {
	return "mysql://" + User + ":" + Password + "@" + addr + "/" + database + "?tls=false"
}

// Config is the driver's default configuration for the administrator.
func (s *Server) Config(database string) *mysql.Config {
	config := mysql.NewConfig()
	config.User, config.Passwd, config.Net, config.Addr, config.DBName = User, Password, "tcp", s.Addr(), database
	config.Logger = &mysql.NopLogger{}
	return config
}

// Open connects the administrator to a database.
func (s *Server) Open(database string) (*sql.DB, error) {
	connector, err := mysql.NewConnector(s.Config(database))
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}

// CreateDatabase makes an empty database and returns its name.
func (s *Server) CreateDatabase() (string, error) {
	db, err := s.Open("firn")
	if err != nil {
		return "", err
	}
	defer db.Close()
	name := fmt.Sprint("db", s.databases.Add(1))
	_, err = db.Exec("CREATE DATABASE " + name)
	return name, err
}
