// Package proc runs the child processes of tests, and sees that none outlives its parent.
package proc

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

// Process is a running child.
type Process struct {
	cmd  *exec.Cmd
	log  string
	done chan struct{}
	err  error
}

// Start runs cmd. Unless logPath is empty, output that cmd does not already
// direct elsewhere is appended to that file. On Linux the child is killed
// when this process dies, unless cmd names another Pdeathsig.
func Start(cmd *exec.Cmd, logPath string) (*Process, error) {
	if logPath != "" {
		log, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
		if err != nil {
			return nil, err
		}
		defer log.Close()
		if cmd.Stdout == nil {
			cmd.Stdout = log
		}
		if cmd.Stderr == nil {
			cmd.Stderr = log
		}
	}
	dieWithParent(cmd)
	p := &Process{cmd: cmd, log: logPath, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The death signal follows the thread that forked, so keep it alive.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Pid returns the child's process ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Done is closed when the child has ended.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the child ended.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Signal sends sig to the child.
func (p *Process) Signal(sig os.Signal) error { return p.cmd.Process.Signal(sig) }

// Kill ends the child as a crash would, and waits for it.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	<-p.done
}

// Stop sends sig and waits for the child to end. After a minute it kills it.
func (p *Process) Stop(sig os.Signal) {
	_ = p.Resume()
	if p.Signal(sig) == nil {
		select {
		case <-p.done:
		case <-time.After(time.Minute):
		}
	}
	p.Kill()
}

// WaitReady polls ready until it succeeds, the child ends or three minutes
// pass. Its error carries the end of the log.
func (p *Process) WaitReady(ready func(context.Context) error) error {
	deadline := time.After(3 * time.Minute)
	for {
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		err := ready(ctx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-p.done:
			return fmt.Errorf("%s ended (%s) before it was ready: %w\n%s", p.cmd.Path, p.cmd.ProcessState, err, p.LogTail())
		case <-deadline:
			return fmt.Errorf("%s did not become ready: %w\n%s", p.cmd.Path, err, p.LogTail())
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// LogTail returns the last few kilobytes of the log.
func (p *Process) LogTail() string {
	log, _ := os.ReadFile(p.log)
	return string(log[max(0, len(log)-4096):])
}
