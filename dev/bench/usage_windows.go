package main

import (
	"math"
	"os"
	"syscall"
	"time"
)

// cpuTime returns the CPU time of all this process's threads.
func cpuTime() time.Duration {
	var created, exited, kernel, user syscall.Filetime
	self, _ := syscall.GetCurrentProcess() // Neither call fails for one's own process.
	_ = syscall.GetProcessTimes(self, &created, &exited, &kernel, &user)
	ticks := (int64(kernel.HighDateTime)+int64(user.HighDateTime))<<32 + int64(kernel.LowDateTime) + int64(user.LowDateTime)
	return time.Duration(ticks * 100)
}

// peakMemory is not known here, so its target counts as missed.
func peakMemory(*os.ProcessState) float64 { return math.NaN() }
