package counter

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// Info is the state of a counter, or of a family, in the store.
type Info struct {
	Name string
	// Next is the first number of the next block. Running processes may still hand
	// out lower ones. For a family it is where each new key starts.
	Next int64
	// Exhausted says that no block is left. Next is then the largest int64.
	Exhausted bool
	// Strict is as in [Definition].
	Strict bool
	// Retired says that it refuses to issue.
	Retired bool
	// A family has started Keys counters, and may start MaxKeys. Both are zero for a counter.
	Keys, MaxKeys int
	// Format is that of a formatted counter, whose Name is its family's.
	Format Format
	// Err says that the record is unreadable. Only [List] sets it.
	Err error
}

func describe(name string, r record.Counter) Info {
	info := Info{
		Name: name, Next: r.Ceiling, Exhausted: r.Exhausted(), Strict: r.Strict,
		Retired: r.Retired != record.InUse, Keys: r.Keys, MaxKeys: r.MaxKeys,
	}
	if !info.Exhausted {
		info.Next++
	}
	info.Format, info.Err = decodeFormat(name, r.Format)
	return info
}

// Definition describes a new counter or family.
type Definition struct {
	// Start is the first number, 0 or above.
	Start int64
	// Strict makes each call take the very next numbers from the store, across
	// all processes. Concurrent calls share one write. Nothing is in hand, so it
	// stops when the store does.
	Strict bool
	// MaxKeys is how many counters a family may start, up to 1,000,000. The default is 100,000.
	MaxKeys int
	// Format makes a counter for [OpenFormatted], whose name has no ':' or other mark.
	// The other fields then apply to each of its series, and MaxKeys limits how many there are.
	Format Format
	// TrustStore allows the counter in a shared store that has no witness. It can then repeat
	// numbers after a restore that leaves no sign, such as that of a disk snapshot.
	TrustStore bool
}

// Define makes a counter or a family. An empty namespace is the default one. The
// namespace must exist, unless it is the first of a local or in-memory store.
// In any other store it must also have a witness, unless TrustStore is set:
// see [ErrNoWitness]. The keys of an existing family need neither.
//
// A name is up to 63 letters, digits, '_' and '-', or up to 200 if it has any
// of :./@{} too. Its case does not matter. A name that ends in ":*" makes a
// family: under "orders:*", a counter such as "orders:2026-12-25" starts by
// itself on first use. A key that is defined by name has its family's settings
// too, and cannot start below it.
//
// Like the other functions here, it gives up on a silent store after 10 s.
func Define(ctx context.Context, st store.Store, namespace, name string, def Definition) (Info, error) {
	name, err := nameToDefine(ctx, st, namespace, name, def.Format)
	if err != nil {
		return Info{}, err
	}
	spec := block.Spec{Start: def.Start, Strict: def.Strict, MaxKeys: def.MaxKeys, Format: def.Format.encode()}
	return manage(st, namespace, name, func(l *block.Ledger) (record.Counter, error) {
		err := block.Retry(ctx, l.Host, defaultTimeout, func(ctx context.Context) error {
			err := target(l.Place).Ensure(ctx, layout.Layout{}, 0)
			if err != nil || def.TrustStore {
				return err
			}
			return checkWitness(ctx, l.Place)
		})
		if err != nil {
			return record.Counter{}, err
		}
		return l.Create(ctx, defaultTimeout, spec)
	})
}

// Create is [Define] for a counter whose first number is start. In a shared store it needs a witness.
func Create(ctx context.Context, st store.Store, namespace, name string, start int64) (Info, error) {
	return Define(ctx, st, namespace, name, Definition{Start: start})
}

// Raise moves a counter up, so that its next block starts at next. Running
// processes first finish the blocks that they hold. It starts a family's key
// that has not been used yet.
func Raise(ctx context.Context, st store.Store, namespace, name string, next int64) (Info, error) {
	info, err := manage(st, namespace, name, func(l *block.Ledger) (record.Counter, error) {
		return l.Raise(ctx, defaultTimeout, next)
	})
	return info, explainFormatted(ctx, st, namespace, name, err)
}

