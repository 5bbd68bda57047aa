package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

// interruptible returns a context that a signal ends, with the shell's usual
// exit status as its cause. A second signal ends the process at once. It also
// turns a closed pipe from a fatal signal into an error from the write.
func interruptible(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	signals, pipe := make(chan os.Signal, 1), make(chan os.Signal, 1)
	signal.Notify(pipe, syscall.SIGPIPE)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		defer signal.Stop(signals)
		select {
		case sig := <-signals:
			number, _ := sig.(syscall.Signal)
			cancel(exitStatus(128 + number))
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		cancel(nil)
		signal.Stop(pipe)
	}
}

// uninterrupted lets a short job finish although a signal comes, and then returns the signal's exit status.
func uninterrupted(job func() error) error {
	signals := make(chan os.Signal, 1)
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	err := job()
	signal.Stop(signals)
	select {
	case sig := <-signals:
		number, _ := sig.(syscall.Signal)
		return exitStatus(128 + number)
	default:
		return err
	}
}

// isClosedPipe reports whether err says that the output's reader has gone.
func isClosedPipe(err error) bool {
	const brokenPipe, noData = syscall.Errno(109), syscall.Errno(232) // on Windows
	// A connection to a store can break too, and that is a failure.
	write, ok := errors.AsType[*os.PathError](err)
	return ok && (errors.Is(write, syscall.EPIPE) ||
		runtime.GOOS == "windows" && (errors.Is(write, brokenPipe) || errors.Is(write, noData)))
}
