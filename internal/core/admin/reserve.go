package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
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
	Namespace replica.View
}

// Reserve announces the workers, waits for their holders to move, and records the
// time above which the grantee may issue. If the holders do not move within
// two of the longest TTL, it withdraws the announcement.
func (t Target) Reserve(ctx context.Context, req Reserve) (grant Grant, err error) {
	if req.For, err = record.NodeName(req.For); err != nil {
		return grant, fmt.Errorf("a reservation is named as a node is: %w", err)
	}
	err = t.run(ctx, func(s session) error {
		grant.Reservation, err = s.reserve(ctx, req)
		grant.Namespace = s.View()
		return err
	})
	return grant, err
}

func (s session) reserve(ctx context.Context, req Reserve) (record.Reservation, error) {
	settings := s.View().Settings
	era := settings.Last()
	wanted := record.Reservation{For: req.For, Database: req.Database}
	workers, err := s.workers(ctx)
	if err != nil || settings.Retired {
		return wanted, cmp.Or(err, s.refuseRetired(settings))
	}
	wanted.Workers, err = chooseReserved(era, req, workers, s.now())
	if err != nil {
		return wanted, err
	}
	existing, err := findReserved(era, wanted)
	if err != nil {
		return wanted, err
	}
	if existing < 0 {
		err := cmp.Or(
			s.refuseComingEra(settings),
			s.refuseFarBreak("reservation's start", s.now()),
			s.canMove(era, wanted.Workers, workers),
		)
		if err != nil {
			return wanted, err
		}
		if err := s.Drive(ctx, s.reserving(era, wanted)); err != nil {
			return wanted, err
		}
	}

	// Reserving again takes a database's stop time away.
	var granted record.Reservation
	_, err = s.Edit(ctx, func(settings record.Settings) (record.Settings, error) {
		last := settings.Last()
		at, _ := findReserved(last, wanted)
		if at < 0 || !sameEra(last, era) || settings.Retired {
			return settings, errStartOver
		}
		last.Reservations[at].Stop = 0
		granted = last.Reservations[at]
		// A layout with fewer workers has widened the reservation, over bits that others used until then.
		granted.Above = max(granted.Above, lastTimeUnderFloor(last))
		return settings, nil
	})
	return granted, err
}

func lastTimeUnderFloor(era record.Era) layout.Millis {
	return era.Layout.Start(era.Layout.FirstTickAbove(era.Floor)) - 1
}

func sameEra(a, b record.Era) bool { return a.Layout == b.Layout && a.Above == b.Above }

// findReserved returns the index of the wanted reservation, or -1. It refuses if another has some of its workers.
func findReserved(era record.Era, wanted record.Reservation) (int, error) {
	for i, other := range era.Reservations {
		switch {
		case other.Ended != 0 || !other.Workers.Meets(wanted.Workers):
		case other.Workers == wanted.Workers && other.For == wanted.For && other.Database == wanted.Database:
			return i, nil
		default:
			return -1, fmt.Errorf("the workers %v are reserved for %q; unreserve them first, or choose others",
				other.Workers, other.For)
		}
	}
	return -1, nil
}

// reserving is the change that makes a new reservation in an era.
func (s session) reserving(era record.Era, wanted record.Reservation) replica.Change {
	announce := func(before record.Settings) (record.Settings, error) {
		at, err := findReserved(before.Last(), wanted)
		switch {
		case err != nil || before.Retired || !sameEra(before.Last(), era):
			return before, errStartOver
		case at >= 0:
			return before, replica.ErrDone
		}
		return membership.Announce(before, record.Change{Kind: record.Reserve, Reservation: wanted}), nil
	}
	sweep := func(ctx context.Context, announced replica.View) (replica.Transition, error) {
		workers, err := s.awaitMoves(ctx, wanted.Workers)
		if err != nil {
			return nil, err
		}
		eras := announced.Clone().Eras
		last := &eras[len(eras)-1]
		granted := wanted
		granted.Above = max(highest(announced.Settings, workers, wanted.Workers), last.Start, lastTimeUnderFloor(*last))
		last.Reservations = append(last.Reservations, granted)
		return withEras(eras), nil
	}
	return replica.Change{Announce: announce, Sweep: sweep}
}

func chooseReserved(era record.Era, req Reserve, workers []replica.Worker, now layout.Millis) (layout.Range, error) {
	if req.Workers != nil {
		if r := *req.Workers; r.Size() < 1 || !era.Layout.AllWorkers().Covers(r) {
			return r, fmt.Errorf("%w: %s has the workers %v, and not all of %v",
				errs.ErrLayoutMismatch, era.Layout.Describe(), era.Layout.AllWorkers(), r)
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
		return layout.Range{}, fmt.Errorf("%w: every one is held or reserved, or was until a moment ago",
			errs.ErrNoWorker)
	}
	last := free[len(free)-1].Last
	return layout.Range{First: last, Last: last}, nil
}

// canMove refuses a reservation that would leave a holder with nowhere to go.
func (s session) canMove(era record.Era, reserved layout.Range, workers []replica.Worker) error {
	left := freeOf(era).Without(reserved)
	return s.refuseHolders(workers, func(w replica.Worker, holder record.Worker) error {
		if !reserved.Has(w.Number) || !w.Held {
			return nil
		}
		room, among := left, everyWorker
		if own := holder.Traits.Workers; own != nil {
			among = *own
			room = room.Without(layout.Range{First: -1, Last: own.First - 1})
			room = room.Without(layout.Range{First: own.Last + 1, Last: everyWorker.Last})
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
func (s session) awaitMoves(ctx context.Context, reserved layout.Range) ([]replica.Worker, error) {
	ttl := s.longestTTL()
	for deadline := s.Host.Mono().Add(2 * ttl); ; {
		workers, err := s.workers(ctx)
		if err != nil {
			return nil, err
		}
		err = s.refuseHolders(workers, func(w replica.Worker, _ record.Worker) error {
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
