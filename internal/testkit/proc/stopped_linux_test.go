package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
)

func TestPauseReturnsOnceTheChildHasStopped(t *testing.T) {
	p, err := Start(exec.Command("sleep", "600"), "")
	if err != nil {
		t.Fatal(err)
	}
	defer p.Kill()
	for range 200 {
		if err := p.Pause(); err != nil {
			t.Fatal(err)
		}
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.Pid()))
		if err != nil || !strings.Contains(string(status), "(stopped)") {
			t.Fatalf("the child has not stopped: %v\n%.80s", err, status)
		}
		// A child that has stopped already must not keep Pause waiting.
		if err := errors.Join(p.Pause(), p.Resume()); err != nil {
			t.Fatal(err)
		}
	}
}
