package firn

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Reservation is a range of workers that is kept for another generator, region or database.
type Reservation struct {
	Workers WorkerRange
	Grantee string
	// Above, as [Reserve] returns it, is the time after which the grantee may issue
	// in the namespace's latest layout. In a [Namespace] it is when the reservation
	// began, perhaps in an earlier layout, and zero while holders are still moving out.
	Above time.Time
	// Database says that the grantee is a database's function. Stop, if not
	// zero, is when that stops issuing.
	Database bool
	Stop     time.Time
}

func newReservation(r record.Reservation) Reservation {
	return Reservation{
		Workers: Workers(r.Workers.First, r.Workers.Last), Grantee: r.For,
		Above: timeOrZero(r.Above), Database: r.Database, Stop: timeOrZero(r.Stop),
	}
}

// ReservationRequest is a request to [Reserve].
type ReservationRequest struct {
	// Namespace is as in [Config].
	Namespace string
	// Workers are those to reserve. The zero range takes any one that is free.
	Workers WorkerRange
	// Grantee says whom they are for, in up to 253 bytes.
	Grantee string
	// Logger is as in [Config], and hears of progress.
	Logger *slog.Logger
}

// Reserve keeps Firn's generators off some workers, so that another generator
// can use them. It waits for their holders to move, for up to two of the longest
// TTL. The grantee may issue only after the result's Above. It is safe to repeat.
func Reserve(ctx context.Context, st store.Store, req ReservationRequest) (Reservation, error) {
	target, err := newTarget(ctx, st, req.Namespace, req.Logger)
	if err != nil {
		return Reservation{}, err
	}
	wanted := admin.Reserve{For: req.Grantee}
	if first, last, ok := req.Workers.Limits(); ok {
		wanted.Workers = &layout.Range{First: first, Last: last}
	}
	grant, err := target.Reserve(ctx, wanted)
	if err != nil {
		return Reservation{}, err
	}
	return newReservation(grant.Reservation), nil
}

// Unreserve gives a whole reservation back to the generators. lastUse is a time
// beyond which its grantee has issued nothing. If that is zero, the grantee must
// have stopped, and generators wait the longest TTL before they use the workers.
func Unreserve(ctx context.Context, st store.Store, namespace string, workers WorkerRange, lastUse time.Time) error {
	target, err := newTarget(ctx, st, namespace, nil)
	if err != nil {
		return err
	}
	first, last, ok := workers.Limits()
	if !ok {
		return errors.New("name the workers of the reservation to end")
	}
	var above layout.Millis
	if !lastUse.IsZero() {
		above = layout.At(lastUse)
	}
	_, err = target.Unreserve(ctx, layout.Range{First: first, Last: last}, above)
	return err
}
