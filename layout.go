package firn

import (
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/layout"
)

// Layout says which bits of an ID hold the time, the worker and the sequence.
// Layouts from [ParseLayout] can be compared with ==.
//
// In a [Config] the zero Layout means "the namespace's". Its methods act as
// the default layout's.
type Layout struct {
	spec layout.Layout
}

// Fields are the parts of an ID.
type Fields struct {
	// Time is the start of the ID's tick, in UTC.
	Time     time.Time
	Worker   int
	Sequence int
}

// ParseLayout reads one of the [Presets], or a spec with the fields from high
// bits to low. This is the default layout:
//
//	time=41,worker=10,sequence=12,tick=1ms,epoch=2026-01-01T00:00:00Z
//
// Time comes first. Worker and sequence follow in either order, with at most 30
// bits each and 64 in all. The tick is whole milliseconds, up to a day. The
// epoch is an RFC 3339 time, a date or Unix milliseconds. A spec without worker
// has one worker; without tick or epoch it has those above.
func ParseLayout(text string) (Layout, error) {
	spec, err := layout.Parse(text)
	return Layout{spec}, err
}

// Presets returns the names that [ParseLayout] knows: Firn's own "default",
// "wide" (4,096 workers) and "js53" (exact in a JavaScript number), then the
// layouts of other generators.
func Presets() []string { return layout.Names() }

func (l Layout) orDefault() layout.Layout {
	if l == (Layout{}) {
		return layout.Default
	}
	return l.spec
}

// String returns the layout's spec.
func (l Layout) String() string { return l.orDefault().String() }

// Name returns the name of the preset that equals l, or "" if none does.
func (l Layout) Name() string { return l.orDefault().Name() }

// MarshalText writes the spec, or nothing for the zero Layout.
func (l Layout) MarshalText() ([]byte, error) {
	if l == (Layout{}) {
		return []byte{}, nil
	}
	return []byte(l.String()), nil
}

// UnmarshalText reads as [ParseLayout] does. Empty text is the zero Layout.
func (l *Layout) UnmarshalText(text []byte) error { return unmarshalOrZero(l, text, ParseLayout) }

// TimeBits returns the width of the time field.
func (l Layout) TimeBits() int { return int(l.orDefault().TimeBits) }

// WorkerBits returns the width of the worker field.
func (l Layout) WorkerBits() int { return int(l.orDefault().WorkerBits) }

// SequenceBits returns the width of the sequence field.
func (l Layout) SequenceBits() int { return int(l.orDefault().SequenceBits) }

// Workers returns the number of workers.
func (l Layout) Workers() int { return l.orDefault().Workers() }

// Tick returns the unit of the time field.
func (l Layout) Tick() time.Duration { return l.orDefault().TickLength() }

// Epoch returns the time of tick zero.
func (l Layout) Epoch() time.Time { return l.orDefault().Epoch.Time() }

// End returns the first time for which the layout has no ID. A layout of 64
// bits ends where the sign bit would be set.
func (l Layout) End() time.Time { return l.orDefault().End().Time() }

// IDsPerSecond returns the most that one worker can issue.
func (l Layout) IDsPerSecond() float64 {
	spec := l.orDefault()
	return float64(spec.Sequences()) * 1000 / float64(spec.TickMillis)
}

// Decode returns the fields of an ID, or an error if the layout cannot make it.
func (l Layout) Decode(id ID) (Fields, error) {
	spec := l.orDefault()
	tick, worker, sequence, err := spec.Split(int64(id))
	if err != nil {
		return Fields{}, err
	}
	return Fields{Time: spec.Start(tick).Time(), Worker: worker, Sequence: sequence}, nil
}

// Compose packs fields into an ID, or returns an error if one does not fit.
// It is for tests and queries: only a [Generator]'s IDs are unique.
func (l Layout) Compose(f Fields) (ID, error) {
	id, err := l.orDefault().Compose(layout.At(f.Time), f.Worker, f.Sequence)
	return ID(id), err
}

// Bounds returns the lowest and the highest ID of the times from from up to,
// but not including, to. Use them with BETWEEN, or lowest as the boundary of a
// partition. A tick that lies partly in the range counts whole.
func (l Layout) Bounds(from, to time.Time) (lowest, highest ID, err error) {
	spec := l.orDefault()
	if !from.Before(to) {
		return 0, 0, fmt.Errorf("the range from %v up to %v is empty: its end is not included, and must come after its start", layout.At(from), layout.At(to))
	}
	first := max(spec.TickAt(layout.At(from)), 0)
	last := min(spec.TickAt(layout.At(to.Add(-time.Nanosecond))), spec.LastTick())
	if first > last {
		return 0, 0, fmt.Errorf("the range from %v up to %v is outside the layout, which runs from %v to %v", layout.At(from), layout.At(to), spec.Epoch, spec.End())
	}
	return ID(spec.Lowest(first)), ID(spec.Highest(last)), nil
}

// unmarshalOrZero sets *dst from text, where empty text is the zero value.
func unmarshalOrZero[T Layout | WorkerRange](dst *T, text []byte, parse func(string) (T, error)) (err error) {
	var value T
	if len(text) > 0 {
		if value, err = parse(string(text)); err != nil {
			return err
		}
	}
	*dst = value
	return nil
}
