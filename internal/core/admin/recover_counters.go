package admin

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
)

// decideAll returns what each counter must be raised to after a break, and puts that in the plan.
func (r *recovery) decideAll(counters []replica.Counter, b record.Break) ([]replica.Raise, error) {
	counters, err := r.withLostKeys(counters)
	if err != nil {
		return nil, err
	}
	if r.targets == nil {
		r.targets = map[string]int64{}
	}
	r.plan.Counters, r.plan.Undecided = nil, nil
	shareBlockLimits(counters)
	guesses := r.guessFamilies(counters)

	raises := make([]replica.Raise, len(counters))
	for i, c := range counters {
		if c.Err != nil {
			return nil, c.Err
		}
		target := c.Counter
		behind := !c.Follows(b)
		ceiling, told := r.told(c, guesses[c.Called])
		switch {
		case told:
			if _, known := r.targets[c.Called]; !known {
				r.targets[c.Called] = ceiling
			}
			// Numbers that a process has leased and not used may be among those that were lost.
			target.Lease = record.Lease{}
			target.Ceiling = max(c.Ceiling, r.targets[c.Called])
		case !behind:
		case r.NothingLost && !c.MayHaveLost(r.proven):
			told = true
		case c.Retired != record.InUse:
			// It stays behind, and is decided for if it is ever revived.
		case r.NothingLost:
			return nil, fmt.Errorf("%w for certain at %v, and counter %q has not made up for that; "+
				"give its highest number in use or, if you cannot find that, have it guess",
				errs.ErrSetBack, r.proven.Loss.At, c.Called)
		default:
			r.plan.Undecided = append(r.plan.Undecided, c.Called)
		}
		if told {
			target.After = max(c.After, b.At)
			r.plan.Counters = append(r.plan.Counters, Move{c.Called, c.Ceiling, target.Ceiling})
		}
		raises[i] = replica.Raise{Counter: c, Target: target}
	}
	return raises, nil
}

// raiseKeysFirst lets a family start keys again only once those that the operator has named are there.
func (r *recovery) raiseKeysFirst(ctx context.Context, raises []replica.Raise) error {
	// A wider family has fewer colons. A counter comes before any family.
	rounds := map[int][]replica.Raise{}
	for _, raise := range raises {
		round := math.MinInt
		if name := raise.Counter.Called; record.IsFamily(name) {
			round = -strings.Count(name, ":")
		}
		rounds[round] = append(rounds[round], raise)
	}
	for _, round := range slices.Sorted(maps.Keys(rounds)) {
		if err := r.RaiseAll(ctx, rounds[round]); err != nil {
			return err
		}
	}
	return nil
}

// shareBlockLimits gives a family and all its keys the largest limit of any of them.
// A process that takes large blocks of one key may hold as large a block of a key that was lost.
func shareBlockLimits(counters []replica.Counter) {
	limits := map[string]int64{}
	for _, c := range counters {
		for _, family := range record.Families(c.Called) {
			limits[family] = max(limits[family], c.Usage.Limit)
		}
	}
	for i, c := range counters {
		if c.Strict {
			continue
		}
		for _, name := range append(record.Families(c.Called), c.Called) {
			counters[i].Usage.Limit = max(counters[i].Usage.Limit, limits[name])
		}
	}
}

// told returns the ceiling that follows from the operator's words, if they move the counter.
func (r *recovery) told(c replica.Counter, familyGuess int64) (int64, bool) {
	for _, name := range append([]string{c.Called}, record.Families(c.Called)...) {
		if highest, named := r.Highest[name]; named {
			return block.Above(c.Counter, highest), true
		}
	}
	if r.Guess {
		return max(block.Guess(c.Ceiling, c.Usage, r.now()), familyGuess), true
	}
	return 0, false
}

// guessFamilies returns for each family the highest guess for any of its keys. A lost key may have come as far.
func (r *recovery) guessFamilies(counters []replica.Counter) map[string]int64 {
	guesses := map[string]int64{}
	for _, c := range counters {
		if !r.Guess || record.IsFamily(c.Called) {
			continue
		}
		guess := block.Guess(c.Ceiling, c.Usage, r.now())
		for _, family := range record.Families(c.Called) {
			guesses[family] = max(guesses[family], guess)
		}
	}
	return guesses
}

// withLostKeys adds each counter that the operator names, that no member has, and that a family can start.
func (r *recovery) withLostKeys(counters []replica.Counter) ([]replica.Counter, error) {
	byName := indexByName(counters)
	for _, name := range slices.Sorted(maps.Keys(r.Highest)) {
		if byName[name].Found {
			continue
		}
		families := record.Families(name)
		at := slices.IndexFunc(families, func(family string) bool { return byName[family].Found })
		if at < 0 || record.IsFamily(name) {
			return nil, fmt.Errorf("%w: %q in namespace %q; "+
				"check the name, or if the store has lost it, %v with a start far above %d",
				block.ErrNotFound, name, r.Namespace, remedy.CreateCounter, r.Highest[name])
		}
		key, _ := record.CounterKey(r.Namespace, name)
		lost := replica.NewCounter(r.Absent(key))
		lost.Called = name
		lost.Counter = block.FirstOfFamily(byName[families[at]].Counter, name, host.Token(r.Host))
		counters = append(counters, lost)
	}
	return counters, nil
}

// withStoredNames puts the name of its family in place of each formatted counter's own.
func withStoredNames(highest map[string]int64, counters []replica.Counter) map[string]int64 {
	byName := indexByName(counters)
	stored := make(map[string]int64, len(highest))
	for name, number := range highest {
		if !byName[name].Found && byName[name+":*"].Format != "" {
			name += ":*"
		}
		stored[name] = max(stored[name], number)
	}
	return stored
}

func indexByName(counters []replica.Counter) map[string]replica.Counter {
	byName := make(map[string]replica.Counter, len(counters))
	for _, c := range counters {
		byName[c.Called] = c
	}
	return byName
}
