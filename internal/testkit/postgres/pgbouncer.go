package postgres

import (
	"fmt"
	"testing"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/proc"
)

// Pooler starts PgBouncer in transaction mode before the server, until the
// test ends, and returns its host:port. It hands out its few connections in
// turn, so a client that relies on its session fails at once.
func (s *Server) Pooler(tb testing.TB) string {
	tb.Helper()
	program := need.Program(tb, "pgbouncer", "install the package pgbouncer", "/usr/sbin")
	must := func(err error) {
		tb.Helper()
		if err != nil {
			tb.Fatal(err)
		}
	}
	port, err := proc.FreePort()
	must(err)
	users, err := s.WriteFile(fmt.Sprint("users", port), fmt.Appendf(nil, "%q %q\n", User, Password))
	must(err)
	config, err := s.WriteFile(fmt.Sprint("pgbouncer", port, ".ini"), fmt.Appendf(nil, `[databases]
* = host=127.0.0.1 port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = md5
auth_file = %s
pool_mode = transaction
server_round_robin = 1
server_login_retry = 1
default_pool_size = 4
max_client_conn = 1000
`, s.Port(), port, users))
	must(err)
	p, err := s.run(program, config)
	must(err)
	tb.Cleanup(func() {
		select {
		case <-p.Done():
			tb.Errorf("PgBouncer ended by itself (%v):\n%s", p.Wait(), p.LogTail())
		default:
			p.Kill()
		}
	})
	must(p.WaitReady(ping(URL(proc.Addr(port), "postgres"))))
	return proc.Addr(port)
}
