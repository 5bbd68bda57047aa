//go:build unix

package proc

import "syscall"

// Pause freezes the child.
func (p *Process) Pause() error { return p.Signal(syscall.SIGSTOP) }

// Resume continues a paused child.
func (p *Process) Resume() error { return p.Signal(syscall.SIGCONT) }
