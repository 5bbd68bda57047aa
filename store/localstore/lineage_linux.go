package localstore

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// lineage is the file's time of birth, which no copy inherits. Device and inode
// numbers would not do: the first can change at a reboot, and the second is reused.
func lineage(file *os.File) string {
	var stat unix.Statx_t
	if err := unix.Statx(int(file.Fd()), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &stat); err != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return ""
	}
	return fmt.Sprintf("local:%d.%09d", stat.Btime.Sec, stat.Btime.Nsec)
}
