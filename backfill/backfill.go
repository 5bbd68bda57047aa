// Package backfill makes IDs for times in the past, as for rows that were
// written before a table had IDs. They never collide with each other, with
// another backfill, or with anything that the namespace has issued or will,
// provided that its store has lost no writes: see [Config.AfterBreak].
//
// Each backfill takes the whole past of one worker that has never been used.
// A namespace has only so many of those, so give all rows to one call of [IDs],
// or to one [Job] if they do not fit in memory.
//
// IDs rise with their times, and with the order of rows in one tick. An ID
// carries its row's time, rounded down to a tick, unless that tick is full: then
// it goes to the next one with room. In the default layout a millisecond holds
// at least 3,073 rows, and a million rows of one midnight get times from
// 00:00:00.000 to 00:00:00.244.
package backfill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/internal/extsort"
	"github.com/firnid/firn/store"
)

const (
	// runLen is how many rows are sorted in memory at once, in 24 MiB.
	runLen = 1 << 19
	// maxRows keeps a merge to a few thousand runs.
	maxRows      = 2_000_000_000
	storeTimeout = time.Minute
	// node is who `firn workers` and `firn decode` say made the IDs.
	node = "backfill"
)

var (
	// ErrTooEarly reports a time before the namespace's epoch, or at or below its floor.
	ErrTooEarly = errors.New("too early for the namespace")
	// ErrFuture reports a time that has not yet passed.
	ErrFuture = errors.New("not in the past")
	// ErrCrowded reports rows whose IDs would be more than MaxShift later than their times.
	ErrCrowded = errors.New("too many rows share a time")

	errEnded = errors.New("the backfill has finished or is closed")
)

// Config is a backfill's settings. The zero Config is ready for use.
type Config struct {
	// Namespace is as in [firn.Config]. It must exist; [firn.SetLayout] makes one.
	Namespace string
	// MaxShift is how much later than its row an ID's time may be, where more
	// rows share a tick than it holds. Zero is one minute.
	MaxShift time.Duration
	// AfterBreak goes on although the store has lost writes at some time, or may
	// have, and no witness made up for them. It may have forgotten that a worker
	// was used, so the IDs may repeat earlier ones: put them into a unique index
	// that has those. Without it, such a backfill fails with [firn.ErrSetBack].
	AfterBreak bool
	// TempDir is where a job of over half a million rows keeps up to 32 bytes for each.
	// Empty is [os.TempDir].
	TempDir string
	// Logger is as in [firn.Config].
	Logger *slog.Logger
}

// Report says what a backfill did.
type Report struct {
	Rows int64
	// Worker is the one whose past was taken, unless there were no rows.
	Worker int
	// Shifted counts the IDs whose time is later than their row's, and
	// LargestShift is the most by which one is.
	Shifted      int64
	LargestShift time.Duration
}

// IDs returns an ID for each time, in the same order.
func IDs(ctx context.Context, st store.Store, cfg Config, times []time.Time) ([]firn.ID, error) {
	job, err := Start(ctx, st, cfg)
	if err != nil {
		return nil, err
	}
	defer job.Close()
	for i, t := range times {
		if err := job.Add(t); err != nil {
			return nil, fmt.Errorf("times[%d]: %w", i, err)
		}
	}
	ids := make([]firn.ID, 0, len(times))
	if _, err := job.Finish(ctx, func(id firn.ID) error {
		ids = append(ids, id)
		return nil
	}); err != nil {
		return nil, err
	}
	return ids, nil
}

// Job is a backfill of up to two billion rows, in bounded memory. It belongs to
// one goroutine at a time.
type Job struct {
	target     admin.Target
	maxShift   time.Duration
	afterBreak bool
	identity   string
	spans      spans
	// now is the latest time known to have passed.
	now  layout.Millis
	rows int64
	// byTime has each row's time since MinMillis and its number,
	// and byRow its number and its ID without the worker.
	byTime, byRow extsort.Sorter
	// failed is why the job takes no more calls.
	failed error
}

