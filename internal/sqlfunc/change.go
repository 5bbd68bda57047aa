package sqlfunc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/record"
)

const (
	// A live change stops the functions after baseNotice, and installNotice more for each database.
	baseNotice    = 30 * time.Second
	installNotice = 5 * time.Second
	// resumeTimeout bounds the installs that follow a stop. They go on even if the caller gives up.
	resumeTimeout = time.Minute
)

// member is a database that takes part in a change.
type member struct {
	Database
	status Status
}

// Change changes a namespace's layout or floor together with its databases. It
// checks everything first, and leaves no function with a stop time, even if the
// change fails. It does not wait for a live change's cut-over.
func Change(ctx context.Context, target admin.Target, change admin.Change, databases []Database) error {
	view, _, err := target.Inspect(ctx)
	if err != nil {
		return err
	}
	var members []member
	for i, db := range databases {
		m, err := join(ctx, view.Settings, db)
		if err != nil {
			return fmt.Errorf("database %d of %d: %w", i+1, len(databases), err)
		}
		members = append(members, m)
		change.Databases = append(change.Databases, m.status.Name)
	}
	rehearsal := change
	rehearsal.DryRun = true
	if _, err := target.Change(ctx, rehearsal); err != nil {
		return err
	}
	// An install that would fail after the stop fails now, when it does no harm.
	if err := installAll(ctx, target, members); err != nil {
		return fmt.Errorf("the namespace is unchanged: %w", err)
	}
	if last := view.Last(); cmp.Or(change.Layout, last.Layout) == last.Layout && change.Floor <= last.Floor {
		return nil // An earlier run made the change, and left only the installs.
	}

	changeErr := stopAndChange(ctx, target, change, members)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), resumeTimeout)
	defer cancel()
	if err := installAll(ctx, target, members); err != nil {
		return errors.Join(changeErr, fmt.Errorf("run `firn sql install` on each of these at once, "+
			"or its inserts may fail: %w", err))
	}
	return changeErr
}

// join refuses a database that could not follow a change.
func join(ctx context.Context, set record.Settings, db Database) (member, error) {
	s, err := db.Status(ctx)
	_, reserved := reservation(set.Last(), s.Name)
	switch {
	case err != nil:
	case s.Kind != Issuer && s.Kind != Reader:
		err = fmt.Errorf("%q is a copy or a sandbox, or this release has not been installed in it; "+
			"leave it out, or run `firn sql install` on it first", s.Database)
	case s.Namespace != set.Identity:
		err = fmt.Errorf("%q has the functions of another namespace; check --store and --namespace", s.Database)
	case s.Kind == Issuer && !reserved:
		err = fmt.Errorf("the namespace no longer has the reservation of %q; run `firn sql install` on it first",
			s.Database)
	}
	return member{db, s}, err
}

func stopAndChange(ctx context.Context, target admin.Target, change admin.Change, members []member) error {
	notice := baseNotice + time.Duration(len(members))*installNotice
	// A store or a database that hangs must leave time to take the stops away.
	ctx, cancel := context.WithTimeout(ctx, notice/2)
	defer cancel()
	if !change.Live {
		notice = 0
	}
	for _, m := range members {
		if m.status.Kind != Issuer {
			continue
		}
		if _, err := Stop(ctx, target, m.DB, notice); err != nil {
			return fmt.Errorf("%q: %w", m.status.Database, err)
		}
	}
	_, err := target.Change(ctx, change)
	return err
}

// installAll gives each database the namespace's present layouts, and takes its stop time away.
func installAll(ctx context.Context, target admin.Target, members []member) error {
	failures := make([]error, len(members))
	// One database that hangs must not hold the others up, but all of them write one record.
	var group errgroup.Group
	group.SetLimit(3)
	for i, m := range members {
		group.Go(func() error {
			if _, err := Install(ctx, target, m.Database, Options{}); err != nil {
				failures[i] = fmt.Errorf("%q: %w", m.status.Database, err)
			}
			return nil
		})
	}
	return errors.Join(append(failures, group.Wait())...)
}
