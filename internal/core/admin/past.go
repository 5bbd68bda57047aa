package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
)

// Past is all the time up to Ceiling of a worker that had never been used. No
// generator and no other Past has any of it, in any of the eras.
type Past struct {
	Worker  int
	Ceiling layout.Millis
	Eras    []record.Era
}

// ClaimPast wins the past of one worker for node. Generators may still use the
// worker above the ceiling, which is the present.
//
// The worker is in every era's layout and has never been reserved in any. It is
// won by the write that first makes its record, since records are never deleted.
func (t Target) ClaimPast(ctx context.Context, node string) (past Past, err error) {
	err = t.run(ctx, namespace.Options{}, func(s session) error {
		before := s.View()
		workers, err := s.workers(ctx)
		switch {
		case err != nil || s.settled() != nil:
			return cmp.Or(err, s.settled())
		case before.Changing() || before.Proposal.Token != "":
			return errChanging
		case s.Quarantine() > 0:
			return fmt.Errorf("the store may have lost writes, so new claims wait %v more", s.Quarantine())
		}
		free := freeOf(before.Eras...)
		for _, era := range before.Eras {
			for _, r := range era.Reservations {
				free = free.Without(r.Workers)
			}
		}
		for _, w := range slices.Backward(workers) {
			free = free.Without(layout.Range{First: w.Number, Last: w.Number})
		}
		if len(free) == 0 {
			return fmt.Errorf("%w: every worker of namespace %q has been used or reserved, so none owns its whole past; use a new namespace", errs.ErrNoWorker, t.Namespace)
		}

		now := t.now()
		past = Past{free.Nth(int(t.Host.Uint64() % uint64(free.Size()))), now, before.Eras}
		rec := record.Worker{Node: node, Start: layout.MinMillis, Ceiling: now, Written: now}
		if _, err := s.Swap(ctx, s.Absent(record.WorkerKey(t.Namespace, past.Worker)), rec.Encode(), 0); err != nil {
			return err
		}
		// A change or a reservation either lists this record, or shows here.
		after, err := s.Read(ctx)
		if err == nil && (after.Generation != before.Generation || after.Break != before.Break) {
			return errOvertaken
		}
		return err
	})
	return past, err
}
