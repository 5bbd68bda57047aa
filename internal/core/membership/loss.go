package membership

import (
	"math"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

// AssumedTTL stands in where no holder has recorded its own.
const AssumedTTL = 30 * time.Second

// JustNow is the Since of a loss that no earlier edit can have dealt with.
const JustNow = math.MaxInt64

// Loss is evidence that stores may lack writes which they acknowledged.
type Loss struct {
	// Stores are the IDs of those stores.
	Stores []string
	// Certain says that something which was granted is in no member.
	Certain bool
	// Since is the revision under which the lost write was made. Every holder
	// finds the same restore, and only the first need report it.
	Since int64
	Cause string
}

// Lose takes a loss into the settings. It changes nothing if they have dealt with it already.
//
//	[a b], b lost writes             →  [a b?] refilling
//	[a b?], a lost writes            →  [a? b?] refilling, and a break
//	[a b] dropping b, a lost writes  →  [a? b] dropping b, and a break
//	[a], a lost writes               →  [a], and a break
func Lose(s record.Settings, loss Loss, now layout.Millis) record.Settings {
	newlyCertain := loss.Certain && s.Break.Loss.Revision <= loss.Since
	if !s.Paired() {
		newlyLost := slices.Contains(loss.Stores, s.Members[0].ID) && s.Break.Revision <= loss.Since
		if newlyLost || newlyCertain {
			return Break(s, loss.Cause, loss.Certain, now)
		}
		return s
	}

	s = s.Clone()
	newlyLost := false
	for i, m := range s.Members {
		announced := m.Behind && s.Pending.Revision > loss.Since
		if slices.Contains(loss.Stores, m.ID) && !announced {
			s.Members[i].Behind, newlyLost = true, true
		}
	}
	if newlyLost {
		// A sweep that is under way may have passed the lost records, so it must start again.
		s = Refill(s)
	}
	if newlyCertain || newlyLost && !hasWholeMember(s) {
		s = Break(s, loss.Cause, loss.Certain, now)
	}
	return s
}

// hasWholeMember reports whether the promise can rest on some member.
func hasWholeMember(s record.Settings) bool {
	return slices.ContainsFunc(s.Members, func(m record.Member) bool {
		leaving := s.Pending.Kind == record.DropStore && s.Pending.Store == m.ID
		return !m.Behind && !leaving
	})
}

// Break records that writes may be lost, and that no member makes up for them.
func Break(s record.Settings, cause string, certain bool, now layout.Millis) record.Settings {
	wait := breakWait(s)
	at := max(min(now, layout.MaxMillis.Add(-wait)), s.Break.At+1)
	loss := s.Break.Loss
	loss.Recovered = loss.At != 0 && (loss.Recovered || s.Break.Recovered)
	s.Break = record.Break{
		At:       at,
		Until:    min(max(at.Add(wait), s.Break.Until), layout.MaxMillis),
		Revision: nextRevision(s),
		Cause:    cause,
		Loss:     loss,
	}
	if certain {
		s.Break = s.Break.AsCertain()
	}
	return s
}

// breakWait is how far beyond the present a lost window can reach.
func breakWait(s record.Settings) time.Duration {
	ttl := s.LongestTTL
	if ttl == 0 {
		ttl = AssumedTTL
	}
	// A tick that has begun counts whole.
	return ttl + s.Last().Layout.TickLength()
}

// Abandon keeps one store, and gives every other up for dead without reading
// it. The survivor may lack what only the other member had, so that is a break.
//
//	[a b]  →  [a], and a break
//	[a]    →  [a]
func Abandon(s record.Settings, survivor string, now layout.Millis) record.Settings {
	s = s.Clone()
	for i := range s.Former {
		s.Former[i].Dead = true
	}
	if !s.Paired() {
		return s
	}
	for _, m := range s.Members {
		if m.ID != survivor {
			s = remove(s, record.FormerMember{ID: m.ID, Dead: true})
		}
	}
	s.Members[0].Behind = false
	if s.Pending.LevelsStores() {
		// The sweep may also have been the one that rewrites records of an earlier format.
		s = Announce(s, record.Change{Kind: record.Refill})
	}
	return Break(s, "the other of its two stores was dropped by force", false, now)
}
