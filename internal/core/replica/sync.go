package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/store"
)

// Sync is Read for a party that writes. It returns settings that every member
// has, and refuses a process that lacks a member. On the way it finishes an edit
// that reached only one member, and records any loss that it or its caller has found.
func (s *Set) Sync(ctx context.Context) (View, error) {
	err := s.retry(ctx, func() error { return s.sync(ctx) })
	return s.view, err
}

// retry repeats an attempt that lost a race, a bounded number of times.
func (s *Set) retry(ctx context.Context, attempt func() error) error {
	const attempts = 16
	pause := host.Backoff{Limit: 32 * time.Millisecond}
	for n := 1; ; n++ {
		err := attempt()
		if !errors.Is(err, store.ErrConflict) || n == attempts {
			return err
		}
		if n > 2 && pause.Wait(ctx, s.opt.Host) != nil {
			return err
		}
	}
}

func (s *Set) sync(ctx context.Context) (err error) {
	// Records are always written to the members of the view.
	members := s.members
	defer func() {
		if err != nil {
			s.members = members
		}
	}()

	out, err := s.resolve(ctx)
	if err != nil {
		return err
	}
	switch out.Problem {
	case membership.NoProblem:
	case membership.NoNamespace:
		return s.adoptLegacyCounters(ctx, out)
	case membership.LacksMember:
		// The store that shows the later members may yet be restored. This process must not then go on.
		s.remembered = out.Settings
		return s.explain(out)
	default:
		return s.explain(out)
	}
	s.useMembers(out)
	next := s.withFindings(out)
	if out.Settings.Legacy() {
		next, err = s.upgraded(ctx, next)
		if err != nil {
			return err
		}
	}

	edited := !next.Equal(out.Settings)
	if edited {
		if err := s.catchUpSecond(ctx, out); err != nil {
			return err
		}
		next, err = membership.Revise(out.Settings, next, host.Token(s.opt.Host))
		if err != nil {
			return err
		}
	}
	if edited || !out.Agreed || slices.ContainsFunc(s.members, hasOlderLineage) {
		if err := s.writeSettings(ctx, next); err != nil {
			return err
		}
	}
	s.alertLosses(out)
	s.losses = nil
	s.tellFormerMember(ctx, next)
	first := s.remembered.Identity == ""
	s.adopt(next, edited)
	s.tendPending(ctx, first, edited && next.Pending.Revision == next.Revision)
	return nil
}

// catchUpSecond gives the second member the first's settings before another edit is made, so that the
// first is never more than one edit ahead. Otherwise, while the second refused writes, each attempt would
// announce its loss again, until the history was too short to tell whether the first descends from it.
// That write hides any loss, so the record says if there was one.
func (s *Set) catchUpSecond(ctx context.Context, out membership.Outcome) error {
	first, second := s.members[0], s.members[len(s.members)-1]
	settings := out.Settings
	firstIsAhead := first.record.Equal(settings) && second.record.Version() != settings.Version()
	if settings.Legacy() || !firstIsAhead {
		return nil
	}
	lost := slices.ContainsFunc(out.Losses, func(l membership.Loss) bool { return l.Stores[0] == second.id })
	// The second holds only what the first has acknowledged, and a read is no acknowledgement.
	if err := s.putRecord(ctx, first, first.record); err != nil {
		return err
	}
	ns := record.Namespace{Settings: settings, Store: second.id, Lineage: second.reply.Lineage, SetBack: lost}
	return s.putRecord(ctx, second, ns)
}

// hasOlderLineage reports a record that lacks the store's latest name for the same history.
// An account that sees fewer names leaves the record alone, or two would rewrite it in turns.
func hasOlderLineage(g *givenStore) bool {
	recorded, found := g.record.Lineage, g.reply.Lineage
	return found != recorded && len(found) >= len(recorded) && store.SameLineage(recorded, found)
}

// tellFormerMember gives the settings to a store that has left and does not know it, as
// after a forced drop. If the survivor were restored, that store would otherwise pass for its witness.
func (s *Set) tellFormerMember(ctx context.Context, settings record.Settings) {
	tell := func(ctx context.Context, g *givenStore) error { return s.writeRecord(ctx, g, g.record.Store, settings) }
	for _, g := range s.given {
		if id := g.record.Store; g.record.HasMember(id) && !settings.HasMember(id) {
			_ = s.askDead(ctx, g, tell) // A later Sync tries again.
		}
	}
}

// withFindings returns the settings with all that this party has to add to them.
func (s *Set) withFindings(out membership.Outcome) record.Settings {
	next := out.Settings
	next.LongestTTL = max(next.LongestTTL, s.ttl)
	for _, loss := range slices.Concat(out.Losses, s.losses) {
		next = membership.Lose(next, loss, s.Now())
	}
	restoredToLegacy := len(out.Losses) > 0 && slices.ContainsFunc(s.members, func(g *givenStore) bool {
		return g.record.Identity != "" && g.record.Legacy()
	})
	if next.Legacy() || restoredToLegacy {
		// The sweep rewrites each record of an earlier format.
		next = membership.Refill(next)
	}
	return next
}

