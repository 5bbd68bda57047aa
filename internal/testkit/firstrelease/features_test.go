//go:build unix

package firstrelease_test

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/firnid/firn/internal/testkit/firstrelease"
)

const viaCounter = " --counter invoices"

// pair returns both releases on a new store that has a counter, and a flag for a witness.
func pair(t *testing.T) (first, current release, witness string) {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	store := "local:" + t.TempDir()
	first, current = release{t, "first", firstrelease.Program(t), store}, release{t, "current", self, store}
	first.run("counter create invoices")
	return first, current, " --witness local:" + t.TempDir()
}

func (r release) refused(line, part string) {
	r.t.Helper()
	if out, err := r.try(line); err == nil || !strings.Contains(err.Error(), part) || out != "" {
		r.t.Errorf("%s firn %s gave %q and %v; want a refusal with %q", r.name, line, out, err, part)
	}
}

func TestNewFeatures(t *testing.T) {
	t.Parallel()
	for _, feature := range []struct {
		line string
		// Counters have no layout and no workers, so only these features concern them.
		witness, stopsCounters bool
	}{
		{line: "layout set wide --live"},
		{line: "workers reserve 100-199 --for other"},
		{line: "witness require", witness: true, stopsCounters: true},
		{line: "namespace retire default", stopsCounters: true},
	} {
		t.Run(feature.line, func(t *testing.T) {
			t.Parallel()
			first, current, witness := pair(t)
			if feature.witness {
				feature.line += witness
			}
			const settings = "--worker-range 0-9 --ttl 1h"
			server, via := first.serve("--node old-pod " + settings)
			ids, numbers := first.gen(via), first.gen(viaCounter)

			current.refused(feature.line, `"old-pod"`)
			if report, _ := current.try("doctor"); !strings.Contains(report, `the first release holds worker`) {
				t.Errorf("doctor has missed the old server:\n%s", report)
			}
			ids = slices.Concat(ids, first.gen(via), first.gen(settings))
			rising(t, ids)
			rising(t, numbers, first.gen(viaCounter))

			server.Stop(syscall.SIGTERM)
			current.run(feature.line)
			first.refused("gen", "unreadable record")
			first.refused("layout set js53", "unreadable record")
			if feature.stopsCounters {
				first.refused("gen"+viaCounter, "unreadable record")
				first.refused("counter raise invoices 9000000", "unreadable record")
				return
			}
			rising(t, ids, current.gen(""))
			rising(t, numbers, first.gen(viaCounter), current.gen(viaCounter), first.gen(viaCounter))
		})
	}
}

func TestNewKindsOfCounter(t *testing.T) {
	t.Parallel()
	first, current, _ := pair(t)
	current.run("counter create receipts --strict")
	first.refused("gen --counter receipts", "unreadable record")
	current.run("counter retire invoices")
	first.refused("gen"+viaCounter, "unreadable record")
	current.run("counter revive invoices")
	rising(t, current.gen(viaCounter), first.gen(viaCounter))
}

func TestWitnessThatIsNotRequired(t *testing.T) {
	t.Parallel()
	first, current, witness := pair(t)
	for _, source := range []string{"--worker-range 7", viaCounter} {
		rising(t, first.gen(source), current.gen(source+witness), first.gen(source), current.gen(source+witness))
	}
}
