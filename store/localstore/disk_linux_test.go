package localstore

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/firnid/firn/store"
)

// TestFullAndReadOnlyDisk runs itself again in a private mount namespace,
// where it can have a tiny disk of its own.
func TestFullAndReadOnlyDisk(t *testing.T) {
	const variable = "FIRN_TEST_DISK"
	disk := os.Getenv(variable)
	if disk == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
		cmd.Env = append(os.Environ(), variable+"="+t.TempDir())
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil || strings.Contains(string(out), "--- SKIP") {
			t.Skipf("this system gives no private mounts: %v %s", err, out)
		} else if err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=1m"); err != nil {
		t.Skip(err)
	}
	used, fresh := must(Open(filepath.Join(disk, "used"))), must(Open(filepath.Join(disk, "fresh")))
	if err := create(t, used, "first", 0); err != nil {
		t.Fatal(err)
	}
	big := store.SwapRequest{Key: "big", Value: []byte(strings.Repeat("x", store.MaxValueLen))}
	ballast := filepath.Join(disk, "ballast")
	if err := os.WriteFile(ballast, make([]byte, 2<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	for _, s := range []*Store{used, fresh} {
		_, err := s.Swap(t.Context(), big)
		wantUnusable(t, err, "the disk is full")
	}
	if !hasFinding(t, used, store.FindingCapacity) {
		t.Error("Examine does not report the full disk")
	}
	if err := os.Remove(ballast); err != nil {
		t.Fatal(err)
	}
	for _, s := range []*Store{used, fresh} {
		must(s.Swap(t.Context(), big))
	}

	if err := syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""); err != nil {
		t.Fatal(err)
	}
	for _, s := range []*Store{used, must(Open(filepath.Join(disk, "third")))} {
		wantUnusable(t, create(t, s, "second", 0), "read-only file system: make the directory and the file writable")
	}
	if e := must(used.Get(t.Context(), store.GetRequest{Key: "first"})).Entry; string(e.Value) != "value of first" {
		t.Errorf("got %+v", e)
	}
}
