package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/membership"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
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
	// Databases names the readers and the reserved databases that the caller updates itself.
	Databases []string
	// DryRun makes the checks that precede the announcement, as if Databases had been stopped now.
	DryRun bool
}

// made reports whether an era already is what c asks for.
func (c Change) made(era record.Era) bool {
	return cmp.Or(c.Layout, era.Layout) == era.Layout && c.Floor <= era.Floor
}

// Change makes a change of layout or floor. It replaces one that was
// interrupted. A live one comes into force at its era's Start.
func (t Target) Change(ctx context.Context, c Change) (view replica.View, err error) {
	operation := func(s session) error {
		defer func() { view = s.View() }()
		if err := s.refuseRetired(s.View().Settings); err != nil {
			return err
		}
		switch made := c.made(s.View().Last()); {
		case made && c.DryRun:
			return nil
		case made:
			_, err := s.Edit(ctx, endStoppedChange)
			return err
		case c.Live:
			return s.changeLive(ctx, c)
		}
		return s.changeStopped(ctx, c)
	}
	if c.DryRun {
		err = t.rehearse(ctx, operation)
	} else {
		err = t.run(ctx, operation)
	}
	return view, err
}

// endStoppedChange lets generators start again after a changer has died.
func endStoppedChange(settings record.Settings) (record.Settings, error) {
	if settings.Pending.Kind == record.StoppedLayout {
		settings.Pending = record.Change{}
	}
	return settings, nil
}

// premises returns the settings on which a change is planned, or refuses it for a reader that would misdate IDs.
func (s session) premises(c Change) (record.Settings, error) {
	settings := s.View().Clone()
	if c.DryRun {
		reservations := settings.Last().Reservations
		for i, r := range reservations {
			if r.Database && r.Stop == 0 && slices.Contains(c.Databases, r.For) {
				reservations[i].Stop = s.now()
			}
		}
	}
	isNamed := func(name string) bool { return slices.Contains(c.Databases, name) }
	left := slices.DeleteFunc(slices.Clone(settings.Readers), isNamed)
	if old := settings.Last().Layout; len(left) > 0 && cmp.Or(c.Layout, old) != old {
		return settings, fmt.Errorf("the databases %q read the time from IDs, "+
			"and would misdate those of the new layout; %v",
			left, remedy.UpdateReaders)
	}
	return settings, nil
}

func isRunning(replica.Worker, record.Worker) error {
	return fmt.Errorf("stop every generator, wait for a crashed one's lease to end, or %v", remedy.ChangeLive)
}

// changeStopped changes a namespace in which no worker is held. A racing claim either
// sees the announcement when it reads the namespace again, or was written before the listing.
func (s session) changeStopped(ctx context.Context, c Change) error {
	if err := reachable(cmp.Or(c.Layout, s.View().Last().Layout), c.Floor, s.now(), 0); err != nil {
		return err
	}
	// Most refusals are known without disturbing anybody. After a dead changer they are
	// disturbed already, and going on takes its announcement away.
	if s.View().Pending.Kind != record.StoppedLayout || c.DryRun {
		if _, _, err := s.planStopped(ctx, c); err != nil || c.DryRun {
			return err
		}
	}
	err := s.Drive(ctx, replica.Change{
		Announce: func(before record.Settings) (record.Settings, error) {
			if c.made(before.Last()) {
				return before, replica.ErrDone
			}
			return membership.Announce(before, record.Change{Kind: record.StoppedLayout}), s.refuseRetired(before)
		},
		Sweep: func(ctx context.Context, _ replica.View) (replica.Transition, error) {
			eras, workers, err := s.planStopped(ctx, c)
			if err != nil {
				return nil, err
			}
			return withEras(eras), s.evict(ctx, workers)
		},
	})
	if err == nil {
		last := s.View().Last()
		s.Logger.Info("changed the namespace", "layout", last.Layout.String(), "floor", fmt.Sprint(last.Floor))
	}
	return err
}

// withEras is the commit of a change that was planned on the announcement's own settings.
func withEras(eras []record.Era) replica.Transition {
	return func(settings record.Settings) (record.Settings, error) {
		settings.Eras, settings.Pending = eras, record.Change{}
		return settings, nil
	}
}

// evict takes the token from each holder whose lease has ended, so that it cannot renew after a pause.
func (s session) evict(ctx context.Context, workers []replica.Worker) error {
	for _, w := range workers {
		for i, rec := range w.Records {
			if rec.Holder == "" {
				continue
			}
			// Without the serial the holder cannot go on from this write. By the nonce it still knows it for its own.
			rec.Holder, rec.Write.Serial = "", 0
			if err := s.SwapOne(ctx, w.Copies[i], rec.Encode()); err != nil {
				return err
			}
		}
	}
	return nil
}

// planStopped lists the workers, and returns the eras after the change or what is in its way.
func (s session) planStopped(ctx context.Context, c Change) ([]record.Era, []replica.Worker, error) {
	settings, err := s.premises(c)
	if err != nil {
		return nil, nil, err
	}
	workers, err := s.workers(ctx)
	if err != nil {
		return nil, nil, err
	}
	if err := s.refuseHolders(workers, isRunning); err != nil {
		return nil, nil, err
	}

	eras := settings.Eras
	last := &eras[len(eras)-1]
	next, err := follow(*last, cmp.Or(c.Layout, last.Layout), highest(settings, workers, everyWorker))
	if err != nil {
		return nil, nil, err
	}
	if next.Layout == last.Layout {
		last.Floor = c.Floor
		return eras, workers, nil
	}
	next.Floor, next.Start = max(next.Floor, c.Floor), s.now()-1
	if next.Above == 0 {
		next.Start, eras = 0, nil // The old layout was never used.
	}
	return append(eras, next), workers, reachable(next.Layout, next.Floor, s.now(), floorPatience)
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
		r.Workers, ok = old.Layout.Convert(r.Workers, l)
		switch {
		case r.Database && r.Stop == 0:
			return next, fmt.Errorf("%s is a database's function, which would not notice the change; first %v",
				was, remedy.StopDatabase)
		case !r.Database && (l.Epoch > old.Layout.Epoch || l.TickMillis != old.Layout.TickMillis):
			return next, fmt.Errorf("the IDs of %s could run ahead of those of %s, and be met again once it ends; "+
				"unreserve it first", was, l.Describe())
		case !ok:
			return next, fmt.Errorf("no range of workers in %s covers the bits of %s; unreserve it first",
				l.Describe(), was)
		}
		for _, other := range next.Reservations {
			if other.Workers.Meets(r.Workers) {
				return next, fmt.Errorf("in %s, %s would share a worker with the one for %q; "+
					"unreserve one of them first", l.Describe(), was, other.For)
			}
		}
		next.Reservations = append(next.Reservations, r)
	}
	return next, nil
}
