package firn

import "github.com/firnid/firn/internal/text/human"

// ClockPolicy says what a generator does while the clock is far behind its
// last ID. IDs stay unique under either.
type ClockPolicy int

const (
	// Stop fails calls with [ErrClockBehind] until the clock has caught up.
	Stop ClockPolicy = iota
	// Borrow goes on from the last tick, so IDs carry times ahead of the clock.
	Borrow
)

var clockPolicies = human.Choice[ClockPolicy]{What: "clock policy", Names: []string{"stop", "borrow"}}

// String returns "stop" or "borrow".
func (p ClockPolicy) String() string { return clockPolicies.Name(p) }

// MarshalText writes [ClockPolicy.String].
func (p ClockPolicy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads "stop" or "borrow", in either case.
func (p *ClockPolicy) UnmarshalText(text []byte) error { return clockPolicies.Parse(p, text) }

// OutagePolicy says what a generator does when its store is out of reach. IDs
// stay unique and rising under either.
type OutagePolicy int

const (
	// Fence fails calls with [ErrFenced] once the lease may have ended.
	Fence OutagePolicy = iota
	// Coast goes on from the half of its window that is left, which by default
	// is 60 million IDs a lane. The time in those IDs stands nearly still. It
	// is fenced when they are used up, or after [Config].MaxCoast.
	Coast
)

var outagePolicies = human.Choice[OutagePolicy]{What: "outage policy", Names: []string{"fence", "coast"}}

// String returns "fence" or "coast".
func (p OutagePolicy) String() string { return outagePolicies.Name(p) }

// MarshalText writes [OutagePolicy.String].
func (p OutagePolicy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads "fence" or "coast", in either case.
func (p *OutagePolicy) UnmarshalText(text []byte) error { return outagePolicies.Parse(p, text) }
