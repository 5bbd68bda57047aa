package localstore

import "golang.org/x/sys/unix"

// networkFileSystem names the kind of network file system that path is on, or returns "".
func networkFileSystem(path string) string {
	var fs unix.Statfs_t
	if unix.Statfs(path, &fs) != nil || fs.Flags&unix.MNT_LOCAL != 0 {
		return ""
	}
	return unix.ByteSliceToString(fs.Fstypename[:])
}
