package block

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
)

const (
	// MostKeys and defaultMaxKeys bound the counters that a family may start.
	MostKeys       = 1_000_000
	defaultMaxKeys = 100_000
	// suspectFor is how long after a break a family's missing key may be one that the store lost.
	suspectFor = 24 * time.Hour
	// markTimeout leaves time to mark each counter of a family.
	markTimeout = 10 * time.Minute
)

// Spec describes a new counter or family.
type Spec struct {
	Start  int64
	Strict bool
	// MaxKeys is for a family, and zero for the default.
	MaxKeys int
	// Format is kept in the record as it is.
	Format string
}

// Create makes the counter or family.
func (l *Ledger) Create(ctx context.Context, timeout time.Duration, spec Spec) (record.Counter, error) {
	switch family := record.IsFamily(l.Name); {
	case spec.Start < 0:
		return record.Counter{}, fmt.Errorf("%w: a counter starts at 0 or above, not at %d", ErrInvalid, spec.Start)
	case spec.MaxKeys < 0 || spec.MaxKeys > MostKeys || spec.MaxKeys > 0 && !family:
		return record.Counter{}, fmt.Errorf("%w: only a family, whose name ends in \":*\", has keys, and it has 1 to %d", ErrInvalid, MostKeys)
	case family && spec.MaxKeys == 0:
		spec.MaxKeys = defaultMaxKeys
	}
	return l.set(ctx, timeout, spec.Start, func(r reading) (record.Counter, error) {
		if r.Found {
			return record.Counter{}, fmt.Errorf("%w: %q in namespace %q; to move it up, use `firn counter raise`", ErrExists, l.Name, l.Namespace)
		}
		_, name := record.CounterKey(l.Namespace, l.Name)
		return record.Counter{Name: name, Strict: spec.Strict, MaxKeys: spec.MaxKeys, Format: spec.Format}, nil
	})
}

// Raise makes next the lowest ID of any block leased from now on.
func (l *Ledger) Raise(ctx context.Context, timeout time.Duration, next int64) (record.Counter, error) {
	if next < 0 {
		return record.Counter{}, fmt.Errorf("%w: a counter's next ID is 0 or above, not %d", ErrInvalid, next)
	}
	return l.set(ctx, timeout, next, func(r reading) (record.Counter, error) {
		switch {
		case !r.Found:
			return record.Counter{}, l.notFound()
		case r.Ceiling >= next:
			return record.Counter{}, fmt.Errorf("%w: %q has already leased IDs up to %d, so it cannot go on from %d", ErrLowered, l.Name, r.Ceiling, next)
		}
		return r.Counter.Counter, nil
	})
}

// set writes a new stamp and the ceiling below next into the record that allow
// returns. The stamp lets it try again after a write whose outcome is unknown.
//
// What it finds it writes again before it answers, even with a refusal: a store
// can show a write that its replica does not have yet.
func (l *Ledger) set(ctx context.Context, timeout time.Duration, next int64, allow func(reading) (record.Counter, error)) (result record.Counter, err error) {
	random := host.Token(l.Host) + host.Token(l.Host)
	var refusal error
	err = Retry(ctx, l.Host, timeout, func(ctx context.Context) error {
		return l.update(ctx, func(r reading) (*record.Counter, error) {
			if result, refusal = r.Counter.Counter, nil; strings.HasPrefix(r.Stamp, random) {
				return &result, nil
			}
			var rec record.Counter
			if rec, refusal = allow(r); refusal == nil {
				result = rec
				result.Ceiling, result.Stamp, result.Lineage = next-1, record.NewStamp(random, l.guard.View().Break), r.lineage
			} else if !r.Found {
				return nil, nil
			}
			return &result, nil
		})
	})
	if err == nil {
		err = refusal
	}
	return result, err
}

// Retire stops a counter or a family for good, or with retire false brings it back.
func (l *Ledger) Retire(ctx context.Context, timeout time.Duration, retire bool) (result record.Counter, err error) {
	what := record.RetiredCounter
	if record.IsFamily(l.Name) {
		what = record.RetiredFamily
	}
	err = Retry(ctx, l.Host, timeout, func(ctx context.Context) error {
		return l.update(ctx, func(r reading) (*record.Counter, error) {
			if !r.Found {
				return nil, l.notFound()
			}
			if result = r.Counter.Counter; retire {
				result.Retired = what
			} else {
				result.Retired = record.InUse
			}
			return &result, nil
		})
	})
	if err != nil || what != record.RetiredFamily {
		return result, err
	}
	ctx, cancel := l.Host.WithTimeout(ctx, markTimeout)
	defer cancel()
	stem := strings.TrimSuffix(l.Name, "*")
	return result, Mark(ctx, l.guard, what, retire, func(name string) bool { return strings.HasPrefix(name, stem) })
}

// Mark retires the counters in use whose names match, or brings back those that were retired as what.
func Mark(ctx context.Context, g *namespace.Guard, what record.Retirement, retire bool, match func(name string) bool) error {
	from, to := what, record.InUse
	if retire {
		from, to = to, from
	}
	return g.EachCounter(ctx, func(c namespace.Counter) error {
		if !match(c.Called) || c.Retired != from && c.Retired != what {
			return nil
		}
		c.Retired = to
		_, err := g.Swap(ctx, c.Copies, c.Encode(), 0)
		return err
	})
}

// start returns the first record of a counter that belongs to a family.
func (l *Ledger) start(ctx context.Context, now layout.Millis, count bool) (record.Counter, error) {
	for _, name := range record.Families(l.Name) {
		key, _ := record.CounterKey(l.Namespace, name)
		family, err := l.get(ctx, key)
		switch {
		case err != nil:
			return record.Counter{}, err
		case !family.Found:
			continue
		case family.Retired != record.InUse:
			return record.Counter{}, retired(l.Name, family.Retired)
		case !l.counted && family.Keys >= family.MaxKeys:
			return record.Counter{}, fmt.Errorf("%w: family %q has started all of its %d keys, so %q cannot start; `firn counter limit` raises that limit",
				ErrExhausted, name, family.MaxKeys, l.Name)
		case !l.counted && count:
			family.Keys++
			if _, err := l.write(ctx, family.Copies, family.Counter.Counter); err != nil {
				return record.Counter{}, err
			}
			l.counted = true
		}
		// Only a required witness is sure to have every key.
		view := l.guard.View()
		after := view.Break
		if b := view.BindingFor(record.Counter{Copied: view.Required}); b.At != 0 && now.Sub(b.At) < suspectFor {
			after = record.Break{} // So the policy applies.
		}
		first := record.Counter{Ceiling: family.Ceiling, Stamp: record.NewStamp(host.Token(l.Host), after), Name: l.Name, Strict: family.Strict}
		if view.Break.At == 0 {
			// A restore leaves no break while a namespace has only counters, and so no record.
			first.Lineage = family.Lineage
		}
		return first, nil
	}
	return record.Counter{}, l.notFound()
}
