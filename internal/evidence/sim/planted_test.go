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
	"github.com/firnid/firn/internal/testkit/need"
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
	{"trusting the lease alone", sim.General, []edit{
		{"lease/candidates.go", " && w.Ceiling.Sub(now) <= maxWait", ""},
		{"lease/claim.go", "start = max(start, w.Ceiling)", ""},
	}, repeats},
	{"growing the window before the acknowledgement", sim.General, []edit{
		{"lease/renew.go", "t.claim, _ = t.step(sending{rec.Ceiling, rec.Write.Nonce})", `t.claim, _ = t.step(sending{rec.Ceiling, rec.Write.Nonce})
			if acked := t.acked; t.state == holding { t.acked = t.asked; k.openWindow(t, &wrote{sent: t.fence.Add(-t.ttl), ttl: t.ttl}, now); t.acked = acked }`},
	}, repeats},
	{"releasing below the window's start", sim.General, []edit{
		{"lease/release.go", "max(rec.Start, used)", "max(0, used)"},
	}, []sim.Rule{sim.Uncovered, sim.FalseAlarm}},
	{"releasing without sealing", sim.General, []edit{
		{"issue/lanes.go", "i.seal()\n\tedit()", "for _, l := range i.cursorLanes { l.used = i.peek().tick }\n\tedit()"},
	}, repeats},
	{"counting the fence from the reply", sim.General, []edit{
		{"lease/renew.go", "wrote{written, r.sent,", "wrote{written, k.host.Mono(),"},
	}, []sim.Rule{sim.PastFence}},
	{"resetting the sequence on a refused call", sim.General, []edit{
		{"issue/reopen.go", "i.noteCondition(v, now)", "if v.err != nil { i.cursor.pos = 0 }; i.noteCondition(v, now)"},
	}, []sim.Rule{sim.Duplicate, sim.NotRising}},
	{"changing lanes within a tick", sim.General, []edit{
		{"issue/reopen.go", "if next.tick != i.cursor.tick {", "if true {"},
	}, []sim.Rule{sim.Duplicate, sim.NotRising}},
	{"sharing a tick between two workers when the sequence comes first", sim.General, []edit{
		{"issue/reopen.go", "if i.era.Layout.SequenceFirst {", "if false {"},
		// This is harmless alone, and has a holder that moves keep both workers for longer.
		{"lease/release.go", "replaced && (t.state == leaving || t.outgoing)", "replaced && t.outgoing && t.state != leaving"},
	}, []sim.Rule{sim.NotRising}},

	{"coasting past the ceiling", sim.General, []edit{
		{"issue/issuer.go", "to.tick > s.last {", "to.tick > s.last && !s.coasting {"},
	}, repeats},
	{"letting a batch use up a coast", sim.General, []edit{
		{"issue/coast.go", "if left >= kept+uint64(lacks) {", "if left+kept > 0 {"},
	}, []sim.Rule{sim.Greedy}},
	{"dropping the old window before the new one is won", sim.Calm, []edit{
		{"lease/claim.go", "c.moveOn(c.coasts || leased)", "c.moveOn(leased)"},
	}, []sim.Rule{sim.FailedCall}},

	{"taking one store's word", sim.General, []edit{
		{"replica/io.go", "Value: value, TTL: ttl})\n", "Value: value, TTL: ttl})\nif err != nil && i > 0 { r.Copies = append(r.Copies, c); continue }\n"},
	}, repeats},
	{"counting one store's ceiling", sim.General, []edit{
		{"replica/records.go", `if rec.Ceiling > w.Ceiling || rec.Ceiling == w.Ceiling && c.Exists() && w.Holder == "" {`, "if len(w.Records) == 1 {"},
	}, repeats},
	{"going on because one store has the token", sim.General, []edit{
		{"lease/claim.go", "\t}\n\treturn f\n", "}\nif f.ours { f.start, f.rival = c.start, false }\nreturn f\n"},
	}, repeats},
	{"joining two windows by a write that was never confirmed", sim.General, []edit{
		{"lease/claim.go", "reach := max(c.confirmed,", "reach := max(c.acked,"},
		{"lease/claim.go", "if f.start > c.confirmed {", "if f.start > c.acked {"},
	}, repeats},
	{"copying a token", sim.General, []edit{
		{"replica/sweep.go", `copied.Holder = ""`, ""},
	}, repeats},
	{"renewing over a clone", sim.General, []edit{
		{"lease/claim.go", "f.cloned || c.isClones(rec.Write)", "false"},
	}, []sim.Rule{sim.Reserved}},
	{"issuing until the keeper hears of a resume", sim.General, []edit{
		{"issue/span.go", " && now.resumes == s.resumes", ""},
	}, []sim.Rule{sim.Duplicate}},
	{"releasing a twin's worker", sim.General, []edit{
		{"lease/release.go", "if k.wasResumed() {", "if false {"},
	}, []sim.Rule{sim.Uncovered}},
	{"counting on in a twin's block", sim.General, []edit{
		{"block/dispenser.go", " && !d.wasResumed()", ""},
	}, []sim.Rule{sim.Duplicate}},
	{"failing the calls that a claim is about to serve", sim.Calm, []edit{
		{"issue/reopen.go", "i.claimWaits < maxClaimWaits", "false"},
	}, []sim.Rule{sim.FailedCall}},
	{"requiring a witness and copying nothing", sim.General, []edit{
		{"replica/driver.go", "return commit, s.Level(ctx)", "if s.view.Pending.Kind == record.AddStore { return commit, nil }; return commit, s.Level(ctx)"},
	}, repeats},
	{"merging nothing at a drop", sim.General, []edit{
		{"replica/driver.go", "return commit, s.Level(ctx)", "if s.view.Pending.Kind == record.DropStore { return commit, nil }; return commit, s.Level(ctx)"},
	}, repeats},
	{"recovering and copying nothing", sim.General, []edit{
		{"admin/recover.go", "if err := r.LevelWorkers(ctx); err != nil {", "if err := ctx.Err(); err != nil {"},
		{"admin/recover.go", "return commit, r.raiseKeysFirst(ctx, raises)", "if r.plan.Witnessed { raises = nil }; return commit, r.raiseKeysFirst(ctx, raises)"},
	}, repeats},
	{"committing a sweep that began before a loss", sim.General, []edit{
		{"replica/driver.go", "before.Version() != announced.Version() &&", "before.Pending.Kind != announced.Pending.Kind &&"},
	}, append([]sim.Rule{sim.BelowFloor}, repeats...)},
	{"letting the first member run ahead of the second", sim.General, []edit{
		{"replica/sync.go", "settings.Legacy() || !firstIsAhead", "true || !firstIsAhead"},
	}, []sim.Rule{sim.RanAhead}},
	{"giving a tie to the first store", sim.General, []edit{
		{"membership/resolve.go", "a.Store == a.Members[len(a.Members)-1].ID", "a.Store == a.Members[0].ID"},
	}, []sim.Rule{sim.SettingsLost}},
	{"ignoring a required witness", sim.General, []edit{
		{"replica/sync.go", "\tcase membership.LacksMember:\n", `case membership.LacksMember:
			if out.Sides[0] == 0 && !s.GivenTwo() { s.useMembers(out); s.view = s.newView(out.Settings); return nil }
			`},
	}, repeats},
	{"using a block without reading the settings again", sim.General, []edit{
		{"block/ledger.go", "if l.stores.View().Version() != before {", "if before.Revision < 0 {"},
	}, append([]sim.Rule{sim.AfterRetiring}, repeats...)},
	{"taking another's unused block for one's own", sim.General, []edit{
		{"block/lease.go", "if slices.Contains(m.unused, rec.Lease.Token) {", "if len(m.unused) > 0 && rec.Lease.Token != \"\" {"},
	}, repeats},
	{"raising a counter to one too few", sim.General, []edit{
		{"block/manage.go", "result.Ceiling, result.Stamp = next-1, stamp", "result.Ceiling, result.Stamp = max(next-2, r.Ceiling, 0), stamp"},
	}, []sim.Rule{sim.BelowFloor}},
	{"shelving numbers that an idle counter has handed out", sim.General, []edit{
		{"block/reserve.go", "s.first + int64(taken)", "s.first + int64(taken/2)"},
	}, repeats},
	{"sharing a strict counter's write twice", sim.General, []edit{
		{"block/strict.go", "left-r.size", "left"},
	}, repeats},
	{"starting a family's key that one store lacks", sim.General, []edit{
		{"replica/records.go", "c.Counter = first.Merge(last)", "c.Counter = first.Merge(last); if first.Name != \"\" && last.Ceiling == NoCeiling { c.Ceiling = 0 }"},
		{"block/lease.go", "from = max(from, rec.Ceiling)", "from = max(from, min(rec.Ceiling, c.Ceiling))"},
	}, repeats},

	{"dropping a store by force without a break", sim.Lossy, []edit{
		{"membership/loss.go", `return Break(s, "the other of its two stores was dropped by force", false, now)`, "return s"},
	}, repeats},
	{"copying a stray claim into a holder's window", sim.Lossy, []edit{
		{"replica/sweep.go", "copied.Start = rec.Ceiling", "_ = rec"},
	}, []sim.Rule{sim.FalseAlarm}},
	{"beginning an era as if there had been no break", sim.Lossy, []edit{
		{"admin/session.go", "if settings.Break.At != 0 {", "if false {"},
	}, append([]sim.Rule{sim.BelowFloor}, repeats...)},
	{"taking two stores that both went back for one that did not", sim.Lossy, []edit{
		{"membership/loss.go", "newlyLost && !hasWholeMember(s)", "false"},
	}, repeats},
	{"starting a family's key again after a break", sim.Lossy, []edit{
		{"block/family.go", "After: family.After,", "After: 1 << 45,"},
	}, repeats},
	{"waiting one's own TTL after a break", sim.Lossy, []edit{
		{"replica/replica.go", "b.Until.Sub(b.At) - s.opt", "s.ttl - s.opt"},
	}, repeats},
	{"counting on after a break", sim.Lossy, []edit{
		{"block/admit.go", "case !lost && rec.Follows(b):", "case !lost:"},
	}, repeats},
	{"letting a raise end a break", sim.Lossy, []edit{
		{"block/manage.go", "result.Ceiling, result.Stamp = next-1, stamp", "result.Ceiling, result.Stamp, result.After = next-1, stamp, l.stores.View().Break.At"},
	}, repeats},
	{"believing two stores rather than the operator", sim.Lossy, []edit{
		{"admin/recover.go", "r.assumesLoss = saysLost ||", "r.assumesLoss = saysLost && !covered ||"},
		{"admin/recover_counters.go", "r.Highest[name]; named {", "r.Highest[name]; named && r.assumesLoss {"},
	}, repeats},
	{"going on right above the highest number, into blocks in hand", sim.Lossy, []edit{
		{"block/margin.go", "if rec.Strict && rec.Usage.Limit == 0 {", "if true {"},
	}, repeats},

	{"backfilling on a worker that was once reserved", sim.General, []edit{
		{"admin/past.go", "free = free.Without(r.Workers)", "_ = r"},
	}, []sim.Rule{sim.Reserved}},
	{"backfilling on a worker that has been used", sim.General, []edit{
		{"admin/past.go", "free = free.Without(layout.Range{First: w.Number, Last: w.Number})", "if !w.Held { past = Past{w.Number, w.Ceiling, before.Eras}; return nil }"},
	}, []sim.Rule{sim.Reserved}},
	{"keeping lanes on demand from newcomers", sim.General, []edit{
		{"lease/demand.go", "short > 0 {", "short > 99 {"},
	}, []sim.Rule{sim.NoProgress}},
	{"using a renewal before reading the namespace", sim.General, []edit{
		{"lease/confirm.go", "k.namespaceErr = k.readNamespace(ctx)", `for _, t := range k.claims {
			if t.state == holding && t.unconfirmed != nil && !t.rebased { k.openWindow(t, t.unconfirmed, k.now()) } }
			k.namespaceErr = k.readNamespace(ctx)`},
	}, append([]sim.Rule{sim.Reserved, sim.NotRising}, repeats...)},
	{"confirming a cut-over without the ceilings", sim.General, []edit{
		{"admin/live.go", "max(p.At, highest(settings, workers, everyWorker))", "p.At"},
		{"admin/live.go", "if w.Ceiling.Sub(p.At) >", "if false && w.Ceiling.Sub(p.At) >"},
	}, append([]sim.Rule{sim.BelowFloor, sim.NotRising}, repeats...)},
	{"taking part of a listing for the whole", sim.General, []edit{
		{"replica/records.go", "s.Roll(ctx, 0)", "s.Roll(ctx, 1)"},
	}, append([]sim.Rule{sim.BelowFloor, sim.Reserved, sim.NotRising}, repeats...)},
	{"waiting for a reservation's end", sim.Calm, []edit{
		{"lease/confirm.go", "above <= max(t.from, now.logical.Add(k.cfg.Policy.MaxWait))", "above <= layout.MaxMillis"},
	}, []sim.Rule{sim.FailedCall, sim.NoProgress}},
	{"leaving the present era for one that has not begun", sim.Calm, []edit{
		{"issue/lanes.go", "!hasLane && !begun &&", "!hasLane && false &&"},
	}, []sim.Rule{sim.FailedCall}},
	{"keeping a reservation's numbers in another layout", sim.General, []edit{
		{"layout/workers.go", "Range{r.First << by, (r.Last+1)<<by - 1}", "Range{r.First, r.Last + 0*int(by)}"},
	}, []sim.Rule{sim.Reserved}},
}

// plantedSeeds bounds the search for a bug.
const plantedSeeds = "3000"

func TestPlantedBugsAreCaught(t *testing.T) {
	need.Long(t)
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

// TestPlantedBugsFitTheCode is quick, so that a change which moves a bug's place is noticed without the long suites.
func TestPlantedBugsFitTheCode(t *testing.T) {
	for _, bug := range plantedBugs {
		t.Run(bug.name, func(t *testing.T) { plant(t, bug.edits) })
	}
}
