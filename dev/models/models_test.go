// Package models checks the Spin models of the protocol.
package models

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/testkit/need"
)

var (
	// switches finds the names that turn a model into a broken variant.
	switches = regexp.MustCompile(`(?m)^#ifn?def (\w+)`)
	// violation leaves out a model's own mistakes, such as an index out of range.
	violation = regexp.MustCompile(`(?m)^pan:1: (assertion violated [^-]|invalid end state).*`)
	// cutShort is how a search says that it did not see every state.
	cutShort = regexp.MustCompile(`Search not completed|too small|out of memory`)
	states   = regexp.MustCompile(`\S+ states, stored`)
)

func TestModels(t *testing.T) {
	need.Long(t)
	need.Program(t, "spin", "apt-get install spin")
	need.Program(t, "gcc", "apt-get install gcc libc6-dev")
	for _, name := range []string{"members", "windows", "settings", "live"} {
		source, err := os.ReadFile(name + ".pml")
		if err != nil {
			t.Fatal(err)
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			report := search(t, source, "-O1")
			if !strings.Contains(report, "errors: 0") || cutShort.MatchString(report) {
				t.Fatalf("the search found a violation, or did not finish:\n%s", report)
			}
			t.Log(states.FindString(report))
		})
		for _, variant := range variants(t, source) {
			t.Run(name+"-"+variant, func(t *testing.T) {
				t.Parallel()
				report := search(t, source, "-O0", "-D"+variant)
				if !violation.MatchString(report) {
					t.Fatalf("the broken variant was not caught:\n%s", report)
				}
				t.Log(violation.FindString(report))
			})
		}
	}
}

func variants(t *testing.T, source []byte) (names []string) {
	t.Helper()
	for _, match := range switches.FindAllSubmatch(source, -1) {
		names = append(names, string(match[1]))
	}
	if len(names) == 0 {
		t.Fatal("a model has no broken variant, so nothing shows that its checks can fail")
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// search builds a model's verifier, runs it, and returns its report.
func search(t *testing.T, source []byte, optimise string, defines ...string) (report string) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "model.pml"), source, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{
		slices.Concat([]string{"spin"}, defines, []string{"-a", "model.pml"}),
		{"gcc", optimise, "-w", "-DSAFETY", "-DNOFAIR", "-DMEMLIM=1024", "-o", "pan", "pan.c"},
		{"./pan", "-n", "-m200000", "-w22"},
	} {
		cmd := exec.CommandContext(t.Context(), args[0], args[1:]...)
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		if report = string(out); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, report)
		}
	}
	return report
}
