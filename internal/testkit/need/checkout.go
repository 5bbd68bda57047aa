package need

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// These are read at start, because tests change their directory and HOME, and
// Go would lose its caches.
var (
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
	goProgram   = Find("go")
)

// Checkout returns the top directory of Firn's source.
func Checkout() (string, error) {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "dev", "go.mod")); err == nil {
			return dir, nil
		}
	}
	return "", fmt.Errorf("%s is not inside a clone of Firn", startDir)
}

// Go runs the go command in dir and returns its trimmed output. The flags and
// the workspace of the test run, such as -race, do not reach it.
func Go(dir string, args ...string) (string, error) {
	if goProgram == "" {
		return "", errors.New("the go command is not on PATH")
	}
	cmd := exec.Command(goProgram, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = slices.Concat(startEnv, []string{"PWD=" + dir, "GOFLAGS=-buildvcs=false", "GOWORK="})
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s in %s: %w\n%s", cmd, dir, err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}
