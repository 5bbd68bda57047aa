package backfill

import (
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// maxGap is the longest that a live change leaves between two eras' ticks.
const maxGap = time.Second

// span is the ticks of one era that lie wholly above its floor, and before the next era.
type span struct {
	layout.Layout
	floor       int64
	first, last layout.Tick
}

// spans has the oldest first. A time belongs to the first that has not ended by then.
type spans []span

func newSpans(eras []record.Era) spans {
	all := make(spans, len(eras))
	for i, era := range eras {
		l := era.Layout
		s := span{l, era.Floor, l.FirstTickAbove(era.Floor), l.LastTick()}
		if era.Live {
			s.first = max(s.first, l.TickAt(era.Start)+1)
		}
		if i+1 < len(eras) {
			next := eras[i+1]
			if s.last = min(s.last, layout.Tick(next.Above>>l.TimeShift())); l.Highest(s.last) > next.Above {
				s.last--
			}
			if next.Live {
				s.last = min(s.last, l.TickAt(next.Start))
			}
		}
		all[i] = s
	}
	return all
}

func (all spans) equal(other spans) bool { return slices.Equal(all, other) }

// at returns the index of a time's span, or -1 if the last has ended.
func (all spans) at(t layout.Millis) int {
	return slices.IndexFunc(all, func(s span) bool { return t <= s.Finish(s.last) })
}

// of returns the span of an ID that was placed.
func (all spans) of(id int64) span {
	for _, s := range all[:len(all)-1] {
		if s.first <= s.last && id <= s.Highest(s.last) {
			return s
		}
	}
	return all[len(all)-1]
}

// check refuses a time for which the namespace has no ID.
func (all spans) check(t, now layout.Millis) error {
	i := all.at(t)
	if i < 0 {
		return all[len(all)-1].Covers(t)
	}
	s := all[i]
	switch start := s.Start(s.first); {
	case t >= start, i > 0 && start.Sub(t) <= maxGap:
		return nil
	case i == 0 && t < s.Epoch:
		return fmt.Errorf("%v is %w, whose epoch is %v; %s", t, ErrTooEarly, s.Epoch, advice(s.Layout, t, now))
	default:
		return fmt.Errorf("%v is %w: its ID would not be above the floor %d, which is passed at %v; %s",
			t, ErrTooEarly, s.floor, start, advice(s.Layout, t, now))
	}
}

// advice names a layout like l that reaches back to t and lasts for decades more.
func advice(l layout.Layout, t, now layout.Millis) string {
	const decades = 30 * 365 * 24 * time.Hour
	l.Epoch = min(l.Epoch, layout.At(time.Date(max(t.Time().Year(), 1), time.January, 1, 0, 0, 0, 0, time.UTC)))
	for l.End() < now.Add(decades) && l.TickLength() < time.Hour {
		l.TickMillis *= 2
	}
	return fmt.Sprintf("it fits a new namespace with the layout %v", l)
}

// placer gives rows that come in order of time the next free places.
type placer struct {
	spans    spans
	now      layout.Millis
	maxShift time.Duration

	// The last place that was given, if begun.
	begun    bool
	span     int
	tick     layout.Tick
	sequence int

	shifted      int64
	largestShift time.Duration
}

// place returns a row's ID without its worker.
func (p *placer) place(t layout.Millis) (int64, error) {
	i := p.spans.at(t)
	s := p.spans[i]
	if tick := max(s.TickAt(t), s.first); !p.begun || i > p.span || i == p.span && tick > p.tick {
		p.begun, p.span, p.tick, p.sequence = true, i, tick, scatter(s.Layout, tick)
	} else if p.sequence++; p.sequence == p.spans[p.span].Sequences() {
		p.tick, p.sequence = p.tick+1, 0
	}
	if p.tick == 0 && p.sequence == 0 { // With worker 0 it would be ID 0.
		return p.place(t)
	}
	for p.tick > p.spans[p.span].last {
		if p.span+1 == len(p.spans) {
			return 0, fmt.Errorf("%w: those of %v run past the end of the layout", ErrCrowded, t)
		}
		p.span++
		p.tick, p.sequence = max(p.spans[p.span].first, p.spans[p.span].TickAt(t)), 0
	}

	s = p.spans[p.span]
	if shift := s.Start(p.tick).Sub(t); shift > p.maxShift {
		return 0, fmt.Errorf("%w: a tick of %v holds %d, so a row of %v would get a time over %v later",
			ErrCrowded, s.TickLength(), s.Sequences(), t, p.maxShift)
	} else if shift > 0 {
		p.shifted, p.largestShift = p.shifted+1, max(p.largestShift, shift)
	}
	if p.last() > p.now {
		return 0, fmt.Errorf("a row of %v needs the time up to %v, which is %w; run the backfill again after that",
			t, p.last(), ErrFuture)
	}
	return s.Lowest(p.tick) | int64(p.sequence)<<s.SequenceShift(), nil
}

// last is the end of the last place's tick.
func (p *placer) last() layout.Millis { return p.spans[p.span].Finish(p.tick) }

// scatter starts a tick in the lowest quarter of its sequence, as a generator
// does, so that id % n is even among rows that have a tick each.
func scatter(l layout.Layout, tick layout.Tick) int {
	const golden = 0x9e3779b97f4a7c15
	x := uint64(tick) * golden
	x = (x ^ x>>32) * golden
	return int(x>>34) % max(l.Sequences()/4, 1)
}
