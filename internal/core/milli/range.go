package milli

import (
	"fmt"
	"time"
)

// The times that the 48-bit timestamp of a UUID or ULID can hold.
var first, end = time.UnixMilli(0), time.UnixMilli(1 << 48)

// Exact is [Unix] for a time that a caller chose, which must not be moved.
func Exact(t time.Time) (uint64, error) {
	if t.Before(first) || !t.Before(end) {
		return 0, fmt.Errorf("the time %s is outside the years 1970 to 10889, which the ID can hold", format(t))
	}
	return Unix(t), nil
}

// Range returns the first and the last timestamp from one time up to, but not
// including, another.
func Range(from, to time.Time) (low, high uint64, err error) {
	switch {
	case !from.Before(to):
		return 0, 0, fmt.Errorf("the range from %s up to %s is empty: "+
			"its end is not included, and must come after its start", format(from), format(to))
	case !to.After(first) || !from.Before(end):
		return 0, 0, fmt.Errorf("the range from %s up to %s is outside the years 1970 to 10889, which the ID can hold",
			format(from), format(to))
	}
	if from.Before(first) {
		from = first
	}
	if to.After(end) {
		to = end
	}
	return Unix(from), Unix(to.Add(-time.Nanosecond)), nil
}

func format(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
