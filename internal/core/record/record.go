// Package record is the stored format: the keys, and the one line of JSON
// under each. Every later release must read what this one writes; testdata
// holds a fixture of each record.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/text/idtext"
)

// format is raised only by a change that an older release must not write over.
const format = 1

// Namespace is what all generators of a namespace agree on.
type Namespace struct {
	// Identity is random, and tells this namespace from another of its name.
	Identity string
	Layout   layout.Layout
	Floor    int64
	// Change is the token of a layout change under way, or "".
	Change string
}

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
}

type namespaceJSON struct {
	Format   int    `json:"format"`
	Identity string `json:"identity"`
	Layout   string `json:"layout"`
	// Floor is a string because JSON tools round large numbers.
	Floor  string `json:"floor"`
	Change string `json:"change,omitempty"`
}

// workerJSON has pointers so that a missing time cannot pass for zero.
type workerJSON struct {
	Format  int            `json:"format"`
	Holder  string         `json:"holder"`
	Node    string         `json:"node"`
	Start   *layout.Millis `json:"start_ms"`
	Ceiling *layout.Millis `json:"ceiling_ms"`
	Written *layout.Millis `json:"written_ms"`
}

// Encode returns the stored form.
func (n Namespace) Encode() []byte {
	return encode(namespaceJSON{format, n.Identity, n.Layout.String(), strconv.FormatInt(n.Floor, 10), n.Change})
}

// Encode returns the stored form.
func (w Worker) Encode() []byte {
	return encode(workerJSON{format, w.Holder, w.Node, &w.Start, &w.Ceiling, &w.Written})
}

func encode[T namespaceJSON | workerJSON](fields T) []byte {
	value, _ := json.Marshal(fields) // Strings and integers cannot fail.
	return value
}

// DecodeNamespace reads the value stored under key.
func DecodeNamespace(key string, value []byte) (Namespace, error) {
	var j namespaceJSON
	err := json.Unmarshal(value, &j)
	if err := checkFormat(j.Format, err); err != nil {
		return Namespace{}, unreadable(key, err)
	}
	l, err := layout.Parse(j.Layout)
	if err != nil {
		return Namespace{}, unreadable(key, err)
	}
	floor, err := idtext.ParseDecimal(j.Floor)
	if err != nil {
		return Namespace{}, unreadable(key, fmt.Errorf("floor: %w", err))
	}
	if j.Identity == "" {
		return Namespace{}, unreadable(key, errors.New("it has no identity"))
	}
	return Namespace{Identity: j.Identity, Layout: l, Floor: floor, Change: j.Change}, nil
}

// DecodeWorker reads the value stored under key.
func DecodeWorker(key string, value []byte) (Worker, error) {
	var j workerJSON
	err := json.Unmarshal(value, &j)
	if err := checkFormat(j.Format, err); err != nil {
		return Worker{}, unreadable(key, err)
	}
	for _, m := range []*layout.Millis{j.Start, j.Ceiling, j.Written} {
		if m == nil || *m < layout.MinMillis-1 || *m > layout.MaxMillis {
			return Worker{}, unreadable(key, errors.New("start_ms, ceiling_ms or written_ms is missing or is not a time"))
		}
	}
	return Worker{Holder: j.Holder, Node: j.Node, Start: *j.Start, Ceiling: *j.Ceiling, Written: *j.Written}, nil
}

// checkFormat puts a newer format before a decoding error, which it may have caused.
func checkFormat(found int, decodeErr error) error {
	switch {
	case found > format:
		return fmt.Errorf("it has format %d, and this release reads format %d: upgrade Firn", found, format)
	case decodeErr != nil:
		return decodeErr
	case found != format:
		return errors.New("it has no format version")
	}
	return nil
}

func unreadable(key string, cause error) error {
	return fmt.Errorf("%w at %s, left as it is: %w", errs.ErrBadRecord, key, cause)
}
