package block

import (
	"context"
	"fmt"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
)

// A family's record counts its keys, so that it can refuse one too many. A key is counted before it is written, and
// is taken off the count again if another process turns out to have started it.

// newKey is a ledger's attempt to start its counter as a family's key.
type newKey struct {
	family string
	// stamp is that of the key's first record, by which the ledger knows whether its own write started the key.
	stamp string
	place keyCount
}

// findFamily reads the narrowest family that holds the counter. The result is not Found if there is none.
func (l *Ledger) findFamily(ctx context.Context) (reading, error) {
	if record.IsFamily(l.Name) {
		return reading{}, nil // A narrower family has settings of its own.
	}
	return l.narrowestFamily(ctx)
}

// narrowestFamily is findFamily, also for a name that is itself a family's.
func (l *Ledger) narrowestFamily(ctx context.Context) (reading, error) {
	for _, name := range record.Families(l.Name) {
		family, err := l.get(ctx, name)
		if err != nil || family.Found {
			return family, err
		}
	}
	return reading{}, nil
}

// startKey returns the first record of a counter that belongs to a family. With
// count, the family counts it among its keys.
func (l *Ledger) startKey(ctx context.Context, count bool) (record.Counter, error) {
	family, err := l.findFamily(ctx)
	switch {
	case err != nil:
		return record.Counter{}, err
	case !family.Found:
		return record.Counter{}, l.notFound()
	}
	key, err := l.firstOf(family, host.Token(l.Host))
	stopped := l.OnBreak == Stop && !key.Follows(l.stores.View().Break)
	if err == nil && count && !stopped {
		err = l.countKey(ctx)
	}
	return key, err
}

// firstOf returns the record with which this counter would start under a family, or why it cannot.
func (l *Ledger) firstOf(family reading, stamp string) (record.Counter, error) {
	if l.newKey == nil {
		l.newKey = &newKey{family: family.Called, stamp: stamp, place: keyCount{change: +1}}
	}
	switch {
	case family.Retired != record.InUse:
		return record.Counter{}, retired(l.Name, family.Retired)
	case family.Keys >= family.MaxKeys && !l.newKey.place.made.Load():
		return record.Counter{}, l.familyFull(family.Called, family.MaxKeys)
	}
	return FirstOfFamily(family.Counter.Counter, l.Name, l.newKey.stamp), nil
}

// countKey has the family count this counter, unless it has already.
func (l *Ledger) countKey(ctx context.Context) error {
	return l.recount(ctx, l.newKey.family, &l.newKey.place)
}

// settleKey ends the attempt to start the counter, now that it has a record with some stamp.
func (l *Ledger) settleKey(ctx context.Context, stamp string) {
	key := l.newKey
	l.newKey = nil
	if key == nil || key.stamp == stamp || !key.place.made.Load() {
		return
	}
	// Should this fail, the family has one key fewer to start, which is no reason to fail a call.
	_ = l.recount(ctx, key.family, &keyCount{change: -1})
}

func (l *Ledger) familyFull(family string, maxKeys int) error {
	return fmt.Errorf("%w: family %q has started all of its %d keys, so %q cannot start; to raise that limit, %v",
		ErrExhausted, family, maxKeys, l.Name, remedy.RaiseKeyLimit)
}

// FirstOfFamily returns the record with which a key of a family starts.
//
// A key that no member has may be one that a store has lost. So it makes up for
// the same break as its family, whose start a recovery has moved for good.
func FirstOfFamily(family record.Counter, name, stamp string) record.Counter {
	return record.Counter{Ceiling: family.Ceiling, After: family.After, Stamp: stamp, Name: name, Strict: family.Strict}
}
