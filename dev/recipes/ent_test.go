package recipes

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"entgo.io/ent/entc"
	"entgo.io/ent/entc/gen"

	"github.com/firnid/firn/internal/testkit/mariadb"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/sqltest"
)

// ent writes thousands of lines for one table, so the test generates them in a
// module of its own.
func TestEnt(t *testing.T) {
	need.Long(t)
	pg, maria := sqltest.Postgres.Database(t), sqltest.MariaDB.Database(t)
	root, dir := run(t, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/firnid/firn"), t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join("..", name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	t.Chdir(dir)
	t.Setenv("GOWORK", "off")
	run(t, "go", "mod", "edit", "-replace", "github.com/firnid/firn="+root)
	must(t, entc.Generate("./ent/schema", &gen.Config{}))
	program := filepath.Join(dir, "program.exe")
	run(t, "go", "build", "-o", program, ".")

	for db, args := range map[*sqltest.Database][]string{
		pg:    {"postgres", "pgx", pg.URL()},
		maria: {"mysql", "mysql", maria.Server.(*mariadb.Server).Config(maria.Name).FormatDSN()},
	} {
		if got, want := run(t, program, args...), "firn.ID "+first.String()+" 250"; got != want {
			t.Errorf("%s: got %q, want %q", db.Kind.Name, got, want)
		}
		if _, err := db.Exec("INSERT INTO payments (cents) VALUES (1)"); err == nil {
			t.Errorf("%s made up an ID", db.Kind.Name)
		}
	}
}

func run(t *testing.T, program string, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return strings.TrimSpace(string(out))
}
