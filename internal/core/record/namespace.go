package record

import (
	"reflect"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/layout"
)

// Namespace is one store's record of a namespace.
type Namespace struct {
	Settings
	// Store is the ID of the store that holds this record.
	Store string
	// Lineage is the one that this store had when the record was written.
	Lineage string
	// SetBack says that this store has lost writes, and that no edit has recorded that yet.
	SetBack bool
}

// Settings are the same in every member, except while an edit is being written.
type Settings struct {
	// Identity is random, and tells this namespace from another of its name.
	Identity string
	// Revision rises by one with each edit.
	Revision int64
	// Edits are the latest, oldest first, and end with this one. They show whether
	// one record descends from another. A record in an earlier format has none.
	Edits []Edit

	// Members are the one or two stores in which every grant is won, in the order of writing.
	Members []Member
	// Membership rises each time that a store is added, dropped or replaced.
	Membership int64
	// Former are the latest stores to have been dropped.
	Former []FormerMember
	// Pending is the one change that has been announced and not committed.
	Pending Change

	// Eras is never empty, and has the oldest first.
	Eras []Era
	// Readers name the databases that read the time from IDs, and must learn of a new layout.
	Readers []string
	Retired bool
	Break   Break
	// LongestTTL is the longest of any holder so far.
	LongestTTL time.Duration

	rest unknown
}

// Edit names one version of the settings.
type Edit struct {
	Revision int64 `json:"revision"`
	// ID is random, since two edits have one revision if the first was lost.
	ID string `json:"id"`
}

// Member is a store of the namespace.
type Member struct {
	ID string `json:"id"`
	// Behind says that it may lack what the other member has, until the pending change is committed.
	Behind bool `json:"behind,omitempty"`
}

// FormerMember is a store that has been dropped.
type FormerMember struct {
	ID string `json:"id"`
	// Dead says that an operator has given it up, so that its silence is no outage.
	Dead bool `json:"dead,omitempty"`
}

// ChangeKind says what a [Change] does.
type ChangeKind string

// The kinds of change.
const (
	NoChange ChangeKind = ""
	// These four bring the members' records level, which any process can finish.
	AddStore  ChangeKind = "add"
	DropStore ChangeKind = "drop"
	Refill    ChangeKind = "refill"
	Upgrade   ChangeKind = "upgrade"
	// StoppedLayout refuses new claims.
	StoppedLayout ChangeKind = "layout"
	// LiveLayout keeps holders from adding time beyond At to their windows.
	LiveLayout ChangeKind = "live_layout"
	// Reserve has holders leave the workers of Reservation.
	Reserve ChangeKind = "reserve"
)

// Change is a change that is under way.
type Change struct {
	Kind ChangeKind `json:"kind"`
	// Revision is that of the announcement.
	Revision int64 `json:"revision"`
	// Store is the member that is being added or dropped.
	Store string `json:"store,omitempty"`
	// A live change proposes to cut over to Layout at the time At.
	Layout      layout.Layout `json:"layout,omitzero"`
	At          layout.Millis `json:"at_ms,omitempty"`
	Reservation Reservation   `json:"reservation,omitzero"`
}

// LevelsStores reports whether the change's sweep brings the members' records level.
func (c Change) LevelsStores() bool {
	return c.Kind == AddStore || c.Kind == DropStore || c.Kind == Refill || c.Kind == Upgrade
}

// Break says that writes may have been lost which no member makes up for.
type Break struct {
	// At is when it was noticed, and is later than in any earlier break. Zero means none.
	At layout.Millis `json:"at_ms"`
	// Until is above any worker's ceiling that may have been lost.
	Until layout.Millis `json:"until_ms"`
	// Revision is that of the edit which recorded it.
	Revision int64  `json:"revision"`
	Cause    string `json:"cause"`
	// Loss is this or the latest earlier break at which writes were lost for certain: a
	// process had proof, or an operator said so. No later break undoes it.
	Loss CertainLoss `json:"loss,omitzero"`
	// Recovered says that an operator has decided for every counter.
	Recovered bool `json:"recovered,omitempty"`
}

// CertainLoss names a break by its time and its revision.
type CertainLoss struct {
	At       layout.Millis `json:"at_ms"`
	Revision int64         `json:"revision"`
	// Recovered says that an operator had decided for every counter before a later break.
	Recovered bool `json:"recovered,omitempty"`
}

// LastRecovered returns the time of the latest break that an operator is known to have dealt with, or zero.
func (b Break) LastRecovered() layout.Millis {
	switch {
	case !b.Open():
		return b.At
	case b.Loss.Recovered:
		return b.Loss.At
	}
	return 0
}

// Certain reports whether writes were lost for certain at this very break.
func (b Break) Certain() bool { return b.At != 0 && b.Loss.At == b.At }

// AsCertain returns the break as one at which writes were lost for certain.
func (b Break) AsCertain() Break {
	b.Loss = CertainLoss{At: b.At, Revision: b.Revision}
	return b
}

// Open reports whether there is a break that awaits an operator.
func (b Break) Open() bool { return b.At != 0 && !b.Recovered }

// Legacy reports whether the settings were stored in an earlier format, and have not been edited since.
func (s Settings) Legacy() bool { return len(s.Edits) == 0 }

// Version returns the edit that made these settings.
func (s Settings) Version() Edit {
	if s.Legacy() {
		return Edit{Revision: s.Revision}
	}
	return s.Edits[len(s.Edits)-1]
}

// Paired reports whether the namespace has two members.
func (s Settings) Paired() bool { return len(s.Members) == 2 }

// Witnessed reports whether either of two members could lose writes now without a break.
func (s Settings) Witnessed() bool {
	return s.Paired() && s.Pending.Kind != DropStore && !s.Members[0].Behind && !s.Members[1].Behind
}

// HasMember reports whether a store is a member.
func (s Settings) HasMember(id string) bool {
	return slices.ContainsFunc(s.Members, func(m Member) bool { return m.ID == id })
}

// Equal reports whether two settings say the same.
func (s Settings) Equal(other Settings) bool { return reflect.DeepEqual(s, other) }

// Clone returns settings that share nothing with s.
func (s Settings) Clone() Settings {
	s.Edits = slices.Clone(s.Edits)
	s.Members = slices.Clone(s.Members)
	s.Former = slices.Clone(s.Former)
	s.Readers = slices.Clone(s.Readers)
	s.Eras = slices.Clone(s.Eras)
	for i := range s.Eras {
		s.Eras[i].Reservations = slices.Clone(s.Eras[i].Reservations)
	}
	return s
}
