// Package mariadb runs MariaDB, and MySQL too, for tests and benchmarks.
package mariadb

import (
	"database/sql"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/sqlserver"
)

// The administrator's account.
const (
	User     = "admin"
	Password = "test-password"
)

const (
	install    = "install the package mariadb-server"
	programDir = "/usr/sbin"

	// It stays out of the binary log, where it would wait for a replica.
	setup = `SET sql_log_bin = 0;
CREATE DATABASE IF NOT EXISTS firn;
CREATE USER IF NOT EXISTS ` + User + ` IDENTIFIED BY '` + Password + `';
GRANT ALL ON *.* TO ` + User + ` WITH GRANT OPTION;
DROP USER IF EXISTS root@localhost, root@'127.0.0.1', root@'::1';
`
)

// Server is one MariaDB or MySQL server on loopback.
type Server struct {
	*sqlserver.Server
	program string
}

// Need skips the test if MariaDB is not installed, or the long suites are off.
func Need(tb testing.TB) {
	tb.Helper()
	need.Long(tb)
	need.Program(tb, "mariadbd", install, programDir)
}

// Start creates a server in a new directory below dir, or below the temporary
// directory if dir is empty. Each setting is name=value. Call Close when done.
func Start(dir string, settings ...string) (*Server, error) {
	program := need.Find("mariadbd", programDir)
	if program == "" {
		return nil, errors.New("mariadbd is not installed: " + install)
	}
	return start(dir, program, append([]string{"innodb-log-file-size=8M"}, settings...), need.Find("mariadb-install-db", programDir),
		"--innodb-log-file-size=8M", "--auth-root-authentication-method=normal", "--skip-test-db")
}

// start fills the data directory by running installer, and then runs program.
func start(dir, program string, settings []string, installer string, args ...string) (*Server, error) {
	dir, err := os.MkdirTemp(dir, "firn-mariadb-")
	if err != nil {
		return nil, err
	}
	s := &Server{program: program}
	engine := sqlserver.Engine{Launch: s.launch, Open: s.open, Database: "firn", Stop: syscall.SIGTERM, Crash: os.Kill}
	if s.Server, err = sqlserver.New(dir, engine, settings); err != nil {
		return nil, err
	}
	err = s.Begin(func() error {
		if _, err := s.WriteFile("setup.sql", []byte(setup)); err != nil {
			return err
		}
		return sqlserver.Finish(s.run(installer, append(args, "--innodb-flush-log-at-trx-commit=0")...))
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) launch(settings []string) (*proc.Process, error) {
	args := []string{"--bind-address=127.0.0.1", "--port=" + strconv.Itoa(s.Port()), "--socket=mariadb.sock",
		"--init-file=" + s.Path("setup.sql"), "--max-connections=300"}
	for _, setting := range settings {
		args = append(args, "--"+setting)
	}
	return s.run(s.program, args...)
}

func (s *Server) run(program string, args ...string) (*proc.Process, error) {
	// A starting server deletes the temporary tables that it finds, so each has its own tmpdir.
	common := []string{"--no-defaults", "--datadir=" + s.Path("data"), "--tmpdir=" + s.Path("."),
		"--skip-name-resolve", "--innodb-buffer-pool-size=16M"}
	if os.Geteuid() == 0 {
		common = append(common, "--user=root")
	}
	return proc.Start(exec.Command(program, append(common, args...)...), s.Path(filepath.Base(program)+".log"))
}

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

func (s *Server) open(database string) (*sql.DB, error) {
	connector, err := mysql.NewConnector(s.Config(database))
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(connector), nil
}
