package sqlfunc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

const (
	// maxLabel is the longest name that a user may give a database.
	maxLabel = 63
	// usualPool is the size of a pool, where the layout has 16 times as many workers.
	usualPool = 16
	// lastIDMargin covers the clock of a database that has just ceased to issue.
	lastIDMargin = 5 * time.Second
)

// CheckLabel refuses a label that a name could not hold.
func CheckLabel(label string) (string, error) {
	if len(label) > maxLabel || unplain.MatchString(label) {
		return "", fmt.Errorf("want up to %d letters, digits, dots, colons, hyphens and underscores", maxLabel)
	}
	return label, nil
}

// name is how the namespace knows a database, as LABEL@SERVER-OID-TAG. All but
// the label come from the database, so no label can give two of them one pool.
type name struct{ label, server, oid, tag string }

func (n name) String() string { return n.label + "@" + n.server + "-" + n.oid + "-" + n.tag }

func parseName(text string) (n name) {
	label, rest, found := strings.Cut(text, "@")
	if !found {
		// Format 1 put a hyphen and 20 digits after the label.
		return name{label: text[:max(len(text)-21, 0)]}
	}
	n.label = label
	n.server, rest, _ = strings.Cut(rest, "-")
	n.oid, n.tag, _ = strings.Cut(rest, "-")
	return n
}

// newName returns the same name until an install succeeds, so a failed one that is run again takes no more workers.
func (s site) newName(label string) string {
	if label == "" && s.atHome() {
		label = parseName(cmp.Or(s.Name, s.Reader)).label
	}
	label = cmp.Or(label, unplain.ReplaceAllString(s.database, "_"))
	return name{label, s.server, strconv.FormatInt(s.oid, 10), digest(s.location, s.Serial)[:6]}.String()
}

// reserve returns the database's reservation, without a stop time.
func (s site) reserve(ctx context.Context, target admin.Target, opt Options) (admin.Grant, error) {
	view, workers, err := target.Inspect(ctx)
	if err != nil {
		return admin.Grant{}, err
	}
	era := view.Last()
	if own, ok := s.ownWorkers(view.Settings, opt); ok {
		return target.Reserve(ctx, admin.Reserve{For: s.Name, Database: true, Workers: &own})
	}
	request := admin.Reserve{For: s.newName(opt.Label), Database: true}
	if r, ok := reservation(era, request.For); ok {
		request.Workers = &r.Workers
		return target.Reserve(ctx, request)
	}

	now := layout.At(target.Host.Wall())
	free := layout.Ranges{era.Layout.AllWorkers()}
	if s.Name != "" && s.Namespace == view.Identity {
		// A store that was restored may have forgotten that these are in use.
		free = free.Without(s.Workers)
	}
	for _, r := range era.Reservations {
		if r.Ended == 0 || r.Ended > now {
			free = free.Without(r.Workers)
		}
	}
	for _, w := range workers {
		if w.Held || w.Ceiling > now {
			free = free.Without(layout.Range{First: w.Number, Last: w.Number})
		}
	}
	pool, err := choosePool(era.Layout, free, opt.Workers)
	if err != nil {
		return admin.Grant{}, err
	}
	request.Workers = &pool
	return target.Reserve(ctx, request)
}

// ownWorkers returns the workers that the database has, if it is to keep them.
// A copy has none, whatever name it came with.
func (s site) ownWorkers(set record.Settings, opt Options) (layout.Range, bool) {
	renamed := opt.Label != "" && opt.Label != parseName(s.Name).label
	if !s.hasWorkers() || s.Pool == "" || s.Namespace != set.Identity || renamed {
		return layout.Range{}, false
	}
	era := set.Last()
	if r, ok := reservation(era, s.Name); ok {
		return r.Workers, opt.Workers == 0 || opt.Workers == r.Workers.Size()
	}
	// A store that was restored may have forgotten the reservation. Any other
	// workers that look free may be those of another forgotten database.
	forgotten := s.EraAbove == era.Above && era.Layout.AllWorkers().Covers(s.Workers) &&
		!slices.ContainsFunc(era.Reservations, func(r record.Reservation) bool {
			return r.For == s.Name || r.Ended == 0 && r.Workers.Meets(s.Workers)
		})
	return s.Workers, forgotten
}

// choosePool returns the highest free range of a size, or for zero of the usual size or the nearest below it.
func choosePool(l layout.Layout, free layout.Ranges, size int) (layout.Range, error) {
	least := size
	if size == 0 {
		least = min(2, l.Workers())
		size = max(least, min(usualPool, l.Workers()/16))
	}
	for ; size >= least; size /= 2 {
		for _, r := range slices.Backward(free) {
			// Pools that start at a multiple of their size stay apart in a layout with fewer workers.
			if first := (r.Last+1)/size*size - size; first >= r.First {
				return layout.Range{First: first, Last: first + size - 1}, nil
			}
		}
	}
	return layout.Range{}, fmt.Errorf("%w: %s has no %d free workers in a row; `firn workers` shows who has them",
		errs.ErrNoWorker, l.Describe(), least)
}

// giveBack ends the reservation of a database that has issued its last ID by now.
func giveBack(ctx context.Context, target admin.Target, era record.Era, r record.Reservation, now layout.Millis) error {
	// A floor or a grant that was ahead of the clock has put the IDs ahead of it too.
	last := max(now, r.Above, era.Layout.Start(era.Layout.FirstTickAbove(era.Floor)))
	_, err := target.Unreserve(ctx, r.Workers, last.Add(lastIDMargin+era.Layout.TickLength()))
	return err
}

// Forget takes a database that is gone out of the namespace, whether it had workers or only read IDs.
func Forget(ctx context.Context, target admin.Target, name string) error {
	view, _, err := target.Inspect(ctx)
	if err != nil {
		return err
	}
	if r, ok := reservation(view.Last(), name); ok {
		return giveBack(ctx, target, view.Last(), r, layout.At(target.Host.Wall()))
	}
	if slices.Contains(view.Readers, name) {
		_, err := target.SetReader(ctx, name, false)
		return err
	}
	return fmt.Errorf("namespace %q knows no database %q; `firn doctor` lists those that it knows", target.Namespace,
		name)
}
