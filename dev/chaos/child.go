package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/firnid/firn/internal/cli"
)

const childVariable = "CHAOS_CHILD"

// childSpec tells a child what to be: a member of etcd, a pod, or else the firn command.
type childSpec struct {
	Member *memberSpec
	Pod    *podSpec
	Args   []string
	// Offset, if set, is that of the child's clock, until standard input gives another.
	Offset *time.Duration
	Leak   bool
}

func (c childSpec) command() *exec.Cmd {
	cmd := exec.Command(must(os.Executable()))
	cmd.Env = append(environment(), childVariable+"="+string(must(json.Marshal(c))))
	return cmd
}

// environment keeps the user's own settings from steering a child.
func environment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "FIRN_") || strings.HasPrefix(v, "PG") })
}

// runIfChild does not return in a child.
func runIfChild() {
	text := os.Getenv(childVariable)
	if text == "" {
		return
	}
	// Ctrl-C reaches the whole group, but the parent decides when children end.
	signal.Ignore(os.Interrupt)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	var spec childSpec
	err := json.Unmarshal([]byte(text), &spec)
	if spec.Leak {
		go leak()
	}
	switch {
	case err != nil:
	case spec.Member != nil:
		err = spec.Member.run(ctx)
	case spec.Pod != nil:
		err = spec.Pod.run(ctx, spec.clock())
	default:
		os.Exit(cli.Main(spec.Args, cli.Options{Now: spec.clock()}))
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// clock returns a wall clock whose offset follows the numbers on standard
// input, or nil for the machine's own.
func (c childSpec) clock() func() time.Time {
	if c.Offset == nil {
		return nil
	}
	var offset atomic.Int64
	offset.Store(int64(*c.Offset))
	go func() {
		for {
			var next int64
			if _, err := fmt.Fscanln(os.Stdin, &next); err != nil {
				return
			}
			offset.Store(next)
		}
	}()
	return func() time.Time { return time.Now().Add(time.Duration(offset.Load())).Round(0) }
}

// leak loses goroutines, each with a pipe, for the soak to find.
func leak() {
	for range 5000 {
		time.Sleep(100 * time.Millisecond)
		if r, w, err := os.Pipe(); err == nil {
			go func() {
				defer w.Close()
				_, _ = r.Read(make([]byte, 1))
			}()
		}
	}
}
