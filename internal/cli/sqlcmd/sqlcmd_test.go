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
func TestEachCommand(t *testing.T) {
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
	run("no such namespace", "install", database)
	st, err := storeurl.Open(t.Context(), server.URL())
	check(err)
	defer st.Close()
	_, err = firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{})
	check(err)

	script, err := execute(t, "print", "--dialect", "postgres", "--layout", "default")
	check(err)
	check(server.Exec(script, `SELECT firn.time(1)`, `CREATE TABLE orders (id bigserial PRIMARY KEY)`))
	run("has no workers", "stop", database)
	run(`workers 1008-1023 of namespace "default", reserved as "postgres@`, "install", database)
	run("fails after", "stop", database, "--in", "0s")
	if err := server.Exec(`SELECT pg_sleep(0.002)`, `SELECT firn.next()`); err == nil {
		t.Error("the function goes on after its stop")
	}
	first := strings.Split(run("workers 1008-1023", "install", database), `"`)[3]
	run(`workers 1004-1007 of namespace "default", reserved as "shop@`, "install", database, "--name", "shop", "--workers", "4")
	run("has forgotten", "forget", first)
	run("knows no database", "forget", first)

	for _, step := range [][2]string{{"--dry-run", "DROP SEQUENCE orders_id_seq;"}, {"--column=id", "now takes"}, {"--dry-run", "already"}} {
		if out, err := execute(t, "convert", "orders", database, step[0]); err != nil || !strings.Contains(out, step[1]) {
			t.Errorf("convert %s gave %q, %v", step[0], out, err)
		}
	}
}

func TestWrongCalls(t *testing.T) {
	t.Setenv("FIRN_STORE", "")
	t.Setenv("FIRN_LAYOUT", "")
	store := " --store local:" + t.TempDir()
	const mysql = " --database mysql://u:secret@127.0.0.1:1/db"
	for args, want := range map[string]string{
		"instal":                              "install, print, stop",
		"install":                             "name the store",
		"install" + store:                     "give --database",
		"print --layout default":              "give --dialect",
		"print --dialect mysql":               "--layout default",
		"convert":                             "name one table",
		"convert t" + mysql:                   "only PostgreSQL",
		"stop" + mysql + store:                "only PostgreSQL",
		"install --workers 4" + mysql + store: "no effect",
		"install --database x://u:secret@h" + store: "give --database",
	} {
		_, err := execute(t, strings.Fields(args)...)
		if !flags.IsUsage(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want a wrong call with %q", args, err, want)
		}
	}
}
