package doctor

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/store"
)

const year = 365 * 24 * time.Hour

const requireWitness = "give every process --witness, and run `firn witness require`"

// mostNames keeps a finding readable in a namespace with thousands of counters.
const mostNames = 20

// state is the namespace as it was read.
type state struct {
	view     replica.View
	workers  []replica.Worker
	counters []replica.Counter
	// fitness is why the two stores make a poor pair, if they do.
	fitness error
	err     error
}

func (e *exam) read(ctx context.Context, st store.Store) (s state) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	t := admin.Target{Host: host.NewSystem(), Store: st, Namespace: e.Config.Namespace, Logger: slog.New(slog.DiscardHandler)}
	if s.view, s.workers, s.err = t.Inspect(ctx); s.err == nil {
		s.counters, s.err = t.Counters(ctx)
	}
	if err := replica.CheckApart(ctx, st); errors.Is(err, firn.ErrWrongStores) {
		s.fitness = err
	}
	return s
}

// holders describes the held workers that match, or returns "" if none does.
func (s state) holders(match func(replica.Worker) bool) string {
	var first string
	more := 0
	for _, w := range s.workers {
		switch {
		case !w.Held || w.Err != nil || !match(w):
		case first == "":
			first = fmt.Sprintf("worker %d (node %q)", w.Number, w.Node)
		default:
			more++
		}
	}
	if more > 0 {
		return fmt.Sprintf("%s and %s more", first, human.Grouped(more))
	}
	return first
}

func (e *exam) checkNamespace(sides []side, s state) {
	switch name := e.Config.Namespace; {
	case errors.Is(s.err, firn.ErrNoNamespace):
		e.add(Problem, "namespace", "check the name with `firn namespace list`; if the store once had it, restore the "+
			"store, and if it is new, run `firn namespace create`", "namespace %q has no record", name)
		return
	case s.err != nil:
		e.add(Problem, "namespace", "name the namespace's own stores, and use the newest release that has written to them", "%v", s.err)
		return
	case s.view.Retired:
		e.add(Problem, "namespace", "use another, or run `firn namespace revive`", "namespace %q is retired", name)
	default:
		e.ok("namespace", "namespace %q is in use", name)
	}
	e.checkWitness(sides, s)
	e.checkUnwitnessedCounters(sides, s)
	e.checkChange(s.view)
	e.checkBreak(s.view)
	e.checkWorkers(s)
	e.checkLayout(s.view.Last().Layout)
	e.checkCounters(s.counters, s.view.Break)
}

func (e *exam) checkWitness(sides []side, s state) {
	// While one of two stores is down, the other was read alone, which a namespace with a witness refuses.
	readAlone := s.view.Paired() && slices.ContainsFunc(sides, side.isDown)
	switch v := s.view; {
	case v.Refusal != nil && !readAlone:
		e.add(Problem, "witness", "give this command the stores that your processes have", "%v", v.Refusal)
	case s.fitness != nil:
		e.add(Problem, "witness", "drop one of the two, and require a witness on another server", "%v", s.fitness)
	case v.Paired():
		e.ok("witness", "the namespace has two stores")
	case len(sides) == 2:
		e.add(e.levelWithoutWitness(sides), "witness", requireWitness+", or start without the store that was dropped",
			"one of the two stores is not a member of the namespace, so it protects nothing")
	default:
		e.add(e.levelWithoutWitness(sides), "witness",
			"choose a second store in another failure domain, "+requireWitness+
				"; doctor --trust-store accepts one store",
			"there is no witness, so IDs can repeat after a restore or a lossy failover")
	}
}

// levelWithoutWitness is Problem for a shared store, unless the operator has accepted the risk.
func (e *exam) levelWithoutWitness(sides []side) Level {
	if e.TrustStore || allLocal(sides) {
		return Advice
	}
	return Problem
}

func allLocal(sides []side) bool {
	return !slices.ContainsFunc(sides, func(s side) bool { return !s.local })
}

