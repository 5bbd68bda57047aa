package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// renew makes one attempt to extend some claims, and schedules the next.
func (k *Keeper) renew(ctx context.Context, due []*tenure) error {
	neededRead := slices.ContainsFunc(due, func(t *tenure) bool { return t.seen == nil })
	for _, t := range due {
		t.renewAt = min(t.renewAt, k.host.Mono())
	}
	if k.namespaceErr != nil {
		// A write could not be confirmed, and would hold the worker in stores that may no longer be the members.
		_ = k.confirm(ctx) // It sets namespaceErr. Its other errors concern only new claims.
		if k.namespaceErr != nil {
			for _, t := range due {
				k.scheduleRetry(ctx, t, k.namespaceErr)
			}
			return k.namespaceErr
		}
		return nil
	}
	err := k.reread(ctx, due)
	writable := slices.DeleteFunc(slices.Clone(due), func(t *tenure) bool { return t.seen == nil || t.state > holding })
	if len(writable) > 0 {
		now := k.now()
		if clockErr := k.checkClock(ctx, now); clockErr != nil {
			err = clockErr
		} else {
			err = cmp.Or(k.write(ctx, writable, now), err)
		}
	}
	acked := slices.DeleteFunc(writable, func(t *tenure) bool { return t.unconfirmed == nil })
	// With a witness, the store that fails may be one that has been dropped.
	if len(acked) > 0 || neededRead && k.stores.GivenTwo() && ctx.Err() == nil {
		confirmErr := k.confirm(ctx)
		if slices.ContainsFunc(acked, func(t *tenure) bool { return t.unconfirmed != nil || t.state != holding }) {
			err = cmp.Or(confirmErr, err)
		}
	}
	if len(acked) > 0 && err == nil {
		k.refreshHints(ctx)
	}
	if err == nil || !neededRead && errors.Is(err, store.ErrConflict) {
		return nil // What is still due is tried at once, after a read if it needs one.
	}
	for _, t := range due {
		if t.state <= holding && (t.seen == nil || t.unconfirmed != nil || !slices.Contains(acked, t)) {
			k.scheduleRetry(ctx, t, err)
		}
	}
	return err
}

// scheduleRetry schedules another attempt after one that failed.
func (k *Keeper) scheduleRetry(ctx context.Context, t *tenure, err error) {
	t.retryAt = k.host.Mono().Add(k.retryPause())
	if t.state != holding || ctx.Err() != nil {
		return
	}
	k.note(func(r *Report) { r.RenewalFailures++ })
	if !k.failing {
		k.failing = true
		outlook := fmt.Sprintf("whose fence closes in %v", max(0, t.fence.Sub(k.host.Mono())).Round(time.Millisecond))
		if t.coasts {
			outlook = "which will coast"
		}
		err = fmt.Errorf("cannot renew worker %d, %s: %w", t.worker, outlook, err)
		k.alert(alert.New(alert.RenewalFailed, t.worker, err))
	}
}

// write raises each claim's ceiling to a TTL from now, and takes its lease.
func (k *Keeper) write(ctx context.Context, claims []*tenure, now instant) error {
	type request struct {
		over  []replica.Copy
		rec   record.Worker
		sent  host.Mono
		reply replica.Reply
		err   error
	}
	requests := make([]request, len(claims))
	for i, t := range claims {
		ceiling := now.logical.Add(t.ttl)
		if t.state == claiming {
			ceiling = max(ceiling, t.start.Add(t.ttl/2))
		}
		// Rounding up makes a tick usable even if it is longer than the TTL.
		l := k.layoutAt(ceiling)
		ceiling = l.Finish(l.TickAt(ceiling))
		rec := t.next(k.cfg.Node, k.cfg.traits(k.stores.GivenTwo()), ceiling, now.logical, host.Token(k.host))
		requests[i] = request{over: t.seen.Copies, rec: rec}
		t.written = rec.Written
		t.claim, _ = t.step(sending{rec.Ceiling, rec.Write.Nonce})
	}
	host.Each(k.host, len(requests), func(i int) {
		r := &requests[i]
		r.sent = k.host.Mono()
		r.reply, r.err = k.stores.Swap(ctx, r.over, r.rec.Encode(), k.cfg.TTL)
	})

	var err error
	for i, r := range requests {
		t := claims[i]
		t.failure = r.err
		if r.err != nil {
			err = cmp.Or(err, r.err)
			continue
		}
		written := replica.Worker{Worker: r.rec, Number: t.worker, Copies: r.reply.Copies}
		written.Records = slices.Repeat([]record.Worker{r.rec}, len(r.reply.Copies))
		t.claim, _ = t.step(wrote{written, r.sent, r.reply.TTL, k.view.Version()})
		t.lowAt = t.acked.Add(-t.ttl / 2)
		t.ttl, t.revision = r.reply.TTL, k.view.Revision
		k.progressAt = k.host.Mono()
		if t.coasts {
			// A renewal must come before the coast would, also after the clock has stepped.
			t.lowAt = t.acked.Add(-t.ttl * 3 / 5)
		}
		k.stores.NoteTTL(t.ttl)
		k.note(func(report *Report) {
			report.TTL = t.ttl
			if !r.reply.Now.IsZero() {
				report.ClockOffset = now.wall.Sub(layout.At(r.reply.Now))
			}
		})
	}
	return err
}

