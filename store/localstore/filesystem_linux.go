package localstore

import (
	"fmt"
	"os"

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

// statfs is a variable so that a test can stand in for a network mount.
var statfs = unix.Statfs

// networkFileSystem names the kind of network file system that path is on, or returns "".
// FUSE and 9P are not among them, since sandboxes serve local disks that way.
func networkFileSystem(path string) string {
	const lustre, gpfs = 0x0bd00bd0, 0x47504653
	var fs unix.Statfs_t
	if statfs(path, &fs) != nil {
		return ""
	}
	return map[uint32]string{
		unix.NFS_SUPER_MAGIC:  "NFS",
		unix.SMB_SUPER_MAGIC:  "SMB",
		unix.SMB2_SUPER_MAGIC: "SMB",
		unix.CIFS_SUPER_MAGIC: "SMB",
		unix.CEPH_SUPER_MAGIC: "CephFS",
		unix.AFS_SUPER_MAGIC:  "AFS",
		unix.AFS_FS_MAGIC:     "AFS",
		lustre:                "Lustre",
		gpfs:                  "GPFS",
	}[uint32(fs.Type)]
}

// inspectPath examines the file or, while that is absent, its nearest directory.
func inspectPath(path string) (found []store.Finding) {
	add := func(kind store.FindingKind, cause, remedy string) {
		found = append(found, store.Finding{Kind: kind, Cause: cause, Remedy: remedy})
	}
	path = nearestExisting(path)
	var fs unix.Statfs_t
	if err := statfs(path, &fs); err != nil {
		add(store.FindingUnknown, "its file system is unknown: "+err.Error(), "check that it is a local disk")
		return found
	}
	const remedy = "name a directory on a local disk that lasts"
	switch uint32(fs.Type) {
	case unix.TMPFS_MAGIC:
		add(store.FindingDurability, path+" is in memory", remedy)
	case unix.OVERLAYFS_SUPER_MAGIC:
		add(store.FindingDurability, path+" is in a container's own layer", remedy)
	case unix.FUSE_SUPER_MAGIC, unix.V9FS_MAGIC:
		add(store.FindingUnknown, path+" is on FUSE or 9P, which may lead to another host", remedy)
	}
	if fs.Blocks > 0 && fs.Bavail*uint64(fs.Bsize) < growthStep {
		add(store.FindingCapacity, "the disk of "+path+" is full", "free some space")
	}
	if unix.Access(path, unix.W_OK) != nil {
		add(store.FindingRights, "this user may not write "+path, "make it writable, or name another directory")
	}
	return found
}
