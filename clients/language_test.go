//go:build unix

package clients_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/firnid/firn/internal/testkit/need"
)

// work holds what the tests build, outside the checkout.
var work string

func TestMain(m *testing.M) {
	var err error
	if work, err = os.MkdirTemp("", "firn-clients"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(work)
	m.Run()
}

// language is a client's artifact, which is built and installed on first use.
type language struct {
	name string
	// runner starts a program that is installed beside the client.
	runner  []string
	install func() error
}

var (
	typescript = newLanguage("typescript", "node")
	python     = newLanguage("python", "bin/python")
	java       = newLanguage("java", "java", "-cp", ".:*")
)

func newLanguage(name string, runner ...string) *language {
	return &language{name, runner, sync.OnceValue(func() error {
		return build(exec.Command("./build", name, filepath.Join(work, name)))
	})}
}

var buildFirn = sync.OnceValue(func() error {
	return build(exec.Command("go", "build", "-race=false", "-o", filepath.Join(work, "firn"), "../cmd/firn"))
})

func build(cmd *exec.Cmd) error {
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w: %s", err, out)
	}
	return nil
}

// command skips the test if the language's tools are missing, or the long suites are off.
func (l *language) command(tb testing.TB, args ...string) *exec.Cmd {
	tb.Helper()
	need.Long(tb)
	const missingTool = 77
	err := l.install()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == missingTool {
		need.Missing(tb, "a tool for "+l.name, err.Error())
	}
	if err != nil {
		tb.Fatalf("building the %s client: %v", l.name, err)
	}
	cmd := exec.Command(l.runner[0], l.runner[1:]...)
	cmd.Args = append(cmd.Args, args...)
	cmd.Dir = filepath.Join(work, l.name, "app")
	return cmd
}

// output runs cmd to its end.
func output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, exit.Stderr)
	}
	if err != nil {
		tb.Fatalf("%s: %v", cmd, err)
	}
	return string(out)
}
