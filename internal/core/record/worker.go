package record

import (
	"errors"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/layout"
)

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
	// Write tells the holder's own writes from those of a clone with its token.
	Write  Write
	Traits Traits
	// Past is who had the worker before Start, oldest first.
	Past []Tenure
	// Legacy says that the record was stored in an earlier format.
	Legacy bool

	rest unknown
}

// Write names one write of a holder.
type Write struct {
	// Serial counts the claim's writes, and Nonce is fresh randomness.
	Serial int64  `json:"serial"`
	Nonce  string `json:"nonce"`
}

// Traits say what a holder insists on, so that a change can name whoever is in its way.
type Traits struct {
	// Witness says that the holder was given two stores.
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
	Write   Write          `json:"write,omitzero"`
	Traits  Traits         `json:"traits,omitzero"`
	Past    []Tenure       `json:"past,omitempty"`
}

// Encode returns the stored form.
func (w Worker) Encode() []byte {
	j := workerJSON{
		Format: format, Holder: w.Holder, Node: w.Node,
		Start: &w.Start, Ceiling: &w.Ceiling, Written: &w.Written,
		Write: w.Write, Traits: w.Traits, Past: w.Past,
	}
	for {
		// JSON can make a node's name six times as long.
		value := encode(j, w.rest)
		if len(value) <= maxLen || len(j.Past) == 0 {
			return value
		}
		j.Past = j.Past[1:]
	}
}

// DecodeWorker reads the value stored under key.
func DecodeWorker(key string, value []byte) (Worker, error) {
	var j workerJSON
	rest, err := decode(value, &j)
	legacy := isLegacy(j.Format)
	if legacy {
		j, rest, err = decodeLegacyWorker(value)
	}
	if err := checkFormat(j.Format, err); err != nil {
		return Worker{}, unreadable(key, err)
	}
	if j.Start == nil || j.Ceiling == nil || j.Written == nil || !isTime(*j.Start, *j.Ceiling, *j.Written) {
		return Worker{}, unreadable(key, errors.New("start_ms, ceiling_ms or written_ms is missing or is not a time"))
	}
	return Worker{
		Holder: j.Holder, Node: j.Node,
		Start: *j.Start, Ceiling: *j.Ceiling, Written: *j.Written,
		Write: j.Write, Traits: j.Traits, Past: j.Past, Legacy: legacy, rest: rest,
	}, nil
}
