package block

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/firnid/firn/internal/core/errs"
)

// format is raised only by a change that an older release must not write over.
const format = 1

// Record is what the store keeps of a counter.
type Record struct {
	// Ceiling is the highest ID that may have been handed out. In a new
	// counter it is one below the start.
	Ceiling int64
	// Stamp is random, and new each time the counter is created or raised. It
	// tells a write of one's own from another's, and a repair from leases that
	// have merely passed the point to which a store was set back.
	Stamp string
}

type recordJSON struct {
	Format int `json:"format"`
	// Ceiling is a string because JSON tools round large numbers.
	Ceiling string `json:"ceiling"`
	Stamp   string `json:"stamp"`
}

// Prefix lists a namespace's counters.
func Prefix(namespace string) string { return namespace + "/counters/" }

// Exhausted reports whether no ID is left.
func (r Record) Exhausted() bool { return r.Ceiling == math.MaxInt64 }

// Encode returns the stored form.
func (r Record) Encode() []byte {
	value, _ := json.Marshal(recordJSON{format, strconv.FormatInt(r.Ceiling, 10), r.Stamp}) // Strings and integers cannot fail.
	return value
}

// Decode reads the value stored under key.
func Decode(key string, value []byte) (Record, error) {
	var j recordJSON
	err := json.Unmarshal(value, &j)
	ceiling, _ := strconv.ParseInt(j.Ceiling, 10, 64)
	switch {
	case j.Format > format:
		err = fmt.Errorf("it has format %d, and this release reads format %d: upgrade Firn", j.Format, format)
	case err != nil:
	case j.Format != format:
		err = errors.New("it has no format version")
	case ceiling < -1 || strconv.FormatInt(ceiling, 10) != j.Ceiling:
		err = errors.New("its ceiling is missing or is not an ID")
	case j.Stamp == "":
		err = errors.New("it has no stamp")
	default:
		return Record{ceiling, j.Stamp}, nil
	}
	return Record{}, fmt.Errorf("%w at %s, left as it is: %w", errs.ErrBadRecord, key, err)
}
