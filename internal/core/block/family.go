package block

import (
	"context"
	"fmt"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
)

// startKey returns the first record of a counter that belongs to a family. With
// count, the family counts it among its keys.
func (l *Ledger) startKey(ctx context.Context, count bool) (record.Counter, error) {
	for _, name := range record.Families(l.Name) {
		family, err := l.get(ctx, name)
		switch {
		case err != nil:
			return record.Counter{}, err
		case !family.Found:
			continue
		case family.Retired != record.InUse:
			return record.Counter{}, retired(l.Name, family.Retired)
		case !l.counted && family.Keys >= family.MaxKeys:
			return record.Counter{}, fmt.Errorf("%w: family %q has started all of its %d keys, so %q cannot start; "+
				"to raise that limit, %v", ErrExhausted, name, family.MaxKeys, l.Name, remedy.RaiseKeyLimit)
		}
		key := FirstOfFamily(family.Counter.Counter, l.Name, host.Token(l.Host))
		stopped := l.OnBreak == Stop && !key.Follows(l.stores.View().Break)
		if count && !l.counted && !stopped {
			family.Keys++
			if _, err := l.stores.Swap(ctx, family.Copies, family.Encode(), 0); err != nil {
				return record.Counter{}, err
			}
			l.counted = true
		}
		return key, nil
	}
	return record.Counter{}, l.notFound()
}

// FirstOfFamily returns the record with which a key of a family starts.
//
// A key that no member has may be one that a store has lost. So it makes up for
// the same break as its family, whose start a recovery has moved for good.
func FirstOfFamily(family record.Counter, name, stamp string) record.Counter {
	return record.Counter{Ceiling: family.Ceiling, After: family.After, Stamp: stamp, Name: name, Strict: family.Strict}
}
