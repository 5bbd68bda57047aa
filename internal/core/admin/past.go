package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
)

// Past is all the time up to Ceiling of a worker that had never been used. No
// generator and no other Past has any of it, in any of the eras.
type Past struct {
	Worker  int
	Ceiling layout.Millis
	Eras    []record.Era
}

// PastRequest asks for a worker's past.
type PastRequest struct {
	Node string
	// Until is the last time that is needed. Zero, or any later time, is the present.
	Until layout.Millis
	// AfterBreak accepts that the store may have forgotten who has used the worker.
	AfterBreak bool
}

// ClaimPast wins the past of one worker. Generators may still use the worker above the ceiling.
//
// The worker is in every era's layout and has never been reserved in any. It is
// won by the write that first makes its record, since records are never deleted.
func (t Target) ClaimPast(ctx context.Context, req PastRequest) (past Past, err error) {
	err = t.run(ctx, func(s session) error {
		before := s.View()
		workers, err := s.workers(ctx)
		switch b, pending := before.Break, before.Pending.Kind; {
		case err != nil || before.Retired:
			return cmp.Or(err, t.refuseRetired(before.Settings))
		case pending == record.StoppedLayout || pending == record.LiveLayout:
			return errors.New("the namespace's layout or floor is being changed; " +
				"if that change was interrupted, run it again")
		case b.At != 0 && !req.AfterBreak:
			return fmt.Errorf("%w, or may have been, at %v (%s), so a worker that looks unused may have a past; "+
				"if the IDs go into a unique index, %v", errs.ErrSetBack, b.At, b.Cause, remedy.AcceptBreak)
		case s.Quarantine() > 0:
			return fmt.Errorf("the store may have lost writes, so new claims wait %v more", s.Quarantine())
		}
		free := freeOf(before.Eras...)
		if before.Pending.Kind == record.Reserve {
			free = free.Without(before.Pending.Reservation.Workers)
		}
		for _, era := range before.Eras {
			for _, r := range era.Reservations {
				free = free.Without(r.Workers)
			}
		}
		for _, w := range slices.Backward(workers) {
			free = free.Without(layout.Range{First: w.Number, Last: w.Number})
		}
		if len(free) == 0 {
			return fmt.Errorf("%w: every worker of namespace %q has been used or reserved, "+
				"so none owns its whole past; use a new namespace", errs.ErrNoWorker, t.Namespace)
		}

		now := t.now()
		if req.Until != 0 {
			// A clock that is ahead must not strand the worker in the future.
			now = min(now, req.Until)
		}
		past = Past{free.Nth(int(t.Host.Uint64() % uint64(free.Size()))), now, before.Eras}
		rec := record.Worker{Node: req.Node, Start: layout.MinMillis, Ceiling: now, Written: now}
		if _, err := s.Swap(ctx, s.Absent(record.WorkerKey(t.Namespace, past.Worker)), rec.Encode(), 0); err != nil {
			return err
		}
		// A change or a reservation either lists this record, or shows here.
		after, err := s.Sync(ctx)
		if err == nil && after.Version() != before.Version() {
			return errStartOver
		}
		return err
	})
	return past, err
}
