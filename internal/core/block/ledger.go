package block

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

// conflictPause is the longest pause after a lost compare-and-swap.
const conflictPause = 64 * time.Millisecond

// Ledger reads and writes one counter's record. Its methods try again after a
// lost compare-and-swap, and return any other error of the store.
type Ledger struct {
	host            host.Host
	store           store.Store
	namespace, name string

	// turn holds a notice while no call runs. Calls take turns, so that they do
	// not conflict with each other; it also guards the fields below.
	turn host.Signal
	// seen is the highest ceiling that the store has shown or acknowledged.
	seen int64
	// setBack is the record as it was when last found below seen.
	setBack *Record
}

// unseen is below every ceiling.
const unseen = math.MinInt64

// NewLedger takes names as [record.Name] returns them.
func NewLedger(h host.Host, st store.Store, namespace, name string) *Ledger {
	l := &Ledger{host: h, store: st, namespace: namespace, name: name, turn: host.NewSignal(), seen: unseen}
	l.turn.Notify()
	return l
}

// Check reports why the counter could not lease a block, without leasing one.
func (l *Ledger) Check(ctx context.Context) error {
	return l.update(ctx, func(found *Record) (*Record, error) { return nil, l.admit(found) })
}

// Lease is a [Source]. The block is short only at the end of int64.
func (l *Ledger) Lease(ctx context.Context, size int64) (Block, error) {
	if err := CheckSize("a block's size", size); err != nil {
		return Block{}, err
	}
	var b Block
	err := l.update(ctx, func(found *Record) (*Record, error) {
		if err := l.admit(found); err != nil {
			return nil, err
		}
		if found.Exhausted() {
			return nil, fmt.Errorf("%w: %q has reached the largest ID, %d", ErrExhausted, l.name, found.Ceiling)
		}
		b.First = found.Ceiling + 1
		b.Last = b.First + min(size-1, math.MaxInt64-b.First)
		return &Record{Ceiling: b.Last, Stamp: found.Stamp}, nil
	})
	if err != nil {
		return Block{}, err
	}
	return b, nil
}

// admit refuses a record that is missing or was set back.
func (l *Ledger) admit(found *Record) error {
	const repair = "above every ID in use, with a margin for blocks that running processes hold"
	switch {
	case found == nil && l.seen == unseen:
		return l.notFound()
	case found == nil:
		l.setBack = &Record{}
		return fmt.Errorf("%w: the record of %q is gone, though it had reached %d; run `firn counter create` with a start %s",
			ErrSetBack, l.name, l.seen, repair)
	case found.Ceiling < l.seen:
		l.setBack = found
		return fmt.Errorf("%w: the store has %q at %d, though it had reached %d; run `firn counter raise` to a number %s",
			ErrSetBack, l.name, found.Ceiling, l.seen, repair)
	case l.setBack != nil && l.setBack.Stamp == found.Stamp:
		// Others may have held blocks above seen, so passing it proves nothing.
		return fmt.Errorf("%w: %q fell to %d and has not been raised since; run `firn counter raise` to a number %s",
			ErrSetBack, l.name, l.setBack.Ceiling, repair)
	}
	l.seen, l.setBack = found.Ceiling, nil
	return nil
}

func (l *Ledger) notFound() error {
	return fmt.Errorf("%w: %q in namespace %q; check the name with `firn counter list`, or create it with `firn counter create`",
		ErrNotFound, l.name, l.namespace)
}

// Create makes the counter, with start as its first ID.
func (l *Ledger) Create(ctx context.Context, timeout time.Duration, start int64) (Record, error) {
	if start < 0 {
		return Record{}, fmt.Errorf("%w: a counter starts at 0 or above, not at %d", ErrInvalid, start)
	}
	return l.set(ctx, timeout, start, func(found *Record) error {
		if found != nil {
			return fmt.Errorf("%w: %q in namespace %q; to move it up, use `firn counter raise`", ErrExists, l.name, l.namespace)
		}
		return nil
	})
}

// Raise makes next the lowest ID of any block leased from now on.
func (l *Ledger) Raise(ctx context.Context, timeout time.Duration, next int64) (Record, error) {
	if next < 0 {
		return Record{}, fmt.Errorf("%w: a counter's next ID is 0 or above, not %d", ErrInvalid, next)
	}
	return l.set(ctx, timeout, next, func(found *Record) error {
		switch {
		case found == nil:
			return l.notFound()
		case found.Ceiling >= next:
			return fmt.Errorf("%w: %q has already leased IDs up to %d, so it cannot go on from %d", ErrLowered, l.name, found.Ceiling, next)
		}
		return nil
	})
}

// set writes a new stamp and the ceiling below next, if allow agrees. The stamp
// lets it try again after a write whose outcome is unknown.
func (l *Ledger) set(ctx context.Context, timeout time.Duration, next int64, allow func(found *Record) error) (Record, error) {
	stamp := fmt.Sprintf("%016x%016x", l.host.Uint64(), l.host.Uint64())
	var result Record
	err := Retry(ctx, l.host, timeout, func(ctx context.Context) error {
		return l.update(ctx, func(found *Record) (*Record, error) {
			if found != nil && found.Stamp == stamp {
				result = *found
				return nil, nil
			}
			result = Record{Ceiling: next - 1, Stamp: stamp}
			return &result, allow(found)
		})
	})
	if err != nil {
		return Record{}, err
	}
	return result, nil
}

// update reads the record and writes what change makes of it. Nil stands for an
// absent record, and for nothing to write. Success means that the store
// acknowledged what change returned last.
func (l *Ledger) update(ctx context.Context, change func(found *Record) (*Record, error)) error {
	if _, err := l.host.Wait(ctx, l.turn, host.Forever); err != nil {
		return err
	}
	defer l.turn.Notify()
	key := Prefix(l.namespace) + l.name
	for pause := (host.Backoff{Limit: conflictPause}); ; {
		found, version, err := l.read(ctx, key)
		if err != nil {
			return err
		}
		next, err := change(found)
		if err != nil || next == nil {
			return err
		}
		_, err = l.store.Swap(ctx, store.SwapRequest{Key: key, Version: version, Value: next.Encode()})
		if err == nil {
			l.seen = max(l.seen, next.Ceiling)
			return nil
		}
		if !errors.Is(err, store.ErrConflict) {
			return fmt.Errorf("writing counter %q: %w", l.name, err)
		}
		if err := pause.Wait(ctx, l.host); err != nil {
			return fmt.Errorf("other processes keep writing counter %q first; use larger blocks: %w", l.name, err)
		}
	}
}

func (l *Ledger) read(ctx context.Context, key string) (*Record, store.Version, error) {
	got, err := l.store.Get(ctx, store.GetRequest{Key: key})
	if err != nil {
		return nil, "", fmt.Errorf("reading counter %q: %w", l.name, err)
	}
	if got.Entry.Version == "" {
		return nil, "", nil
	}
	found, err := Decode(key, got.Entry.Value)
	return &found, got.Entry.Version, err
}
