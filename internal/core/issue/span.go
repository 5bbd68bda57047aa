package issue

import (
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
)

// word is a cursor packed for atomic use. From high bits to low it holds:
// sealed, catch-up, the tick counted from the span's base, and the position.
type word uint64

const (
	posBits       = 36
	posMask  word = 1<<posBits - 1
	tickMask word = 1<<26 - 1
	catchBit      = 62
	sealed   word = 1 << 63

	// maxCapacity leaves room in the position for the calls that overshoot a
	// full tick, each by one, so that they never carry into the tick.
	maxCapacity = 1 << 32
)

func (w word) pos() uint64  { return uint64(w & posMask) }
func (w word) ticks() int64 { return int64(w >> posBits & tickMask) }

// span is a run of ticks with one set of lanes, all inside their windows. Only
// its word changes. Whatever else changes, the span is sealed and replaced.
type span struct {
	word atomic.Uint64
	// Every call writes the word, so the fields that they read get cache lines of their own.
	_ [120]byte

	capacity uint64
	// fence is the earliest of the lanes' ends.
	fence host.Mono
	// resumes is the host's count under which the lanes were claimed.
	resumes   uint64
	baseNanos nanos
	tickNanos int64
	// lifetimes is indexed by the catch-up bit.
	lifetimes [2]time.Duration
	// maxLead is how far ahead of the clock a tick may be used.
	maxLead time.Duration

	sequenceMask                           uint64
	timeShift, sequenceBits, sequenceShift uint8
	// workers holds each lane's worker, shifted into place.
	workers []int64

	base, last         layout.Tick
	layout             layout.Layout
	borrowed, coasting bool
}

// begin sets what follows from the layout, for a span whose first tick is base.
func (s *span) begin(l layout.Layout, base layout.Tick, coasting bool) {
	s.layout, s.base, s.coasting = l, base, coasting
	s.baseNanos = nanosOf(l.Start(base))
	s.tickNanos = int64(l.TickLength())
	s.timeShift, s.sequenceBits, s.sequenceShift = l.TimeShift(), l.SequenceBits, l.SequenceShift()
	s.sequenceMask = uint64(l.Sequences() - 1)
	s.lifetimes = [2]time.Duration{lifetime(&s.layout, false), lifetime(&s.layout, true)}
	if coasting {
		s.lifetimes = [2]time.Duration{coastingLifetime, coastingLifetime}
	}
}

// hasRoom reports whether w is unsealed and has a position left.
func (s *span) hasRoom(w word) bool { return uint64(w&(sealed|posMask)) < s.capacity }

// isLive reports whether the lanes are still this process's alone to use.
func (s *span) isLive(now reading) bool { return now.mono < s.fence && now.resumes == s.resumes }

func (s *span) start(w word) nanos { return s.baseNanos + nanos(w.ticks()*s.tickNanos) }

// usableFrom and usableUntil bound the wall times at which w's tick may be used.
func (s *span) usableFrom(w word) nanos  { return s.start(w) - nanos(s.maxLead) }
func (s *span) usableUntil(w word) nanos { return s.start(w) + nanos(s.lifetimes[w>>catchBit&1]) }

// id returns the ID at w. The masks on the shifts only spare the compiler its range checks.
func (s *span) id(w word) int64 {
	return (int64(s.base)+w.ticks())<<(s.timeShift&63) |
		s.workers[w.pos()>>(s.sequenceBits&63)] |
		int64(w.pos()&s.sequenceMask)<<(s.sequenceShift&63)
}

func (s *span) unpack(w word) cursor {
	return cursor{
		tick:     s.base + layout.Tick(w.ticks()),
		pos:      min(w.pos(), s.capacity),
		capacity: s.capacity,
		catchUp:  w>>catchBit&1 == 1,
	}
}

func (s *span) pack(c cursor) word {
	w := word(c.tick-s.base)<<posBits | word(c.pos)
	if c.catchUp {
		w |= 1 << catchBit
	}
	return w
}

// batch is count positions of one tick, from first on, that belong to one caller.
type batch struct {
	span  *span
	first word
	count int
}

// write fills ids, which has the batch's length.
func write[T ~int64](ids []T, b batch) {
	s, w := b.span, b.first
	step := T(1) << s.sequenceShift
	for len(ids) > 0 {
		inLane := min(uint64(len(ids)), s.sequenceMask+1-w.pos()&s.sequenceMask)
		writeRun(ids[:inLane], T(s.id(w)), step)
		ids, w = ids[inLane:], w+word(inLane)
	}
}

func writeRun[T ~int64](ids []T, id, step T) {
	for ; len(ids) >= 4; ids, id = ids[4:], id+4*step {
		ids[0], ids[1], ids[2], ids[3] = id, id+step, id+2*step, id+3*step
	}
	for i := range ids {
		ids[i] = id
		id += step
	}
}
