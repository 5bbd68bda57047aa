//go:build unix && !linux

package proc

// awaitStop does not wait, since Go offers waitid only on Linux.
func awaitStop(int) error { return nil }
