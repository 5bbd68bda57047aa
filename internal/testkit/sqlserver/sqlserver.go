// Package sqlserver is the life of a test's SQL server, whatever its kind.
// Packages postgres and mariadb supply the programs.
package sqlserver

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/firnid/firn/internal/testkit/proc"
)

// Engine is what differs between kinds of server.
type Engine struct {
	// Launch starts the server's process on the directory "data".
	Launch func(settings []string) (*proc.Process, error)
	// Open connects the administrator to a database.
	Open func(database string) (*sql.DB, error)
	// Own gives a file to the server's account. It may be nil.
	Own func(path string) error
	// Database exists from the start.
	Database string
	// Stop ends the server cleanly, and Crash does not.
	Stop, Crash os.Signal
}

// Server is one server on loopback. It keeps its address across restarts.
type Server struct {
	engine    Engine
	dir       string
	port      int
	settings  []string
	process   *proc.Process
	databases atomic.Int32
}

// New returns a server that does not run yet. It owns dir.
func New(dir string, engine Engine, settings []string) (*Server, error) {
	port, err := proc.FreePort()
	if err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	return &Server{engine: engine, dir: dir, port: port, settings: settings}, nil
}

// Begin fills the directory "data" by calling initialize, and starts the
// server. After a failure nothing is left of it.
func (s *Server) Begin(initialize func() error) error {
	err := initialize()
	if err == nil {
		err = s.Restart()
	}
	if err != nil {
		s.Close()
	}
	return err
}

// Finish waits for a tool that was started with the result err.
func Finish(p *proc.Process, err error) error {
	if err != nil {
		return err
	}
	if err := p.Wait(); err != nil {
		return fmt.Errorf("%w\n%s", err, p.LogTail())
	}
	return nil
}

// Path names a file beside the directory "data".
func (s *Server) Path(name string) string { return filepath.Join(s.dir, name) }

// WriteFile puts a file that the server can read beside the directory "data",
// and returns its path.
func (s *Server) WriteFile(name string, content []byte) (string, error) {
	path := s.Path(name)
	if err := os.WriteFile(path, content, 0o600); err != nil || s.engine.Own == nil {
		return path, err
	}
	return path, s.engine.Own(path)
}

// Restart stops the server if it runs, and starts it on the same port and data.
func (s *Server) Restart() error { return s.RestartWith() }

// RestartWith is Restart with more settings, which last.
func (s *Server) RestartWith(settings ...string) error {
	s.Stop()
	s.settings = append(s.settings, settings...)
	db, err := s.Open(s.engine.Database)
	if err != nil {
		return err
	}
	defer db.Close()
	if s.process, err = s.engine.Launch(s.settings); err != nil {
		return err
	}
	return s.process.WaitReady(db.PingContext)
}

// Stop shuts the server down cleanly.
func (s *Server) Stop() { s.end(s.engine.Stop) }

// Kill ends the server as a crash would: what it has not written is lost, and
// the next start runs recovery.
func (s *Server) Kill() { s.end(s.engine.Crash) }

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

// Port is the server's port.
func (s *Server) Port() int { return s.port }

// Addr is the server's host:port.
func (s *Server) Addr() string { return proc.Addr(s.port) }

// Open connects the administrator to a database.
func (s *Server) Open(database string) (*sql.DB, error) { return s.engine.Open(database) }

// Exec runs statements as the administrator, outside any test's database.
func (s *Server) Exec(statements ...string) error {
	db, err := s.Open(s.engine.Database)
	if err != nil {
		return err
	}
	defer db.Close()
	for _, statement := range statements {
		if _, err := db.Exec(statement); err != nil {
			return fmt.Errorf("%s: %w", statement, err)
		}
	}
	return nil
}

// CreateDatabase makes an empty database and returns its name.
func (s *Server) CreateDatabase() (string, error) {
	// The port keeps a replica's names apart from those that it has copied.
	name := fmt.Sprintf("db%d_%d", s.port, s.databases.Add(1))
	return name, s.Exec("CREATE DATABASE " + name)
}