// checkUnwitnessedCounters names the counters that a restore with no sign would make repeat.
func (e *exam) checkUnwitnessedCounters(sides []side, s state) {
	if s.view.Paired() || allLocal(sides) {
		return
	}
	inUse := map[string]bool{}
	for _, c := range s.counters {
		if c.Err == nil && c.Retired == record.InUse {
			inUse[c.Called] = true
		}
	}
	var names []string
	for name := range inUse {
		// A family stands for its keys.
		isKey := slices.ContainsFunc(record.Families(name), func(family string) bool { return inUse[family] })
		if record.IsFamily(name) || !isKey {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return
	}
	slices.Sort(names)
	list := strings.Join(names[:min(len(names), mostNames)], ", ")
	if len(names) > mostNames {
		list += fmt.Sprintf(" and %s more", human.Grouped(len(names)-mostNames))
	}
	e.add(e.levelWithoutWitness(sides), "counters", requireWitness,
		"these have no witness, so a restore that leaves no sign makes them repeat: %s", list)
}

// checkChange reports what a command leaves if it is interrupted.
func (e *exam) checkChange(v replica.View) {
	const unless = "unless it is still running, "
	if v.Legacy() {
		e.add(Advice, "change", "stop the processes of the earlier release, or run `firn namespace upgrade`",
			"the namespace is in the format of an earlier release")
		return
	}
	switch p := v.Pending; p.Kind {
	case record.StoppedLayout:
		e.add(Problem, "change", unless+"run that `firn layout set` again",
			"a change of layout or floor is unfinished, and no generator can start")
	case record.LiveLayout:
		e.add(Advice, "change", unless+"run that `firn layout set --live` again", "a live change at %v is not confirmed", p.At)
	case record.Reserve:
		e.add(Problem, "change", unless+"run `firn workers reserve` again, or unreserve them",
			"the reservation of the workers %v for %q is unfinished", p.Reservation.Workers, p.Reservation.For)
	case record.AddStore:
		e.add(Problem, "change", unless+"run `firn witness require` again", "the witness is not filled yet")
	case record.DropStore:
		e.add(Problem, "change", unless+"run `firn witness drop` again", "a store is half dropped")
	case record.Refill:
		e.add(Problem, "change", "unless a process is refilling it, run `firn recover`", "a store may lack what the other has")
	case record.Upgrade:
		e.add(Problem, "change", unless+"run `firn namespace upgrade`", "the upgrade of the format is unfinished")
	}
}

func (e *exam) checkBreak(v replica.View) {
	switch b := v.Break; {
	case b.At == 0:
	case b.Open():
		e.add(Problem, "break", "run `firn recover --dry-run`, which says what to do, and `firn check` on your tables",
			"writes may have been lost: at %v %s", b.At, b.Cause)
	case b.Until.Time().After(e.now()):
		e.add(Advice, "break", "start no generator before then", "after a recovery, new claims wait until %v", b.Until)
	default:
		e.ok("break", "the break at %v has been recovered from", b.At)
	}
}

func (e *exam) checkWorkers(s state) {
	era, now := s.view.Last(), layout.At(e.now())
	taken := map[int]bool{}
	for _, w := range s.workers {
		if taken[w.Number] = w.Held || w.Err != nil || w.Ceiling > now; w.Err != nil {
			e.add(Problem, "workers", "use the newest release that has written to the store, or put the record back", "%v", w.Err)
		}
	}
	usable := layout.Ranges{era.Layout.AllWorkers()}
	for _, r := range era.Reservations {
		if r.Ended == 0 || r.Ended > now {
			usable = usable.Without(r.Workers)
		}
	}
	free := usable.Size()
	for number, isTaken := range taken {
		if isTaken && slices.ContainsFunc(usable, func(r layout.Range) bool { return r.Has(number) }) {
			free--
		}
	}
	const remedy = "use fewer lanes, unreserve workers, or move to more worker bits, as with `firn layout set wide --live`"
	text := fmt.Sprintf("%s of %s unreserved workers are free", human.Grouped(free), human.Grouped(usable.Size()))
	switch {
	case free == 0:
		e.add(Problem, "workers", remedy, "%s, so no generator can start", text)
	case free*4 < usable.Size():
		e.add(Advice, "workers", remedy, "%s, which leaves little room for a rolling restart", text)
	default:
		e.ok("workers", "%s", text)
	}
}

func (e *exam) checkLayout(l layout.Layout) {
	const remedy = "move to more time bits with `firn layout set --live`, or start a new namespace"
	text := fmt.Sprintf("%s ends at %v", l.Describe(), l.End())
	switch left := l.End().Sub(layout.At(e.now())); {
	case left < year:
		e.add(Problem, "layout", remedy, "%s", text)
	case left < 5*year:
		e.add(Advice, "layout", remedy, "%s", text)
	default:
		e.ok("layout", "%s", text)
	}
}

func (e *exam) checkCounters(counters []replica.Counter, b record.Break) {
	for _, c := range counters {
		switch {
		case c.Err != nil:
			e.add(Problem, "counters", "use the newest release that has written to the store, or put the record back", "%v", c.Err)
		case c.Retired != record.InUse:
		case b.Recovered && !c.Follows(b):
			e.add(Problem, "counters", "run `firn recover --dry-run`, which says what to do",
				"counter %q has not made up for the break at %v, and by default leases nothing", c.Called, b.At)
		case c.Exhausted():
			e.add(Problem, "counters", "retire it, and use another", "counter %q has no numbers left", c.Called)
		case c.MaxKeys > 0 && c.Keys*10 >= c.MaxKeys*9:
			e.add(Advice, "counters", "create a narrower family, or further counters by name", "family %q has started %s of its %s keys", c.Called, human.Grouped(c.Keys), human.Grouped(c.MaxKeys))
		}
	}
}
