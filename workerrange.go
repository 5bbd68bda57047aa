package firn

import (
	"strings"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/text/human"
)

// WorkerRange limits the workers that a generator may claim. The zero value
// allows all of them; Workers(0, 0) allows worker 0 alone.
type WorkerRange struct {
	first, last int
	limited     bool
}

// Workers returns the range from first to last, both included.
func Workers(first, last int) WorkerRange { return WorkerRange{first, last, true} }

// ParseWorkerRange reads one worker, such as "17", a range, such as
// "512-1023", or "all".
func ParseWorkerRange(text string) (WorkerRange, error) {
	text = human.Trim(text)
	if strings.EqualFold(text, "all") {
		return WorkerRange{}, nil
	}
	var r layout.Range
	if err := r.UnmarshalText([]byte(text)); err != nil {
		return WorkerRange{}, err
	}
	return Workers(r.First, r.Last), nil
}

// Limits returns the first and the last worker. For the zero range, which has
// no limits, ok is false.
func (r WorkerRange) Limits() (first, last int, ok bool) { return r.first, r.last, r.limited }

// String returns the range as [ParseWorkerRange] reads it.
func (r WorkerRange) String() string {
	if !r.limited {
		return "all"
	}
	return layout.Range{First: r.first, Last: r.last}.String()
}

// MarshalText writes [WorkerRange.String].
func (r WorkerRange) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// UnmarshalText reads as [ParseWorkerRange] does. Empty text is the zero range.
func (r *WorkerRange) UnmarshalText(text []byte) error {
	return unmarshalOrZero(r, text, ParseWorkerRange)
}
