package record

import (
	"slices"

	"github.com/firnid/firn/internal/core/layout"
)

// Era is a stretch of a namespace's history with one layout.
type Era struct {
	Layout layout.Layout
	// Every ID of the era is above Above, and no earlier one is.
	Above int64
	// Floor is Above, unless it has been raised since.
	Floor int64
	// Start is the time after which the era began, or zero for the first.
	Start layout.Millis
	// Live says that the era before ran up to Start, and this one only after it.
	Live         bool
	Reservations []Reservation
}

// Reservation keeps Firn's generators off some workers.
type Reservation struct {
	Workers layout.Range `json:"workers"`
	For     string       `json:"for"`
	// Above is the time above which the grantee may issue.
	Above layout.Millis `json:"above_ms,omitempty"`
	// Database marks a database's function, which has promised to issue no time
	// beyond Stop if that is not zero.
	Database bool          `json:"database,omitempty"`
	Stop     layout.Millis `json:"stop_ms,omitempty"`
	// Ended, if not zero, is the ceiling with which the workers were given back.
	Ended layout.Millis `json:"ended_ms,omitempty"`
}

// Last returns the latest era, which may not have begun yet.
func (s Settings) Last() Era { return s.Eras[len(s.Eras)-1] }

// EraOf returns the era that an ID belongs to.
func (s Settings) EraOf(id int64) Era {
	for _, era := range slices.Backward(s.Eras) {
		if id > era.Above {
			return era
		}
	}
	return s.Eras[0]
}

// Term is an era with the times in which new windows may use it.
type Term struct {
	Era
	// The times are above From and up to Until.
	From, Until layout.Millis
}

// Terms returns the eras in which a window that starts above a time may issue, oldest first.
func (s Settings) Terms(above layout.Millis) []Term {
	var terms []Term
	until := layout.MaxMillis
	for i, era := range slices.Backward(s.Eras) {
		if s.Pending.Kind == Reserve && i == len(s.Eras)-1 {
			// Holders leave the workers from the announcement on.
			era.Reservations = append(slices.Clone(era.Reservations), s.Pending.Reservation)
		}
		term := Term{era, layout.MinMillis - 1, until}
		if era.Live {
			term.From = era.Start
		}
		terms = append(terms, term)
		until = era.Start
		// A floor that was raised since is above all of the era before.
		if !era.Live || era.Floor > era.Above || until <= above {
			break
		}
	}
	slices.Reverse(terms)
	return terms
}

// FreeAbove returns the time above which generators may use a worker, and
// false while it is reserved.
func (e Era) FreeAbove(worker int) (layout.Millis, bool) {
	above := layout.MinMillis - 1
	for _, r := range e.Reservations {
		switch {
		case !r.Workers.Has(worker):
		case r.Ended == 0:
			return 0, false
		default:
			above = max(above, r.Ended)
		}
	}
	return above, true
}
