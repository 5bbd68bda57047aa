// Package oldrelease builds the command of an earlier release from Git history,
// for tests of the stores that it wrote.
package oldrelease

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

// The commits of the releases.
const (
	First  = "18c87310dd8ffbfbc76c3ae53e571d387d4d1ee7"
	Second = "a05fba15059d5ecf45c5d6f69530abf99718c3fa"
)

var errNoHistory = errors.New("run the tests in a full clone, with Git on PATH; git fetch --unshallow completes a shallow one")

// This is read at start, because tests change HOME.
var cacheDir, cacheErr = os.UserCacheDir()

// Program returns the path of a release's firn, which is built once and kept in the
// user's cache directory. Without the history it skips the test, or in CI fails it.
func Program(tb testing.TB, commit string) string {
	tb.Helper()
	if cacheErr != nil {
		tb.Fatal(cacheErr)
	}
	building.Lock()
	defer building.Unlock()
	// Only Windows cares about the suffix.
	path := filepath.Join(cacheDir, "firn-tests", commit+"-"+runtime.GOOS+"-"+runtime.GOARCH, "firn.exe")
	if _, err := os.Stat(path); err == nil {
		return path
	}
	err := build(commit, path)
	if errors.Is(err, errNoHistory) {
		need.Missing(tb, "an earlier release's source", err.Error())
	}
	if err != nil {
		tb.Fatal(err)
	}
	return path
}

var building sync.Mutex

func build(commit, path string) error {
	source, err := readSource(commit)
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

func readSource(commit string) (*zip.Reader, error) {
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