// reread learns what became of the writes that failed.
func (k *Keeper) reread(ctx context.Context, claims []*tenure) (err error) {
	claims = slices.DeleteFunc(slices.Clone(claims), func(t *tenure) bool { return t.seen != nil })
	found, failures := make([]replica.Worker, len(claims)), make([]error, len(claims))
	host.Each(k.host, len(claims), func(i int) { found[i], _, failures[i] = k.stores.Worker(ctx, claims[i].worker) })
	for i, t := range claims {
		k.noteRead(failures[i])
		if failures[i] == nil {
			failures[i] = k.applyRead(t, found[i])
		}
		err = cmp.Or(err, failures[i])
	}
	k.leaveEnded(ctx)
	return err
}

// applyRead steps a claim by its record, and reports why it is over, if it is.
func (k *Keeper) applyRead(t *tenure, w replica.Worker) (err error) {
	was := t.state
	var out outcome
	t.claim, out = t.step(read{w, k.now(), k.cfg.Policy.MaxWait})
	if len(out.lostIn) > 0 || out.lostForGood {
		err = k.reportLoss(t, out)
	}
	switch {
	case t.state <= holding:
		return nil
	case err != nil:
	case t.cloned:
		err = fmt.Errorf("a clone of this process has renewed worker %d, so its window is given up; "+
			"IDs that both made since the cloning may be the same", t.worker)
		k.alert(alert.New(alert.Cloned, t.worker, err))
	case was == claiming:
		err = fmt.Errorf("the claim on worker %d did not hold: %w", t.worker, store.ErrConflict)
	case out.taken:
		err = fmt.Errorf("worker %d passed to node %q after its lease ended", t.worker, w.Node)
		if w.Start == t.start && w.Holder == "" {
			err = fmt.Errorf("worker %d was taken back by a change of the namespace after its lease ended", t.worker)
		}
		k.alert(alert.New(alert.WorkerLost, t.worker, err))
	default:
		err = fmt.Errorf("the two stores disagree on the ceiling of worker %d, so another is claimed", t.worker)
	}
	if was == holding {
		k.claimAt = min(k.claimAt, k.host.Mono())
	}
	return claimOver{err}
}

// reportLoss alerts, and has the next read of the namespace start a refill or record a break.
func (k *Keeper) reportLoss(t *tenure, out outcome) error {
	cause := fmt.Sprintf("the record of worker %d was missing, damaged or older than one that was acknowledged",
		t.worker)
	outlook := "the other store makes up for it"
	if out.lostForGood || !k.view.Paired() {
		outlook = "IDs may repeat, so find out whether the store was restored or edited"
	}
	err := fmt.Errorf("%w: %s; %s", errs.ErrSetBack, cause, outlook)
	k.stores.ReportLoss(membership.Loss{Stores: out.lostIn, Certain: out.lostForGood, Since: t.revision, Cause: cause})
	if t.reported != t.acked {
		t.reported = t.acked
		k.alert(alert.New(alert.StoreSetBack, t.worker, err))
	}
	if !k.started {
		return errors.New(err.Error()) // Open waits this out.
	}
	return err
}

// checkClock keeps a clock that has stepped far ahead out of the record, where it
// would strand the worker in the future.
func (k *Keeper) checkClock(ctx context.Context, now instant) error {
	if err := issue.CheckClock(k.layoutAt(now.logical), now.logical); err != nil {
		return err
	}
	k.checkedOffset = min(k.checkedOffset, now.offset())
	if k.cfg.MaxSkew < 0 || now.offset().Sub(k.checkedOffset) <= min(k.cfg.MaxSkew/4, time.Second) {
		return nil
	}
	found, err := k.listAll(ctx)
	if err != nil {
		return err
	}
	return k.checkSkew(now, now.wall, found.reference(k.self))
}
