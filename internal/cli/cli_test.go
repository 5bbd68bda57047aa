package cli

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/firnid/firn/internal/cli/flags"
)

var update = flag.Bool("update", false, "rewrite testdata/surface.txt")

// result is the outcome of one command.
type result struct {
	t              *testing.T
	line           string
	stdout, stderr string
	status         int
}

// sandbox moves the test to an empty directory with a default store of its
// own, and hides the user's variables.
func sandbox(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	for _, name := range []string{"XDG_STATE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, filepath.Join(dir, "state"))
	}
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "FIRN_") || name == "KUBERNETES_SERVICE_HOST" {
			t.Setenv(name, "")
		}
	}
	return dir
}

// run splits line at spaces, appends args as they are, and runs the command.
func run(t *testing.T, stdin, line string, args ...string) result {
	t.Helper()
	var stdout, stderr strings.Builder
	status := Main(append(strings.Fields(line), args...), Options{Stdin: strings.NewReader(stdin), Stdout: &stdout, Stderr: &stderr})
	return result{t, line, stdout.String(), stderr.String(), status}
}

// ok demands success, and returns the output.
func (r result) ok() string {
	r.t.Helper()
	if r.status != 0 {
		r.t.Fatalf("firn %s: status %d: %s", r.line, r.status, r.stderr)
	}
	return r.stdout
}

// prints demands a quiet success with exactly this output.
func (r result) prints(want string) {
	r.t.Helper()
	if r.ok() != want || r.stderr != "" {
		r.t.Errorf("firn %s printed\n%s%s\nwant\n%s", r.line, r.stdout, r.stderr, want)
	}
}

// mentions demands a success whose output has each of the parts.
func (r result) mentions(parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(r.ok(), part) {
			r.t.Errorf("firn %s printed no %q in\n%s", r.line, part, r.stdout)
		}
	}
}

// fails demands the status, with a message that has the part.
func (r result) fails(status int, part string) result {
	r.t.Helper()
	if r.status != status || !strings.Contains(r.stderr, part) {
		r.t.Errorf("firn %s: status %d and %q; want %d and %q", r.line, r.status, r.stderr, status, part)
	}
	return r
}

func writeFile(t *testing.T, name, content string) {
	t.Helper()
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}

// TestSurface holds the commands, flags and variables to the record. Scripts
// depend on every line of it: add lines with -update, and never remove one.
func TestSurface(t *testing.T) {
	var got strings.Builder
	walk(newApp(Options{}).rootCommand(), func(cmd *cobra.Command) {
		cmd.InitDefaultVersionFlag()
		fmt.Fprintln(&got, strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		cmd.Flags().SortFlags = true
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			line := "    --" + f.Name
			if f.Shorthand != "" {
				line += ", -" + f.Shorthand
			}
			if f.NoOptDefVal == "" {
				line += " " + f.Value.Type()
			}
			if variable := flags.Variable(f); variable != "" {
				if variable == "FIRN_SERVER" { // the flag was released without it, and its line stays
					fmt.Fprintln(&got, line)
				}
				line += " $" + variable
			}
			fmt.Fprintln(&got, line)
		})
	})
	const path = "testdata/surface.txt"
	if *update {
		writeFile(t, path, got.String())
	}
	want, err := os.ReadFile(path)
	if err != nil || got.String() != strings.ReplaceAll(string(want), "\r\n", "\n") {
		t.Errorf("the command differs from %s (%v); run this test with -update and read the diff", path, err)
	}
}

func TestEveryFlagIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/command.md")
	if err != nil {
		t.Fatal(err)
	}
	walk(newApp(Options{}).rootCommand(), func(cmd *cobra.Command) {
		// These have pages of their own.
		if words := strings.Fields(cmd.CommandPath()); len(words) > 1 && slices.Contains([]string{"serve", "callers", "sql", "backfill", "help"}, words[1]) ||
			strings.HasPrefix(cmd.CommandPath(), "firn completion ") {
			return
		}
		if !strings.Contains(string(page), cmd.CommandPath()) {
			t.Errorf("the page lacks %s", cmd.CommandPath())
		}
		if !cmd.HasSubCommands() && cmd.Example == "" {
			t.Errorf("%s has no example", cmd.CommandPath())
		}
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			if !strings.Contains(string(page), "--"+f.Name) || !strings.Contains(string(page), flags.Variable(f)) {
				t.Errorf("the page lacks --%s of %s, or its variable", f.Name, cmd.CommandPath())
			}
		})
	})
}

