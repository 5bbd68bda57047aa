package record

import (
	"errors"
	"math"
	"strconv"

	"github.com/firnid/firn/internal/core/layout"
)

// Counter is what the store keeps of a counter, or of a family of counters.
type Counter struct {
	// Ceiling is the highest number that may have been handed out. In a new
	// counter it is one below the start, as it always is in a family.
	Ceiling int64
	// After is the At of the latest break that the ceiling makes up for.
	After layout.Millis
	// Lease is the latest block, for as long as nothing else has moved the ceiling.
	Lease Lease
	// Turns has the processes that have lately leased from a strict counter,
	// separated by spaces. The one whose turn is next comes first.
	Turns string
	Usage Usage
	// Stamp is random, and new each time that the counter is created or raised. By it
	// a command knows its own write after the reply was lost.
	Stamp string

	// Name is set where the key is a hash of it.
	Name string
	// Strict counters are not leased in blocks.
	Strict bool
	// Format says how the numbers are spelt. The core only keeps it.
	Format string
	// A family has started Keys counters, and may start MaxKeys.
	Keys, MaxKeys int
	// Retired says whether this counter was retired, or its whole family.
	Retired Retirement
	// Retirements counts the changes of Retired, so that a merge keeps the latest.
	Retirements int64

	// Legacy says that the record was stored in an earlier format.
	Legacy bool

	rest unknown
}

// Lease tells a writer that the numbers above From and up to the ceiling are its own.
// Only that writer's compare-and-swap in this very store proves so, and so a lease is never copied.
type Lease struct {
	Token string `json:"token"`
	From  int64  `json:"from,string"`
}

// Retirement names what was retired, so that bringing it back undoes no more.
type Retirement string

// The kinds of [Retirement].
const (
	InUse          Retirement = ""
	RetiredCounter Retirement = "counter"
	RetiredFamily  Retirement = "family"
)

// Usage is how fast a counter has been used, from which a margin is worked out after a break.
type Usage struct {
	Written layout.Millis `json:"written_ms"`
	// Block is the largest recent block, and Pace the numbers used in a second.
	Block int64   `json:"block"`
	Pace  float64 `json:"pace"`
	// Limit is the largest size to which any process may let its blocks grow. Zero stands for
	// the default, or in a strict counter for no blocks at all.
	Limit int64 `json:"limit,omitempty"`
}

// Follows reports whether the ceiling makes up for a break.
func (c Counter) Follows(b Break) bool { return b.At == 0 || c.After >= b.At }

// MayHaveLost reports whether the ceiling has yet to make up for a certain loss.
func (c Counter) MayHaveLost(b Break) bool { return c.After < b.Loss.At }

// Exhausted reports whether no number is left.
func (c Counter) Exhausted() bool { return c.Ceiling == math.MaxInt64 }

// Merge returns c, raised so that it covers other too. It never takes on other's
// lease, and keeps c's only if other gives none of those numbers to anybody else.
func (c Counter) Merge(other Counter) Counter {
	merged := c
	if other.Ceiling > c.Ceiling {
		merged = other
		merged.Lease, merged.Legacy = Lease{}, c.Legacy
	} else if other.Lease != c.Lease && other.Ceiling > c.Lease.From {
		merged.Lease = Lease{}
	}
	merged.After = max(c.After, other.After)
	merged.Strict = c.Strict || other.Strict
	merged.Usage.Limit = max(c.Usage.Limit, other.Usage.Limit)
	merged.Keys = max(c.Keys, other.Keys)
	merged.MaxKeys = max(c.MaxKeys, other.MaxKeys)

	merged.Retired, merged.Retirements = c.Retired, c.Retirements
	if other.Retirements > c.Retirements || other.Retirements == c.Retirements && c.Retired == InUse {
		merged.Retired, merged.Retirements = other.Retired, other.Retirements
	}
	return merged
}

type counterJSON struct {
	Format int `json:"format"`
	// Ceiling is a string because JSON tools round large numbers.
	Ceiling      string        `json:"ceiling"`
	Stamp        string        `json:"stamp"`
	After        layout.Millis `json:"after_break_ms,omitempty"`
	Name         string        `json:"name,omitempty"`
	Strict       bool          `json:"strict,omitempty"`
	NumberFormat string        `json:"number_format,omitempty"`
	Keys         int           `json:"keys,omitempty"`
	MaxKeys      int           `json:"max_keys,omitempty"`
	Retired      Retirement    `json:"retired,omitempty"`
	Retirements  int64         `json:"retirements,omitempty"`
	Lease        Lease         `json:"lease,omitzero"`
	Turns        string        `json:"turns,omitempty"`
	Usage        Usage         `json:"usage,omitzero"`
}

// Encode returns the stored form.
func (c Counter) Encode() []byte {
	return encode(counterJSON{
		Format: format, Ceiling: strconv.FormatInt(c.Ceiling, 10), Stamp: c.Stamp, After: c.After,
		Name: c.Name, Strict: c.Strict, NumberFormat: c.Format, Keys: c.Keys, MaxKeys: c.MaxKeys,
		Retired: c.Retired, Retirements: c.Retirements, Lease: c.Lease, Turns: c.Turns, Usage: c.Usage,
	}, c.rest)
}

// DecodeCounter reads the value stored under key.
func DecodeCounter(key string, value []byte) (Counter, error) {
	var j counterJSON
	rest, err := decode(value, &j)
	legacy := isLegacy(j.Format)
	if legacy {
		j, rest, err = decodeLegacyCounter(value)
	}
	if err := checkFormat(j.Format, err); err != nil {
		return Counter{}, unreadable(key, err)
	}
	ceiling, _ := strconv.ParseInt(j.Ceiling, 10, 64) // The comparison below catches an error.
	switch {
	case ceiling < -1 || strconv.FormatInt(ceiling, 10) != j.Ceiling:
		return Counter{}, unreadable(key, errors.New("its ceiling is missing or is not an ID"))
	case j.Stamp == "":
		return Counter{}, unreadable(key, errors.New("it has no stamp"))
	case min(j.Usage.Block, j.Usage.Limit) < 0 || j.Usage.Pace < 0 || j.Usage.Pace > math.MaxInt64,
		!isTime(j.Usage.Written, j.After):
		return Counter{}, unreadable(key, errors.New("its usage or its break is out of bounds"))
	}
	return Counter{
		Ceiling: ceiling, Stamp: j.Stamp, After: j.After,
		Name: j.Name, Strict: j.Strict, Format: j.NumberFormat, Keys: j.Keys, MaxKeys: j.MaxKeys,
		Retired: j.Retired, Retirements: j.Retirements, Lease: j.Lease, Turns: j.Turns, Usage: j.Usage,
		Legacy: legacy, rest: rest,
	}, nil
}
