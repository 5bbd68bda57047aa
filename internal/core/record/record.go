// Package record is the stored format: the keys, and the one line of JSON
// under each. Every later release must read what this one writes; testdata
// holds a fixture of each record.
//
// Records are written in format 3. Only legacy.go knows formats 1 and 2.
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
	"github.com/firnid/firn/store"
)

const (
	format = 3
	// maxLen leaves room in a value for what any process may add, such as a break.
	maxLen = store.MaxValueLen - 3072
)

// stored is the JSON form of a record.
type stored interface {
	namespaceJSON | workerJSON | counterJSON | legacyNamespace | legacyWorker | legacyCounter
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
func checkFormat(found int, decodeErr error) error {
	switch {
	case found > format:
		return fmt.Errorf("it has format %d, and this release reads up to format %d: upgrade Firn", found, format)
	case decodeErr != nil:
		return decodeErr
	case found < 1:
		return errors.New("it has no format version")
	}
	return nil
}

func isTime(times ...layout.Millis) bool {
	for _, m := range times {
		if m < layout.MinMillis-1 || m > layout.MaxMillis {
			return false
		}
	}
	return true
}

// orNil lets records be compared whether or not an empty list was written.
func orNil[T any](list []T) []T {
	if len(list) == 0 {
		return nil
	}
	return list
}

func unreadable(key string, cause error) error {
	return fmt.Errorf("%w at %s, left as it is: %w", errs.ErrBadRecord, key, cause)
}
