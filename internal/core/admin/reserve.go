package admin

import (
	"cmp"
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
)

// Reserve asks for workers that no generator may claim.
type Reserve struct {
	// Workers is nil for those that For has already, or else any one that is free.
	Workers *layout.Range
	For     string
	// Database marks a database's function, which keeps the layout from changing
	// until it has been given a stop time. Reserving again takes that time away.
	Database bool
}

// Grant is a reservation in force, and the namespace as of then.
type Grant struct {
	record.Reservation
	Namespace namespace.View
}

// Reserve marks the workers, waits for their holders to move, and records the
// time above which the grantee may issue. If the holders do not move within
// two of the longest TTL, it takes the mark away again.
func (t Target) Reserve(ctx context.Context, req Reserve) (grant Grant, err error) {
	if req.For, err = record.NodeName(req.For); err != nil {
		return grant, fmt.Errorf("a reservation is named as a node is: %w", err)
	}
	err = t.run(ctx, namespace.Options{}, func(s session) error {
		grant.Reservation, err = s.reserve(ctx, req)
		grant.Namespace = s.View()
		return err
	})
	return grant, err
}

func (s session) reserve(ctx context.Context, req Reserve) (record.Reservation, error) {
	era, r := s.View().Last(), record.Reservation{For: req.For, Database: req.Database, Token: host.Token(s.Host)}
	workers, err := s.workers(ctx)
	if err = cmp.Or(err, s.settled()); err != nil {
		return r, err
	}
	if r.Workers, err = chooseReserved(era, req, workers, s.now()); err != nil {
		return r, err
	}
	// edit changes the reservation of exactly these workers, which is nil if there is none.
	edit := func(change func(set *record.Settings, found *record.Reservation) error) func(*record.Settings) error {
		return func(set *record.Settings) error {
			if set.Last().Layout != era.Layout || set.Last().Above != era.Above {
				return errOvertaken
			}
			if set.Retired {
				return errOvertaken
			}
			if set.Proposal.Token != "" {
				return errors.New("a live change is under way; run this again when it has ended")
			}
			for i, other := range set.Last().Reservations {
				switch {
				case other.Ended != 0 || !other.Workers.Meets(r.Workers):
				case other.Workers == r.Workers && other.For == r.For && other.Database == r.Database:
					return change(set, &set.Last().Reservations[i])
				default:
					return fmt.Errorf("the workers %v are reserved for %q; unreserve them first, or choose others", other.Workers, other.For)
				}
			}
			return change(set, nil)
		}
	}

	if !slices.ContainsFunc(era.Reservations, func(o record.Reservation) bool { return o.Ended == 0 && o.Workers.Meets(r.Workers) }) {
		if era.Live && era.Start >= s.now() {
			return r, fmt.Errorf("a live change comes into force at %v; reserve after that", era.Start)
		}
		if err := s.refuseFarBreak("reservation's start", s.now()); err != nil {
			return r, err
		}
		if err := s.canMove(era, r.Workers, workers); err != nil {
			return r, err
		}
	}
	if err := s.turnOn(ctx, edit(func(set *record.Settings, found *record.Reservation) error {
		switch {
		case found == nil:
			last := &set.Eras[len(set.Eras)-1]
			last.Reservations = append(last.Reservations, r)
		case found.Token == "":
			found.Stop = 0
			r = *found
		default:
			found.Token = r.Token
		}
		return nil
	})); err != nil || r.Token == "" {
		return r, err
	}

	workers, err = s.awaitMoves(ctx, r.Workers)
	done := r
	done.Token, done.Above = "", max(s.highest(workers, r.Workers), era.Start, era.Layout.Start(era.Layout.FirstTickAbove(era.Floor))-1)
	_, editErr := s.Edit(ctx, edit(func(set *record.Settings, found *record.Reservation) error {
		switch {
		case found == nil && err == nil, found != nil && found.Token != r.Token && *found != done:
			return errOvertaken
		case err == nil:
			*found = done
		default:
			last := &set.Eras[len(set.Eras)-1]
			if last.Reservations = slices.DeleteFunc(last.Reservations, func(o record.Reservation) bool { return o == r }); len(last.Reservations) == 0 {
				last.Reservations = nil
			}
		}
		return nil
	}))
	if editErr != nil && !errors.Is(editErr, errOvertaken) {
		return r, fmt.Errorf("the reservation may be unfinished; run it again, or unreserve the workers: %w", errors.Join(err, editErr))
	}
	return done, cmp.Or(err, editErr)
}

