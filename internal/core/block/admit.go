package block

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
)

// Policy says what a counter does after a break. Package counter explains each.
type Policy int

// The policies.
const (
	Skip Policy = iota
	Stop
	Ignore
)

// unseen is below every ceiling.
const unseen = math.MinInt64

// memory is what a ledger has seen of its counter.
type memory struct {
	// seen is the highest ceiling that every store has shown or acknowledged.
	// The record, and the namespace's latest break, are as they were then.
	seen    int64
	record  record.Counter
	breakAt layout.Millis
	// reported is the value of seen whose loss has been passed to the guard.
	reported *int64
	// setBack is the record as it was when last found below seen.
	setBack *record.Counter
	// clockOffset is how far the store's clock is ahead of this one.
	clockOffset layout.Millis
}

func (m *memory) keep(rec record.Counter, ceiling int64, view namespace.View) {
	if ceiling >= m.seen {
		m.seen, m.record, m.breakAt, m.setBack = ceiling, rec, view.Break.At, nil
	}
}

// admit returns the record from which the next block may be leased, moved on if
// a break calls for that, and then also the alert to raise once that has been
// written. size is zero if nothing is to be written.
func (l *Ledger) admit(ctx context.Context, r reading, size int64) (record.Counter, *alert.Event, error) {
	m, rec, view := &l.memory, r.Counter.Counter, l.guard.View()
	switch {
	case record.IsFamily(l.Name):
		return rec, nil, fmt.Errorf("%w: %q is a family; put a key in place of the star", ErrInvalid, l.Name)
	case r.Found:
	case m.seen != unseen:
		rec = m.record
	default:
		var err error
		if rec, err = l.start(ctx, r.now, size > 0); err != nil {
			return rec, nil, err
		}
	}
	if rec.Retired != record.InUse {
		return rec, nil, retired(l.Name, rec.Retired)
	}
	if r.Lowest < m.seen && (m.reported == nil || *m.reported != m.seen) {
		// The break is written first, so that other counters and processes learn of it.
		m.reported = new(m.seen)
		cause := fmt.Sprintf("the record of counter %q was missing or older than one seen before", l.Name)
		if view.Witnessed {
			l.alert(alert.New(alert.StoreSetBack, alert.NoWorker, fmt.Errorf("%w: %s in one of the two stores", errs.ErrSetBack, cause)))
		}
		l.guard.Lost(cause, m.breakAt)
		l.stale.Store(true)
		return rec, nil, errAgain
	}

	proof, doubt := m.proof(l.Name, r), ""
	if b := view.BindingFor(rec); !rec.Follows(b) {
		doubt = b.Cause
	} else if rec.Lineage != r.lineage && rec.Lineage != "" && r.lineage != "" {
		doubt = "the store was restored, or a replica of it was promoted"
	}
	switch {
	case proof == nil && doubt == "":
		if r.lineage != "" || view.Witnessed {
			rec.Lineage = r.lineage
		}
		fallthrough
	case proof == nil && l.OnBreak == Ignore:
		if r.Lowest > namespace.Absent {
			m.keep(rec, r.Lowest, view)
		}
		return rec, nil, nil
	case proof != nil && l.OnBreak != Skip:
		return rec, nil, proof
	case l.OnBreak == Stop && (r.Found || !view.Break.Recovered):
		return rec, nil, fmt.Errorf("%w: %q stops after a break, and %s; run `firn recover`", ErrSetBack, l.Name, doubt)
	}

	from := max(rec.Ceiling, m.seen)
	usage := rec.Usage
	usage.Block, usage.Pace = max(usage.Block, m.record.Usage.Block, size), max(usage.Pace, m.record.Usage.Pace)
	rec.Ceiling, rec.Stamp, rec.Lineage = Beyond(from, usage, r.now), record.NewStamp(host.Token(l.Host), view.Break), r.lineage
	event := alert.Event{Kind: alert.Break, Worker: alert.NoWorker,
		Message: fmt.Sprintf("counter %q has skipped from %d to %d, because %s", l.Name, from, rec.Ceiling, doubt)}
	if proof != nil {
		event = alert.New(alert.StoreSetBack, alert.NoWorker,
			fmt.Errorf("%w: %q had reached %d, and has skipped to %d; IDs that others took meanwhile may repeat", ErrSetBack, l.Name, m.seen, rec.Ceiling))
	}
	return rec, &event, nil
}

// proof returns an error if no store has what this process has seen.
func (m *memory) proof(name string, r reading) error {
	const repair = "above every ID in use, with a margin for blocks that running processes hold"
	switch {
	case m.seen == unseen:
	case !r.Found:
		m.setBack = &record.Counter{}
		return fmt.Errorf("%w: the record of %q is gone, though it had reached %d; run `firn counter create` with a start %s",
			ErrSetBack, name, m.seen, repair)
	case r.Ceiling < m.seen:
		m.setBack = &r.Counter.Counter
		return fmt.Errorf("%w: the store has %q at %d, though it had reached %d; run `firn recover`, or `firn counter raise` to a number %s",
			ErrSetBack, name, r.Ceiling, m.seen, repair)
	case m.setBack != nil && m.setBack.Stamp == r.Stamp:
		// Others may have held blocks above seen, so passing it proves nothing.
		return fmt.Errorf("%w: %q fell to %d and has not been raised since; run `firn recover`, or `firn counter raise` to a number %s",
			ErrSetBack, name, m.setBack.Ceiling, repair)
	}
	return nil
}

func retired(name string, what record.Retirement) error {
	if what == record.RetiredNamespace {
		return fmt.Errorf("counter %q is %w with its namespace; `firn namespace revive` brings it back", name, errs.ErrRetired)
	}
	return fmt.Errorf("counter %q is %w; `firn counter revive` on the %s brings it back", name, errs.ErrRetired, what)
}

// The margin after a break covers a counter that was idle and then woke, a
// fleet that restarted, and ten times the last pace for as long as the record is old.
const (
	leastMargin  = 100_000
	marginBlocks = 100
	marginPace   = 10
	mostMargin   = 1e15
	// assumedBlock stands in where no lease has recorded its size.
	assumedBlock = 10_000
	// paceMemory is about how far back a record's pace looks.
	paceMemory = 10 * time.Second
)

// Beyond returns a ceiling that is above all that the store may have lost after one, by a generous margin.
func Beyond(ceiling int64, u record.Usage, now layout.Millis) int64 {
	age := max(0, now.Sub(u.Written))
	if u.Written == 0 {
		u.Block, age = max(u.Block, assumedBlock), time.Hour
	}
	margin := int64(min(leastMargin+marginBlocks*float64(u.Block)+marginPace*u.Pace*age.Seconds(), mostMargin))
	return min(ceiling, math.MaxInt64-margin) + margin
}

// used returns the usage after a lease.
func used(u record.Usage, size int64, now layout.Millis) record.Usage {
	elapsed := time.Minute // The first lease tells nothing of the pace.
	if u.Written != 0 {
		elapsed = max(0, now.Sub(u.Written))
	}
	pace := (u.Pace*paceMemory.Seconds() + float64(size)) / (paceMemory + elapsed).Seconds()
	return record.Usage{Written: now, Block: max(size, u.Block-u.Block/8), Pace: math.Ceil(pace*1000) / 1000}
}
