package proc

import (
	"errors"

	"golang.org/x/sys/unix"
)

// awaitStop waits until every thread of the child has stopped, or the child has
// ended. WNOWAIT leaves its exit status for [exec.Cmd.Wait].
func awaitStop(pid int) error {
	for {
		err := unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT, nil)
		if !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
