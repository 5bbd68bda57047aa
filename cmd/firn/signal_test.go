//go:build unix

package main

import (
	"strings"
	"syscall"
	"testing"
)

// endless is more IDs than any test waits for.
const endless = "gen -n 1000000000000 "

func TestFreshMachine(t *testing.T) {
	t.Parallel()
	c := start(t, "gen -n 5").drain()
	if ids := c.allIDs(); len(ids) != 5 || c.status() != 0 || strings.Count(c.stderr(), "\n") != 1 {
		t.Errorf("got %v, and status %d", ids, c.status())
	}
}

// Nothing reads the output until the end, so the signal finds gen stuck in a write.
func TestSignalReleasesTheWorker(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		where := localStore(t)
		c := start(t, endless+"--ttl 1h "+where)
		c.awaitOutput()
		if held := holders(t, where); len(held) != 1 {
			t.Fatalf("before %v, held: %v", sig, held)
		}
		if err := c.Signal(sig); err != nil {
			t.Fatal(err)
		}
		if status, held := c.status(), holders(t, where); status != 128+int(sig) || len(held) > 0 {
			t.Errorf("after %v: status %d, held: %v", sig, status, held)
		}
		c.drain().allIDs() // fails on a line that was cut short
	}
}

func TestClosedPipeReleasesTheWorker(t *testing.T) {
	t.Parallel()
	where := localStore(t)
	c := start(t, endless+"--ttl 1h "+where)
	c.awaitOutput()
	c.pipe.Close()
	if status, held := c.status(), holders(t, where); status != 0 || len(held) > 0 || strings.Contains(c.stderr(), "pipe") {
		t.Errorf("status %d, held: %v", status, held)
	}
}
