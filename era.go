package firn

import (
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// Era is a stretch of a namespace's history with one layout.
type Era struct {
	Layout Layout
	// Every ID of the era is above Floor, and no ID of an earlier era is.
	Floor ID
	// Start is the time after which the era began, or zero for the first.
	Start time.Time
	// Live says that the era before has no ID with a time after Start.
	Live bool
}

// Eras is a namespace's history, oldest first. An ID tells its own era, so
// Eras reads IDs correctly across changes of layout. With no eras it acts as
// the default layout.
type Eras []Era

func newEras(stored []record.Era) Eras {
	eras := make(Eras, len(stored))
	for i, era := range stored {
		eras[i] = Era{Layout{era.Layout}, ID(era.Above), timeOrZero(era.Start), era.Live}
	}
	return eras
}

// Of returns the era of an ID.
func (e Eras) Of(id ID) Era {
	for i, era := range slices.Backward(e) {
		if id > era.Floor || i == 0 {
			return era
		}
	}
	return Era{}
}

// Decode returns the fields of an ID, by the layout of its own era.
func (e Eras) Decode(id ID) (Fields, error) { return e.Of(id).Layout.Decode(id) }

// Bounds is [Layout.Bounds] across eras.
func (e Eras) Bounds(from, to time.Time) (lowest, highest ID, err error) {
	if len(e) <= 1 || !from.Before(to) {
		return e.Of(0).Layout.Bounds(from, to)
	}
	found := false
	for i, era := range e {
		until := to
		if i+1 < len(e) && e[i+1].Live && e[i+1].Start.Before(to) {
			until = e[i+1].Start.Add(time.Millisecond)
		}
		low, high, err := era.Layout.Bounds(from, until)
		if err != nil || i > 0 && !to.After(era.Start.Add(time.Millisecond)) {
			continue
		}
		if i > 0 {
			low = max(low, era.Floor+1)
		}
		if i+1 < len(e) {
			high = min(high, e[i+1].Floor)
		}
		if low > high {
			continue
		}
		if !found {
			lowest, found = low, true
		}
		highest = high
	}
	if !found {
		return 0, 0, fmt.Errorf("the namespace has no ID with a time from %v up to %v", layout.At(from), layout.At(to))
	}
	return lowest, highest, nil
}
