package ulid

import (
	"math"
	"time"

	"github.com/firnid/firn/internal/core/milli"
)

// NewAt returns a ULID with the millisecond of t and 80 fresh random bits, as
// for a row that was made in the past. It has no effect on [New]. It fails for
// a time outside the years 1970 to 10889.
func NewAt(t time.Time) (ULID, error) {
	unixMilli, err := milli.Exact(t)
	if err != nil {
		return ULID{}, err
	}
	var u ULID
	p := begin(unixMilli)
	u.setHalves(p.hi, p.lo)
	return u, nil
}

// Bounds returns the lowest and the highest ULID from one time up to, but not
// including, another. A millisecond that lies partly in the range counts whole.
// It fails if no ULID has a time in the range.
func Bounds(from, to time.Time) (lowest, highest ULID, err error) {
	first, last, err := milli.Range(from, to)
	if err != nil {
		return ULID{}, ULID{}, err
	}
	lowest.setHalves(first<<16, 0)
	highest.setHalves(last<<16|math.MaxUint16, math.MaxUint64)
	return lowest, highest, nil
}
