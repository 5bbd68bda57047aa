package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
)

// Unreserve gives a whole reservation back to the generators, above a time
// beyond which its grantee has issued nothing. Zero is a TTL from now.
// A reservation that was announced and never granted is withdrawn.
func (t Target) Unreserve(
	ctx context.Context, workers layout.Range, above layout.Millis,
) (result record.Reservation, err error) {
	end := func(s session, r *record.Reservation) error {
		switch {
		case r.Ended != 0:
		case above.Sub(s.now()) > maxAhead:
			return fmt.Errorf("%v is over a day ahead; check it, or unreserve nearer to that time", above)
		case r.Database && r.Stop == 0 && above == 0:
			return fmt.Errorf("the workers %v are the database %q's; "+
				"first %v, or if it is gone, give the time of its last ID",
				r.Workers, r.For, remedy.StopDatabase)
		default:
			r.Ended = max(cmp.Or(above, r.Stop, s.now().Add(s.longestTTL())), r.Stop, r.Above)
		}
		return nil
	}
	err = t.run(ctx, func(s session) error {
		if p := s.View().Pending; p.Kind == record.Reserve && p.Reservation.Workers == workers {
			result = p.Reservation
			result.Ended = s.now()
			return s.Withdraw(ctx, p)
		}
		match := func(r record.Reservation) bool { return r.Workers == workers }
		result, err = s.editReservation(ctx, fmt.Sprintf("of exactly %v", workers), match, end)
		return err
	})
	return result, err
}

// StopDatabase records that a database's function issues no time beyond stop.
// The function must have been told first.
func (t Target) StopDatabase(
	ctx context.Context, name string, stop layout.Millis,
) (result record.Reservation, err error) {
	match := func(r record.Reservation) bool { return r.Database && r.For == name && r.Ended == 0 }
	setStop := func(_ session, r *record.Reservation) error {
		r.Stop = max(r.Stop, stop)
		return nil
	}
	err = t.run(ctx, func(s session) error {
		result, err = s.editReservation(ctx, fmt.Sprintf("for the database %q", name), match, setStop)
		return err
	})
	return result, err
}

// editReservation changes the latest reservation that matches. A change of layout
// that is pending then fails on the revision, and is planned again.
func (s session) editReservation(ctx context.Context, which string, match func(record.Reservation) bool,
	change func(session, *record.Reservation) error) (result record.Reservation, err error) {
	_, err = s.Edit(ctx, func(settings record.Settings) (record.Settings, error) {
		if err := s.refuseComingEra(settings); err != nil {
			return settings, err
		}
		reservations := settings.Last().Reservations
		for i, r := range slices.Backward(reservations) {
			if match(r) {
				err := change(s, &reservations[i])
				result = reservations[i]
				return settings, err
			}
		}
		return settings, fmt.Errorf("namespace %q has no reservation %s; to list them, %v",
			s.Namespace, which, remedy.ListReservations)
	})
	return result, err
}
