// Package replica reads and writes a namespace in its one or two stores.
// Generators, counters and commands all go through a [Set].
//
// Every grant, whether a worker's window or a counter's block, takes three steps:
//
//  1. [Set.Get] reads the record in each member. The grant starts above the highest ceiling.
//  2. [Set.Swap] wins it by compare-and-swap in each member, in a fixed order.
//  3. [Set.Sync] reads the settings again from every store that the process was
//     given. The grant is used only if their version is the one from before step 1.
//
// Every change takes three steps too, in [Set.Drive]: announce, sweep and commit.
// A grant that races the announcement is either seen by the sweep or stopped by its step 3.
package replica

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Options configure a Set. Host, Name and Logger are required.
type Options struct {
	Host   host.Host
	Name   string
	Logger *slog.Logger
	Alert  func(alert.Event)
	// News hears of each break.
	News *News
	// Timeout bounds one request, so that a silent store leaves time for the other.
	Timeout func() time.Duration
	// Life, if set, lets a refill or an upgrade be finished in the background, until Life ends.
	Life context.Context
	// UpgradeRegardless upgrades the format even while workers are held.
	UpgradeRegardless bool
}

// Set is one party's way to a namespace. Read, Sync, Edit and their like belong
// to one goroutine at a time. Between them, Get, Roll and Swap may run at once.
type Set struct {
	opt Options
	// given has the store, then any witness. An index into it is a side.
	given []*givenStore
	// pair is nil for one store.
	pair *Pair
	// members has the members among them, in the order of writing.
	members []*givenStore
	view    View
	// remembered are the latest settings seen, by which a store that goes back is noticed.
	remembered record.Settings

	// ttl is the longest that this party has held a worker for.
	ttl time.Duration
	// losses have been found by the caller, and are not in the settings yet.
	losses []membership.Loss
	// breakSeenAt is when the view's break was first read.
	breakSeenAt host.Mono
	// takeOverAt is when to finish the pending change, if its changer has not by then.
	takeOverAt host.Mono
	// sweeping says that a background job is under way.
	sweeping atomic.Bool
}

// givenStore is one of the stores that a process was given.
type givenStore struct {
	store.Store
	side int
	// id is the one under which it was last a member.
	id string
	// reply and record are the namespace's record as last read or written.
	reply  store.GetResult
	record record.Namespace
	// askAgainAt spares a store that was given up for dead from holding up every grant.
	askAgainAt host.Mono
}

func (g *givenStore) place() string { return [2]string{"the store", "the witness"}[g.side] }

// View is a namespace as of one read.
type View struct {
	record.Settings
	// StoreIDs are the IDs in the records of the store and the witness, or "" where there is no record.
	StoreIDs [2]string
	// Lineages are those of the store and the witness.
	Lineages [2]string
	// Refusal is why the stores that were given could not be written to. Only Read sets it.
	Refusal error
}

// New returns the set of st, which may be a [Pair]. It does no I/O.
func New(st store.Store, opt Options) *Set {
	s := &Set{opt: opt}
	s.pair, _ = st.(*Pair)
	for side, one := range Sides(st) {
		s.given = append(s.given, &givenStore{Store: one, side: side})
	}
	s.members = s.given
	if opt.Alert == nil {
		s.opt.Alert = func(e alert.Event) { opt.Logger.Warn(e.Message, "event", string(e.Kind)) }
	}
	return s
}

// View returns the result of the last successful read, or the zero View.
func (s *Set) View() View { return s.view }

// GivenTwo reports whether the process was given a witness, be that a member or not.
func (s *Set) GivenTwo() bool { return len(s.given) == 2 }

// NoteTTL has the next Sync record ttl if it is the longest.
func (s *Set) NoteTTL(ttl time.Duration) { s.ttl = max(s.ttl, ttl.Truncate(time.Millisecond)) }

// ReportLoss has the next Sync take a loss into the settings.
func (s *Set) ReportLoss(loss membership.Loss) {
	// The list stays short, however long Sync fails.
	const most = 8
	s.losses = append(s.losses[max(0, len(s.losses)+1-most):], loss)
}

// Quarantine returns how long new windows must still wait after a break. By
// then every holder whose record was lost has written it back or is fenced.
func (s *Set) Quarantine() time.Duration {
	b := s.view.Break
	if b.At == 0 {
		return 0
	}
	byWall := (b.Until + 1).Sub(layout.At(s.opt.Host.Wall()))
	// The monotonic clock ends the wait even if the break's writer had a wrong time.
	byMono := b.Until.Sub(b.At) - s.opt.Host.Mono().Sub(s.breakSeenAt)
	return max(0, min(byWall, byMono))
}

// Now returns the time on the clock of a store that had one at the last read, or else on this process's.
func (s *Set) Now() layout.Millis {
	for _, g := range s.given {
		if !g.reply.Now.IsZero() {
			return layout.At(g.reply.Now)
		}
	}
	return layout.At(s.opt.Host.Wall())
}
