package resume

import (
	"syscall"
	"time"
)

// wall reads only the wall clock, at half the cost of time.Now. Go makes this
// call without entering the kernel on this platform alone.
func wall() time.Duration {
	var now syscall.Timeval
	_ = syscall.Gettimeofday(&now) // It fails only for a bad pointer.
	return time.Duration(now.Nano())
}
