package localstore

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/firnid/firn/internal/backend/checkup"
	"github.com/firnid/firn/store"
)

func TestLineageFollowsTheFile(t *testing.T) {
	t.Parallel()
	s := must(Open(t.TempDir()))
	first := must(s.Swap(t.Context(), store.SwapRequest{Key: "k", Value: []byte("v")})).Lineage
	if first == "" {
		t.Skip("the file system keeps no time of birth")
	}
	time.Sleep(50 * time.Millisecond) // the file system's clock is coarse
	backup := must(os.ReadFile(s.path))
	after := func(event string, err error, wantChange bool) {
		if got := must(s.Get(t.Context(), store.GetRequest{Key: "k"})).Lineage; err != nil || (got != first) != wantChange {
			t.Errorf("after %s (%v) the lineage went from %q to %q", event, err, first, got)
		}
	}
	after("a write and a chmod", errors.Join(create(t, s, "other", 0), os.Chmod(s.path, 0o660)), false)
	after("a restore in place", os.WriteFile(s.path, backup, 0o600), false)
	after("a restore to a new file", errors.Join(os.Remove(s.path), os.WriteFile(s.path, backup, 0o600)), true)
}

func TestInspectFindsADirectoryInMemory(t *testing.T) {
	var fs unix.Statfs_t
	if unix.Statfs("/dev/shm", &fs) != nil || fs.Type != unix.TMPFS_MAGIC {
		t.Skip("/dev/shm is no tmpfs")
	}
	found := must(must(Open("/dev/shm/firn-absent/store")).Inspect(t.Context()))
	if !slices.ContainsFunc(found, func(f checkup.Finding) bool { return f.Kind == checkup.Durability }) {
		t.Errorf("Inspect = %q", found)
	}
}
