package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// session is one run of an operation.
type session struct {
	Target
	*replica.Set
}

func (t Target) session() session { return session{t, t.stores(replica.Options{})} }

// errStartOver has an operation make its plan again, from the settings as they are now.
var errStartOver = errors.New("another change keeps writing to the namespace; run this again")

// run brings the members in step and runs an operation, again if that asks to start over.
func (t Target) run(ctx context.Context, operation func(session) error) (err error) {
	const attempts = 8
	s := t.session()
	for range attempts {
		_, err = s.Sync(ctx)
		if err == nil {
			err = operation(s)
		}
		if !errors.Is(err, errStartOver) && !errors.Is(err, store.ErrConflict) {
			break
		}
	}
	return err
}

// rehearse runs an operation on the namespace as it is read. Nothing is written on the way.
func (t Target) rehearse(ctx context.Context, operation func(session) error) error {
	s := t.session()
	view, err := s.Read(ctx)
	if err != nil {
		return err
	}
	if view.Refusal != nil {
		return view.Refusal
	}
	return operation(s)
}

func (t Target) refuseRetired(settings record.Settings) error {
	if !settings.Retired {
		return nil
	}
	return fmt.Errorf("namespace %q is %w; to bring it back, %v", t.Namespace, errs.ErrRetired, remedy.ReviveNamespace)
}

// refuseComingEra refuses while a live change is confirmed and not yet in force.
func (t Target) refuseComingEra(settings record.Settings) error {
	if last := settings.Last(); last.Live && last.Start >= t.now() {
		return fmt.Errorf("the last live change comes into force at %v; run this after that", last.Start)
	}
	return nil
}

// refuseFarBreak keeps a break from pushing what begins at a time out by over a day, which could not be undone.
func (s session) refuseFarBreak(what string, at layout.Millis) error {
	b := s.View().Break
	if b.At == 0 || b.Until.Sub(at) <= maxAhead {
		return nil
	}
	advice := fmt.Sprintf("to correct that, %v", remedy.CorrectLongestTTL)
	if b.At.Sub(at) > maxAhead {
		advice = "a clock that was far ahead dated the break, so wait until then, " +
			"or use a new namespace above this one's IDs"
	}
	return fmt.Errorf("after a break, windows may reach up to %v, so the %s would come over a day from now; %s",
		b.Until, what, advice)
}

// workers lists the workers, and refuses if one cannot be read.
func (s session) workers(ctx context.Context) ([]replica.Worker, error) {
	workers, err := s.Workers(ctx)
	if at := slices.IndexFunc(workers, func(w replica.Worker) bool { return w.Err != nil }); at >= 0 {
		return nil, workers[at].Err
	}
	return workers, err
}

// objection says why a holder is in the way, if it is.
type objection func(w replica.Worker, holder record.Worker) error

// refuseHolders names the first holder with a lease to which there is an objection.
func (s session) refuseHolders(workers []replica.Worker, objects objection) error {
	var found []error
	for _, w := range workers {
		for i, rec := range w.Records {
			if !w.Copies[i].Held {
				continue
			}
			if err := objects(w, rec); err != nil {
				found = append(found, fmt.Errorf("worker %d by node %q: %w", w.Number, rec.Node, err))
				break
			}
		}
	}
	if len(found) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %d in namespace %q, such as %w", errs.ErrWorkersHeld, len(found), s.Namespace, found[0])
}

// highest returns a time above which nothing has been issued on some workers.
func highest(settings record.Settings, workers []replica.Worker, among layout.Range) layout.Millis {
	latest := layout.MinMillis
	if settings.Break.At != 0 {
		// The stores may have lost a window that reaches this far.
		latest = settings.Break.Until
	}
	for _, w := range workers {
		if among.Has(w.Number) {
			latest = max(latest, w.Ceiling)
		}
	}
	for _, r := range settings.Last().Reservations {
		if until := max(r.Ended, r.Stop); until != 0 && r.Workers.Meets(among) {
			latest = max(latest, until)
		}
	}
	return latest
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
