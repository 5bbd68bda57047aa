package uuid

import (
	"crypto/rand"
	"math"
	"time"

	"github.com/firnid/firn/internal/core/milli"
)

// NewV7At returns a UUID of version 7 with the millisecond of t and 74 fresh
// random bits, as for a row that was made in the past. It has no effect on
// [NewV7]. It fails for a time outside the years 1970 to 10889.
func NewV7At(t time.Time) (UUID, error) {
	unixMilli, err := milli.Exact(t)
	if err != nil {
		return UUID{}, err
	}
	var random [10]byte
	rand.Read(random[:])
	return unorderedV7(unixMilli, random[:]), nil
}

// BoundsV7 returns the lowest and the highest UUID of version 7 from one time
// up to, but not including, another. A millisecond that lies partly in the
// range counts whole. It fails if no UUID has a time in the range.
func BoundsV7(from, to time.Time) (lowest, highest UUID, err error) {
	first, last, err := milli.Range(from, to)
	if err != nil {
		return UUID{}, UUID{}, err
	}
	lowest.setHalves(first<<16, 0)
	highest.setHalves(last<<16|math.MaxUint16, math.MaxUint64)
	lowest.stamp(7)
	highest.stamp(7)
	return lowest, highest, nil
}
