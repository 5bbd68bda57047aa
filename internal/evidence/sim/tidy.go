package sim

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/record"
)

// tidy does what the docs ask of an operator after the faults: recover, and finish whatever was interrupted.
func (w *world) tidy() {
	w.killOperators()
	w.operate(func(p *process, t admin.Target) {
		if !w.oracle.created() {
			w.setUp(p, t)
		}
		if !w.oracle.created() {
			return
		}
		p.finishStores(t)
		t.Store = p.connect(w.given...)
		if !w.ready {
			w.setUp(p, t)
		}
		if w.oracle.settings.Pending.Kind == record.StoppedLayout {
			p.try("finishing a change", 2, t, func(ctx context.Context, t admin.Target) error {
				_, err := t.Change(ctx, admin.Change{})
				return err
			})
		}
		inTheWay := w.workers > 0 || w.oracle.settings.Pending.Kind == record.Reserve || w.lacksWorkers()
		if w.oracle.outsider != nil && inTheWay {
			p.try("unreserving", 120, t, w.unreserve)
		}
	})
}

// finishStores leaves the namespace with members that every process has.
func (p *process) finishStores(t admin.Target) {
	w := p.world
	for range 40 {
		if slices.Contains(w.silent[:], true) && w.oracle.settings.Paired() && w.survivor != noStore {
			t.Store = p.connect(w.survivor)
			p.try("dropping a store by force", 1, t, func(ctx context.Context, t admin.Target) error {
				return t.DropWitness(ctx, admin.Drop{Force: true})
			})
		}
		members := w.latestMembers()
		w.restartStragglers(members)
		t.Store = p.connect(members...)
		if p.try("tidying", 1, t, w.tidyStores) {
			w.restartStragglers(w.latestMembers())
			return
		}
	}
}

func (w *world) tidyStores(ctx context.Context, t admin.Target) error {
	if w.retired {
		if err := w.revive(ctx, t); err != nil && !w.lost {
			return err
		}
	}
	if !w.lost && !w.oracle.settings.Pending.LevelsStores() && len(w.latestMembers()) == len(w.oracle.settings.Members) {
		return nil
	}
	return w.recoverAndRevive(ctx, t)
}

func (w *world) recoverAndRevive(ctx context.Context, t admin.Target) error {
	recoverWith := func(r admin.Recovery) error {
		// A break that came before the first generator has assumed a TTL of its own.
		r.LongestTTL = w.ttl
		_, err := t.Recover(ctx, r)
		return err
	}
	err := recoverWith(admin.Recovery{NothingLost: w.story != Lossy})
	if err != nil && !errors.Is(err, context.DeadlineExceeded) && (w.story == Lossy || w.oracle.settings.Break.Loss.At != 0) {
		err = recoverWith(w.whatIsTrue())
	}
	if err == nil && w.retired {
		err = w.revive(ctx, t)
	}
	return err
}

// latestMembers returns the stores that the latest edit names, even if that is half written.
func (w *world) latestMembers() []int {
	latest := w.oracle.settings
	for _, s := range w.stores {
		if ns := s.namespace(); ns.Membership > latest.Membership {
			latest = ns.Settings
		}
	}
	return w.oracle.members(latest)
}

// restartStragglers restarts, with the members, each process that lacks one, or whose other store is dead or damaged.
func (w *world) restartStragglers(members []int) {
	if w.story == Calm {
		return
	}
	w.given = members
	for _, n := range w.nodes {
		p := n.process
		if p == nil {
			continue
		}
		useless := func(side int) bool {
			return !slices.Contains(members, side) && (w.silent[side] || w.oracle.lostAt[side] != 0)
		}
		if !containsAll(p.given, members) || slices.ContainsFunc(p.given, useless) {
			n.end(p)
		}
	}
}

// mergeStores does what a node's error asks for if its two stores disagree. An edit that raced
// the end of a drop can have reached only the dropped store, which tidy does not look at.
func (w *world) mergeStores() {
	for _, n := range w.nodes {
		disagree := n.lastErr != nil && strings.Contains(n.lastErr.Error(), "so the two disagree")
		if n.recovered() || !disagree || n.process == nil {
			continue
		}
		given := n.process.given
		w.operate(func(p *process, t admin.Target) {
			t.Store = p.connect(given...)
			p.try("merging", 2, t, w.recoverAndRevive)
		})
		return
	}
}
