package record

import (
	"errors"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/layout"
)

// Level is what holders of this release can do: they obey format 2 of the
// namespace, and read it before they use a renewal.
const Level = 2

// maxPast bounds a worker's history, which every renewal writes again.
const maxPast = 16

// Worker outlives the holders of one worker.
type Worker struct {
	// Holder is the token of the claim, or "" once that has been given up.
	Holder string
	Node   string
	// The latest window is above Start and up to Ceiling.
	Start, Ceiling layout.Millis
	// Written is the holder's clock at its last write, or its last tick if
	// that was later.
	Written layout.Millis
	// Traits are zero for a holder of the first release, which strips them.
	Traits Traits
	// Past is who had the worker before Start, oldest first.
	Past []Tenure
	// Frozen is as in [IsFrozen].
	Frozen bool

	rest unknown
}

// Traits say what a holder can do and what it insists on, so that a change can
// name whoever is in its way.
type Traits struct {
	Level int `json:"level"`
	// Witness says that the holder writes to two stores.
	Witness bool `json:"witness,omitempty"`
	// Layout says that the holder named its layout, and Workers is the range that it named.
	Layout  bool          `json:"layout,omitempty"`
	Workers *layout.Range `json:"workers,omitempty"`
	// Lanes says that it asked for several lanes.
	Lanes bool `json:"lanes,omitempty"`
}

// Objection says why the holder could not follow a live change, if it could not.
func (t Traits) Objection(from, to layout.Layout) error {
	switch {
	case t.Layout && from != to:
		return errors.New("it names its layout")
	case t.Workers != nil && !from.SameWorkers(to):
		return fmt.Errorf("it names the workers %v, which mean other bits in the new layout", *t.Workers)
	case t.Lanes && to.SequenceFirst:
		return errors.New("it has lanes, which need the worker above the sequence")
	}
	return nil
}

// Tenure is a stretch of time in which only one node had a worker.
type Tenure struct {
	Node    string        `json:"node"`
	Start   layout.Millis `json:"start_ms"`
	Ceiling layout.Millis `json:"ceiling_ms"`
}

// Next returns the record that follows w with a window from start. It keeps
// w's history and unknown fields, and nothing else.
func (w Worker) Next(start layout.Millis) Worker {
	next := Worker{Start: start, Past: w.Past, rest: w.rest}
	ended := Tenure{w.Node, w.Start, min(w.Ceiling, start)}
	if w.Node == "" || ended.Ceiling <= ended.Start {
		return next
	}
	past := w.Past
	if last := len(past) - 1; last >= 0 && past[last].Node == ended.Node {
		ended.Start, past = min(ended.Start, past[last].Start), past[:last]
	}
	next.Past = append(slices.Clone(past[max(0, len(past)+1-maxPast):]), ended)
	return next
}

// workerJSON has pointers so that a missing time cannot pass for zero.
type workerJSON struct {
	Format  int            `json:"format"`
	Holder  string         `json:"holder"`
	Node    string         `json:"node"`
	Start   *layout.Millis `json:"start_ms"`
	Ceiling *layout.Millis `json:"ceiling_ms"`
	Written *layout.Millis `json:"written_ms"`
	Traits  Traits         `json:"traits,omitzero"`
	Past    []Tenure       `json:"past,omitempty"`
	Frozen  bool           `json:"frozen,omitempty"`
}

// Encode returns the stored form.
func (w Worker) Encode() []byte {
	j := workerJSON{formatFor(w.Frozen), w.Holder, w.Node, &w.Start, &w.Ceiling, &w.Written, w.Traits, w.Past, w.Frozen}
	for {
		// JSON can make a node's name six times as long.
		if value := encode(j, w.rest); len(value) <= maxLen || len(j.Past) == 0 {
			return value
		}
		j.Past = j.Past[1:]
	}
}

// DecodeWorker reads the value stored under key.
func DecodeWorker(key string, value []byte) (Worker, error) {
	var j workerJSON
	rest, err := decode(value, &j)
	if err := checkFormat(j.Format, workerFormat, err); err != nil {
		return Worker{}, unreadable(key, err)
	}
	if j.Start == nil || j.Ceiling == nil || j.Written == nil || !isTime(*j.Start, *j.Ceiling, *j.Written) {
		return Worker{}, unreadable(key, errors.New("start_ms, ceiling_ms or written_ms is missing or is not a time"))
	}
	return Worker{j.Holder, j.Node, *j.Start, *j.Ceiling, *j.Written, j.Traits, j.Past, j.Frozen, rest}, nil
}
