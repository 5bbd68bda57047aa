package sim_test

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/evidence/sim"
)

// ciSeeds is the budget within which sound code passes and each planted bug is caught.
const ciSeeds = "2000"

// simulate runs the command on the code with an overlay, if there is one. The
// simulation has one thread, so the race detector would only slow it down.
func simulate(t *testing.T, buildFlags ...string) (string, error) {
	t.Helper()
	args := slices.Concat([]string{"run", "-race=false"}, buildFlags, []string{"./simulate", "-seeds", ciSeeds})
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	return string(out), err
}

func TestSeeds(t *testing.T) {
	out, err := simulate(t)
	if err != nil || !strings.Contains(out, ciSeeds+" seeds, no violation") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestEveryFaultHappens(t *testing.T) {
	var total sim.Stats
	for seed := range uint64(40) {
		stats, violation := sim.Run(seed+1, nil)
		if violation != nil {
			t.Fatal(violation)
		}
		total.Add(stats)
	}
	for kind, n := range total.Faults {
		if n == 0 {
			t.Errorf("no %v", sim.Fault(kind))
		}
	}
	if min(total.IDs, total.CounterIDs, total.Refusals, total.Reuses, total.LayoutChanges) == 0 {
		t.Errorf("part of the protocol was never reached: %+v", total)
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	for seed := range uint64(5) {
		var first, second bytes.Buffer
		traced, _ := sim.Run(seed+1, &first)
		_, _ = sim.Run(seed+1, &second)
		untraced, _ := sim.Run(seed+1, nil)
		if first.Len() == 0 || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("seed %d gave two traces, of %d and %d bytes", seed+1, first.Len(), second.Len())
		}
		if traced != untraced {
			t.Errorf("seed %d ran differently with a trace:\n%+v\n%+v", seed+1, traced, untraced)
		}
	}
}

// edit replaces a piece of a source file, in a build overlay only.
type edit struct{ file, sound, broken string }

var plantedBugs = []struct {
	name   string
	edits  []edit
	breaks []sim.Rule
}{
	{"trusting the lease alone", []edit{
		{"lease/choose.go", " && w.Ceiling.Sub(now) <= maxWait", ""},
		{"lease/acquire.go", "max(w.Ceiling, l.Start(l.TickAt(now.logical))-1)", "l.Start(l.TickAt(now.logical)) - 1"},
		{"lease/acquire.go", "max(w.Ceiling, now.logical)", "now.logical"},
	}, []sim.Rule{sim.Duplicate, sim.Uncovered, sim.FalseAlarm}},
	{"growing the window before the acknowledgement", []edit{
		{"lease/claim.go", "sent := k.host.Mono()", "if c.granted { k.Issuer.Grant(issue.Lease{Worker: c.worker, Start: c.start, Ceiling: c.asked, Fence: c.fence}) }; sent := k.host.Mono()"},
	}, []sim.Rule{sim.OutsideWindow, sim.Uncovered}},
	{"releasing below the window's start", []edit{
		{"lease/release.go", "max(c.start, k.Issuer.Revoke(c.worker))", "max(0, k.Issuer.Revoke(c.worker))"},
	}, []sim.Rule{sim.Uncovered, sim.FalseAlarm}},
	{"releasing without sealing", []edit{
		{"issue/lanes.go", "i.seal()\n\tedit()", "for _, l := range i.cursorLanes { l.used = i.peek().tick }\n\tedit()"},
	}, []sim.Rule{sim.Uncovered}},
	{"counting the fence from the reply", []edit{
		{"lease/claim.go", "c.fence = sent.Add(", "c.fence = k.host.Mono().Add("},
	}, []sim.Rule{sim.PastFence}},
	{"resetting the sequence on a refused call", []edit{
		{"issue/reopen.go", "i.observe(v, now)", "if v.err != nil { i.cursor.pos = 0 }; i.observe(v, now)"},
	}, []sim.Rule{sim.Duplicate, sim.NotRising}},
	{"changing lanes within a tick", []edit{
		{"issue/reopen.go", "if next.tick != i.cursor.tick {", "if true {"},
	}, []sim.Rule{sim.Duplicate, sim.NotRising}},
}

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			out, err := simulate(t, "-overlay", plant(t, bug.edits))
			caught := slices.ContainsFunc(bug.breaks, func(rule sim.Rule) bool { return strings.Contains(out, string(rule)) })
			if err == nil || !caught {
				t.Fatalf("want one of %q, got %v:\n%s", bug.breaks, err, out)
			}
			t.Log(strings.SplitN(out, "\n", 2)[0])
		})
	}
}

// plant writes the edited files and their overlay, and returns the overlay's path.
func plant(t *testing.T, edits []edit) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, replace := t.TempDir(), map[string]string{}
	for _, e := range edits {
		original, err := filepath.Abs(filepath.Join("../../core", e.file))
		check(err)
		from, edited := original, filepath.Join(dir, strings.ReplaceAll(e.file, "/", "_"))
		if replace[original] != "" {
			from = edited
		}
		source, err := os.ReadFile(from)
		check(err)
		if n := bytes.Count(source, []byte(e.sound)); n != 1 {
			t.Fatalf("%s has %q %d times, not once: plant the bug in the code as it is now", e.file, e.sound, n)
		}
		check(os.WriteFile(edited, bytes.Replace(source, []byte(e.sound), []byte(e.broken), 1), 0o600))
		replace[original] = edited
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	check(err)
	path := filepath.Join(dir, "overlay.json")
	check(os.WriteFile(path, overlay, 0o600))
	return path
}
