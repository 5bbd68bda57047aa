package mariadb

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/firnid/firn/internal/testkit/need"
)

const installMySQL = "put the mysqld of conda-forge's mysql-server on PATH"

// findMySQL passes over the link named mysqld that MariaDB installs.
func findMySQL() string {
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), programDir) {
		if path, err := filepath.EvalSymlinks(filepath.Join(dir, "mysqld")); err == nil && filepath.Base(path) == "mysqld" {
			return path
		}
	}
	return ""
}

// NeedMySQL skips the test if MySQL is not installed, or the long suites are off.
func NeedMySQL(tb testing.TB) {
	tb.Helper()
	need.Long(tb)
	if findMySQL() == "" {
		need.Missing(tb, "MySQL", installMySQL)
	}
}

// StartMySQL is [Start] for MySQL.
func StartMySQL(dir string, settings ...string) (*Server, error) {
	program := findMySQL()
	if program == "" {
		return nil, errors.New("MySQL is not installed: " + installMySQL)
	}
	small := []string{"innodb-redo-log-capacity=8M", "loose-mysqlx=OFF", "performance-schema=OFF"}
	return start(dir, program, append(small, settings...), program, "--initialize-insecure", "--innodb-redo-log-capacity=8M")
}
