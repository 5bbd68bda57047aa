package namespace

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Each runs job on the copies of every key in a listing. After a lost swap it
// reads that key again and repeats the job, until ctx ends.
func (g *Guard) Each(ctx context.Context, keys [][]Copy, job func([]Copy) error) error {
	for _, copies := range keys {
		for pause := (host.Backoff{Limit: 16 * time.Millisecond}); ; {
			err := job(copies)
			if err == nil {
				break
			}
			if !errors.Is(err, store.ErrConflict) || pause.Wait(ctx, g.opt.Host) != nil {
				return err
			}
			r, err := g.Get(ctx, copies[0].Key)
			if err != nil {
				return err
			}
			copies = r.Copies
		}
	}
	return nil
}

// EachWorker runs job on every worker, as Each does.
func (g *Guard) EachWorker(ctx context.Context, job func(Worker) error) error {
	l, err := g.list(ctx, store.ListRequest{Prefix: record.WorkerPrefix(g.opt.Name)})
	if err != nil {
		return err
	}
	return g.Each(ctx, l.keys, func(copies []Copy) error {
		number, ok := record.WorkerNumber(copies[0].Key)
		if !ok {
			return nil
		}
		w := NewWorker(number, copies)
		if w.Err != nil {
			return w.Err
		}
		return job(w)
	})
}

// EachCounter runs job on every counter and family, as Each does.
func (g *Guard) EachCounter(ctx context.Context, job func(Counter) error) error {
	for _, prefix := range record.CounterPrefixes(g.opt.Name) {
		l, err := g.list(ctx, store.ListRequest{Prefix: prefix})
		if err != nil {
			return err
		}
		if err := g.Each(ctx, l.keys, func(copies []Copy) error {
			c := NewCounter(copies)
			if c.Err != nil || !c.Found {
				return c.Err
			}
			return job(c)
		}); err != nil {
			return err
		}
	}
	return nil
}

// CopyWorker makes each store's record cover all that the other's does.
func (g *Guard) CopyWorker(ctx context.Context, w Worker) error {
	if !slices.ContainsFunc(w.Copies, Copy.Exists) {
		return nil
	}
	for i, rec := range w.Records {
		// A token tells its holder that all above the record's start is its own.
		// Only that holder's own swap in this store can prove that, so a copy never brings one.
		copied := w.Worker
		copied.Holder = ""
		succeeded := slices.ContainsFunc(w.Records, func(other record.Worker) bool { return other.Holder != rec.Holder && other.Start > rec.Start })
		if rec.Holder != "" && !succeeded {
			copied = rec
			for _, other := range w.Records {
				above := other.Ceiling
				if other.Holder == rec.Holder {
					above = other.Start
				}
				copied.Start, copied.Ceiling = max(copied.Start, above), w.Ceiling
			}
		}
		covers := w.Copies[i].Exists() && rec.Ceiling == w.Ceiling && (rec.Holder == "" || rec.Holder == copied.Holder && rec.Start == copied.Start)
		if rec.Frozen || covers {
			continue
		}
		if err := g.SwapOne(ctx, w.Copies[i], copied.Encode()); err != nil {
			return err
		}
	}
	return nil
}

// CopyAll gives each store what only the other has.
func (g *Guard) CopyAll(ctx context.Context) error {
	if err := g.EachWorker(ctx, func(w Worker) error {
		if err := g.CheckThawed(w.Copies); err != nil {
			return err
		}
		if g.background && w.Held && w.Traits.Witness {
			return nil // Its holder writes both stores, and may be between the two.
		}
		return g.CopyWorker(ctx, w)
	}); err != nil {
		return err
	}
	return g.EachCounter(ctx, func(c Counter) error {
		if err := g.CheckThawed(c.Copies); err != nil {
			return err
		}
		if c.Lowest == c.Ceiling && c.Copied && !g.view.Required {
			return nil
		}
		g.view.Tag(&c.Counter)
		_, err := g.Swap(ctx, c.Copies, c.Encode(), 0)
		return err
	})
}

// CheckThawed refuses a record that a drop has left frozen, since it would protect nothing.
func (g *Guard) CheckThawed(copies []Copy) error {
	for _, c := range copies {
		if g.view.Dropping == "" && c.Frozen() {
			return fmt.Errorf("%w: %s in %s is frozen by a drop; if that is an earlier one, drop that store again, and delete all of namespace %q from it before it joins",
				errs.ErrWitness, c.Key, c.Place(), g.opt.Name)
		}
	}
	return nil
}

// copyInBackground keeps a record that nobody uses from living in one store only.
func (g *Guard) copyInBackground() {
	other := &Guard{opt: Options{Host: g.opt.Host, Name: g.opt.Name}, stores: g.stores, order: g.order, view: g.view, background: true}
	g.opt.Host.Go(func() {
		ctx, cancel := g.opt.Host.WithTimeout(g.opt.Life, time.Minute)
		defer cancel()
		if err := other.CopyAll(ctx); err != nil && g.opt.Life.Err() == nil {
			g.opt.Logger.Warn("could not copy every record between the two stores; run `firn recover`", "error", err)
		}
	})
}
