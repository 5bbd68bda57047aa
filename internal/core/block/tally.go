package block

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/store"
)

// Tallies lets the keys that start at once in one process share a write of their family's count. With a
// compare-and-swap each, they would mostly lose to one another. A nil Tallies shares nothing.
type Tallies struct {
	mu       sync.Mutex
	byFamily map[familyID]*tally
}

// ProcessTallies is this process's.
var ProcessTallies = new(Tallies)

// familyID has the namespace's identity, since two stores can have the same names.
type familyID struct{ identity, name string }

// tally is the changes that wait for one family's next write.
type tally struct {
	// turn holds a notice while nobody writes.
	turn host.Signal
	// The lock of the Tallies guards waiting. A change stays in it until its own call returns.
	waiting []*keyCount
}

// keyCount is a change to a family's count of keys.
type keyCount struct {
	change int
	// made says that it has been written, maybe by another ledger.
	made atomic.Bool
}

func (ts *Tallies) join(id familyID, c *keyCount) *tally {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byFamily[id]
	if t == nil {
		t = &tally{turn: host.NewSignal()}
		t.turn.Notify()
		if ts.byFamily == nil {
			ts.byFamily = map[familyID]*tally{}
		}
		ts.byFamily[id] = t
	}
	t.waiting = append(t.waiting, c)
	return t
}

func (ts *Tallies) leave(id familyID, c *keyCount) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	t := ts.byFamily[id]
	t.waiting = slices.DeleteFunc(t.waiting, func(other *keyCount) bool { return other == c })
	if len(t.waiting) == 0 {
		delete(ts.byFamily, id)
	}
}

func (ts *Tallies) unmade(t *tally) []*keyCount {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.waiting), func(c *keyCount) bool { return c.made.Load() })
}

// recount makes a change to a family's count of keys, together with any others that wait.
func (l *Ledger) recount(ctx context.Context, family string, c *keyCount) error {
	if c.made.Load() {
		return nil
	}
	tallies := l.Tallies
	if tallies == nil {
		tallies = new(Tallies)
	}
	id := familyID{l.stores.View().Identity, family}
	t := tallies.join(id, c)
	defer tallies.leave(id, c)

	if _, err := l.Host.Wait(ctx, t.turn, host.Forever); err != nil {
		return err
	}
	defer t.turn.Notify()
	pause := host.Backoff{Limit: conflictPause}
	for !c.made.Load() {
		err := l.writeCounts(ctx, family, tallies, t)
		if errors.Is(err, store.ErrConflict) {
			err = pause.Wait(ctx, l.Host)
		}
		if err != nil && !c.made.Load() {
			return err
		}
	}
	return nil
}

// writeCounts makes the changes that wait, as far as the family has room. It fails if that leaves any out.
func (l *Ledger) writeCounts(ctx context.Context, name string, tallies *Tallies, t *tally) error {
	family, err := l.get(ctx, name)
	switch {
	case err != nil:
		return err
	case !family.Found:
		return l.notFound()
	}
	var fitting []*keyCount
	var full error
	for _, c := range tallies.unmade(t) {
		if c.change > 0 && family.Keys >= family.MaxKeys {
			full = l.familyFull(name, family.MaxKeys)
			continue
		}
		family.Keys = max(0, family.Keys+c.change)
		fitting = append(fitting, c)
	}
	if len(fitting) == 0 {
		return full
	}

	// The first member decides. Copies merge to the higher count, so to try again after that would count twice.
	value := family.Encode()
	if err := l.stores.SwapOne(ctx, family.Copies[0], value); err != nil {
		return err
	}
	for _, c := range fitting {
		c.made.Store(true)
	}
	for _, other := range family.Copies[1:] {
		_ = l.stores.SwapOne(ctx, other, value) // The next write brings it level.
	}
	return full
}
