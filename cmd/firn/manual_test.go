//go:build unix

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/postgres"
	"github.com/firnid/firn/internal/testkit/proc"
)

var (
	codeBlock = regexp.MustCompile("(?ms)^```(\\w+)\n(.*?)^```$")
	longID    = regexp.MustCompile(`\d{17,19}`)
	yearOrDay = regexp.MustCompile(`\b2\d{3}(-\d\d-\d\d)?\b`)
	// personal matches the variables that a new user would not have.
	personal = regexp.MustCompile(`^(FIRN_|XDG_|KUBERNETES_|PG|GOFLAGS=|GOWORK=)`)
)

// TestStartPages follows each page from top to bottom, in one shell, with a home and a database of its own.
func TestStartPages(t *testing.T) {
	server := postgres.New(t)
	need.Program(t, "psql", "apt-get install postgresql-client")
	for _, program := range []string{"bash", "curl", "openssl"} {
		need.Program(t, program, "apt-get install "+program)
	}
	for _, page := range []string{"start-go.md", "start-postgres.md", "start-service.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			database := must(server.CreateDatabase())(t)
			followPage(t, page, postgres.URL(server.Addr(), database))
		})
	}
}

func followPage(t *testing.T, name, databaseURL string) {
	checkout, addr := must(need.Checkout())(t), must(proc.FreeAddr())(t)
	_, port, _ := strings.Cut(addr, ":")
	page := strings.NewReplacer(
		"~/firn", "'"+checkout+"'",
		"postgres://app:secret@localhost/shop", databaseURL,
		"0.0.0.0", "127.0.0.1",
		":8470", ":"+port,
		// A reader waits for the server's log to say that it is ready.
		"curl -s", "curl -sS --noproxy '*' --fail --retry 100 --retry-delay 1 --retry-connrefused",
	).Replace(string(must(os.ReadFile(filepath.Join(checkout, "docs", name)))(t)))
	script, outputs := scriptOf(page)
	if len(outputs) == 0 {
		t.Fatal("the page shows no output to compare")
	}

	home := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	shell := exec.CommandContext(ctx, "bash", "-euo", "pipefail", "-c", script)
	shell.Dir = home
	shell.Env = append(newUser(t, home), "FIRN_HTTP="+addr, "FIRN_GRPC=off")
	// The shell leads a process group, so that a server that it leaves behind can be ended.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process := must(proc.Start(shell, filepath.Join(home, "log")))(t)
	defer func() { _ = syscall.Kill(-process.Pid(), syscall.SIGKILL) }()
	if err := process.Wait(); err != nil {
		t.Fatalf("%v:\n%s", err, process.LogTail())
	}

	for file, want := range outputs {
		got := string(must(os.ReadFile(filepath.Join(home, file)))(t))
		if timeless(got) != timeless(want) {
			t.Errorf("the page shows\n%sbut its commands printed\n%s", want, got)
		}
	}
}

// scriptOf joins a page's "sh" blocks, and saves its "go" block as main.go. A "text" block is
// what the block before it prints: outputs has it by the name of the file to which that went.
func scriptOf(page string) (script string, outputs map[string]string) {
	outputs = map[string]string{}
	for i, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		switch language, body := block[1], block[2]; language {
		case "sh":
			script += fmt.Sprintf("{\n%s} > \"$HOME/block%d\"\n", body, i)
		case "go":
			script += "cat > main.go <<'GO'\n" + body + "GO\n"
		case "text":
			outputs[fmt.Sprint("block", i-1)] = body
		}
	}
	return script, outputs
}

// timeless hides what depends on when the page is followed.
func timeless(output string) string {
	output = longID.ReplaceAllString(strings.TrimSpace(output), "ID")
	return yearOrDay.ReplaceAllString(output, "DATE")
}

// newUser returns the environment of someone who has only installed the command.
func newUser(t *testing.T, home string) []string {
	bin := t.TempDir()
	if err := os.Symlink(must(os.Executable())(t), filepath.Join(bin, "firn")); err != nil {
		t.Fatal(err)
	}
	env := slices.DeleteFunc(os.Environ(), personal.MatchString)
	env = append(env,
		"HOME="+home, "PATH="+bin+":"+os.Getenv("PATH"),
		childVariable+"=1", "GOCOVERDIR="+home, "GORACE=atexit_sleep_ms=0",
		// Building this test has already verified the modules.
		"GOSUMDB=off", "GOTOOLCHAIN=local",
	)
	// Go keeps its caches and its settings, so that little is downloaded or compiled again.
	names := []string{"GOCACHE", "GOMODCACHE", "GOPROXY", "GOROOT", "CGO_ENABLED"}
	values := strings.Split(must(need.Go(".", append([]string{"env"}, names...)...))(t), "\n")
	for i, name := range names {
		env = append(env, name+"="+values[i])
	}
	return env
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}
