package sim_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/firnid/firn/internal/evidence/sim"
)

// edit replaces a piece of a source file, in a build overlay only.
type edit struct{ file, sound, broken string }

// repeats are the rules that stand between a bug and a repeated ID.
var repeats = []sim.Rule{sim.Duplicate, sim.Uncovered, sim.Overlap, sim.OutsideWindow}

var plantedBugs = []struct {
	name   string
	story  sim.Story
	edits  []edit
	breaks []sim.Rule
}{
	{"trusting the lease alone", sim.Sound, []edit{
		{"lease/choose.go", " && w.Ceiling.Sub(now) <= maxWait", ""},
		{"lease/claim.go", "start = max(start, w.Ceiling)", ""},
	}, repeats},
	{"growing the window before the acknowledgement", sim.Sound, []edit{
		{"lease/renew.go", "t.claim, _ = t.step(sending{rec.Ceiling})", `t.claim, _ = t.step(sending{rec.Ceiling})
			if acked := t.acked; t.state == holding { t.acked = t.asked; k.openWindow(t, &wrote{sent: t.fence.Add(-t.ttl), ttl: t.ttl}, now); t.acked = acked }`},
	}, repeats},
	{"releasing below the window's start", sim.Sound, []edit{
		{"lease/release.go", "max(rec.Start, used)", "max(0, used)"},
	}, []sim.Rule{sim.Uncovered, sim.FalseAlarm}},
	{"releasing without sealing", sim.Sound, []edit{
		{"issue/lanes.go", "i.seal()\n\tedit()", "for _, l := range i.cursorLanes { l.used = i.peek().tick }\n\tedit()"},
	}, repeats},
	{"counting the fence from the reply", sim.Sound, []edit{
		{"lease/renew.go", "wrote{written, r.sent,", "wrote{written, k.host.Mono(),"},
	}, []sim.Rule{sim.PastFence}},
	{"resetting the sequence on a refused call", sim.Sound, []edit{
		{"issue/reopen.go", "i.observe(v, now)", "if v.err != nil { i.cursor.pos = 0 }; i.observe(v, now)"},
	}, []sim.Rule{sim.Duplicate, sim.NotRising}},
	{"changing lanes within a tick", sim.Sound, []edit{
		{"issue/reopen.go", "if next.tick != i.cursor.tick {", "if true {"},
	}, []sim.Rule{sim.Duplicate, sim.NotRising}},
	{"sharing a tick between two workers when the sequence comes first", sim.Sound, []edit{
		{"issue/reopen.go", "if l.SequenceFirst {", "if false {"},
		// This is harmless alone, and has a holder that moves keep both workers for longer.
		{"lease/release.go", "replaced && (t.state == leaving || t.outgoing)", "replaced && t.outgoing && t.state != leaving"},
	}, []sim.Rule{sim.NotRising}},

	{"coasting past the ceiling", sim.Sound, []edit{
		{"issue/issuer.go", "to.tick > s.last {", "to.tick > s.last && !s.coasting {"},
	}, repeats},
	{"dropping the old window before the new one is won", sim.Calm, []edit{
		{"lease/claim.go", "out.taken = true\n\t\treturn c.moveOn(c.coasts), out", "out.taken = true\n\t\treturn c.moveOn(false), out"},
	}, []sim.Rule{sim.FailedCall}},

	{"taking one store's word", sim.Witness, []edit{
		{"namespace/stores.go", "Value: value, TTL: ttl})\n", "Value: value, TTL: ttl})\nif err != nil && written { r.Copies = append(r.Copies, c); continue }\n"},
	}, repeats},
	{"counting one store's ceiling", sim.Witness, []edit{
		{"namespace/records.go", "if rec.Ceiling > w.Ceiling || rec.Ceiling == w.Ceiling && c.Exists() && w.Holder == \"\" {", "if i == 0 {"},
	}, repeats},
	{"going on because one store has the token", sim.Witness, []edit{
		{"lease/claim.go", "\t}\n\treturn f\n", "}\nif f.ours { f.start, f.rival = c.start, false }\nreturn f\n"},
	}, repeats},
	{"copying a token", sim.Witness, []edit{
		{"namespace/copy.go", "copied.Holder = \"\"", ""},
	}, repeats},
	{"merging nothing at a drop", sim.Move, []edit{
		{"admin/witness.go", "return s.SwapOne(ctx, c.Copies[1-at], c.Encode())", "return nil"},
	}, repeats},
	{"trusting a counter's first write to one store", sim.Move, []edit{
		{"block/ledger.go", "nil; !untouched {", "nil; !untouched && l.guard.HasWitness() {"},
	}, repeats},
	{"trusting a counter's write to two stores that have been left", sim.Move, []edit{
		{"block/ledger.go", "nil; !untouched {", "nil; !untouched && !l.guard.HasWitness() {"},
	}, repeats},
	{"taking a late witness for one that every process has", sim.Joining, []edit{
		{"namespace/native.go", "p.settings.Native = false", ""},
	}, repeats},
	{"counting on from a store that was restored since the namespace was read", sim.Joining, []edit{
		{"namespace/stores.go", "r.Restored = true", ""},
	}, repeats},
	{"starting a family's key again after a restore that left no break", sim.Lossy, []edit{
		{"block/manage.go", "first.Lineage = family.Lineage", ""},
	}, repeats},
	{"waiting one's own TTL after a break", sim.Lossy, []edit{
		{"namespace/guard.go", "b.Until.Sub(b.At)-h.Mono()", "g.ttl-h.Mono()"},
	}, repeats},
	{"counting on after a break", sim.Lossy, []edit{
		{"block/admit.go", "case proof == nil && doubt == \"\":", "case proof == nil:"},
	}, repeats},
	{"sharing a strict counter's write twice", sim.Sound, []edit{
		{"block/strict.go", "left-r.size", "left"},
	}, repeats},
	{"starting a family's key that one store lacks", sim.Witness, []edit{
		{"block/admit.go", "case r.Found:", "case r.Lowest > namespace.Absent || r.Found && rec.Name == \"\":"},
	}, repeats},

	{"backfilling on a worker that has been used", sim.Sound, []edit{
		{"admin/past.go", "free = free.Without(layout.Range{First: w.Number, Last: w.Number})", "if !w.Held { past = Past{w.Number, w.Ceiling, before.Eras}; return nil }"},
	}, []sim.Rule{sim.Reserved}},
	{"keeping lanes on demand from newcomers", sim.Sound, []edit{
		{"lease/demand.go", "short > 0 {", "short > 99 {"},
	}, []sim.Rule{sim.NoProgress}},
	{"using a renewal before reading the namespace", sim.Sound, []edit{
		{"lease/confirm.go", "if err := k.readNamespace(ctx); err != nil {", `for _, t := range k.claims {
			if t.state == holding && t.unconfirmed != nil && !t.rebased { k.openWindow(t, t.unconfirmed, k.now()) } }
			if err := k.readNamespace(ctx); err != nil {`},
	}, append([]sim.Rule{sim.Reserved, sim.NotRising}, repeats...)},
	{"confirming a cut-over without the ceilings", sim.Sound, []edit{
		{"admin/live.go", "max(p.At, s.highest(workers, everyWorker))", "p.At"},
		{"admin/live.go", "if w.Ceiling.Sub(p.At) >", "if false && w.Ceiling.Sub(p.At) >"},
	}, append([]sim.Rule{sim.BelowFloor, sim.NotRising}, repeats...)},
	{"taking part of a listing for the whole", sim.Sound, []edit{
		{"namespace/records.go", "g.Roll(ctx, 0)", "g.Roll(ctx, 1)"},
	}, append([]sim.Rule{sim.BelowFloor, sim.Reserved, sim.NotRising}, repeats...)},
	{"waiting for a reservation's end", sim.Sound, []edit{
		{"lease/confirm.go", "above <= max(t.from, now.logical.Add(k.cfg.Policy.MaxWait))", "above <= layout.MaxMillis"},
	}, []sim.Rule{sim.NoProgress}},
	{"keeping a reservation's numbers in another layout", sim.Sound, []edit{
		{"layout/workers.go", "Range{r.First << by, (r.Last+1)<<by - 1}", "Range{r.First, r.Last + 0*int(by)}"},
	}, []sim.Rule{sim.Reserved}},
}

// plantedSeeds bounds the search for a bug. The rarest show once in some thousands of seeds.
const plantedSeeds = "20000"

func TestPlantedBugsAreCaught(t *testing.T) {
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) {
			out, err := simulate(t, bug.story, plantedSeeds, fmt.Sprint(bug.breaks), "-overlay", plant(t, bug.edits))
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
