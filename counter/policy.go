package counter

import "github.com/firnid/firn/internal/text/human"

// BreakPolicy says what a counter does before its next block, once writes may
// be lost that no witness makes up for: its store was restored, failed over or
// found behind. With a witness, counters go on exactly and need no policy.
type BreakPolicy int

const (
	// Stop leases no block until firn.Recover has been told what is true. The
	// numbers in hand are used on, unless a process has proof of a loss. Then calls fail with [ErrSetBack].
	Stop BreakPolicy = iota
	// Skip drops the numbers in hand and jumps ahead by a guess, which can be too
	// small: 100,000, plus 100 blocks of at least 10,000, plus ten times what the
	// counter's last pace would have used since its record was written.
	Skip
	// Ignore goes on, for those who trust their failover. It still stops once a process has proof of a loss.
	Ignore
)

var breakPolicies = human.Choice[BreakPolicy]{What: "break policy", Names: []string{"stop", "skip", "ignore"}}

// String returns "stop", "skip" or "ignore".
func (p BreakPolicy) String() string { return breakPolicies.Name(p) }

// MarshalText writes [BreakPolicy.String].
func (p BreakPolicy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads "stop", "skip" or "ignore", in either case.
func (p *BreakPolicy) UnmarshalText(text []byte) error { return breakPolicies.Parse(p, text) }