func TestWrongCalls(t *testing.T) {
	dir := sandbox(t)
	for line, message := range map[string]string{
		"gne":                            "did you mean gen?",
		"layout":                         "set, show",
		"counter remove x":               `unknown command "remove"`,
		"completion tcsh":                `unknown command "tcsh"`,
		"help nothing":                   `unknown command "nothing"`,
		"gen 5":                          `unexpected argument "5"`,
		"gen -n -1":                      "whole number from 0",
		"gen -n 1.5":                     "whole number from 0",
		"gen -n 1 -n 2":                  "already given",
		"gen --kind uuid":                "uuid7, uuid4",
		"gen --store=":                   "empty",
		"gen --store redis://127.0.0.1":  "local:DIR",
		"gen --ttl 30":                   "with a unit",
		"gen --ttl 1ms":                  "from 50ms to 24h",
		"gen --lanes 0":                  "--lanes: want a whole number from 1 to 1024",
		"gen --max-wait 8761h":           "--max-wait: want a duration with a unit, such as 30s or 1m30s, from 1ns to 8760h",
		"counter delete --store local:x": `unknown command "delete"`,
		"decode --scan --column id":      "with --scan",
		"bounds --from 2026 --to 2030 --every hour --layout wide": "10,000 partitions",
		"bounds --from 2026 --to 2027 --kind uuid4":               "holds a time",
		"gen --lanes 2 --layout sonyflake":                        "lanes",
		"gen --layout snow":                                       "twitter",
		"gen --worker-range 9-3":                                  "--worker-range",
		"gen --namespace a/b":                                     "--namespace",
		"gen --on-clock-back wait":                                "stop or borrow",
		"gen --max-borrow 1m":                                     "--max-borrow has no effect",
		"gen --kind ulid --store local:x":                         "--store has no effect with --kind ulid",
		"gen --counter a --kind ulid":                             "--kind has no effect with --counter",
		"gen --counter a --lanes 2":                               "--lanes has no effect with --counter",
		"gen --server 127.0.0.1:1 --node a":                       "--node has no effect with --server",
		"gen --tickets x --counter a":                             "--counter has no effect with --tickets",
		"gen --tickets x":                                         "mysql://",
		"gen --ticket-floor 5":                                    "without --tickets",
		"gen --server-tls":                                        "without --server",
		"decode --column id 1":                                    "standard input",
		"decode --lanes 2 1":                                      "unknown flag",
		"check --column 0":                                        "counted from 1",
		"bounds --from 2026-03-01":                                "--to",
		"bounds --from 01/02/2026 --to now":                       "year first",
		"bounds --from 2026-02-30 --to now":                       "no time of the calendar",
		"bounds --from now --to 2026-01-02 --layout wide":         "empty",
		"layout show wide --store local:x":                        "when a layout is named",
		"layout show wide --layout js53":                          "either",
		"layout set":                                              "a --floor or both",
		"layout set --floor 1.54182E+18":                          "already lost",
		"gen --witness local:w":                                   "give --store too",
		"gen --store local:x --witness local:x":                   "same as --store",
		"gen --store local:x --witness redis://h":                 "--witness: ",
		"gen --on-outage wait":                                    "fence or coast",
		"gen --max-coast 1h":                                      "without --on-outage coast",
		"gen --lanes 4 --max-lanes 2":                             "less than --lanes",
		"gen --on-break stop":                                     "without --counter",
		"counter create a --max-keys 5":                           "a family's name",
		"workers reserve 0-3":                                     "--for",
		"workers reserve all --for x":                             "invalid worker range",
		"workers unreserve 3 --above 2999":                        "a day ahead",
		"witness require --store local:":                          "--witness",
		"witness drop --store local:":                             "URL is missing",
		"namespace retire":                                        "NAME is missing",
		"namespace show a --namespace b":                          "--namespace has no effect",
		"recover --highest-counter a":                             "orders=48213977",
		"recover --highest-counter a=1e9":                         "whole number",
		"recover --tickets x":                                     "--highest-id",
		"recover --tickets x --highest-id 1":                      "mysql://",
		"doctor --tickets x":                                      "mysql://",
		"counter create":                                          "NAME is missing",
		"counter create a+b":                                      "counter",
		"counter raise a many":                                    "NEXT",
		"public encode 1":                                         "--prefix is required",
		"public encode --prefix a 1":                              "no keys",
		"public keygen --number 32":                               "0 to 31",
	} {
		if r := run(t, "", line).fails(2, message); r.stdout != "" {
			t.Errorf("firn %s printed %q", line, r.stdout)
		}
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("wrong calls created %v", files)
	}
}

