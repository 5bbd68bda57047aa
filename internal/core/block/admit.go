package block

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
)

// Policy says what a counter does after a break. Package counter explains each.
type Policy int

// The policies.
const (
	Stop Policy = iota
	Skip
	Ignore
)

// unseen is below every ceiling.
const unseen = math.MinInt64

// memory is what a ledger knows of its own leases.
type memory struct {
	// seen is the ceiling of the last block that was used. last is its record as written, under revision.
	seen     int64
	last     replica.Counter
	revision int64
	// unused has the tokens of the writes since.
	unused []string
	// resumes is the host's count from before those writes.
	resumes uint64
	// reported says that a member's loss of that block has been reported. provenAfter
	// is the record's After when its loss from every member was.
	reported    bool
	provenAfter *layout.Millis
	// skipped is the alert to raise once a skip has been written.
	skipped *alert.Event
}

// admit returns the record on which the next lease builds, and the number above
// which it starts. size is zero if nothing is to be leased.
func (l *Ledger) admit(ctx context.Context, r reading, size int64) (rec record.Counter, from int64, err error) {
	m := &l.memory
	if err := l.forgetRecoveredKey(ctx, r); err != nil {
		return rec, 0, err
	}
	rec, from = r.Counter.Counter, m.freeAbove(r.Counter)
	switch {
	case record.IsFamily(l.Name):
		return rec, 0, fmt.Errorf("%w: %q is a family; put a key in place of the star", ErrInvalid, l.Name)
	case r.Found:
	case m.seen != unseen:
		rec = m.last.Counter
	default:
		rec, err = l.startKey(ctx, size > 0)
		if err != nil {
			return rec, 0, err
		}
		from = rec.Ceiling
	}
	if rec.Retired != record.InUse {
		return rec, 0, retired(l.Name, rec.Retired)
	}
	if l.reportLoss(r, rec) {
		// The loss goes into the settings first, so that other counters and processes learn of it.
		l.viewUntil = 0
		return rec, 0, errAgain
	}

	b := l.stores.View().Break
	lost := r.Ceiling < m.seen
	switch {
	case !lost && rec.Follows(b):
		return rec, from, nil
	case l.OnBreak == Skip:
		rec = l.skip(rec, b, size, r.now)
		return rec, rec.Ceiling, nil
	case lost:
		return rec, 0, l.stopWithProof(ctx, r, rec.Follows(b))
	case rec.MayHaveLost(b):
		return rec, 0, fmt.Errorf("%w: %q has stopped, because %s; to go on, %v",
			ErrSetBack, l.Name, b.Cause, remedy.SayWhatWasLost)
	case l.OnBreak == Ignore:
		return rec, from, nil
	}
	return rec, 0, fmt.Errorf("%w: %q leases no more numbers, because %s; to go on, %v",
		ErrAwaitsRecovery, l.Name, b.Cause, remedy.SayWhatWasLost)
}

// forgetRecoveredKey lets a key that the store has lost start afresh, once a
// recovery has moved its family above all that this process remembers of it.
func (l *Ledger) forgetRecoveredKey(ctx context.Context, r reading) error {
	m := &l.memory
	if r.Found || m.seen == unseen {
		return nil
	}
	family, err := l.findFamily(ctx)
	if err == nil && family.Found && family.After > m.last.After && family.Ceiling >= m.seen {
		*m = memory{seen: unseen}
	}
	return err
}

// reportLoss reports each member that lacks this process's last block, once, and says whether it did.
func (l *Ledger) reportLoss(r reading, rec record.Counter) bool {
	m, b := &l.memory, l.stores.View().Break
	loss := membership.Loss{Since: m.revision}
	for i, c := range r.Copies {
		// A store that has joined since may rightly lack it.
		isSameStore := func(then replica.Copy) bool { return then.Store == c.Store }
		acknowledged := slices.ContainsFunc(m.last.Copies, isSameStore)
		if acknowledged && r.Records[i].Ceiling < m.seen {
			loss.Stores = append(loss.Stores, c.Store)
		}
	}
	loss.Cause = fmt.Sprintf("counter %q had reached %d, and its record was missing or lower", l.Name, m.seen)

	switch {
	case r.Ceiling < m.seen:
		// A recovery that left the counter below seen was told too little, so that takes another break.
		stopped := rec.MayHaveLost(b)
		if stopped || m.provenAfter != nil && *m.provenAfter == rec.After {
			return false
		}
		m.provenAfter = new(rec.After)
		loss.Certain, loss.Since = true, membership.JustNow
	case len(loss.Stores) > 0 && !m.reported:
		m.reported = true
		l.alert(alert.New(alert.StoreSetBack, alert.NoWorker,
			fmt.Errorf("%w: %s in one of the two stores; the other makes up for it", errs.ErrSetBack, loss.Cause)))
	default:
		return false
	}
	l.stores.ReportLoss(loss)
	return true
}

// stopWithProof puts back what this process knows, which a recovery then builds on, and returns why the counter stops.
func (l *Ledger) stopWithProof(ctx context.Context, r reading, follows bool) error {
	m := &l.memory
	if !follows {
		known := m.last.Counter
		known.Lease = record.Lease{}
		// Should this fail, the next call tries again.
		_ = l.stores.RaiseCounter(ctx, r.Counter, known)
	}
	return fmt.Errorf("%w: %q had reached %d, and the store has lost that; to go on, %v",
		ErrSetBack, l.Name, m.seen, remedy.SayWhatWasLost)
}

// skip moves a record on by a guess at what was lost.
func (l *Ledger) skip(rec record.Counter, b record.Break, size int64, now layout.Millis) record.Counter {
	m := &l.memory
	from, lost := max(rec.Ceiling, m.seen), rec.Ceiling < m.seen
	usage := rec.Usage
	usage.Block = max(usage.Block, m.last.Usage.Block, size)
	usage.Pace = max(usage.Pace, m.last.Usage.Pace)
	rec.Ceiling, rec.After = Guess(from, usage, now), max(rec.After, b.At)
	if size == 0 {
		return rec
	}

	m.skipped = &alert.Event{Kind: alert.Break, Worker: alert.NoWorker,
		Message: fmt.Sprintf("counter %q has skipped from %d to %d, because %s", l.Name, from, rec.Ceiling, b.Cause)}
	if lost {
		err := fmt.Errorf("%w: %q had reached %d, and has skipped to %d; IDs that others took meanwhile may repeat",
			ErrSetBack, l.Name, m.seen, rec.Ceiling)
		m.skipped = new(alert.New(alert.StoreSetBack, alert.NoWorker, err))
	}
	return rec
}

func retired(name string, what record.Retirement) error {
	return fmt.Errorf("counter %q is %w; to bring it back, %v on the %s",
		name, errs.ErrRetired, remedy.ReviveCounter, what)
}
