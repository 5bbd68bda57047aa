// Package firstrelease builds the first release's command from Git history,
// for tests that run it beside today's.
package firstrelease

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/firnid/firn/internal/testkit/need"
)

const commit = "18c87310dd8ffbfbc76c3ae53e571d387d4d1ee7"

var errNoHistory = errors.New("run the tests in a full clone, with Git on PATH; git fetch --unshallow completes a shallow one")

// This is read at start, because tests change HOME.
var cacheDir, cacheErr = os.UserCacheDir()

// Program returns the path of the first release's firn, which is built once
// and kept in the user's cache directory. Without the history it skips the
// test, or in CI fails it.
func Program(tb testing.TB) string {
	tb.Helper()
	path, err := cached()
	if errors.Is(err, errNoHistory) {
		need.Missing(tb, "the first release's source", err.Error())
	}
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

// Build is [Program] for a caller that is no test.
func Build() (string, error) { return cached() }

var cached = sync.OnceValues(func() (string, error) {
	if cacheErr != nil {
		return "", cacheErr
	}
	// Only Windows cares about the suffix.
	path := filepath.Join(cacheDir, "firn-tests", commit+"-"+runtime.GOOS+"-"+runtime.GOARCH, "firn.exe")
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	return path, build(path)
})

func build(path string) error {
	source, err := readSource()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	work, err := os.MkdirTemp(filepath.Dir(path), "source")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := os.CopyFS(work, source); err != nil {
		return err
	}
	built := filepath.Join(work, filepath.Base(path))
	if _, err := need.Go(work, "build", "-o", built, "./cmd/firn"); err != nil {
		return err
	}
	// Other packages' tests may be building it too, and must never see half a file.
	return os.Rename(built, path)
}

func readSource() (*zip.Reader, error) {
	top, err := need.Checkout()
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", errNoHistory, err)
	}
	archive, err := exec.Command("git", "-C", top, "archive", "--format=zip", "-0", commit).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		return nil, fmt.Errorf("%w (%s)", errNoHistory, bytes.TrimSpace(failed.Stderr))
	}
	if err != nil {
		return nil, fmt.Errorf("%w (%w)", errNoHistory, err)
	}
	return zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
}
