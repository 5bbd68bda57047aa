package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// session is one attempt at an operation.
type session struct {
	Target
	*namespace.Guard
}

// errOvertaken has an operation start over.
var errOvertaken = errors.New("another change, or a generator, keeps writing to the namespace; run this again")

// attempts bounds how often an operation starts over.
const attempts = 8

// run reads the namespace and runs an operation, again if it is overtaken.
func (t Target) run(ctx context.Context, opt namespace.Options, operation func(session) error) (err error) {
	s := session{t, t.guard(opt)}
	for range attempts {
		view, readErr := s.Read(ctx)
		switch err = readErr; {
		case err != nil:
		case view.Paired() && !view.Witnessed && !opt.Solo:
			err = fmt.Errorf("%w: namespace %q has a witness, and a change needs both stores; name both, or drop one with `firn witness drop`", errs.ErrWitness, t.Namespace)
		default:
			err = operation(s)
		}
		if !errors.Is(err, errOvertaken) && !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return err
}

// settled refuses a namespace that is retired or in the middle of something else.
func (s session) settled() error {
	switch v := s.View(); {
	case v.Retired:
		return fmt.Errorf("namespace %q is %w; `firn namespace revive` brings it back", s.Namespace, errs.ErrRetired)
	case v.Dropping != "":
		return fmt.Errorf("a store of namespace %q is being dropped; if that was interrupted, run `firn witness drop` again", s.Namespace)
	}
	return nil
}

// refuseFarBreak keeps a break from pushing what begins at a time out by over a day, which could not be undone.
func (s session) refuseFarBreak(what string, at layout.Millis) error {
	b := s.View().Binding()
	if b.At == 0 || b.Until.Sub(at) <= maxAhead {
		return nil
	}
	remedy := "correct that with `firn recover --longest-ttl`"
	if b.At.Sub(at) > maxAhead {
		remedy = "a clock that was far ahead dated the break, so wait until then, or use a new namespace above this one's IDs"
	}
	return fmt.Errorf("after a break, windows may reach up to %v, so the %s would come over a day from now; %s", b.Until, what, remedy)
}

func (s session) workers(ctx context.Context) ([]namespace.Worker, error) {
	workers, err := s.Workers(ctx)
	if at := slices.IndexFunc(workers, func(w namespace.Worker) bool { return w.Err != nil }); at >= 0 {
		return nil, workers[at].Err
	}
	return workers, err
}

// objection says why a holder is in the way, if it is.
type objection func(w namespace.Worker, holder record.Worker) error

// refuseHolders names the first holder with a lease to which there is an objection.
func (s session) refuseHolders(workers []namespace.Worker, objects objection) error {
	var first error
	count := 0
	for _, w := range workers {
		for i, rec := range w.Records {
			if err := objects(w, rec); w.Copies[i].Held && err != nil {
				if count++; first == nil {
					first = fmt.Errorf("worker %d by node %q: %w", w.Number, rec.Node, err)
				}
				break
			}
		}
	}
	if first == nil {
		return nil
	}
	return fmt.Errorf("%w: %d in namespace %q, such as %w", errs.ErrWorkersHeld, count, s.Namespace, first)
}

// evict refuses as refuseHolders does, and otherwise takes the token from each
// such holder whose lease has ended, so that it cannot renew after a pause.
func (s session) evict(ctx context.Context, objects objection) ([]namespace.Worker, error) {
	workers, err := s.workers(ctx)
	if err == nil {
		err = s.refuseHolders(workers, objects)
	}
	if err != nil {
		return nil, err
	}
	for _, w := range workers {
		for i, rec := range w.Records {
			if rec.Holder == "" || rec.Frozen || objects(w, rec) == nil {
				continue
			}
			rec.Holder = ""
			if err := s.SwapOne(ctx, w.Copies[i], rec.Encode()); err != nil {
				return nil, err
			}
		}
	}
	return workers, nil
}

// marked runs job while the namespace has a change mark, and takes the mark
// away if job fails. The fresh token also makes a rival's last edit fail.
func (s session) marked(ctx context.Context, mark string, job func() error) error {
	if _, err := s.Edit(ctx, func(set *record.Settings) error {
		set.Change = mark
		return nil
	}); err != nil {
		return unfinished(err)
	}
	err := job()
	if err == nil {
		return nil
	}
	if _, undoErr := s.Edit(ctx, func(set *record.Settings) error {
		if set.Change == mark {
			set.Change = ""
		}
		return nil
	}); undoErr != nil {
		return unfinished(errors.Join(err, undoErr))
	}
	return err
}

func unfinished(err error) error {
	return fmt.Errorf("the change may be unfinished, and may keep generators from starting until it is run again: %w", err)
}

func isFirstRelease(_ namespace.Worker, holder record.Worker) error {
	if holder.Traits.Level >= record.Level {
		return nil
	}
	return errors.New("it runs a release that does not know this feature; upgrade or stop it")
}

// turnOn makes an edit that the first release must not ignore. Its holders use
// a renewal before they read the namespace, so none may be left with a token.
func (s session) turnOn(ctx context.Context, edit func(*record.Settings) error) error {
	mark := record.UpgradeMark + host.Token(s.Host)
	finish := func() error {
		_, err := s.Edit(ctx, func(set *record.Settings) error {
			switch {
			case set.Changing():
				return errChanging
			case set.Change != mark && !set.ExcludesFirstRelease():
				return errOvertaken
			}
			set.Change = ""
			return edit(set)
		})
		return err
	}
	if s.View().ExcludesFirstRelease() || s.View().Changing() {
		return finish()
	}
	// Most refusals are known without disturbing anybody.
	workers, err := s.workers(ctx)
	if err == nil && s.View().Change == "" {
		err = s.refuseHolders(workers, isFirstRelease)
	}
	if err != nil {
		return err
	}
	return s.marked(ctx, mark, func() error {
		if _, err := s.evict(ctx, isFirstRelease); err != nil {
			return err
		}
		return finish()
	})
}

var errChanging = errors.New("the namespace's layout or floor is being changed; if that change was interrupted, run it again")

// highest returns a time above which nothing has been issued on some workers.
func (s session) highest(workers []namespace.Worker, among layout.Range) layout.Millis {
	v, highest := s.View(), layout.MinMillis
	if b := v.Binding(); b.At != 0 {
		highest = b.Until
	}
	for _, w := range workers {
		if among.Has(w.Number) {
			highest = max(highest, w.Ceiling)
		}
	}
	for _, r := range v.Last().Reservations {
		if until := max(r.Ended, r.Stop); until != 0 && r.Workers.Meets(among) {
			highest = max(highest, until)
		}
	}
	return highest
}

// everyWorker covers the workers of any layout.
var everyWorker = layout.Range{Last: 1<<30 - 1}

// longestTTL returns the longest of any holder, as far as the namespace knows.
func (s session) longestTTL() time.Duration {
	if ttl := s.View().LongestTTL; ttl > 0 {
		return ttl
	}
	return time.Second
}
