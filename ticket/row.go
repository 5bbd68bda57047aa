package ticket

import (
	"fmt"
	"slices"
	"strings"

	"github.com/firnid/firn/store"
)

// format is the one that this release writes. Format 1 differs only in having no lineage.
const format = 2

// state is how far a server has come in joining its set. Each step waits until
// every server has made the one before, so a ready server proves that all of
// them agreed on the set.
type state string

const (
	stateNew     state = "new"      // it has a random ID, and no set
	stateJoined  state = "joined"   // it has the set, for good
	stateReady   state = "ready"    // it issues
	stateSetBack state = "set back" // it waits for an operator
)

// row is the one row of a server's table. The counter and the server's place
// in the set share it, so neither can be lost without the other.
type row struct {
	format    int
	serverID  string
	state     state
	set       set
	offset    int
	increment int
	lastID    int64
	// recorded is the server's lineage when the row was last known to be
	// current, and lineage is the server's lineage now. Either may be empty.
	recorded, lineage string
}

// restored reports a row from another history, which may be behind IDs that it gave out.
func (r row) restored() bool { return !store.SameLineage(r.recorded, r.lineage) }

// stopped reports a row that issues nothing until it is raised.
func (r row) stopped() bool { return r.state == stateSetBack || r.restored() }

// servers is the text of the column of that name. The lineage follows the set
// there, because the accounts that use older tables may not add a column.
func (s set) servers(lineage string) string { return strings.TrimSpace(string(s) + " " + lineage) }

// inSet is an SQL condition on the column servers. Give it the set's pattern.
const inSet = `CONCAT(servers, ' ') LIKE `

func (s set) pattern() string { return string(s) + " %" }

// set is the IDs of all the servers, in order, joined by commas.
type set string

func (s set) ids() []string { return strings.Split(string(s), ",") }

func (r row) validate() error {
	if r.format < 1 || r.format > format {
		return fmt.Errorf("%w: its table has format %d, and this release reads up to format %d",
			store.ErrUnusable, r.format, format)
	}
	sound := r.serverID != "" && r.lastID >= 0
	switch ids := r.set.ids(); r.state {
	case stateNew:
		sound = sound && r.set == ""
	case stateJoined, stateReady, stateSetBack:
		sound = sound && r.increment == len(ids) && r.offset > 0 && r.offset == slices.Index(ids, r.serverID)+1
	default:
		sound = false
	}
	if !sound {
		return fmt.Errorf("%w: its row has been edited: state %.20q, offset %d and increment %d do not fit its set",
			store.ErrUnusable, r.state, r.offset, r.increment)
	}
	return nil
}

// floor returns the floor that an unfinished first start has stored, or 0.
func (r row) floor() int64 {
	if r.state != stateJoined {
		return 0
	}
	return r.lastID
}

// fits checks that the row is that of the server at offset in the set.
func (r row) fits(want set, offset, count int) error {
	switch {
	case r.state == stateNew:
		return fmt.Errorf("%w: this one is new, and a set takes no new server", ErrMismatch)
	case r.increment != count:
		return fmt.Errorf("%w: this one is number %d of %d, and the list has %d", ErrMismatch, r.offset, r.increment, count)
	case r.offset != offset:
		return fmt.Errorf("%w: this one is number %d of %d, and the list has it as number %d", ErrMismatch, r.offset, r.increment, offset)
	case r.set != want:
		return fmt.Errorf("%w: this one belongs to another set", ErrMismatch)
	}
	return nil
}
