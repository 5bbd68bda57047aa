// Package record is the stored format: the keys, and the one line of JSON
// under each. Every later release must read what this one writes; testdata
// holds a fixture of each record.
//
// Each kind of record has its own format number. A record is written in the
// lowest format that says all that a reader must not ignore, so that an older
// release can share a namespace until an operator turns a newer feature on.
package record

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
)

// The highest format of each kind that this release reads.
const (
	namespaceFormat = 2
	workerFormat    = 2
	counterFormat   = 2
)

// stored is the JSON form of a record.
type stored interface {
	namespaceJSON | workerJSON | counterJSON
}

// unknown is the fields that a later release added, as a JSON object or "".
// They are written back as they came.
type unknown string

func encode[T stored](fields T, rest unknown) []byte {
	value, _ := json.Marshal(fields) // Strings and integers cannot fail.
	if rest == "" {
		return value
	}
	value[len(value)-1] = ','
	return append(value, rest[1:]...)
}

// decode fills fields as far as it can, so that the format shows even after an error.
func decode[T stored](value []byte, fields *T) (unknown, error) {
	strict := json.NewDecoder(bytes.NewReader(value))
	strict.DisallowUnknownFields()
	if strict.Decode(fields) == nil && strict.InputOffset() == int64(len(value)) {
		return "", nil
	}
	var all map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(value, fields), json.Unmarshal(value, &all)); err != nil {
		return "", err
	}
	for field := range reflect.TypeFor[T]().Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		maps.DeleteFunc(all, func(key string, _ json.RawMessage) bool { return strings.EqualFold(key, name) })
	}
	if len(all) == 0 {
		return "", nil
	}
	rest, err := json.Marshal(all)
	return unknown(rest), err
}

// checkFormat puts a newer format before a decoding error, which it may have caused.
func checkFormat(found, highest int, decodeErr error) error {
	switch {
	case found > highest:
		return fmt.Errorf("it has format %d, and this release reads up to format %d: upgrade Firn", found, highest)
	case decodeErr != nil:
		return decodeErr
	case found < 1:
		return errors.New("it has no format version")
	}
	return nil
}

func formatFor(newFeature bool) int {
	if newFeature {
		return 2
	}
	return 1
}

func isTime(times ...layout.Millis) bool {
	for _, m := range times {
		if m < layout.MinMillis-1 || m > layout.MaxMillis {
			return false
		}
	}
	return true
}

func unreadable(key string, cause error) error {
	return fmt.Errorf("%w at %s, left as it is: %w", errs.ErrBadRecord, key, cause)
}

// IsFrozen reports whether a worker's or a counter's record is the last that
// its store will hold, because that store is being dropped.
func IsFrozen(value []byte) bool {
	var j struct {
		Frozen bool `json:"frozen"`
	}
	return bytes.Contains(value, []byte(`"frozen"`)) && json.Unmarshal(value, &j) == nil && j.Frozen
}
