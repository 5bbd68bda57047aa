package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// RequireWitness makes both of the target's stores members. From its
// announcement on, a process that lacks one of them is refused.
func (t Target) RequireWitness(ctx context.Context) error {
	if len(replica.Sides(t.Store)) != 2 {
		return fmt.Errorf("%w: there is no witness to require; %v", errs.ErrWitness, remedy.NameBothStores)
	}
	return t.run(ctx, func(s session) error {
		if err := s.CheckFitness(ctx); err != nil {
			return err
		}
		if err := s.Finish(ctx); err != nil || s.View().Paired() {
			return err
		}
		if err := s.CheckRecords(ctx); err != nil {
			return err
		}
		workers, err := s.workers(ctx)
		if err != nil {
			return err
		}
		if err := s.refuseHolders(workers, lacksWitness); err != nil {
			return err
		}
		id, err := s.Enlist(ctx)
		if errors.Is(err, replica.ErrOvertaken) {
			return errStartOver
		}
		if err != nil {
			return err
		}

		began := s.View().Membership
		return s.Drive(ctx, replica.Change{Announce: func(before record.Settings) (record.Settings, error) {
			switch {
			case before.HasMember(id):
				return before, replica.ErrDone
			case before.Membership != began:
				return before, errMembersChanged
			}
			return membership.Add(before, id), nil
		}})
	})
}

func lacksWitness(_ replica.Worker, holder record.Worker) error {
	if holder.Traits.Witness {
		return nil
	}
	return errors.New("it has no witness, and would stop; restart it with one first")
}

// errMembersChanged keeps a command that was held up from undoing what another operator has done since.
var errMembersChanged = fmt.Errorf("%w: meanwhile another command has changed the namespace's stores; "+
	"look at them, and run this again if it is still wanted", errs.ErrWitness)

// Drop says how to drop a store.
type Drop struct {
	// Force gives the store up for dead, without reading it.
	Force bool
	// DryRun only makes the checks.
	DryRun bool
}

// DropWitness removes the second of the target's two stores, once the first has
// all that it holds. With Force, the target may have the first store alone.
func (t Target) DropWitness(ctx context.Context, d Drop) error {
	switch {
	case d.Force:
		return t.dropDead(ctx, d.DryRun)
	case len(replica.Sides(t.Store)) != 2:
		return fmt.Errorf("%w: name the store to drop and the one to keep", errs.ErrWitness)
	case d.DryRun:
		return t.rehearse(ctx, session.checkDrop)
	}
	s := t.session()
	view, err := s.Sync(ctx)
	if err != nil {
		return err
	}
	if err := s.checkDrop(); err != nil {
		return err
	}
	// The announcement ends the witness's protection, and cannot be taken back.
	if err := s.CheckRecords(ctx); err != nil {
		return err
	}
	keep, drop := view.StoreIDs[0], view.StoreIDs[1]
	return s.Drive(ctx, replica.Change{Announce: func(before record.Settings) (record.Settings, error) {
		switch {
		case !before.Paired() && before.HasMember(keep):
			return before, replica.ErrDone
		case before.Membership != view.Membership:
			return before, errMembersChanged
		}
		return membership.Drop(before, drop), nil
	}})
}

func (s session) checkDrop() error {
	view := s.View()
	keep, drop := view.StoreIDs[0], view.StoreIDs[1]
	wasDropped := slices.ContainsFunc(view.Former, func(f record.FormerMember) bool { return f.ID == drop })
	switch {
	case view.Pending.Kind == record.DropStore && view.Pending.Store == keep:
		return fmt.Errorf("%w: it is the other store that is being dropped; finish that, and then %v",
			errs.ErrWitness, remedy.RequireWitness)
	case view.Paired():
		return nil
	case view.HasMember(drop):
		return fmt.Errorf("%w: the store to drop is the only one that namespace %q has; to move to the other, first %v",
			errs.ErrWitness, s.Namespace, remedy.RequireWitness)
	case !wasDropped:
		return fmt.Errorf("%w: the store to drop has never been a member of namespace %q", errs.ErrWitness, s.Namespace)
	}
	return nil
}

// deadAfter is how long a store has to show that it is alive.
const deadAfter = 5 * time.Second

// dropDead keeps the target's first store. That may lack what the other had, so this is a break.
func (t Target) dropDead(ctx context.Context, dryRun bool) error {
	sides := replica.Sides(t.Store)
	if len(sides) == 2 {
		if err := t.refuseAlive(ctx, sides[1]); err != nil {
			return err
		}
	}
	t.Store = sides[0]
	s := t.session()
	if err := s.Abandon(ctx, dryRun); err != nil || dryRun {
		return err
	}
	return s.Finish(ctx)
}

func (t Target) refuseAlive(ctx context.Context, st store.Store) error {
	bounded, cancel := t.Host.WithTimeout(ctx, cmp.Or(t.Timeout, deadAfter))
	defer cancel()
	if _, err := st.Get(bounded, store.GetRequest{Key: record.NamespaceKey(t.Namespace)}); err != nil {
		return ctx.Err()
	}
	return fmt.Errorf("%w: the store to drop answers, so drop it without force, which loses nothing; "+
		"if it has been emptied, first %v",
		errs.ErrWitness, remedy.Recover)
}