// RaiseKeyLimit lets a family start up to maxKeys counters, or a formatted
// counter that many series. The limit is at most 1,000,000, and is never lowered.
func RaiseKeyLimit(ctx context.Context, st store.Store, namespace, name string, maxKeys int) (Info, error) {
	return orFormatted(ctx, st, namespace, name, func(name string) (Info, error) {
		return manage(st, namespace, name, func(l *block.Ledger) (record.Counter, error) {
			return l.RaiseKeyLimit(ctx, defaultTimeout, maxKeys)
		})
	})
}

// Retire makes a counter, or a family and all its counters, fail with
// firn.ErrRetired. Running processes stop when they next need a block. The
// record stays, so that the name can never start again.
func Retire(ctx context.Context, st store.Store, namespace, name string) (Info, error) {
	return setRetired(ctx, st, namespace, name, true)
}

// Revive undoes [Retire].
func Revive(ctx context.Context, st store.Store, namespace, name string) (Info, error) {
	return setRetired(ctx, st, namespace, name, false)
}

func setRetired(ctx context.Context, st store.Store, namespace, name string, retired bool) (Info, error) {
	return orFormatted(ctx, st, namespace, name, func(name string) (Info, error) {
		return manage(st, namespace, name, func(l *block.Ledger) (record.Counter, error) {
			return l.Retire(ctx, defaultTimeout, retired)
		})
	})
}

// Inspect reads one counter or family, and writes nothing.
func Inspect(ctx context.Context, st store.Store, namespace, name string) (Info, error) {
	info, err := inspect(ctx, st, namespace, name)
	if errors.Is(err, ErrNotFound) {
		return findFormatted(ctx, st, namespace, name)
	}
	return info, err
}

// inspect reads the record of exactly that name.
func inspect(ctx context.Context, st store.Store, namespace, name string) (Info, error) {
	place, err := newPlace(st, namespace, name)
	if err != nil {
		return Info{}, err
	}
	var rec record.Counter
	err = block.Retry(ctx, place.Host, defaultTimeout, func(ctx context.Context) (err error) {
		rec, err = target(place).Counter(ctx, place.Name)
		return err
	})
	if err != nil {
		return Info{}, err
	}
	info := describe(place.Name, rec)
	return info, info.Err
}

func target(p block.Place) admin.Target {
	return admin.Target{Host: p.Host, Store: p.Store, Namespace: p.Namespace, Logger: p.Logger, Timeout: p.Timeout}
}

func manage(st store.Store, namespace, name string, job func(*block.Ledger) (record.Counter, error)) (Info, error) {
	place, err := newPlace(st, namespace, name)
	if err != nil {
		return Info{}, err
	}
	ledger := block.NewLedger(place)
	defer ledger.Close()
	rec, err := job(ledger)
	if err != nil {
		return Info{}, err
	}
	return describe(place.Name, rec), nil
}

// newPlace checks the names, and spells them as the store does.
func newPlace(st store.Store, space, name string) (p block.Place, err error) {
	if st == nil {
		return p, fmt.Errorf("%w: the store is nil", ErrInvalid)
	}
	p = block.Place{Host: host.NewSystem(), Store: st, Logger: slog.New(slog.DiscardHandler)}
	p.Tallies = block.ProcessTallies
	if len(replica.Sides(st)) > 1 {
		p.Timeout = defaultTimeout / 4
	}
	if p.Namespace, err = invalid(record.NamespaceName(space)); err != nil {
		return p, err
	}
	if p.Name, err = counterName(name); err != nil {
		return p, err
	}
	return p, replica.CheckStore(st)
}

func counterName(name string) (string, error) { return invalid(record.CounterName(name)) }

func invalid(name string, err error) (string, error) {
	if err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return name, nil
}
