package counter

import "github.com/firnid/firn/internal/text/human"

// BreakPolicy says what a counter does before its next block, once its store
// may have lost writes: a process has found it behind, it has been restored or
// failed over, or an operator has said so. With a witness, counters go on
// exactly and need no policy.
type BreakPolicy int

const (
	// Skip drops the IDs in hand and jumps ahead, above all that this process
	// has seen. The margin is 100,000, plus 100 blocks, plus ten times the
	// counter's last pace for as long as its record is old.
	Skip BreakPolicy = iota
	// Stop fails calls with [ErrSetBack] until `firn recover` or [Raise].
	Stop
	// Ignore goes on, for those who trust their failover. A counter that this
	// process finds lower than it has seen it still stops.
	Ignore
)

var breakPolicies = human.Choice[BreakPolicy]{What: "break policy", Names: []string{"skip", "stop", "ignore"}}

// String returns "skip", "stop" or "ignore".
func (p BreakPolicy) String() string { return breakPolicies.Name(p) }

// MarshalText writes [BreakPolicy.String].
func (p BreakPolicy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads "skip", "stop" or "ignore", in either case.
func (p *BreakPolicy) UnmarshalText(text []byte) error { return breakPolicies.Parse(p, text) }
