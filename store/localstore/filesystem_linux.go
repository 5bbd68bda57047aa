package localstore

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/firnid/firn/store"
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

// inspectPath examines the file or, while that is absent, its nearest directory.
func inspectPath(path string) (found []store.Finding) {
	var fs unix.Statfs_t
	for unix.Statfs(path, &fs) != nil && path != filepath.Dir(path) {
		path = filepath.Dir(path)
	}
	unfit := map[uint32]string{
		unix.TMPFS_MAGIC:           "in memory",
		unix.OVERLAYFS_SUPER_MAGIC: "in a container's own layer",
		unix.NFS_SUPER_MAGIC:       "on NFS, whose locks are not dependable",
	}
	if where := unfit[uint32(fs.Type)]; where != "" {
		found = append(found, store.Finding{Kind: store.FindingDurability, Cause: path + " is " + where, Remedy: "name a directory on a local disk that lasts"})
	}
	if unix.Access(path, unix.W_OK) != nil {
		found = append(found, store.Finding{Kind: store.FindingRights, Cause: "this user may not write " + path, Remedy: "make it writable, or name another directory"})
	}
	return found
}
