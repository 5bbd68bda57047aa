package localstore

import (
	"path/filepath"
	"time"

	"golang.org/x/sys/windows"
)

const (
	errDiskFull = windows.ERROR_DISK_FULL
	uptimeStep  = 16 * time.Millisecond
)

// uptime reads a clock that all processes share and that nobody can set.
func uptime() time.Duration { return windows.DurationSinceBoot() }

// syncDir does nothing: Windows cannot sync a directory opened for reading.
func syncDir(string) error { return nil }

// queue does nothing: Windows cannot lock a directory.
func queue(string) (leave func()) { return func() {} }

// networkFileSystem names the kind of network file system that path is on, or returns "".
func networkFileSystem(path string) string {
	root, err := windows.UTF16PtrFromString(filepath.VolumeName(path) + `\`)
	if err != nil || windows.GetDriveType(root) != windows.DRIVE_REMOTE {
		return ""
	}
	return "a network drive"
}
