// Package need finds and builds the programs that tests depend on.
package need

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// Find returns the path of a program on PATH or in one of dirs, which may be
// glob patterns, or "" if there is none.
func Find(name string, dirs ...string) string {
	if path, err := exec.LookPath(name); err == nil {
		return path
	}
	for _, dir := range dirs {
		matches, _ := filepath.Glob(filepath.Join(dir, name))
		if len(matches) > 0 {
			return matches[len(matches)-1]
		}
	}
	return ""
}

// Program is Find for tests: without the program it calls [Missing].
func Program(tb testing.TB, name, install string, dirs ...string) string {
	tb.Helper()
	path := Find(name, dirs...)
	if path == "" {
		Missing(tb, name, install)
	}
	return path
}

// Missing skips the test and says what to install. In CI it fails the test,
// because a skip there would hide a broken installation step.
func Missing(tb testing.TB, what, install string) {
	tb.Helper()
	skipOutsideCI(tb, what+" is not installed: "+install)
}

func skipOutsideCI(tb testing.TB, reason string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(reason)
	}
	tb.Skip(reason)
}
