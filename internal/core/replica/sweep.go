package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/store"
)

// A sweep only raises. So one that is stale is harmless, and none has to outrun
// a busy counter: a record that has passed the sweep's target needs no write.
//
// A record that the sweep skips was only read, and a store may show a write that
// it could still lose. That is safe because of the commit. The same store
// acknowledges it afterwards, and with it all that the store showed before. If the
// store failed over in between, its lineage has changed, and the change is announced again.

const (
	// sweepsAtOnce bounds the records that a sweep has under way.
	sweepsAtOnce = 32
	// progressEvery is how often a long sweep says how far it is.
	progressEvery = 2 * time.Second
)

// Level raises each worker and counter in whichever member is behind, and rewrites those of an earlier format.
func (s *Set) Level(ctx context.Context) error {
	if err := s.LevelWorkers(ctx); err != nil {
		return err
	}
	return s.RaiseCounters(ctx, func(c Counter) record.Counter { return c.Counter })
}

// LevelWorkers is Level for the workers alone.
func (s *Set) LevelWorkers(ctx context.Context) error {
	workers, err := s.Workers(ctx)
	if err != nil {
		return err
	}
	return s.sweep(ctx, "workers", len(workers), func(i int) error { return s.levelWorker(ctx, workers[i]) })
}

// CheckRecords refuses if a sweep could not read some record.
func (s *Set) CheckRecords(ctx context.Context) error {
	workers, err := s.Workers(ctx)
	if err != nil {
		return err
	}
	counters, err := s.Counters(ctx)
	for _, w := range workers {
		err = cmp.Or(err, damaged(w.Err))
	}
	for _, c := range counters {
		err = cmp.Or(err, damaged(c.Err))
	}
	return err
}

func damaged(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; if one of two stores has that key whole, delete it from the other and %v",
		err, remedy.Recover)
}

// Raise is a counter as it was read, and the record that each of its copies must cover.
type Raise struct {
	Counter Counter
	Target  record.Counter
}

// RaiseCounters lists the counters, and raises each to the target that it is given.
func (s *Set) RaiseCounters(ctx context.Context, target func(Counter) record.Counter) error {
	counters, err := s.Counters(ctx)
	if err != nil {
		return err
	}
	raises := make([]Raise, len(counters))
	for i, c := range counters {
		if c.Err != nil {
			return damaged(c.Err)
		}
		raises[i] = Raise{c, target(c)}
	}
	return s.RaiseAll(ctx, raises)
}

// RaiseAll is RaiseCounter for many.
func (s *Set) RaiseAll(ctx context.Context, raises []Raise) error {
	return s.sweep(ctx, "counters", len(raises), func(i int) error {
		return s.RaiseCounter(ctx, raises[i].Counter, raises[i].Target)
	})
}

// RaiseCounter makes each copy of a counter cover a target.
func (s *Set) RaiseCounter(ctx context.Context, c Counter, target record.Counter) error {
	raiseCopies := func() error {
		for i, rec := range c.Records {
			raised := rec.Merge(target)
			if raised == rec && !rec.Legacy {
				continue
			}
			if err := s.SwapOne(ctx, c.Copies[i], raised.Encode()); err != nil {
				return err
			}
		}
		return nil
	}
	readAgain := func() (err error) {
		c, _, err = s.Counter(ctx, c.Called)
		return err
	}
	return s.untilWon(ctx, raiseCopies, readAgain)
}

func (s *Set) levelWorker(ctx context.Context, w Worker) error {
	raiseCopies := func() error {
		if w.Err != nil {
			return damaged(w.Err)
		}
		for i, rec := range w.Records {
			whole := slices.Contains(s.view.Members, record.Member{ID: w.Copies[i].Store, Behind: false})
			raised := raisedWorker(rec, w, whole)
			covers := rec.Ceiling == raised.Ceiling && rec.Holder == raised.Holder &&
				(rec.Holder == "" || rec.Start == raised.Start && rec.Write == raised.Write)
			if covers && w.Copies[i].Exists() && !rec.Legacy {
				continue
			}
			if err := s.SwapOne(ctx, w.Copies[i], raised.Encode()); err != nil {
				return err
			}
		}
		return nil
	}
	readAgain := func() (err error) {
		w, _, err = s.Worker(ctx, w.Number)
		return err
	}
	return s.untilWon(ctx, raiseCopies, readAgain)
}

// raisedWorker returns what one store's record must be to cover every copy of a worker.
// whole says that this store is a member that is not marked as behind.
//
// A token tells its holder that all above the record's start is its own. Only
// that holder's own swap in this store can prove that, so a token is never copied.
func raisedWorker(rec record.Worker, w Worker, whole bool) record.Worker {
	succeeded := slices.ContainsFunc(w.Records, func(other record.Worker) bool {
		return other.Holder != rec.Holder && other.Start > rec.Start
	})
	if rec.Holder == "" || succeeded {
		copied := w.Worker
		copied.Holder = ""
		if whole && rec.Start < copied.Start && copied.Start < rec.Ceiling {
			// A store that joins again can have a claim that never held. If that began
			// inside this store's window, the holder would take it for proof of a loss.
			copied.Start = rec.Ceiling
		}
		return copied
	}
	// The token stays, but what the other store gave to anybody else is not the holder's.
	raised := rec
	raised.Ceiling = w.Ceiling
	for _, other := range w.Records {
		if other.Holder == rec.Holder {
			raised.Start = max(raised.Start, other.Start)
			raised.Write = laterWrite(raised.Write, other.Write)
		} else {
			raised.Start = max(raised.Start, other.Ceiling)
		}
	}
	return raised
}

// laterWrite keeps the sign of a clone. If two clones have each won one store, the result is neither's.
func laterWrite(a, b record.Write) record.Write {
	switch {
	case b.Serial > a.Serial:
		return b
	case b.Serial == a.Serial && b.Nonce != a.Nonce:
		return record.Write{Serial: a.Serial}
	}
	return a
}

// untilWon repeats a write that lost a compare-and-swap, until ctx ends.
func (s *Set) untilWon(ctx context.Context, write, readAgain func() error) error {
	pause := host.Backoff{Limit: 16 * time.Millisecond}
	for {
		err := write()
		if !errors.Is(err, store.ErrConflict) || pause.Wait(ctx, s.opt.Host) != nil {
			return err
		}
		if err := readAgain(); err != nil {
			return err
		}
	}
}

// sweep runs job for 0 to n-1, several at once, and stops at the first error.
func (s *Set) sweep(ctx context.Context, what string, n int, job func(int) error) error {
	h := s.opt.Host
	var taken, reportAt atomic.Int64
	var failed atomic.Bool
	reportAt.Store(int64(h.Mono().Add(progressEvery)))
	failures := make([]error, min(n, sweepsAtOnce))

	host.Each(h, len(failures), func(runner int) {
		for i := int(taken.Add(1)) - 1; i < n && !failed.Load(); i = int(taken.Add(1)) - 1 {
			failures[runner] = cmp.Or(job(i), ctx.Err())
			if failures[runner] != nil {
				failed.Store(true)
			}
			now, due := h.Mono(), reportAt.Load()
			if int64(now) >= due && reportAt.CompareAndSwap(due, int64(now.Add(progressEvery))) {
				s.opt.Logger.Info("going through the "+what, "done", i, "of", n)
			}
		}
	})
	return cmp.Or(failures...)
}
