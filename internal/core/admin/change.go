package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// floorPatience is how far ahead of the clock a change may leave the floor. It
// can be up to a crashed holder's TTL ahead.
const floorPatience = time.Minute

// Change asks for a new layout, a higher floor, or both.
type Change struct {
	// Layout is zero to keep the present one.
	Layout layout.Layout
	Floor  int64
	// Live makes the change while generators run.
	Live bool
	// Lead is the least time that a live change has to be confirmed in. Zero is two seconds.
	Lead time.Duration
}

// made reports whether an era already is what c asks for.
func (c Change) made(era record.Era) bool {
	return cmp.Or(c.Layout, era.Layout) == era.Layout && c.Floor <= era.Floor
}

// Change makes a change, or creates the namespace. It finishes or replaces a
// change that was interrupted. A live one comes into force at its era's Start.
func (t Target) Change(ctx context.Context, c Change) (view namespace.View, err error) {
	operation := func(s session) (err error) {
		defer func() { view = s.View() }()
		switch v := s.View(); {
		case s.settled() != nil:
			return s.settled()
		case c.made(v.Last()) && v.Change == "":
			_, err = s.Edit(ctx, func(*record.Settings) error { return nil })
			return err
		case c.Live && !c.made(v.Last()):
			return s.changeLive(ctx, c)
		}
		return s.changeStopped(ctx, c)
	}
	if err = t.run(ctx, namespace.Options{}, operation); !errors.Is(err, errs.ErrNoNamespace) {
		return view, err
	}
	l := cmp.Or(c.Layout, layout.Default)
	if err := reachable(l, c.Floor, t.now(), 0); err != nil {
		return view, err
	}
	if err := t.guard(namespace.Options{}).Create(ctx, l, c.Floor); err != nil && !errors.Is(err, store.ErrConflict) {
		return view, err
	}
	err = t.run(ctx, namespace.Options{}, operation)
	return view, err
}

func isRunning(namespace.Worker, record.Worker) error {
	return errors.New("stop every generator, wait for a crashed one's lease to end, or make the change live")
}

// changeStopped changes a namespace in which no worker is held. A racing claim
// either sees the mark when it reads the namespace again, or was written before the listing.
func (s session) changeStopped(ctx context.Context, c Change) error {
	v := s.View()
	if err := reachable(cmp.Or(c.Layout, v.Last().Layout), c.Floor, s.now(), 0); err != nil {
		return err
	}
	if v.Change == "" {
		// Most refusals are known without disturbing anybody.
		workers, err := s.workers(ctx)
		if err == nil {
			err = cmp.Or(s.refuseHolders(workers, isRunning), s.applyStopped(new(v.Clone()), c, workers))
		}
		if err != nil {
			return err
		}
	}
	mark := host.Token(s.Host)
	return s.marked(ctx, mark, func() error {
		workers, err := s.evict(ctx, isRunning)
		if err != nil {
			return err
		}
		view, err := s.Edit(ctx, func(set *record.Settings) error {
			switch {
			case set.Change == mark:
				return s.applyStopped(set, c, workers)
			case set.Change == "" && c.made(set.Last()):
				return nil
			}
			return errOvertaken
		})
		if err == nil {
			s.Logger.Info("changed the namespace", "layout", view.Last().Layout.String(), "floor", fmt.Sprint(view.Last().Floor))
		}
		return err
	})
}

func (s session) applyStopped(set *record.Settings, c Change, workers []namespace.Worker) error {
	set.Change, set.Proposal = "", record.Proposal{}
	last := &set.Eras[len(set.Eras)-1]
	if c.made(*last) {
		return nil
	}
	next, err := follow(*last, cmp.Or(c.Layout, last.Layout), s.highest(workers, everyWorker))
	switch {
	case err != nil:
		return err
	case next.Layout == last.Layout:
		last.Floor = c.Floor
		return nil
	}
	next.Floor, next.Start = max(next.Floor, c.Floor), s.now()-1
	if next.Above == 0 {
		next.Start, set.Eras = 0, nil // The old layout was never used.
	}
	set.Eras = append(set.Eras, next)
	return reachable(next.Layout, next.Floor, s.now(), floorPatience)
}

// follow returns the era that comes after one whose IDs have times up to until.
// It is above all of those, and its reservations cover the same bits.
func follow(old record.Era, l layout.Layout, until layout.Millis) (record.Era, error) {
	next := record.Era{Layout: l, Above: old.Floor}
	if tick := min(old.Layout.TickAt(until), old.Layout.LastTick()); tick >= 0 {
		next.Above = max(next.Above, old.Layout.Highest(tick))
	}
	next.Floor = next.Above
	for _, r := range old.Reservations {
		if r.Ended != 0 {
			continue
		}
		was := fmt.Sprintf("the reservation of %v for %q", r.Workers, r.For)
		var ok bool
		switch r.Workers, ok = old.Layout.Convert(r.Workers, l); {
		case r.Database && r.Stop == 0:
			return next, fmt.Errorf("%s is a database's function, which would not notice the change; give it a stop time with `firn sql stop` first", was)
		case r.Token != "":
			return next, fmt.Errorf("%s is not finished; run `firn workers reserve` again, or unreserve it", was)
		case !r.Database && (l.Epoch > old.Layout.Epoch || l.TickMillis != old.Layout.TickMillis):
			return next, fmt.Errorf("the IDs of %s could run ahead of those of %s, and be met again once it ends; unreserve it first", was, l.Describe())
		case !ok:
			return next, fmt.Errorf("no range of workers in %s covers the bits of %s; unreserve it first", l.Describe(), was)
		}
		for _, other := range next.Reservations {
			if other.Workers.Meets(r.Workers) {
				return next, fmt.Errorf("in %s, %s would share a worker with the one for %q; unreserve one of them first", l.Describe(), was, other.For)
			}
		}
		next.Reservations = append(next.Reservations, r)
	}
	return next, nil
}
