// Package membership is the life of a namespace's settings, as pure functions.
// It reads no clock and does no I/O.
//
// [Resolve] says which settings hold, given what each store has. The
// transitions in changes.go and loss.go each make the next settings from
// those, and [Revise] checks the result and gives it its revision.
package membership

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/record"
)

// maxEdits is how far back a record's history reaches.
const maxEdits = 32

// Revise makes after the edit that follows before. id is fresh randomness.
func Revise(before, after record.Settings, id string) (record.Settings, error) {
	after.Revision = nextRevision(before)
	after.Edits = append(slices.Clone(after.Edits), record.Edit{Revision: after.Revision, ID: id})
	after.Edits = after.Edits[max(0, len(after.Edits)-maxEdits):]

	if err := cmp.Or(before.Check(), after.Check()); err != nil {
		return before, fmt.Errorf("nothing was changed, since the namespace would be unreadable: %w", err)
	}
	if after.Last().Floor < before.Last().Floor || after.Membership < before.Membership ||
		after.Break.At < before.Break.At {
		return before, fmt.Errorf("nothing was changed, since an edit of revision %d would go back", before.Revision)
	}
	return after, nil
}

func nextRevision(s record.Settings) int64 { return s.Revision + 1 }

// Includes reports whether an edit is s's own or one that led to it.
func Includes(s record.Settings, edit record.Edit) bool { return slices.Contains(s.Edits, edit) }

// descends reports whether later was made from earlier by any number of edits.
func descends(later, earlier record.Settings) bool {
	if earlier.Legacy() {
		// It has no history, so its content must tell.
		return earlier.Revision <= later.Revision && !addsTo(later, earlier)
	}
	return Includes(later, earlier.Version())
}

// mayDescend is descends, or else earlier is too old for later's history to tell.
func mayDescend(later, earlier record.Settings) bool {
	forgotten := len(later.Edits) == maxEdits && earlier.Revision <= later.Edits[0].Revision
	return forgotten || descends(later, earlier)
}
