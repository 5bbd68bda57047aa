//go:build !linux

package resume

// Generation is always zero, because only Linux shows a VM's generation.
func Generation() uint64 { return 0 }
