package membership

import (
	"slices"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// Copy is what one of a process's stores says of the namespace.
type Copy struct {
	// Namespace is zero if the store does not have it.
	record.Namespace
	// Restored says that the store's lineage is not the one in its record.
	Restored bool
	// KnownAs is the ID under which this process last knew the store as a member.
	KnownAs string
	// Place names the store in a message.
	Place string
}

func (c Copy) found() bool { return c.Identity != "" }

// Problem is why a process may not use the stores that it was given.
type Problem int

// The problems.
const (
	NoProblem Problem = iota
	// NoNamespace: no store has the namespace, and the process has never seen it.
	NoNamespace
	// Vanished: no store has the namespace that the process has seen.
	Vanished
	// TwoNamespaces: each store has a namespace of its own by this name.
	TwoNamespaces
	// OneStoreTwice: the two stores are one, or one is a copy of the other.
	OneStoreTwice
	// LacksMember: a member is not among the process's stores.
	LacksMember
	// Diverged: a store was edited alone, under a membership that has since ended.
	Diverged
)

// Missing is the side of a member that is not among the copies.
const Missing = -1

// Outcome is what follows from the copies.
type Outcome struct {
	Problem Problem
	// Settings are those that hold, unless the problem comes before LacksMember.
	Settings record.Settings
	// Sides has, for each member, the index of its copy.
	Sides []int
	// Losses are what the copies show to be lost.
	Losses []Loss
	// Agreed says that every member has the settings.
	Agreed bool
}

// Resolve decides which settings hold. remembered are the latest that the
// process has seen, or zero. The copies must show one instant.
func Resolve(copies []Copy, remembered record.Settings, now layout.Millis) Outcome {
	found := slices.DeleteFunc(slices.Clone(copies), func(c Copy) bool { return !c.found() })
	if problem := checkIdentity(found, remembered); problem != NoProblem {
		return Outcome{Problem: problem}
	}
	winner := found[0]
	if len(found) == 2 && outranks(found[1], found[0]) {
		winner = found[1]
	}

	out := Outcome{Settings: winner.Settings}
	forgotten := remembered.Identity != "" && !mayDescend(winner.Settings, remembered)
	if forgotten && madeUpFor(winner.Settings, remembered, now) {
		forgotten, remembered = false, record.Settings{}
	}
	if forgotten {
		out.Settings = recall(winner.Settings, remembered, now)
	}
	out.Sides = locate(out.Settings, copies)
	for _, side := range out.Sides {
		if side != Missing && copies[side].found() && copies[side].Legacy() {
			// In the earlier formats each store kept its own break.
			out.Settings = withLatestBreak(out.Settings, copies[side].Settings)
		}
	}
	out.Problem = checkStores(out, copies)
	out.Agreed = out.Problem == NoProblem
	for position, side := range out.Sides {
		if side == Missing {
			continue
		}
		c, id := copies[side], out.Settings.Members[position].ID
		out.Agreed = out.Agreed && c.found() && c.Store == id && c.Version() == out.Settings.Version()
		if cause := lossIn(c, position, out.Settings, remembered); cause != "" {
			loss := Loss{Stores: []string{id}, Certain: forgotten, Since: JustNow, Cause: cause}
			out.Losses = append(out.Losses, loss)
		}
	}
	return out
}

func checkIdentity(found []Copy, remembered record.Settings) Problem {
	switch {
	case len(found) == 0 && remembered.Identity == "":
		return NoNamespace
	case len(found) == 0:
		return Vanished
	case len(found) == 2 && found[0].Identity != found[1].Identity:
		return TwoNamespaces
	case len(found) == 2 && found[0].Store == found[1].Store:
		return OneStoreTwice
	case remembered.Identity != "" && remembered.Identity != found[0].Identity:
		return Vanished
	}
	return NoProblem
}

// outranks reports whether a's settings hold rather than b's.
//
// An edit is written to the members in order. So the second holds only what
// the first has acknowledged, and the first can only be ahead of it. If the
// first does not descend from the second, then it has lost writes, and whatever
// else it holds never reached the second and never took effect.
func outranks(a, b Copy) bool {
	switch {
	case a.Membership != b.Membership:
		return a.Membership > b.Membership
	case a.Legacy() != b.Legacy():
		return b.Legacy()
	case a.Legacy() && a.Revision != b.Revision:
		return a.Revision > b.Revision
	case a.Legacy():
	case mayDescend(a.Settings, b.Settings):
		return true
	case mayDescend(b.Settings, a.Settings):
		return false
	}
	return a.Store == a.Members[len(a.Members)-1].ID
}

// madeUpFor reports whether the loss of the remembered settings is old news: it has been
// recorded as certain since, and they forbid nothing that the stored ones allow.
func madeUpFor(stored, remembered record.Settings, now layout.Millis) bool {
	b := stored.Break
	waitedEnough := remembered.LongestTTL <= stored.LongestTTL || now.Sub(b.At) > remembered.LongestTTL
	return b.Loss.At > remembered.Break.At && waitedEnough &&
		remembered.Membership <= stored.Membership && !addsTo(stored, remembered)
}

// recall returns the settings that hold when no store has those that the process has seen.
func recall(stored, remembered record.Settings, now layout.Millis) record.Settings {
	switch {
	case descends(remembered, stored):
		return remembered
	case remembered.Membership > stored.Membership:
		return Merge(remembered, stored, now)
	}
	return Merge(stored, remembered, now)
}

// locate finds each member among the copies. A store that no longer shows a
// member's ID is still that member to a process that knew it.
func locate(s record.Settings, copies []Copy) (sides []int) {
	for _, m := range s.Members {
		side := slices.IndexFunc(copies, func(c Copy) bool { return c.Store == m.ID })
		if side == Missing {
			side = slices.IndexFunc(copies, func(c Copy) bool {
				// In the earlier formats a join could reach the witness before the store had its ID.
				halfJoined := s.Legacy() && s.Paired() && c.Unnamed()
				return !s.HasMember(c.Store) && (c.KnownAs == m.ID || halfJoined)
			})
		}
		sides = append(sides, side)
	}
	return sides
}

func checkStores(out Outcome, copies []Copy) Problem {
	if slices.Contains(out.Sides, Missing) {
		return LacksMember
	}
	for side, c := range copies {
		if Diverges(c, out.Settings, slices.Contains(out.Sides, side)) {
			return Diverged
		}
	}
	return NoProblem
}

// Diverges reports whether a store has edits that the settings lack, and that
// processes with other stores than these may have acted on.
func Diverges(c Copy, s record.Settings, isMember bool) bool {
	if !c.found() || descends(s, c.Settings) {
		return false
	}
	if isMember {
		return c.Membership != s.Membership
	}
	// A store that was dropped by force may alone have what the survivor had lost.
	return c.StandsAlone() || !mayDescend(s, c.Settings) && addsTo(s, c.Settings)
}

// StandsAlone reports whether the store takes itself for the namespace's only one.
func (c Copy) StandsAlone() bool { return !c.Paired() && c.HasMember(c.Store) }

// lossIn says what shows that a member has lost writes, or returns "".
func lossIn(c Copy, position int, s, remembered record.Settings) string {
	older := "the namespace's record in " + c.Place + " was missing, or older than one seen before"
	switch {
	case !c.found(), c.SetBack:
		return older
	case c.Restored:
		return c.Place + " was restored, or a replica of it was promoted"
	case remembered.Identity != "" && !mayDescend(c.Settings, remembered):
		return older
	case s.Legacy():
		halfWritten := c.Pending.Kind == record.DropStore || s.Pending.Kind == record.AddStore
		if c.Membership < s.Membership && !halfWritten {
			return older
		}
		return ""
	case c.Store != s.Members[position].ID:
		return older
	case c.Version() == s.Version():
		return ""
	case position == 1 && c.Revision >= s.Revision-1 && descends(s, c.Settings):
		return "" // The latest edit has yet to reach it.
	case position == 1 && c.Legacy() && len(s.Edits) == 1:
		return "" // So has the upgrade.
	}
	return older
}
