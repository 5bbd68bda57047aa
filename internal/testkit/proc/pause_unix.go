//go:build unix

package proc

import "syscall"

// Pause freezes the child. The signal takes effect only when the thread that
// receives it gets a core, and until then the other threads go on working. So
// on Linux, Pause returns once they have all stopped.
func (p *Process) Pause() error {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return err
	}
	return awaitStop(p.Pid())
}

// Resume continues a paused child.
func (p *Process) Resume() error { return p.Signal(syscall.SIGCONT) }
