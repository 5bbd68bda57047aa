package record

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/layout"
)

// Namespace is one store's record of a namespace.
type Namespace struct {
	Settings
	Notes
}

// Settings are what all processes of a namespace agree on. With a witness they
// take effect only once they are the same in both stores.
type Settings struct {
	// Identity is random, and tells this namespace from another of its name.
	Identity string
	// Revision rises with each edit, and is zero before the first. The first release strips it.
	Revision int64
	// Eras is never empty, and has the oldest first.
	Eras []Era
	// Change is the token of a change under way, or "". It refuses new claims.
	Change   string
	Proposal Proposal
	Retired  bool

	// Stores has the IDs of the two stores, in the order in which they are
	// written, or fewer if there is no witness.
	Stores []string
	// Required refuses a process that has only one of them.
	Required bool
	// Native says that the namespace was created with its witness, so that no
	// process has had reason to run without it.
	Native bool
	// Dropping is the store that is on its way into Dropped.
	Dropping string
	Dropped  []string

	rest unknown
}

// Notes are what a record says of its own store. Any process may add to them.
type Notes struct {
	// Store is the ID of this store, once it has had a witness or been one.
	Store   string
	Lineage string
	// LongestTTL is the longest of any holder so far.
	LongestTTL time.Duration
	// Break is the latest, and Uncovered the latest that no witness was there to make up for.
	Break, Uncovered Break
	Crowd            Crowd
}

// Crowd is kept once a namespace has too many workers' records to list at each
// claim. It is zero before.
type Crowd struct {
	// At is a recent time on a clock that has been checked against the others.
	At layout.Millis `json:"at_ms"`
	// Held is how many workers were held when they were last counted.
	Held int `json:"held"`
}

// Break is the latest note that the store's history may have been cut.
type Break struct {
	// At is when it was noticed, and is later than in any earlier break. Zero means none.
	At layout.Millis `json:"at_ms"`
	// Until is above any ceiling that the store may have lost.
	Until layout.Millis `json:"until_ms"`
	Cause string        `json:"cause"`
	// Recovered says that an operator has dealt with it.
	Recovered bool `json:"recovered,omitempty"`
}

// Proposal is a live change that is not yet confirmed. While it stands, no
// holder adds time beyond At to its window.
type Proposal struct {
	Token  string        `json:"token"`
	At     layout.Millis `json:"at_ms"`
	Layout layout.Layout `json:"layout"`
}

// Era is a stretch of a namespace's history with one layout.
type Era struct {
	Layout layout.Layout
	// Every ID of the era is above Above, and no earlier one is.
	Above int64
	// Floor is Above, unless it has been raised since.
	Floor int64
	// Start is the time after which the era began, or zero for the first.
	Start layout.Millis
	// Live says that the era before ran up to Start, and this one only after it.
	Live         bool
	Reservations []Reservation
}

// Reservation keeps Firn's generators off some workers.
type Reservation struct {
	Workers layout.Range `json:"workers"`
	For     string       `json:"for"`
	// Token is set until the holders have left and Above is known.
	Token string `json:"token,omitempty"`
	// Above is the time above which the grantee may issue.
	Above layout.Millis `json:"above_ms,omitempty"`
	// Database marks a database's function, which has promised to issue no time
	// beyond Stop if that is not zero.
	Database bool          `json:"database,omitempty"`
	Stop     layout.Millis `json:"stop_ms,omitempty"`
	// Ended, if not zero, is the ceiling with which the workers were given back.
	Ended layout.Millis `json:"ended_ms,omitempty"`
}

// UpgradeMark begins a change token that only keeps the first release from
// claiming, while a newer feature is turned on.
const UpgradeMark = "upgrade-"

// Last returns the latest era, which may not have begun yet.
func (s Settings) Last() Era { return s.Eras[len(s.Eras)-1] }

// EraOf returns the era that an ID belongs to.
func (s Settings) EraOf(id int64) Era {
	for _, era := range slices.Backward(s.Eras) {
		if id > era.Above {
			return era
		}
	}
	return s.Eras[0]
}

// Changing reports whether a change refuses this release's claims.
func (s Settings) Changing() bool { return s.Change != "" && !strings.HasPrefix(s.Change, UpgradeMark) }

// Paired reports whether the namespace has a witness.
func (s Settings) Paired() bool { return len(s.Stores) == 2 }

// Covered reports whether every process may be taken to have both stores.
func (s Settings) Covered() bool { return s.Paired() && s.Dropping == "" && (s.Required || s.Native) }

// ExcludesFirstRelease reports whether a feature is on that the first release must not ignore.
func (s Settings) ExcludesFirstRelease() bool {
	return s.Proposal.Token != "" || s.Retired || s.Required ||
		slices.ContainsFunc(s.Eras, func(e Era) bool { return e.Live || len(e.Reservations) > 0 })
}

// Leaving reports whether the record's store is being dropped, or has been.
func (n Namespace) Leaving() bool {
	return n.Store != "" && (n.Dropping == n.Store || slices.Contains(n.Dropped, n.Store))
}

// Equal reports whether two settings say the same.
func (s Settings) Equal(other Settings) bool { return reflect.DeepEqual(s, other) }

// Clone returns settings that share nothing with s.
func (s Settings) Clone() Settings {
	s.Eras, s.Stores, s.Dropped = slices.Clone(s.Eras), slices.Clone(s.Stores), slices.Clone(s.Dropped)
	for i := range s.Eras {
		s.Eras[i].Reservations = slices.Clone(s.Eras[i].Reservations)
	}
	return s
}

// Term is an era with the times in which new windows may use it.
type Term struct {
	Era
	// The times are above From and up to Until.
	From, Until layout.Millis
}

// Terms returns the eras in which a window that starts above a time may issue, oldest first.
func (s Settings) Terms(above layout.Millis) []Term {
	var terms []Term
	until := layout.MaxMillis
	for _, era := range slices.Backward(s.Eras) {
		term := Term{era, layout.MinMillis - 1, until}
		if era.Live {
			term.From = era.Start
		}
		terms = append(terms, term)
		// A floor that was raised since is above all of the era before.
		if until = era.Start; !era.Live || era.Floor > era.Above || until <= above {
			break
		}
	}
	slices.Reverse(terms)
	return terms
}

// FreeAbove returns the time above which generators may use a worker, and
// false while it is reserved.
func (e Era) FreeAbove(worker int) (layout.Millis, bool) {
	above := layout.MinMillis - 1
	for _, r := range e.Reservations {
		switch {
		case !r.Workers.Has(worker):
		case r.Ended == 0:
			return 0, false
		default:
			above = max(above, r.Ended)
		}
	}
	return above, true
}
