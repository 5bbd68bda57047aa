package sim

import (
	"bytes"
	"strconv"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/record"
)

// counterFacts are what the oracle knows of one counter.
type counterFacts struct {
	issuers map[int64]string
	// highest is the highest number that was issued, and leased the highest in any block.
	highest, leased int64
	// next is what a raise has made the lowest number of any later block.
	next int64
}

func (o *oracle) counter(name string) *counterFacts {
	if o.counters[name] == nil {
		o.counters[name] = &counterFacts{issuers: map[int64]string{}}
	}
	return o.counters[name]
}

// leaseStart is how things stood when a lease began.
type leaseStart struct {
	next int64
	// retirement numbers the one that was in force, or is zero.
	retirement int
}

func (o *oracle) leasing(name string) leaseStart {
	return leaseStart{o.counter(name).next, o.retirement}
}

// leased checks a block.
func (o *oracle) leased(p *process, name string, began leaseStart, b block.Block) {
	w, facts := o.world, o.counter(name)
	if b.First < began.next {
		w.fail(BelowFloor, "%s leased %d of %s, which had been raised to %d", p.name, b.First, name, began.next)
	}
	if began.retirement != 0 && began.retirement == o.retirement {
		w.fail(AfterRetiring, "%s leased %d of %s", p.name, b.First, name)
	}
	facts.leased = max(facts.leased, b.Last)
	for _, s := range o.wholeStores() {
		o.checkCounterCovered(s, name)
	}
}

func (o *oracle) checkCounterCovered(s *simStore, name string) {
	key, _ := record.CounterKey(space, name)
	_, rest, _ := bytes.Cut(s.items[key].value, []byte(`"ceiling":"`))
	digits, _, _ := bytes.Cut(rest, []byte(`"`))
	ceiling, _ := strconv.ParseInt(string(digits), 10, 64) // No record covers nothing.
	if leased := o.counter(name).leased; ceiling < leased && !o.void {
		o.world.fail(Uncovered, "%s has been leased up to %d, and %s has it at %d", name, leased, s.name(), ceiling)
	}
}

func (o *oracle) counted(p *process, name string, ids []int64) {
	o.world.logf(p.name, "counted %v on %s", ids, name)
	facts := o.counter(name)
	for _, id := range ids {
		o.world.stats.CounterIDs++
		o.remember(facts.issuers, p, id)
		facts.highest = max(facts.highest, id)
	}
}
