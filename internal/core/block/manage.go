package block

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
)

const (
	// MostKeys and defaultMaxKeys bound the counters that a family may start.
	MostKeys       = 1_000_000
	defaultMaxKeys = 100_000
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
		return record.Counter{}, fmt.Errorf(
			"%w: only a family, whose name ends in \":*\", has keys, and it has 1 to %d", ErrInvalid, MostKeys)
	case family && spec.MaxKeys == 0:
		spec.MaxKeys = defaultMaxKeys
	}
	create := func(ctx context.Context, r reading, stamp string) (record.Counter, error) {
		if r.Found {
			return record.Counter{}, fmt.Errorf("%w: %q in namespace %q; to move it up, %v",
				ErrExists, l.Name, l.Namespace, remedy.RaiseCounter)
		}
		family, err := l.findFamily(ctx)
		switch {
		case err != nil:
			return record.Counter{}, err
		case family.Found && spec.Strict && !family.Strict:
			return record.Counter{}, fmt.Errorf("%w: %q cannot be strict, because its family %q is not",
				ErrInvalid, l.Name, family.Called)
		case family.Found:
			// Programs create keys unattended, so this says nothing of what a break may have lost.
			return l.seedKey(ctx, family, stamp, spec.Start)
		}
		_, name := record.CounterKey(l.Namespace, l.Name)
		rec := record.Counter{Name: name, Strict: spec.Strict, MaxKeys: spec.MaxKeys, Format: spec.Format}
		// While a break is open, this may be a counter that the store has lost.
		rec.After = l.stores.View().Break.LastRecovered()
		return rec, l.checkUnderWiderFamily(ctx, spec)
	}
	return l.set(ctx, timeout, spec.Start, create)
}

// checkUnderWiderFamily holds a new family to the wider one that takes over its keys if the store loses it.
// A recovery moves that one above those keys, and allows for blocks in hand only if it is buffered.
func (l *Ledger) checkUnderWiderFamily(ctx context.Context, spec Spec) error {
	if !record.IsFamily(l.Name) {
		return nil
	}
	wider, err := l.narrowestFamily(ctx)
	switch {
	case err != nil || !wider.Found:
		return err
	case wider.Strict && !spec.Strict:
		return fmt.Errorf("%w: %q must be strict, because the family %q is", ErrInvalid, l.Name, wider.Called)
	case l.stores.View().Break.Loss.At != 0 && spec.Start <= wider.Ceiling:
		return fmt.Errorf("%w: since the store lost writes, the keys of family %q start above %d, "+
			"so %q cannot start at %d", ErrLowered, wider.Called, wider.Ceiling, l.Name, spec.Start)
	}
	return nil
}

// Raise makes next the lowest ID of any block leased from now on. It starts a family's key that is missing.
func (l *Ledger) Raise(ctx context.Context, timeout time.Duration, next int64) (record.Counter, error) {
	if next < 0 {
		return record.Counter{}, fmt.Errorf("%w: a counter's next ID is 0 or above, not %d", ErrInvalid, next)
	}
	raise := func(ctx context.Context, r reading, stamp string) (record.Counter, error) {
		rec := r.Counter.Counter
		family, err := l.findFamily(ctx)
		switch {
		case err != nil:
		case r.Found && r.Ceiling >= next:
			err = fmt.Errorf("%w: %q has already leased IDs up to %d, so it cannot go on from %d",
				ErrLowered, l.Name, r.Ceiling, next)
		case r.Found && family.Strict && !rec.Strict:
			// The key is older than its family. A recovery must still allow for the blocks that processes hold.
			rec.Strict, rec.Usage.Limit = true, max(rec.Usage.Limit, usualLargestBlock)
		case r.Found:
		case family.Found:
			rec, err = l.seedKey(ctx, family, stamp, next)
		default:
			err = l.notFound()
		}
		return rec, err
	}
	return l.set(ctx, timeout, next, raise)
}

// seedKey returns the first record of a family's key that is to start at next.
func (l *Ledger) seedKey(ctx context.Context, family reading, stamp string, next int64) (record.Counter, error) {
	key, err := l.firstOf(family, stamp)
	if err != nil {
		return key, err
	}
	// A recovery moves a family's start above the keys that were lost.
	if next <= key.Ceiling {
		return key, fmt.Errorf("%w: the keys of family %q start above %d, so %q cannot start at %d",
			ErrLowered, family.Called, key.Ceiling, l.Name, next)
	}
	return key, l.countKey(ctx)
}

// set writes a new stamp and the ceiling below next into the record that allow
// returns. The stamp lets it try again after a write whose outcome is unknown.
// It makes up for no break: only a recovery allows for the blocks in hand.
//
// What it finds it writes again before it answers, even with a refusal: a store
// can show a write that its replica does not have yet.
func (l *Ledger) set(ctx context.Context, timeout time.Duration, next int64,
	allow func(ctx context.Context, r reading, stamp string) (record.Counter, error)) (record.Counter, error) {
	stamp := host.Token(l.Host) + host.Token(l.Host)
	var result record.Counter
	var refusal error
	change := func(ctx context.Context, r reading) (*record.Counter, error) {
		result, refusal = r.Counter.Counter, nil
		if r.Stamp != stamp {
			var allowed record.Counter
			allowed, refusal = allow(ctx, r, stamp)
			if refusal == nil {
				result = allowed
				result.Ceiling, result.Stamp = next-1, stamp
			}
		}
		if refusal != nil && (!r.Found || !lasting(refusal)) {
			return nil, refusal
		}
		result.Lease = record.Lease{}
		return &result, nil
	}
	err := Retry(ctx, l.Host, timeout, func(ctx context.Context) error {
		return l.update(ctx, func(r reading) (*record.Counter, error) { return change(ctx, r) }, nil)
	})
	return result, cmp.Or(err, refusal)
}

// Retire stops a counter, or a family and its keys, for good. With retire false it brings them back.
func (l *Ledger) Retire(ctx context.Context, timeout time.Duration, retire bool) (record.Counter, error) {
	what := record.RetiredCounter
	if record.IsFamily(l.Name) {
		what = record.RetiredFamily
	}
	from, to := what, record.InUse
	if retire {
		from, to = to, from
	}
	var result record.Counter
	change := func(r reading) (*record.Counter, error) {
		if !r.Found {
			return nil, l.notFound()
		}
		result = withRetirement(r.Counter.Counter, to)
		result.Lease = record.Lease{}
		return &result, nil
	}
	err := Retry(ctx, l.Host, timeout, func(ctx context.Context) error { return l.update(ctx, change, nil) })
	if err != nil || what != record.RetiredFamily {
		return result, err
	}

	// A key's lease does not read its family, so each key has a mark of its own.
	stem := strings.TrimSuffix(l.Name, "*")
	return result, l.stores.RaiseCounters(ctx, func(c replica.Counter) record.Counter {
		if strings.HasPrefix(c.Called, stem) && c.Retired == from {
			return withRetirement(c.Counter, to)
		}
		return c.Counter
	})
}

func withRetirement(rec record.Counter, retired record.Retirement) record.Counter {
	rec.Retired = retired
	rec.Retirements++
	return rec
}
