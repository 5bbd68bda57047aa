//go:build !linux && !darwin && !windows

package localstore

// networkFileSystem cannot tell on this system.
func networkFileSystem(string) string { return "" }
