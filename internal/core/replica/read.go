package replica

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/store"
)

// ErrMendable marks trouble with the stores that another process or an
// operator can mend. Until then it is an outage.
var ErrMendable = errs.KindOf(errs.ErrWitness, errs.ErrWitness.Error())

// Read returns the settings that hold, with any loss that the next writer will
// record. It writes nothing, and makes do with the members that it was given.
// The view says if a writer would be refused.
func (s *Set) Read(ctx context.Context) (View, error) {
	var out membership.Outcome
	err := s.retry(ctx, func() (err error) {
		out, err = s.resolve(ctx)
		return err
	})
	if err != nil {
		return s.view, err
	}
	refusal := s.explain(out)
	if out.Settings.Identity == "" {
		return s.view, refusal
	}
	s.useMembers(out)
	settings := out.Settings
	for _, loss := range out.Losses {
		settings = membership.Lose(settings, loss, s.Now())
	}
	s.view = s.newView(settings)
	s.view.Refusal = refusal
	return s.view, nil
}

// resolve reads the namespace in every store, and decides what holds.
func (s *Set) resolve(ctx context.Context) (membership.Outcome, error) {
	changed, err := s.askAll(ctx)
	if err != nil {
		return membership.Outcome{}, err
	}
	out := membership.Resolve(s.copies(), s.remembered, s.Now())
	alarming := out.Problem != membership.NoProblem || len(out.Losses) > 0
	if !alarming || !s.GivenTwo() || !changed {
		return out, nil
	}
	// One store may have been read before an edit and the other after it, which
	// looks like a loss. If neither has changed since, the two show one instant.
	changed, err = s.askAll(ctx)
	if err == nil && changed {
		err = fmt.Errorf("the namespace changed while it was read: %w", store.ErrConflict)
	}
	return out, err
}

// askAll reads the namespace's record in every store at once, and reports whether any has changed.
func (s *Set) askAll(ctx context.Context) (changed bool, err error) {
	failures := make([]error, len(s.given))
	changes := make([]bool, len(s.given))
	dead := [2]bool{s.isDead(0), s.isDead(1)}
	host.Each(s.opt.Host, len(s.given), func(side int) {
		g := s.given[side]
		before := g.reply
		if dead[side] {
			failures[side] = s.askDead(ctx, g, s.readRecord)
		} else {
			failures[side] = s.readRecord(ctx, g)
		}
		changes[side] = g.reply.Entry.Version != before.Entry.Version || g.reply.Lineage != before.Lineage
	})
	for side, failure := range failures {
		if failure == nil || errors.Is(failure, errs.ErrBadRecord) || !s.GivenTwo() || failures[1-side] != nil {
			continue
		}
		other := s.given[1-side].record
		if s.isDead(side) {
			failures[side] = nil
			s.given[side].record, s.given[side].reply = record.Namespace{}, store.GetResult{}
		} else if !other.Paired() && len(other.Former) > 0 {
			failures[side] = fmt.Errorf("%w; if that store has been dropped, start without it", failure)
		}
	}
	return slices.Contains(changes, true), cmp.Or(failures...)
}

// isDead reports whether the other store's record says that one has been given up for dead.
func (s *Set) isDead(side int) bool {
	if !s.GivenTwo() {
		return false
	}
	other := s.given[1-side].record
	seen := s.pair.sighting(namespaceID{s.opt.Name, other.Identity})
	if other.Membership < seen.membership {
		return false // The other store was restored, and this one may have become a member again since.
	}
	id := cmp.Or(s.given[side].id, seen.ids[side])
	// Once the other store is no longer the only member, this one may be a member again under a new ID.
	alone := !other.Paired() && other.HasMember(other.Store)
	return alone && slices.Contains(other.Former, record.FormerMember{ID: id, Dead: true})
}

// A store that was given up for dead is still asked, since it may become a
// member again. But it gets little time, and after a failure a rest.
const (
	deadStoreTimeout = 250 * time.Millisecond
	deadStoreRest    = 20
)

var errResting = errors.New("it was given up for dead")

func (s *Set) askDead(ctx context.Context, g *givenStore, request func(context.Context, *givenStore) error) error {
	h := s.opt.Host
	if h.Mono() < g.askAgainAt {
		return describe("reading", record.NamespaceKey(s.opt.Name), g, errResting)
	}
	limit := deadStoreTimeout
	if s.opt.Timeout != nil {
		limit = min(limit, s.opt.Timeout()/4)
	}
	ctx, cancel := h.WithTimeout(ctx, limit)
	defer cancel()
	err := request(ctx, g)
	if err != nil {
		g.askAgainAt = h.Mono().Add(deadStoreRest * limit)
	}
	return err
}

