package membership

import (
	"slices"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// In the drawings, [a b] are the members in the order of writing, and b? is a member that is behind.

// maxFormer bounds the memory of stores that have been dropped.
const maxFormer = 8

// Announce makes a change the pending one. A change of the stores that is
// pending must be finished first, since the promise may rest on it. Any other
// is replaced, and its changer's commit then fails on the revision.
func Announce(s record.Settings, change record.Change) record.Settings {
	change.Revision = nextRevision(s)
	s.Pending = change
	return s
}

// Add announces a second member.
//
//	[a]  →  [a b?] adding b
func Add(s record.Settings, id string) record.Settings {
	s = s.Clone()
	s.Members = append(s.Members, record.Member{ID: id, Behind: true})
	s.Former = withoutFormer(s.Former, id)
	s.Membership++
	return Announce(s, record.Change{Kind: record.AddStore, Store: id})
}

// Drop announces that a member leaves. From here on the promise rests on the other.
//
//	[a b]  →  [a b] dropping b
func Drop(s record.Settings, id string) record.Settings {
	return Announce(s, record.Change{Kind: record.DropStore, Store: id})
}

// Refill announces a sweep that brings the members level. A change of the
// stores that is pending has the same sweep, so it is announced again instead.
//
//	[a b]             →  [a b] refilling
//	[a b] dropping b  →  [a b] dropping b
func Refill(s record.Settings) record.Settings {
	if s.Pending.LevelsStores() {
		return Announce(s, s.Pending)
	}
	return Announce(s, record.Change{Kind: record.Refill})
}

// Replace puts a store with a new ID in the place of a member that is gone.
// The member that stays comes first, so that it sees the edit before anybody acts on it.
//
//	[a b]   →  [a c?] adding c
//	[a? b]  →  [a? c?] adding c, and a break
func Replace(s record.Settings, gone, id string, now layout.Millis) record.Settings {
	s = remove(s, record.FormerMember{ID: gone})
	s = Add(s, id)
	if !hasWholeMember(s) {
		s = Break(s, "one store was lost before the other had been filled", false, now)
	}
	return s
}

// Commit ends a change of the stores, after its sweep.
//
//	[a b?] adding b or refilling  →  [a b]
//	[a b] dropping b              →  [a]
func Commit(s record.Settings) record.Settings {
	s = s.Clone()
	if s.Pending.Kind == record.DropStore {
		s = remove(s, record.FormerMember{ID: s.Pending.Store})
	}
	for i := range s.Members {
		s.Members[i].Behind = false
	}
	s.Pending = record.Change{}
	return s
}

// remove leaves the other member alone.
func remove(s record.Settings, former record.FormerMember) record.Settings {
	s = s.Clone()
	s.Members = slices.DeleteFunc(s.Members, func(m record.Member) bool { return m.ID == former.ID })
	s.Former = append(withoutFormer(s.Former, former.ID), former)
	s.Former = s.Former[max(0, len(s.Former)-maxFormer):]
	s.Membership++
	return s
}

func withoutFormer(former []record.FormerMember, id string) []record.FormerMember {
	former = slices.DeleteFunc(former, func(f record.FormerMember) bool { return f.ID == id })
	if len(former) == 0 {
		return nil
	}
	return former
}
