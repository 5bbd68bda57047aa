package membership

import (
	"cmp"
	"slices"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// Merge joins two settings that were edited apart after a loss, and that may
// both have been in use. The result has kept's members, and forbids all that either forbids.
func Merge(kept, other record.Settings, now layout.Millis) record.Settings {
	s := kept.Clone()
	s.Revision = max(kept.Revision, other.Revision)
	s.Edits = mergeEdits(kept.Edits, other.Edits)
	s.Retired = kept.Retired || other.Retired
	s.Readers = slices.Compact(slices.Sorted(slices.Values(slices.Concat(kept.Readers, other.Readers))))
	s = withLatestBreak(s, other)
	if !s.Pending.LevelsStores() {
		s.Pending = record.Change{} // Its changer planned it on other eras.
	}

	ahead, behind := kept, other
	if hasPassed(other, kept.Last()) {
		ahead, behind = other, kept
	}
	if hasPassed(ahead, behind.Last()) {
		s.Eras = withReservations(ahead.Clone().Eras, behind.Last())
		return s
	}

	// Each had a layout of its own. Their IDs can meet, so the next must be above all of both.
	s = Break(s, "its layout was changed in one store alone", false, now)
	until := s.Break.Until
	if highestID(behind.Last(), until) > highestID(ahead.Last(), until) {
		ahead, behind = behind, ahead
	}
	s.Eras = withReservations(ahead.Clone().Eras, behind.Last())
	s.Eras[len(s.Eras)-1].Floor = highestID(ahead.Last(), until)
	return s
}

// addsTo reports whether other forbids something that s does not.
func addsTo(s, other record.Settings) bool {
	if !hasPassed(s, other.Last()) || other.Retired && !s.Retired {
		return true
	}
	return slices.ContainsFunc(other.Last().Reservations, func(r record.Reservation) bool {
		if own := findReservation(s.Eras[len(s.Eras)-1:], other.Last().Layout, r); own != nil {
			return laterOrNever(own.Stop, r.Stop) != own.Stop || laterOrNever(own.Ended, r.Ended) != own.Ended
		}
		return findReservation(s.Eras, other.Last().Layout, r) == nil
	})
}

func mergeEdits(a, b []record.Edit) []record.Edit {
	edits := slices.Concat(a, b)
	slices.SortFunc(edits, func(x, y record.Edit) int {
		return cmp.Or(cmp.Compare(x.Revision, y.Revision), cmp.Compare(x.ID, y.ID))
	})
	return slices.Compact(edits)
}

// withLatestBreak returns s with the later of two breaks, and the longer TTL.
func withLatestBreak(s, other record.Settings) record.Settings {
	s.LongestTTL = max(s.LongestTTL, other.LongestTTL)
	until, loss := max(s.Break.Until, other.Break.Until), s.Break.Loss
	if other.Break.Loss.At > loss.At {
		loss = other.Break.Loss
	}
	if other.Break.At > s.Break.At {
		s.Break = other.Break
	}
	s.Break.Until, s.Break.Loss = until, loss
	return s
}

// hasPassed reports whether s has an era, with a floor at least as high.
func hasPassed(s record.Settings, era record.Era) bool {
	return slices.ContainsFunc(s.Eras, func(own record.Era) bool {
		return own.Layout == era.Layout && own.Above == era.Above && s.Last().Floor >= era.Floor
	})
}

// highestID returns an ID at or above every one that an era has up to a time.
func highestID(era record.Era, until layout.Millis) int64 {
	tick := min(era.Layout.TickAt(until), era.Layout.LastTick())
	if tick < 0 {
		return era.Floor
	}
	return max(era.Floor, era.Layout.Highest(tick))
}

// withReservations makes eras keep generators off all that another era reserves, for at least as long.
func withReservations(eras []record.Era, from record.Era) []record.Era {
	last := &eras[len(eras)-1]
	for _, r := range from.Reservations {
		if own := findReservation(eras[len(eras)-1:], from.Layout, r); own != nil {
			own.Stop, own.Ended = laterOrNever(own.Stop, r.Stop), laterOrNever(own.Ended, r.Ended)
			continue
		}
		if findReservation(eras, from.Layout, r) != nil {
			continue // It ended in an earlier era.
		}
		workers, ok := from.Layout.Convert(r.Workers, last.Layout)
		if !ok {
			workers = last.Layout.AllWorkers() // Any worker could meet the grantee's IDs.
		}
		r.Workers = workers
		last.Reservations = append(last.Reservations, r)
	}
	return eras
}

// findReservation returns the one among eras that is r, which was made in the layout l, or nil.
func findReservation(eras []record.Era, l layout.Layout, r record.Reservation) *record.Reservation {
	for _, era := range eras {
		workers, ok := l.Convert(r.Workers, era.Layout)
		for i, own := range era.Reservations {
			if ok && own.For == r.For && own.Above == r.Above && own.Workers.Covers(workers) {
				return &era.Reservations[i]
			}
		}
	}
	return nil
}

// laterOrNever returns the later of two times, where zero stands for never.
func laterOrNever(a, b layout.Millis) layout.Millis {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}
