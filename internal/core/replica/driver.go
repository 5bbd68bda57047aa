package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
)

// Transition makes the next settings, or says why it cannot.
type Transition = func(record.Settings) (record.Settings, error)

// Change is a change of the namespace, for [Set.Drive]. Its functions may run more than once.
type Change struct {
	// Announce makes the change the pending one. If it returns ErrDone, the change has been made already.
	Announce Transition
	// Sweep goes through the records under the announcement, and returns the
	// edit that commits the change. Nil is the sweep that levels the members.
	Sweep func(ctx context.Context, announced View) (commit Transition, err error)
}

var (
	// ErrDone is how [Change].Announce says that nothing is left to do.
	ErrDone = errors.New("the change has been made")
	// ErrOvertaken says that the settings were edited between an announcement and its commit.
	ErrOvertaken = errors.New("another change, or a generator, keeps writing to the namespace; run this again")

	errStoresFirst = errors.New("a change of the stores is pending")
)

// Drive announces a change, sweeps, and commits it. It first finishes any
// change of the stores that it finds pending. It is safe to interrupt and to repeat.
func (s *Set) Drive(ctx context.Context, c Change) error {
	const attempts = 12
	pause := host.Backoff{First: 8 * time.Millisecond, Limit: time.Second}
	for range attempts {
		err := s.driveOnce(ctx, c)
		if errors.Is(err, errStoresFirst) {
			err = s.sweepAndCommit(ctx, s.levelAndCommit)
			if err == nil {
				continue
			}
		}
		if !errors.Is(err, ErrOvertaken) {
			return err
		}
		if err := pause.Wait(ctx, s.opt.Host); err != nil {
			return errors.Join(ErrOvertaken, err)
		}
	}
	return ErrOvertaken
}

func (s *Set) driveOnce(ctx context.Context, c Change) error {
	var announced record.Change
	done, sent := false, false
	view, err := s.Edit(ctx, func(before record.Settings) (record.Settings, error) {
		sent = false
		if before.Pending.LevelsStores() {
			return before, errStoresFirst
		}
		after, err := c.Announce(before.Clone())
		announced, done = after.Pending, errors.Is(err, ErrDone)
		sent = err == nil
		if done {
			return before, nil
		}
		return after, err
	})
	switch {
	case err != nil && sent:
		return unfinished(err)
	case err != nil || done:
		return err
	case view.Pending != announced:
		return ErrOvertaken
	case c.Sweep == nil:
		return s.sweepAndCommit(ctx, s.levelAndCommit)
	}
	return s.sweepAndCommit(ctx, c.Sweep)
}

// sweepAndCommit does the second and third step of the change that is pending in the view.
func (s *Set) sweepAndCommit(ctx context.Context, sweep func(context.Context, View) (Transition, error)) error {
	announced := s.view
	commit, err := sweep(ctx, announced)
	if err != nil {
		return s.withdraw(ctx, announced.Pending, err)
	}
	_, err = s.Edit(ctx, func(before record.Settings) (record.Settings, error) {
		// The sweep saw every grant made before this version. It knows nothing of a later loss or change.
		if before.Version() != announced.Version() && !onlyCommits(before, announced.Settings) {
			return before, ErrOvertaken
		}
		return commit(before)
	})
	if err != nil && !errors.Is(err, ErrOvertaken) {
		return s.withdraw(ctx, announced.Pending, err)
	}
	return err
}

func (s *Set) levelAndCommit(ctx context.Context, _ View) (Transition, error) {
	commit := func(before record.Settings) (record.Settings, error) { return membership.Commit(before), nil }
	return commit, s.Level(ctx)
}

// onlyCommits reports whether all that has happened since an announcement is that
// another process has finished that change of the stores. Any that starts may do so.
func onlyCommits(now, announced record.Settings) bool {
	next := now.Revision == announced.Revision+1 && membership.Includes(now, announced.Version())
	finished := announced.Pending.LevelsStores() && now.Pending.Kind == record.NoChange
	return next && finished && now.Break == announced.Break
}

// withdraw takes back the announcement of a change that has failed, and returns
// the failure. A change of the stores cannot be taken back, since grants have followed it.
func (s *Set) withdraw(ctx context.Context, pending record.Change, failure error) error {
	if !pending.LevelsStores() && s.Withdraw(ctx, pending) == nil {
		return failure
	}
	return unfinished(failure)
}

func unfinished(failure error) error {
	return fmt.Errorf("the change may be unfinished until it is run again: %w", failure)
}

// Withdraw ends a change without making it, if it is still the pending one.
func (s *Set) Withdraw(ctx context.Context, pending record.Change) error {
	_, err := s.Edit(ctx, func(settings record.Settings) (record.Settings, error) {
		if settings.Pending == pending {
			settings.Pending = record.Change{}
		}
		return settings, nil
	})
	return err
}

// Finish completes any change of the stores that is pending.
func (s *Set) Finish(ctx context.Context) error {
	nothingNew := func(before record.Settings) (record.Settings, error) { return before, ErrDone }
	return s.Drive(ctx, Change{Announce: nothingNew})
}

const (
	// takeOverAfter is about how long a running process leaves a change of the stores to its changer.
	takeOverAfter = 2 * time.Minute
	// backgroundTimeout bounds one request of a background job.
	backgroundTimeout = 20 * time.Second
	// firstSweepWait lets a brief process finish a change, which would otherwise end with it.
	firstSweepWait = time.Second
)

// tendPending finishes in the background a change of the stores that this process
// has announced, that it finds when it starts, or whose changer seems to have died.
func (s *Set) tendPending(ctx context.Context, first, own bool) {
	h := s.opt.Host
	due := first || own || h.Mono() >= s.takeOverAt
	if s.opt.Life == nil || !s.view.Pending.LevelsStores() || !due {
		return
	}
	s.takeOverAt = h.Mono().Add(takeOverAfter)
	sweeping := s.opt.News.sweeping(s.view.Identity, &s.sweeping)
	if !sweeping.CompareAndSwap(false, true) {
		return // That job starts again when its commit fails.
	}
	job := s.fork()
	done := host.NewSignal()
	h.Go(func() {
		defer done.Notify()
		defer sweeping.Store(false)
		job.finishPatiently(s.opt.Life)
	})
	if first {
		_, _ = h.Wait(ctx, done, firstSweepWait)
	}
}

// finishPatiently is Finish through a short outage.
func (s *Set) finishPatiently(life context.Context) {
	const attempts = 8
	pause := host.Backoff{First: 50 * time.Millisecond, Limit: 10 * time.Second}
	var err error
	for range attempts {
		err = s.Finish(life)
		if err == nil || pause.Wait(life, s.opt.Host) != nil {
			return
		}
	}
	s.opt.Logger.Warn(fmt.Sprintf("could not finish a change of the stores; %v", remedy.Recover), "error", err)
}

// fork returns a set for another goroutine, which knows the stores as s does.
func (s *Set) fork() *Set {
	other := &Set{opt: s.opt, pair: s.pair, view: s.view, remembered: s.remembered}
	other.opt.Life = nil
	other.opt.Timeout = func() time.Duration { return backgroundTimeout }
	for _, g := range s.given {
		other.given = append(other.given, new(*g))
	}
	other.members = other.given
	return other
}
