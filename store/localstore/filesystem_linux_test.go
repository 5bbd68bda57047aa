package localstore

import (
	"context"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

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
	found := must(must(Open("/dev/shm/firn-absent/store")).Examine(t.Context()))
	if !slices.ContainsFunc(found, func(f store.Finding) bool { return f.Kind == store.FindingDurability }) {
		t.Errorf("Examine = %q", found)
	}
}

func TestCallThatTimesOutLeavesItsPlaceToTheNext(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	s, leave := must(Open(dir)), queue(dir)
	var places []chan func()
	for len(places) < 2 {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		_, err := s.Get(ctx, store.GetRequest{Key: "k"})
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("behind another process, got %v", err)
		}
		if s.place != nil {
			places = append(places, s.place)
		}
	}
	if places[0] != places[1] {
		t.Error("the second call went to the back of the queue")
	}
	leave()
	// A place that nobody takes up holds up nobody.
	if err := errors.Join(create(t, must(Open(dir)), "a", 0), create(t, s, "b", 0)); err != nil {
		t.Error(err)
	}
}

func TestNetworkFileSystemIsRefused(t *testing.T) {
	mount := t.TempDir()
	defer func() { statfs = unix.Statfs }()
	statfs = func(path string, fs *unix.Statfs_t) error {
		err := unix.Statfs(path, fs)
		if path == mount {
			fs.Type = unix.NFS_SUPER_MAGIC
		}
		return err
	}
	_, err := Open(mount + "/not/yet")
	wantUnusable(t, err, "is on NFS")
	must(Open(t.TempDir()))
}
