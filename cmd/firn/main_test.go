//go:build unix

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli"
	"github.com/firnid/firn/internal/testkit/proc"
)

const (
	// childVariable makes the test binary act as the command.
	childVariable = "TEST_AS_FIRN"
	// offsetVariable also moves its wall clock, which the real one cannot do.
	offsetVariable = "TEST_CLOCK_OFFSET"

	// patience is for a machine that is far oversubscribed.
	patience = 2 * time.Minute
)

func TestMain(m *testing.M) {
	if os.Getenv(childVariable) == "" {
		os.Exit(m.Run())
	}
	if offset, err := time.ParseDuration(os.Getenv(offsetVariable)); err == nil {
		os.Exit(cli.Main(os.Args[1:], cli.Options{Now: func() time.Time { return time.Now().Add(offset) }}))
	}
	main()
}

// child is a running command. It blocks on its output until that is read.
type child struct {
	*proc.Process
	t       *testing.T
	line    string
	pipe    *os.File
	stdout  *bufio.Reader
	logPath string

	mu      sync.Mutex
	ids     []firn.ID
	readErr error
	drained chan struct{}
}

// start runs the command line, which is split at spaces.
func start(t *testing.T, line string, env ...string) *child {
	t.Helper()
	dir := t.TempDir()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(self, strings.Fields(line)...)
	cmd.Env = append([]string{childVariable + "=1", "HOME=" + dir, "GOCOVERDIR=" + dir, "GORACE=atexit_sleep_ms=0"}, env...)
	cmd.Stdout = w
	c := &child{t: t, line: line, pipe: r, stdout: bufio.NewReader(r), logPath: filepath.Join(dir, "stderr"), drained: make(chan struct{})}
	if c.Process, err = proc.Start(cmd, c.logPath); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		c.Kill()
		r.Close()
		if t.Failed() || strings.Contains(c.stderr(), "DATA RACE") {
			t.Errorf("firn %s said:\n%s", line, c.stderr())
		}
	})
	return c
}

func (c *child) stderr() string {
	text, _ := os.ReadFile(c.logPath)
	return string(text)
}

// awaitOutput waits until the command has printed something.
func (c *child) awaitOutput() {
	c.t.Helper()
	if err := c.pipe.SetReadDeadline(time.Now().Add(patience)); err != nil {
		c.t.Fatal(err)
	}
	if _, err := c.stdout.Peek(1); err != nil {
		c.t.Fatalf("firn %s printed nothing: %v", c.line, err)
	}
}

// drain collects the IDs in the background, and demands that they rise.
func (c *child) drain() *child {
	go func() {
		defer close(c.drained)
		var last firn.ID
		for c.readErr == nil {
			line, err := c.stdout.ReadSlice('\n')
			if errors.Is(err, io.EOF) && len(line) == 0 {
				return
			}
			var id firn.ID
			if err = errors.Join(err, id.UnmarshalText(bytes.TrimSpace(line))); err != nil || id <= last {
				c.readErr = errors.Join(fmt.Errorf("%q came after %v", line, last), err)
			}
			c.mu.Lock()
			c.ids, last = append(c.ids, id), id
			c.mu.Unlock()
		}
	}()
	return c
}

// latest returns the last ID drained, or zero.
func (c *child) latest() firn.ID {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.ids) == 0 {
		return 0
	}
	return c.ids[len(c.ids)-1]
}

// awaitAbove waits until the command has printed an ID above id.
func (c *child) awaitAbove(id firn.ID) {
	c.t.Helper()
	await(c.t, fmt.Sprintf("an ID above %v from firn %s", id, c.line), func() bool {
		select {
		case <-c.drained:
			c.t.Fatalf("firn %s stopped printing (%v)", c.line, c.readErr)
		default:
		}
		return c.latest() > id
	})
}

// status waits for the end, and returns the exit status, or -1 for a signal.
func (c *child) status() int {
	c.t.Helper()
	select {
	case <-c.Done():
	case <-time.After(patience):
		c.t.Fatalf("firn %s did not end", c.line)
	}
	if exit, ok := errors.AsType[*exec.ExitError](c.Wait()); ok {
		return exit.ExitCode()
	}
	return 0
}

// allIDs waits for the end of a drained command's output.
func (c *child) allIDs() []firn.ID {
	c.t.Helper()
	select {
	case <-c.drained:
	case <-time.After(patience):
		c.t.Fatalf("firn %s did not end", c.line)
	}
	if c.readErr != nil {
		c.t.Fatalf("firn %s: %v", c.line, c.readErr)
	}
	return c.ids
}

func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func demandNoDuplicate(t *testing.T, children ...*child) {
	t.Helper()
	seen := map[firn.ID]int{}
	for i, c := range children {
		for _, id := range c.allIDs() {
			if other, ok := seen[id]; ok {
				t.Fatalf("processes %d and %d both printed %v", other, i, id)
			}
			seen[id] = i
		}
	}
}

// holders returns the node of each worker that firn workers shows as held.
func holders(t *testing.T, where string) map[int]string {
	t.Helper()
	var stdout, stderr bytes.Buffer
	if cli.Main(strings.Fields("workers --json "+where), cli.Options{Stdout: &stdout, Stderr: &stderr}) != 0 {
		t.Fatalf("firn workers: %s", &stderr)
	}
	held := map[int]string{}
	for lines := json.NewDecoder(&stdout); lines.More(); {
		var w struct {
			Worker      int
			State, Node string
		}
		if err := lines.Decode(&w); err != nil {
			t.Fatal(err)
		}
		if w.State == "held" {
			held[w.Worker] = w.Node
		}
	}
	return held
}

func localStore(t *testing.T) string {
	return "--namespace default --store local:" + t.TempDir()
}