func chooseReserved(era record.Era, req Reserve, workers []namespace.Worker, now layout.Millis) (layout.Range, error) {
	if req.Workers != nil {
		if r := *req.Workers; r.Size() < 1 || !era.Layout.AllWorkers().Covers(r) {
			return r, fmt.Errorf("%w: %s has the workers %v, and not all of %v", errs.ErrLayoutMismatch, era.Layout.Describe(), era.Layout.AllWorkers(), r)
		}
		return *req.Workers, nil
	}
	for _, r := range era.Reservations {
		if r.Ended == 0 && r.For == req.For {
			return r.Workers, nil
		}
	}
	free := freeOf(era)
	for _, w := range workers {
		if w.Held || w.Ceiling > now {
			free = free.Without(layout.Range{First: w.Number, Last: w.Number})
		}
	}
	for _, r := range era.Reservations {
		if r.Ended > now {
			free = free.Without(r.Workers)
		}
	}
	if len(free) == 0 {
		return layout.Range{}, fmt.Errorf("%w: every one is held or reserved, or was until a moment ago", errs.ErrNoWorker)
	}
	last := free[len(free)-1].Last
	return layout.Range{First: last, Last: last}, nil
}

// canMove refuses a reservation that would leave a holder with nowhere to go.
func (s session) canMove(era record.Era, reserved layout.Range, workers []namespace.Worker) error {
	left := freeOf(era).Without(reserved)
	return s.refuseHolders(workers, func(w namespace.Worker, holder record.Worker) error {
		if !reserved.Has(w.Number) || !w.Held {
			return nil
		}
		room, among := left, everyWorker
		if own := holder.Traits.Workers; own != nil {
			among = *own
			room = room.Without(layout.Range{First: -1, Last: own.First - 1}).Without(layout.Range{First: own.Last + 1, Last: everyWorker.Last})
		}
		held := 0
		for _, other := range workers {
			if other.Held && among.Has(other.Number) {
				held++
			}
		}
		if held > room.Size() {
			return errors.New("it would have no free worker to move to")
		}
		return nil
	})
}

// awaitMoves lists the workers until none of a range is held. Only the first
// listing is needed for safety; the wait lets the ceilings fall to the present.
func (s session) awaitMoves(ctx context.Context, reserved layout.Range) ([]namespace.Worker, error) {
	ttl := s.longestTTL()
	for deadline := s.Host.Mono().Add(2 * ttl); ; {
		workers, err := s.workers(ctx)
		if err != nil {
			return nil, err
		}
		err = s.refuseHolders(workers, func(w namespace.Worker, _ record.Worker) error {
			if reserved.Has(w.Number) {
				return errors.New("it has not moved to another worker")
			}
			return nil
		})
		if err == nil || s.Host.Mono() > deadline {
			return workers, err
		}
		s.Logger.Info("waiting for holders to move", "reason", err)
		if _, waitErr := s.Host.Wait(ctx, nil, min(ttl/10, 2*time.Second)); waitErr != nil {
			return nil, errors.Join(err, waitErr)
		}
	}
}

// Unreserve gives a whole reservation back to the generators, above a time
// beyond which its grantee has issued nothing. Zero is a TTL from now.
func (t Target) Unreserve(ctx context.Context, workers layout.Range, above layout.Millis) (record.Reservation, error) {
	return t.editReservation(ctx, fmt.Sprintf("of exactly %v", workers), func(r record.Reservation) bool { return r.Workers == workers },
		func(s session, r *record.Reservation) error {
			switch {
			case r.Ended != 0:
			case above.Sub(s.now()) > maxAhead:
				return fmt.Errorf("%v is over a day ahead; check it, or unreserve nearer to that time", above)
			case r.Database && r.Stop == 0 && above == 0:
				return fmt.Errorf("the workers %v are the database %q's; stop its function with `firn sql stop` first, or if it is gone, give the time of its last ID", r.Workers, r.For)
			default:
				r.Token, r.Ended = "", max(cmp.Or(above, r.Stop, s.now().Add(s.longestTTL())), r.Stop, r.Above)
			}
			return nil
		})
}

// StopDatabase records that a database's function issues no time beyond stop.
// The function must have been told first.
func (t Target) StopDatabase(ctx context.Context, name string, stop layout.Millis) (record.Reservation, error) {
	return t.editReservation(ctx, fmt.Sprintf("for the database %q", name),
		func(r record.Reservation) bool { return r.Database && r.For == name && r.Ended == 0 },
		func(_ session, r *record.Reservation) error {
			r.Stop = max(r.Stop, stop)
			return nil
		})
}

// editReservation changes the latest reservation that matches.
func (t Target) editReservation(ctx context.Context, which string, match func(record.Reservation) bool, change func(session, *record.Reservation) error) (result record.Reservation, err error) {
	err = t.run(ctx, namespace.Options{}, func(s session) error {
		_, err := s.Edit(ctx, func(set *record.Settings) error {
			switch last := set.Last(); {
			case set.Changing() || set.Proposal.Token != "":
				return errChanging
			case last.Live && last.Start >= s.now():
				return fmt.Errorf("a live change comes into force at %v; run this after that", last.Start)
			}
			for i, r := range slices.Backward(set.Last().Reservations) {
				if match(r) {
					err := change(s, &r)
					set.Last().Reservations[i], result = r, r
					return err
				}
			}
			return fmt.Errorf("namespace %q has no reservation %s; `firn workers` lists them", t.Namespace, which)
		})
		return err
	})
	return result, err
}