func TestWrongCallsKeepPasswords(t *testing.T) {
	sandbox(t)
	for _, line := range []string{"URL", "workers URL", "gen -store=URL", "gen ---store=URL", "gen --stor=URL", "gen --store local:x --store URL", "gen --store xURL", "gen --witness URL", "gen --store local:x --witness xURL", "gen --store URL --witness URL", "layout show URL", "counter create URL", "decode URL", "check URL"} {
		line = strings.Replace(line, "URL", "postgres://u:hunter2@127.0.0.1:1/db", 1)
		if r := run(t, "", line).fails(2, "firn: "); strings.Contains(r.stderr, "hunter2") {
			t.Errorf("firn %s: %s", line, r.stderr)
		}
	}
}

func TestReadingCreatesNothing(t *testing.T) {
	dir := sandbox(t)
	run(t, "", "workers").fails(1, "no such namespace")
	run(t, "", "layout show").mentions("default")
	run(t, "", "layout show --store local:other").fails(1, "no such namespace")
	run(t, "", "counter list").prints("NAME  NEXT\n")
	run(t, "", "decode 1").ok()
	run(t, "", "decode --store local:other 1").fails(1, "no such namespace")
	run(t, "", "bounds --from 2026-01-01 --to now").fails(2, "--layout")
	run(t, "", "gen --counter typo").fails(1, "no such counter")
	run(t, "", "gen --kind uuid7").ok()
	run(t, "", "gen -n 0").prints("")
	run(t, "", "namespace list").prints("NAME  STATE  HELD  WITNESS  LAYOUT\n")
	run(t, "", "doctor").fails(1, "1 problem")
	run(t, "", "recover --store local:").fails(1, "has no namespace")
	for _, line := range []string{
		"gen --must-exist", "counter create a --must-exist", "namespace show", "namespace retire typo", "layout set wide --must-exist",
		"recover --namespace typo --store local:", "workers reserve 1 --for x --store local:",
		"witness require --store local:a --witness local:b", "witness drop --force --store local:", "check --store local:other",
	} {
		run(t, "", line).fails(1, "no such namespace")
	}
	if files, _ := os.ReadDir(dir); len(files) > 0 {
		t.Errorf("created %v", files)
	}
}

func TestVariables(t *testing.T) {
	sandbox(t)
	t.Setenv("FIRN_STORE", "local:named")
	t.Setenv("FIRN_NAMESPACE", " Orders\r")
	t.Setenv("FIRN_WORKER_RANGE", "17")
	t.Setenv("FIRN_NODE", "from-variable")
	run(t, "", "gen --node from-flag").ok()
	run(t, "", "workers --json --store local:named --namespace orders").mentions(`{"worker":17,"state":"`, `"node":"from-flag","window_start":"`)
	run(t, "", "gen --kind ulid").ok()
	t.Setenv("FIRN_TTL", "soon")
	run(t, "", "gen").fails(2, "FIRN_TTL")
}

func TestHelpVersionAndCompletion(t *testing.T) {
	sandbox(t)
	run(t, "", "").mentions("Examples:", "serve")
	run(t, "", "help layout set").mentions("--floor")
	run(t, "", "--version").mentions("firn ")
	run(t, "", "version").prints(run(t, "", "--version").ok())
	for _, shell := range []string{"bash", "zsh", "fish", "powershell"} {
		run(t, "", "completion", shell).mentions("__complete")
	}
	run(t, "", "__complete gen --kind", "").mentions("uuid7\n")
	run(t, "", "__complete decode --layout", "").mentions("twitter\n")
	run(t, "", "__complete layout set", "").mentions("wide\n")
}
