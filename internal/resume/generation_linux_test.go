package resume

import (
	"os"
	"path/filepath"
	"testing"
)

func TestTheGenerationFollowsEitherDevice(t *testing.T) {
	device := func() *os.File {
		file, err := os.Create(filepath.Join(t.TempDir(), "device"))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { file.Close() })
		if err := file.Truncate(4096); err != nil {
			t.Fatal(err)
		}
		return file
	}
	vmclock, sysgenid := device(), device()
	mapped := mapCounters(vmclock.Name(), sysgenid.Name())
	for _, write := range []struct {
		file    *os.File
		offset  int64
		changes bool
	}{{vmclock, 96, false}, {vmclock, 104, true}, {sysgenid, 0, true}} {
		before := mapped.sum()
		if _, err := write.file.WriteAt([]byte{1}, write.offset); err != nil {
			t.Fatal(err)
		}
		if changed := mapped.sum() != before; changed != write.changes {
			t.Errorf("after a write at %d, changed is %v", write.offset, changed)
		}
	}

	absent := filepath.Join(t.TempDir(), "absent")
	if got := mapCounters(absent, absent).sum(); got != 0 {
		t.Errorf("with no device: %d", got)
	}
}