// Edit writes what change makes of the settings, as a new revision. It writes
// even if nothing changes, because a read never proves that a write will last.
func (s *Set) Edit(ctx context.Context, change func(record.Settings) (record.Settings, error)) (View, error) {
	var sent []record.Edit
	err := s.retry(ctx, func() error {
		if err := s.sync(ctx); err != nil {
			return err
		}
		before := s.view.Settings
		// Another process may have finished an earlier attempt, which reached only the first member.
		landed := slices.ContainsFunc(sent, func(e record.Edit) bool { return membership.Includes(before, e) })
		if landed {
			return s.writeSettings(ctx, before)
		}
		next, err := change(before.Clone())
		if err != nil {
			return err
		}
		if !next.Equal(before) {
			next, err = s.revise(before, next)
			if err != nil {
				return err
			}
			sent = append(sent, next.Version())
		}
		if err := s.writeSettings(ctx, next); err != nil {
			return err
		}
		s.adopt(next, true)
		return nil
	})
	return s.view, err
}

// revise is for an operator's edit, which may be refused for its size. What a process adds by itself always fits.
func (s *Set) revise(before, after record.Settings) (record.Settings, error) {
	if err := after.CheckSize(); err != nil && before.CheckSize() == nil {
		return before, err
	}
	return membership.Revise(before, after, host.Token(s.opt.Host))
}

// writeSettings writes to each member in order, over the record as it was last read.
// The first is written even if it has the settings, so that the second holds only what the first has acknowledged.
func (s *Set) writeSettings(ctx context.Context, settings record.Settings) error {
	var members []*givenStore
	for _, m := range settings.Members {
		side := slices.IndexFunc(s.given, func(g *givenStore) bool { return g.id == m.ID })
		if side < 0 {
			return fmt.Errorf("%w: namespace %q has a store that was not given", errs.ErrWitness, s.opt.Name)
		}
		members = append(members, s.given[side])
	}
	for _, g := range members {
		if err := s.writeRecord(ctx, g, g.id, settings); err != nil {
			return err
		}
	}
	s.tellFormerMember(ctx, settings)
	s.members = members
	return nil
}

func (s *Set) writeRecord(ctx context.Context, g *givenStore, id string, settings record.Settings) error {
	// This is the lineage that was read. If the store has been restored since, the next read notices.
	return s.putRecord(ctx, g, record.Namespace{Settings: settings, Store: id, Lineage: g.reply.Lineage})
}

func (s *Set) putRecord(ctx context.Context, g *givenStore, ns record.Namespace) error {
	value := ns.Encode()
	req := store.SwapRequest{Key: record.NamespaceKey(s.opt.Name), Version: g.reply.Entry.Version, Value: value}
	res, err := s.swap(ctx, g, req)
	if err != nil {
		return err
	}
	s.pair.note(g.side, s.opt.Name, ns)
	g.record, g.reply.Entry.Version, g.reply.Entry.Value = ns, res.Version, value
	return nil
}

// adopt makes a view of settings that every member has. own says that this party made their last edit.
func (s *Set) adopt(settings record.Settings, own bool) {
	before := s.view
	s.view, s.remembered = s.newView(settings), settings
	if settings.Version() == before.Version() && before.Identity != "" {
		return
	}
	s.takeOverAt = s.opt.Host.Mono().Add(host.Jitter(s.opt.Host, takeOverAfter, 2))
	if settings.Break.At != before.Break.At {
		s.breakSeenAt = s.opt.Host.Mono()
	}
	// A party that starts long after a break has no news to tell.
	isNews := before.Identity != "" || own && settings.Break.Revision == settings.Revision
	if settings.Break.At > before.Break.At && isNews {
		s.alertBreak()
	} else if before.Identity != "" && settings.Break.Loss.At > before.Break.Loss.At {
		// A break that was in doubt has become certain, so the blocks in hand may be another's too.
		s.opt.News.announce(settings.Identity, settings.Break)
	}
	if s.opt.Life != nil && s.GivenTwo() && !settings.Paired() && (before.Identity == "" || before.Paired()) {
		s.alertUnusedWitness()
	}
}

func (s *Set) alertLosses(out membership.Outcome) {
	for _, loss := range out.Losses {
		// A store that is known to be behind may have any record until it is refilled.
		known := slices.Contains(out.Settings.Members, record.Member{ID: loss.Stores[0], Behind: true})
		if known || !out.Settings.Paired() && !loss.Certain {
			continue
		}
		outlook := "it is being refilled from the other store"
		if loss.Certain {
			outlook = "the record has been written back"
		}
		err := fmt.Errorf("%w: in namespace %q, %s; %s", errs.ErrSetBack, s.opt.Name, loss.Cause, outlook)
		s.opt.Alert(alert.New(alert.StoreSetBack, alert.NoWorker, err))
	}
}

func (s *Set) alertBreak() {
	b := s.view.Break
	s.opt.News.announce(s.view.Identity, b)
	message := fmt.Sprintf("namespace %q may have lost writes: %s; new claims wait until %v",
		s.opt.Name, b.Cause, b.Until)
	if b.Open() {
		message += fmt.Sprintf(", and by default counters stop until you %v", remedy.SayWhatWasLost)
	}
	s.opt.Alert(alert.Event{Kind: alert.Break, Worker: alert.NoWorker, Message: message})
}

func (s *Set) alertUnusedWitness() {
	unused := s.given[1-s.members[0].side]
	s.opt.Alert(alert.Event{Kind: alert.WitnessUnused, Worker: alert.NoWorker, Message: fmt.Sprintf(
		"%s is not a member of namespace %q, so it protects nothing; "+
			"if it has been dropped, start without it, and if it is new, %v",
		unused.place(), s.opt.Name, remedy.RequireWitness)})
}
