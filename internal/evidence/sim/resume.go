package sim

import (
	"time"

	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/resume"
	"github.com/firnid/firn/store"
)

// Goroutines cannot be copied, so a snapshot has no second process. The process
// goes on as the copy that was resumed, and the oracle takes its twin to use
// everything that the process had asked for by then.

// snapshots is what a process has of its snapshots.
type snapshots struct {
	detector   resume.Detector
	generation uint64
	// taken counts them. Unlike the detector's count, it is the truth.
	taken int
	// tokens has, for each of the process's claims, how many had been taken when it was first sent.
	tokens map[string]int
	// numbers has the same for each number that the process has leased.
	numbers map[countedNumber]int
	// stalled counts the threads that are preempted now.
	stalled int
}

func newSnapshots() *snapshots {
	return &snapshots{tokens: map[string]int{}, numbers: map[countedNumber]int{}}
}

type countedNumber struct {
	counter string
	number  int64
}

func (p *process) Resumes() uint64 {
	_, count := p.snapshots.detector.Check(func() resume.Mark {
		clock := &p.node.clock
		wall := time.Duration(clock.wall().UnixNano())
		return resume.Mark{Mono: time.Duration(clock.mono()), Wall: wall, Generation: p.snapshots.generation}
	})
	return count
}

// resumeFromSnapshot gives the node's process one of the two signs.
func (n *node) resumeFromSnapshot() {
	w, p := n.world, n.process
	// A stalled thread may have passed its last check, and its twin would do just the same.
	if p == nil || p.snapshots.stalled > 0 {
		return
	}
	w.logf(p.name, "is resumed from a snapshot")
	w.stats.Resumes++
	p.snapshots.taken++
	if w.story == Calm || w.chance(2) {
		p.snapshots.generation++
	} else {
		// A step back on either side could hide the leap, so the process looks before and after.
		p.Resumes()
		n.shift(resume.ForwardLeap + time.Millisecond + w.upTo(w.ttl))
		p.Resumes()
	}
	if w.story != Calm && w.chance(3) {
		p.stopping.Notify()
	}
}

// noteWorkerWrite checks that a process does not give back what its twin is using.
func (o *oracle) noteWorkerWrite(c connection, req store.SwapRequest, worker int, rec record.Worker) {
	p, s := c.process, c.process.snapshots
	if _, known := s.tokens[rec.Holder]; !known && rec.Holder != "" {
		s.tokens[rec.Holder] = s.taken
	}
	present := c.reached().items[req.Key]
	if present.value == nil || present.version != req.Version {
		return
	}
	over := o.skim(present.value)
	sentAfter, own := s.tokens[over.Holder]
	if own && sentAfter < s.taken && rec.Holder == "" && rec.Ceiling < over.Ceiling {
		o.world.fail(Uncovered, "%s released worker %d down to %d, and its twin has it", p.name, worker, rec.Ceiling)
	}
}

// checkNotTwins checks that no snapshot was taken between the request for an ID's window
// or block and the start of the call that returned it. Each is given as a count of snapshots.
func (o *oracle) checkNotTwins(p *process, id int64, askedAfter, beganAfter int) {
	if askedAfter < beganAfter {
		o.world.fail(Duplicate, "%s issued %d, and so has its twin", p.name, id)
	}
}
