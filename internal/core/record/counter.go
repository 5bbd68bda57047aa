package record

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/firnid/firn/internal/core/layout"
)

// Counter is what the store keeps of a counter, or of a family of counters.
type Counter struct {
	// Ceiling is the highest ID that may have been handed out. In a new
	// counter it is one below the start, as it always is in a family.
	Ceiling int64
	// Stamp is random, and new each time the counter is created or raised. It
	// tells a write of one's own from another's, and a repair from leases that
	// have merely passed the point to which a store was set back.
	Stamp string
	// Name is set where the key is a hash of it.
	Name string
	// Strict counters are not leased in blocks.
	Strict bool
	// Format says how the numbers are spelt. The core only keeps it.
	Format string
	// A family has started Keys counters, and may start MaxKeys.
	Keys, MaxKeys int
	// Retired says what was retired: this counter, its family or its namespace.
	Retired Retirement
	// Copied says that the last write went to two stores, and Witness refuses a
	// process that has only one.
	Copied, Witness bool
	// Frozen is as in [IsFrozen].
	Frozen bool
	// Usage and Lineage are as of the last lease.
	Usage   Usage
	Lineage string

	rest unknown
}

// Retirement names what was retired, so that bringing it back undoes no more.
type Retirement string

// The kinds of [Retirement].
const (
	InUse            Retirement = ""
	RetiredCounter   Retirement = "counter"
	RetiredFamily    Retirement = "family"
	RetiredNamespace Retirement = "namespace"
)

// Usage is how fast a counter has been used, from which a margin is worked out after a break.
type Usage struct {
	Written layout.Millis `json:"written_ms"`
	// Block is the largest recent block, and Pace the IDs leased in a second.
	Block int64   `json:"block"`
	Pace  float64 `json:"pace"`
}

// NewStamp ends a stamp with the break that it makes up for. There it survives
// the first release, which strips every field that it does not know.
func NewStamp(random string, after Break) string {
	if after.At == 0 {
		return random
	}
	return random + "-" + strconv.FormatInt(int64(after.At), 10)
}

// Follows reports whether the counter has been created or raised since a break.
func (c Counter) Follows(b Break) bool {
	_, digits, _ := strings.Cut(c.Stamp, "-")
	at, _ := strconv.ParseInt(digits, 10, 64) // none means zero
	return b.At == 0 || layout.Millis(at) >= b.At
}

// Exhausted reports whether no ID is left.
func (c Counter) Exhausted() bool { return c.Ceiling == math.MaxInt64 }

// Merge returns the one record that is safe in place of two copies.
func (c Counter) Merge(other Counter) Counter {
	if other.Ceiling > c.Ceiling || other.Ceiling == c.Ceiling && other.Copied && !c.Copied {
		c, other = other, c
	}
	c.Strict, c.Witness, c.Frozen = c.Strict || other.Strict, c.Witness || other.Witness, false
	c.Keys = max(c.Keys, other.Keys)
	if c.Retired == InUse {
		c.Retired = other.Retired
	}
	return c
}

type counterJSON struct {
	Format int `json:"format"`
	// Ceiling is a string because JSON tools round large numbers.
	Ceiling string     `json:"ceiling"`
	Stamp   string     `json:"stamp"`
	Name    string     `json:"name,omitempty"`
	Strict  bool       `json:"strict,omitempty"`
	Keys    int        `json:"keys,omitempty"`
	MaxKeys int        `json:"max_keys,omitempty"`
	Retired Retirement `json:"retired,omitempty"`
	Copied  bool       `json:"copied,omitempty"`
	Witness bool       `json:"witness,omitempty"`
	Frozen  bool       `json:"frozen,omitempty"`
	Usage   Usage      `json:"usage,omitzero"`
	Lineage string     `json:"lineage,omitempty"`

	NumberFormat string `json:"number_format,omitempty"`
}

// Encode returns the stored form.
func (c Counter) Encode() []byte {
	return encode(counterJSON{
		formatFor(c.Name != "" || c.Strict || c.Retired != InUse || c.Witness || c.Frozen),
		strconv.FormatInt(c.Ceiling, 10), c.Stamp, c.Name, c.Strict, c.Keys, c.MaxKeys, c.Retired, c.Copied, c.Witness, c.Frozen, c.Usage, c.Lineage,
		c.Format,
	}, c.rest)
}

// DecodeCounter reads the value stored under key.
func DecodeCounter(key string, value []byte) (Counter, error) {
	var j counterJSON
	rest, err := decode(value, &j)
	ceiling, _ := strconv.ParseInt(j.Ceiling, 10, 64)
	switch err = checkFormat(j.Format, counterFormat, err); {
	case err != nil:
	case ceiling < -1 || strconv.FormatInt(ceiling, 10) != j.Ceiling:
		err = errors.New("its ceiling is missing or is not an ID")
	case j.Stamp == "":
		err = errors.New("it has no stamp")
	case j.Usage.Block < 0 || j.Usage.Pace < 0 || j.Usage.Pace > math.MaxInt64 || !isTime(j.Usage.Written):
		err = errors.New("its usage is out of bounds")
	default:
		return Counter{ceiling, j.Stamp, j.Name, j.Strict, j.NumberFormat, j.Keys, j.MaxKeys, j.Retired, j.Copied, j.Witness, j.Frozen, j.Usage, j.Lineage, rest}, nil
	}
	return Counter{}, unreadable(key, err)
}
