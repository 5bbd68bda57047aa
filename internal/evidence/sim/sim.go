// Package sim runs the real generator, lease and counter code in a simulated
// world: three stores, a clock for each node, and a scheduler that a seed drives.
// It injects faults, heals them, demands progress, and checks every ID against
// what the store really acknowledged.
//
// A run depends on its seed alone, so a failure replays exactly.
package sim

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/store"
)

const (
	space = "sim"

	// The length of the faults, and the time allowed to recover, in TTLs.
	faultTTLs    = 7
	recoveryTTLs = 12
)

// Rule names a property that a run checks.
type Rule string

// The rules.
const (
	Duplicate     Rule = "an ID repeated"
	NotRising     Rule = "a generator's IDs did not rise"
	PastFence     Rule = "an ID was issued past the fence"
	OutsideWindow Rule = "an ID lay outside every acknowledged window"
	Uncovered     Rule = "a record did not cover an ID already issued"
	Overlap       Rule = "two windows of one worker overlapped"
	Reserved      Rule = "an ID was one of an outside generator's"
	FailedCall    Rule = "a call failed that should have been served"
	Greedy        Rule = "a batch took the end of a coast's reserve"
	BelowFloor    Rule = "an ID was at or below the floor"
	SettingsLost  Rule = "settings that were in force were lost"
	RanAhead      Rule = "one member's settings ran far ahead of the other's"
	AfterRetiring Rule = "a block was leased after the counter was retired"
	PastDeadline  Rule = "a call outlived its deadline"
	FalseAlarm    Rule = "a sound store was reported as set back"
	NoProgress    Rule = "a node did not issue after the faults healed"
	Spinning      Rule = "code ran without ever waiting"
)

// Violation is a broken rule.
type Violation struct {
	Seed   uint64
	Rule   Rule
	Detail string
}

func (v *Violation) Error() string { return fmt.Sprintf("seed %d: %s: %s", v.Seed, v.Rule, v.Detail) }

// Stats say how much a run, or many, exercised.
type Stats struct {
	IDs, CounterIDs, Refusals, Claims, Reuses                                int
	LayoutChanges, LiveChanges, Reservations, Backfills, Raises, Retirements int
	Coasts, ReservesUsedUp, LanesOnDemand, Clones, Resumes                   int
	Requires, Drops, Recoveries, Breaks                                      int
	// Voids counts the runs that ended early, because an operator gave up the only store that had everything.
	Voids     int
	Faults    [faultKinds]int
	States    [stateCount]int
	Simulated time.Duration
}

// Add adds another's counts.
func (s *Stats) Add(other Stats) {
	s.IDs += other.IDs
	s.CounterIDs += other.CounterIDs
	s.Refusals += other.Refusals
	s.Claims += other.Claims
	s.Reuses += other.Reuses
	s.LayoutChanges += other.LayoutChanges
	s.LiveChanges += other.LiveChanges
	s.Reservations += other.Reservations
	s.Coasts += other.Coasts
	s.ReservesUsedUp += other.ReservesUsedUp
	s.Requires += other.Requires
	s.Drops += other.Drops
	s.Breaks += other.Breaks
	s.LanesOnDemand += other.LanesOnDemand
	s.Backfills += other.Backfills
	s.Raises += other.Raises
	s.Retirements += other.Retirements
	s.Clones += other.Clones
	s.Resumes += other.Resumes
	s.Recoveries += other.Recoveries
	s.Voids += other.Voids
	for state, n := range other.States {
		s.States[state] += n
	}
	s.Simulated += other.Simulated
	for kind, n := range other.Faults {
		s.Faults[kind] += n
	}
}

// world is one run.
type world struct {
	scheduler
	seed  uint64
	rng   *rand.Rand
	trace io.Writer
	stats Stats

	plot
	// ttl is the longest of any node.
	ttl time.Duration
	// layouts begins with the namespace's first; a change moves to any of them.
	layouts []layout.Layout
	// workers is the size of the range that every node names, or zero if none names one.
	workers int
	nodes   []*node
	stores  []*simStore
	// silent says that a store answers nothing.
	silent [3]bool
	// keptOut says that only an operator who is recovering reaches the stores.
	keptOut bool
	// given has the indexes of the stores for new processes and commands.
	given []int
	// fork is a second primary of the store at the index forked.
	fork   *simStore
	forked int
	// survivor is the store that is left after a disaster.
	survivor int
	// ready says that the namespace and the counter have been created, and retired that an operator has set out to retire one.
	ready, retired bool
	// lost says that some store has lost a write, and losses counts those that no other store had.
	lost                bool
	losses              int
	versions, operators int
	oracle              oracle

	// skew is how far healing has moved the true wall time ahead.
	skew      time.Duration
	healed    bool
	violation *Violation
}

// Run plays one seed. It writes what happens to trace, unless that is nil.
func Run(seed uint64, story Story, trace io.Writer) (Stats, *Violation) {
	w := &world{seed: seed, rng: rand.New(rand.NewPCG(seed, 0x6669726e)), trace: trace, survivor: noStore}
	w.build(story)
	faultsEnd := faultTTLs * w.ttl
	for range 5 + w.rng.IntN(20) {
		w.after(w.upTo(faultsEnd), w.inject)
	}
	w.after(faultsEnd, w.heal)
	w.after(faultsEnd+recoveryTTLs/2*w.ttl, w.mergeStores)
	w.after(faultsEnd+recoveryTTLs*w.ttl, w.reportStuck)
	for w.violation == nil && !w.recovered() && !w.oracle.void {
		w.step()
	}
	if w.oracle.void {
		w.stats.Voids++
	}
	w.stats.Simulated = w.now
	w.trace = nil
	w.killAll()
	return w.stats, w.violation
}

// nextVersion returns a number that orders it among all writes and losses.
func (w *world) nextVersion() int {
	w.versions++
	return w.versions
}

func (w *world) newVersion() store.Version { return store.Version(strconv.Itoa(w.nextVersion())) }

// trueWall is the time on a perfect clock.
func (w *world) trueWall() time.Time {
	return time.Date(2027, time.June, 30, 23, 59, 58, 0, time.UTC).Add(w.now + w.skew)
}

func (w *world) recovered() bool {
	if !w.healed {
		return false
	}
	for _, n := range w.nodes {
		if !n.recovered() {
			return false
		}
	}
	return true
}

func (w *world) reportStuck() {
	for _, n := range w.nodes {
		if !n.recovered() {
			w.fail(NoProgress, "%s after %d TTLs; its last error: %v", n.name, recoveryTTLs, n.lastErr)
		}
	}
}

func (w *world) fail(rule Rule, format string, args ...any) {
	if w.violation == nil {
		w.violation = &Violation{w.seed, rule, fmt.Sprintf(format, args...)}
		w.logf("FAILED", "%s: %s", rule, w.violation.Detail)
	}
}

func (w *world) logf(who, format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%9.3fms %-8s %s\n", float64(w.now)/1e6, who, fmt.Sprintf(format, args...))
	}
}

func (w *world) chance(oneIn int) bool { return w.rng.IntN(oneIn) == 0 }

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.rng.Int64N(int64(limit) + 1))
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.rng.IntN(len(choices))] }
