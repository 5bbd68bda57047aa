package sim_test

import (
	"bytes"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/evidence/sim"
	"github.com/firnid/firn/internal/testkit/need"
)

// ciSeeds is how many seeds sound code must pass.
const ciSeeds = "2000"

// simulate runs the command on the code with an overlay, if there is one. The
// simulation has one thread, so the race detector would only slow it down.
func simulate(t *testing.T, story sim.Story, seeds, rules string, buildFlags ...string) (string, error) {
	t.Helper()
	args := slices.Concat([]string{"run", "-race=false"}, buildFlags, []string{"./simulate", "-story", string(story), "-rules", rules, "-seeds", seeds})
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	return string(out), err
}

func TestSeeds(t *testing.T) {
	need.Long(t)
	out, err := simulate(t, sim.Any, ciSeeds, "")
	if err != nil || !strings.Contains(out, ciSeeds+" seeds, no violation") {
		t.Fatalf("%v\n%s", err, out)
	}
}

func TestEveryFaultHappens(t *testing.T) {
	var total sim.Stats
	for seed := range uint64(300) {
		stats, violation := sim.Run(seed+1, sim.Any, nil)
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
	if min(total.IDs, total.CounterIDs, total.Refusals, total.Reuses, total.LayoutChanges, total.LiveChanges, total.Reservations,
		total.Coasts, total.ReservesUsedUp, total.Requires, total.Drops, total.Breaks, total.LanesOnDemand, total.Backfills,
		total.Raises, total.Retirements, total.Recoveries, total.Clones, total.Resumes) == 0 {
		t.Errorf("part of the protocol was never reached: %+v", total)
	}
}

func TestSeedReplaysExactly(t *testing.T) {
	for seed := range uint64(5) {
		var first, second bytes.Buffer
		traced, _ := sim.Run(seed+1, sim.Any, &first)
		_, _ = sim.Run(seed+1, sim.Any, &second)
		untraced, _ := sim.Run(seed+1, sim.Any, nil)
		if first.Len() == 0 || !bytes.Equal(first.Bytes(), second.Bytes()) {
			t.Errorf("seed %d gave two traces, of %d and %d bytes", seed+1, first.Len(), second.Len())
		}
		if traced != untraced {
			t.Errorf("seed %d ran differently with a trace:\n%+v\n%+v", seed+1, traced, untraced)
		}
	}
}
