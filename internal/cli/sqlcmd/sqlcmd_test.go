package sqlcmd

import (
	"strings"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/store/storeurl"
)

func execute(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var out strings.Builder
	cmd := Command()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&out)
	cmd.SetErr(new(strings.Builder))
	cmd.SetArgs(args)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

// The database is its own namespace's store, as it often will be.
func TestPrintStopAndInstall(t *testing.T) {
	server := postgres.New(t)
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	run := func(want string, args ...string) string {
		t.Helper()
		out, err := execute(t, append(args, "--store", server.URL())...)
		if err != nil {
			out = "error: " + err.Error()
		}
		if !strings.Contains(out, want) {
			t.Fatalf("%s gave %.300q, want %q", args[0], out, want)
		}
		return out
	}
	database := "--database=" + server.URL()
	run("firn namespace create", "install", database)
	st, err := storeurl.Open(t.Context(), server.URL())
	check(err)
	defer st.Close()
	_, err = firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{})
	check(err)

	run("firn_lowest", "print", "--dialect", "MariaDB")
	check(server.Exec(run("firn.lowest", "print", "--dialect", "postgres"), `SELECT firn.time(1)`))
	run("has no worker", "stop", database)
	check(server.Exec(run("firn.next()", "print", database), `SELECT firn.next()`))
	run("fails after", "stop", database, "--in", "0s")
	if err := server.Exec(`SELECT pg_sleep(0.002)`, `SELECT firn.next()`); err == nil {
		t.Error("the function goes on after its stop")
	}
	run(`worker 1023 of namespace "default", reserved as "postgres-`, "install", database)
	check(server.Exec(`SELECT firn.next()`))
}

func TestWrongCalls(t *testing.T) {
	t.Setenv("FIRN_STORE", "")
	store := " --store local:" + t.TempDir()
	for args, want := range map[string]string{
		"instal":          "install, print, stop",
		"install":         "name the store",
		"install" + store: "give --database",
		"install --database x://u:secret@h" + store:               "give --database",
		"print --dialect mysql --name a" + store:                  "no effect",
		"stop --database mysql://u:secret@127.0.0.1:1/db" + store: "only PostgreSQL",
	} {
		if _, err := execute(t, strings.Fields(args)...); !flags.IsUsage(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want a wrong call with %q", args, err, want)
		}
	}
}