// Start reads the namespace, and writes nothing. It returns [firn.ErrNoNamespace]
// if there is none, and gives up after a minute. Call Close when done.
func Start(ctx context.Context, st store.Store, cfg Config) (*Job, error) {
	name, err := record.NamespaceName(cfg.Namespace)
	switch {
	case err != nil:
		return nil, err
	case ctx == nil || st == nil:
		return nil, errors.New("the context or the store is nil")
	case cfg.MaxShift < 0:
		return nil, fmt.Errorf("MaxShift is %v, and must not be negative", cfg.MaxShift)
	}
	logger := cmp.Or(cfg.Logger, slog.Default())
	j := &Job{
		target:     admin.Target{Host: host.NewSystem(), Store: st, Namespace: name, Logger: logger},
		maxShift:   cmp.Or(cfg.MaxShift, time.Minute),
		afterBreak: cfg.AfterBreak,
		now:        layout.MinMillis - 1,
		byTime:     extsort.Sorter{Dir: cfg.TempDir, RunLen: runLen},
		byRow:      extsort.Sorter{Dir: cfg.TempDir, RunLen: runLen},
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	view, err := j.inspect(ctx)
	if err != nil {
		return nil, err
	}
	j.identity, j.spans = view.Identity, newSpans(view.Eras)
	return j, nil
}

// inspect reads the namespace, and refuses one whose store may have forgotten a worker's past.
func (j *Job) inspect(ctx context.Context) (replica.View, error) {
	view, _, err := j.target.Inspect(ctx)
	if b := view.Break; err == nil && b.At != 0 && !j.afterBreak {
		err = fmt.Errorf("%w, or may have been, at %v (%s), so a worker that looks unused may have issued "+
			"the same IDs; if they go into a unique index that has the earlier ones, accept that with AfterBreak",
			firn.ErrSetBack, b.At, b.Cause)
	}
	return view, err
}

// Add gives the job its next row. A time that is refused with [ErrTooEarly] or
// [ErrFuture] adds no row, and the job can go on.
func (j *Job) Add(t time.Time) error {
	if err := j.usable(); err != nil {
		return err
	}
	if j.rows == maxRows {
		return fmt.Errorf("a backfill has at most %d rows; split it", maxRows)
	}
	at := layout.At(t)
	if at > j.now {
		if j.now = max(j.now, layout.At(j.target.Host.Wall())); at > j.now {
			return fmt.Errorf("%v is %w: the time is %v; check its zone, and this machine's clock",
				at, ErrFuture, j.now)
		}
	}
	if err := j.spans.check(at, j.now); err != nil {
		return err
	}
	j.failed = j.byTime.Add(extsort.Entry{Hi: uint64(at - layout.MinMillis), Value: uint64(j.rows)})
	j.rows++
	return j.failed
}

// Finish takes a worker's past, and then calls emit with each row's ID, in the
// order of Add. It takes no worker if the rows do not fit, and returns
// [firn.ErrNoWorker] if every one has been used. If it fails later, the IDs that
// it has emitted are still unique. A job can finish only once.
func (j *Job) Finish(ctx context.Context, emit func(firn.ID) error) (Report, error) {
	if err := j.usable(); err != nil {
		return Report{}, err
	}
	if ctx == nil || emit == nil {
		return Report{}, errors.New("the context or emit is nil")
	}
	if j.failed = errEnded; j.rows == 0 {
		return Report{}, nil
	}
	p := placer{spans: j.spans, now: max(j.now, layout.At(j.target.Host.Wall())), maxShift: j.maxShift}
	err := eachEntry(ctx, &j.byTime, func(row extsort.Entry) error {
		id, err := p.place(layout.MinMillis + layout.Millis(row.Hi))
		if err != nil {
			return err
		}
		return j.byRow.Add(extsort.Entry{Hi: row.Value, Value: uint64(id)})
	})
	if err != nil {
		return Report{}, err
	}
	j.byTime.Close()

	worker, err := j.claim(ctx, p.last())
	if err != nil {
		return Report{}, err
	}
	report := Report{Rows: j.rows, Worker: worker, Shifted: p.shifted, LargestShift: p.largestShift}
	return report, eachEntry(ctx, &j.byRow, func(row extsort.Entry) error {
		id := int64(row.Value)
		return emit(firn.ID(id | int64(worker)<<j.spans.of(id).WorkerShift()))
	})
}

func eachEntry(ctx context.Context, s *extsort.Sorter, visit func(extsort.Entry) error) error {
	return s.Each(ctx, func(batch []extsort.Entry) error {
		for _, e := range batch {
			if err := visit(e); err != nil {
				return err
			}
		}
		return nil
	})
}

// claim wins a worker's past, and makes sure that the rows' places are still in it.
func (j *Job) claim(ctx context.Context, last layout.Millis) (worker int, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	errChanged := errors.New("the namespace's layout or floor changed during the backfill; run it again")
	view, err := j.inspect(ctx)
	if err != nil {
		return 0, err
	}
	if view.Identity != j.identity || !j.spans.equal(newSpans(view.Eras)) {
		return 0, errChanged
	}
	switch past, err := j.target.ClaimPast(ctx, admin.PastRequest{Node: node, Until: last, AfterBreak: j.afterBreak}); {
	case err != nil:
		return 0, err
	case !j.spans.equal(newSpans(past.Eras)):
		return 0, errChanged
	case past.Ceiling < last:
		return 0, fmt.Errorf("%v is %w: the clock went back to %v; run the backfill again",
			last, ErrFuture, past.Ceiling)
	default:
		return past.Worker, nil
	}
}

func (j *Job) usable() error {
	if j == nil || j.spans == nil {
		return errors.New("a Job comes from Start")
	}
	return j.failed
}

// Close frees the job's memory and temporary files.
func (j *Job) Close() {
	if j != nil {
		j.failed = errEnded
		j.byTime.Close()
		j.byRow.Close()
	}
}