func (s *Set) readRecord(ctx context.Context, g *givenStore) error {
	key := record.NamespaceKey(s.opt.Name)
	reply, err := s.get(ctx, g, key)
	if err != nil {
		return err
	}
	found := g.record
	switch {
	case reply.Entry.Version == "":
		found = record.Namespace{}
	case !bytes.Equal(reply.Entry.Value, g.reply.Entry.Value):
		found, err = record.DecodeNamespace(key, reply.Entry.Value)
		if err != nil {
			return err
		}
		s.pair.note(g.side, s.opt.Name, found)
	}
	g.reply, g.record = reply, found
	return nil
}

func (s *Set) copies() []membership.Copy {
	copies := make([]membership.Copy, len(s.given))
	for side, g := range s.given {
		restored := !store.SameLineage(g.record.Lineage, g.reply.Lineage)
		copies[side] = membership.Copy{Namespace: g.record, Restored: restored, KnownAs: g.id, Place: g.place()}
	}
	return copies
}

// useMembers directs reads and writes of records to the members that were found.
// A reader that has none of them reads the stores that it has.
func (s *Set) useMembers(out membership.Outcome) {
	s.members = nil
	for position, side := range out.Sides {
		if side == membership.Missing {
			continue
		}
		id := out.Settings.Members[position].ID
		for _, g := range s.given {
			if g.id == id {
				g.id = "" // Only one store can be that member.
			}
		}
		s.given[side].id = id
		s.members = append(s.members, s.given[side])
	}
	if len(s.members) == 0 {
		s.members = s.given
	}
}

func (s *Set) newView(settings record.Settings) View {
	v := View{Settings: settings}
	for side, g := range s.given {
		v.StoreIDs[side], v.Lineages[side] = g.record.Store, g.reply.Lineage
	}
	return v
}

// explain returns the error for an outcome's problem, or nil.
func (s *Set) explain(out membership.Outcome) error {
	name := s.opt.Name
	switch out.Problem {
	case membership.NoNamespace:
		return fmt.Errorf("%w: %q has not been created in this store", errs.ErrNoNamespace, name)
	case membership.Vanished:
		// Another namespace is another ID space, and joining it is for an operator to decide.
		return fmt.Errorf("%w: the record of namespace %q is missing or has been replaced by another; "+
			"restore the store, or stop every process that uses the namespace and %v "+
			"with a floor above every ID in use",
			errs.ErrSetBack, name, remedy.CreateNamespace)
	case membership.TwoNamespaces:
		return fmt.Errorf("%w: the store and the witness each have a namespace %q of their own, "+
			"which are two ID spaces; "+
			"a new witness must not have the namespace yet", errs.ErrWitness, name)
	case membership.OneStoreTwice:
		return fmt.Errorf("%w: the witness is the store itself, or a copy of it; "+
			"name a store in another failure domain that does not have namespace %q yet", errs.ErrWitness, name)
	case membership.LacksMember:
		return s.explainLack(out)
	case membership.Diverged:
		return fmt.Errorf("%w: namespace %q was changed in one of its stores alone, so the two disagree; "+
			"to merge them, %v",
			ErrMendable, name, remedy.Recover)
	}
	return nil
}

func (s *Set) explainLack(out membership.Outcome) error {
	name := s.opt.Name
	hasMember := slices.ContainsFunc(out.Sides, func(side int) bool { return side != membership.Missing })
	switch {
	case !hasMember:
		return fmt.Errorf("%w: namespace %q has left this store; name the store that it moved to",
			errs.ErrWitness, name)
	case !s.GivenTwo():
		return fmt.Errorf("%w: namespace %q requires its witness; %v", errs.ErrWitness, name, remedy.NameBothStores)
	}
	stranger := s.stranger(out)
	if stranger.record.Identity != "" {
		return fmt.Errorf("%w: %s is not one of the two stores of namespace %q; name the right one. "+
			"Only if that very store was restored to before it joined, %v",
			errs.ErrWitness, stranger.place(), name, remedy.Recover)
	}
	return fmt.Errorf("%w: %s is empty, but namespace %q has two stores. Check its address: it must be the store that "+
		"every other process has. Only if that very store was emptied, wait for a running process to refill it, or %v",
		ErrMendable, stranger.place(), name, remedy.Recover)
}

// stranger returns the one of two given stores that is no member, where the other is.
func (s *Set) stranger(out membership.Outcome) *givenStore {
	if slices.Contains(out.Sides, 0) {
		return s.given[1]
	}
	return s.given[0]
}

// Ends reports whether an error of Sync means that windows already won must no
// longer be used. Any other is an outage.
func (s *Set) Ends(err error) bool {
	if errors.Is(err, errs.ErrSetBack) {
		return true
	}
	refused := errors.Is(err, errs.ErrWitness) && !errors.Is(err, ErrMendable)
	return !s.GivenTwo() && (refused || errors.Is(err, errs.ErrBadRecord))
}
