package sim

import (
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/record"
)

// State is a state of a namespace's settings, and indexes [Stats].States.
type State int

var (
	stateKinds = [...]record.ChangeKind{
		record.NoChange, record.AddStore, record.DropStore, record.Refill, record.Upgrade,
		record.StoppedLayout, record.LiveLayout, record.Reserve,
	}
	stateShapes = [...]string{"one member", "two members", "two members, one behind", "two members, both behind"}
)

const stateCount = len(stateKinds) * len(stateShapes) * 2

func stateOf(s record.Settings) State {
	shape := len(s.Members) - 1
	for _, m := range s.Members {
		if m.Behind {
			shape++
		}
	}
	state := 2 * (slices.Index(stateKinds[:], s.Pending.Kind)*len(stateShapes) + shape)
	if s.Break.Open() {
		state++
	}
	return State(state)
}

func (s State) parts() (kind record.ChangeKind, shape int, openBreak bool) {
	return stateKinds[int(s)/2/len(stateShapes)], int(s) / 2 % len(stateShapes), s%2 == 1
}

// Possible reports whether the transitions can lead to the state.
func (s State) Possible() bool {
	kind, shape, openBreak := s.parts()
	levels := record.Change{Kind: kind}.LevelsStores()
	switch shape {
	case 0:
		return kind != record.AddStore && kind != record.DropStore
	case 1:
		return kind != record.AddStore
	}
	return levels && (shape == 2 || openBreak)
}

func (s State) String() string {
	kind, shape, openBreak := s.parts()
	return fmt.Sprintf("%s, pending %q, open break %t", stateShapes[shape], kind, openBreak)
}

// Unreached returns the possible states that no run has come to.
func (s *Stats) Unreached() (states []State) {
	for state, n := range s.States {
		if n == 0 && State(state).Possible() {
			states = append(states, State(state))
		}
	}
	return states
}
