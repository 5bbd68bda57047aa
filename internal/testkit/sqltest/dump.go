package sqltest

import (
	"bytes"
	"net"
	"os/exec"
	"testing"
	"time"

	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
)

// Dump dumps a database of PostgreSQL or MariaDB with the server's own tool, and
// returns a function that restores the dump.
func (d *Database) Dump(tb testing.TB) (restore func()) {
	tb.Helper()
	if server, ok := d.Server.(*postgres.Server); ok {
		dump, err := server.Dump(d.Name)
		Must(tb, err)
		return func() { Must(tb, server.Restore(d.Name, dump)) }
	}
	dump := d.runClient(tb, "mariadb-dump", nil)
	return func() {
		time.Sleep(1100 * time.Millisecond) // A table is dated to the second.
		d.runClient(tb, "mariadb", dump)
	}
}

func (d *Database) runClient(tb testing.TB, name string, input []byte) []byte {
	tb.Helper()
	host, port, _ := net.SplitHostPort(d.Server.Addr())
	cmd := exec.Command(need.Program(tb, name, "install the package mariadb-client"), "--no-defaults",
		"--host="+host, "--port="+port, "--user="+mariadb.User, "--password="+mariadb.Password, d.Name)
	var complaints bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &complaints
	out, err := cmd.Output()
	if err != nil {
		tb.Fatalf("%s: %v: %s", name, err, &complaints)
	}
	return out
}
