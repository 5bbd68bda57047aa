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
		return record.Counter{}, fmt.Errorf("%w: only a family, whose name ends in \":*\", has keys, and it has 1 to %d", ErrInvalid, MostKeys)
	case family && spec.MaxKeys == 0:
		spec.MaxKeys = defaultMaxKeys
	}
	return l.set(ctx, timeout, spec.Start, func(r reading) (record.Counter, error) {
		if r.Found {
			return record.Counter{}, fmt.Errorf("%w: %q in namespace %q; to move it up, %v",
				ErrExists, l.Name, l.Namespace, remedy.RaiseCounter)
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
// Whoever names the next number has also said what a break may have lost.
//
// What it finds it writes again before it answers, even with a refusal: a store
// can show a write that its replica does not have yet.
func (l *Ledger) set(ctx context.Context, timeout time.Duration, next int64,
	allow func(reading) (record.Counter, error)) (record.Counter, error) {
	stamp := host.Token(l.Host) + host.Token(l.Host)
	var result record.Counter
	var refusal error
	change := func(r reading) (*record.Counter, error) {
		result, refusal = r.Counter.Counter, nil
		if r.Stamp != stamp {
			var allowed record.Counter
			allowed, refusal = allow(r)
			if refusal == nil {
				result = allowed
				result.Ceiling, result.Stamp = next-1, stamp
				result.After = max(result.After, l.stores.View().Break.At)
			}
		}
		if refusal != nil && !r.Found {
			return nil, refusal
		}
		result.Lease = record.Lease{}
		return &result, nil
	}
	err := Retry(ctx, l.Host, timeout, func(ctx context.Context) error { return l.update(ctx, change, nil) })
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
