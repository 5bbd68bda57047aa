package block

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

const (
	// conflictPause is the longest pause after a lost compare-and-swap.
	conflictPause = 64 * time.Millisecond
	// strictRecheck is how long a strict counter goes on one read of the namespace.
	strictRecheck = time.Second
)

// Place names a counter, with its names as package record returns them.
type Place struct {
	Host            host.Host
	Store           store.Store
	Namespace, Name string
	OnBreak         Policy
	Logger          *slog.Logger
	// The rest may be left out.
	Alert func(alert.Event)
	News  *namespace.News
	// Timeout bounds one request to one store.
	Timeout time.Duration
	// Doubt is called when the blocks leased so far may be another's too,
	// and says whether that goes for a lease under way.
	Doubt func(inFlight bool)
}

// Ledger reads and writes one counter's record. Its methods try again after a
// lost compare-and-swap, and return any other error of the store.
type Ledger struct {
	Place
	guard *namespace.Guard
	key   string
	life  context.Context
	// Close ends what the ledger does in the background.
	Close context.CancelFunc
	// stale says that a break has been heard of since the namespace was read.
	stale atomic.Bool
	// checking says that the namespace is being read.
	checking atomic.Bool

	// turn holds a notice while no call runs. Calls take turns, so that they do
	// not conflict with each other; it also guards the fields below.
	turn      host.Signal
	checkedAt host.Mono
	listening bool
	// last is the record as last written, which spares a strict counter its read.
	last *reading
	// counted says that the counter's family has counted it.
	counted bool
	// confirmed has the copies of the last write, if the namespace allowed it afterwards.
	confirmed []namespace.Copy
	memory    memory
}

// reading is a counter as the stores have it.
type reading struct {
	namespace.Counter
	lineage string
	// now is the store's clock, or else this process's.
	now layout.Millis
}

// NewLedger does no I/O.
func NewLedger(p Place) *Ledger {
	l := &Ledger{Place: p, turn: host.NewSignal(), memory: memory{seen: unseen}}
	l.key, _ = record.CounterKey(p.Namespace, p.Name)
	l.life, l.Close = context.WithCancel(context.Background())
	options := namespace.Options{Host: p.Host, Name: p.Namespace, Logger: p.Logger, Alert: p.Alert, News: p.News, Life: l.life}
	if p.Timeout > 0 {
		options.Timeout = func() time.Duration { return p.Timeout }
	}
	l.guard = namespace.New(p.Store, options)
	l.turn.Notify()
	return l
}

// Found is what Check learns of a counter.
type Found struct {
	record.Counter
	// Unstarted says that it is yet to be started by its family.
	Unstarted bool
}

// Check reports why the counter could not lease a block, without leasing one.
func (l *Ledger) Check(ctx context.Context) (found Found, err error) {
	err = l.update(ctx, func(r reading) (_ *record.Counter, err error) {
		found.Counter, _, err = l.admit(ctx, r, 0)
		found.Unstarted = !r.Found
		return nil, err
	})
	return found, err
}

// Lease is a [Source]. The block is short only at the end of int64.
func (l *Ledger) Lease(ctx context.Context, size int64) (Block, error) {
	if err := CheckSize("a block's size", size); err != nil {
		return Block{}, err
	}
	var b Block
	var skipped *alert.Event
	err := l.update(ctx, func(r reading) (*record.Counter, error) {
		rec, skip, err := l.admit(ctx, r, size)
		if skipped = skip; err != nil {
			return nil, err
		}
		if rec.Exhausted() {
			return nil, fmt.Errorf("%w: %q has reached the largest ID, %d", ErrExhausted, l.Name, rec.Ceiling)
		}
		b.First = rec.Ceiling + 1
		b.Last = b.First + min(size-1, math.MaxInt64-b.First)
		rec.Ceiling, rec.Usage = b.Last, used(rec.Usage, size, r.now)
		return &rec, nil
	})
	if err != nil {
		return Block{}, err
	}
	if skipped != nil {
		l.doubt(false)
		l.alert(*skipped)
	}
	return b, nil
}

// errAgain has update read everything again.
var errAgain = fmt.Errorf("the counter must be read again: %w", store.ErrConflict)

// update reads the record and writes what change makes of it, unless that is
// nil. Success means that every store acknowledged what change returned last.
func (l *Ledger) update(ctx context.Context, change func(reading) (*record.Counter, error)) error {
	if _, err := l.Host.Wait(ctx, l.turn, host.Forever); err != nil {
		return err
	}
	defer l.turn.Notify()
	for pause, tries := (host.Backoff{Limit: conflictPause}), 0; ; tries++ {
		err := l.attempt(ctx, change)
		if !errors.Is(err, store.ErrConflict) {
			return err
		}
		if tries == 0 {
			continue
		}
		if err := pause.Wait(ctx, l.Host); err != nil {
			return fmt.Errorf("other processes keep writing counter %q first; use larger blocks: %w", l.Name, err)
		}
	}
}

func (l *Ledger) attempt(ctx context.Context, change func(reading) (*record.Counter, error)) error {
	r, err := l.read(ctx)
	if err != nil {
		return err
	}
	next, err := change(r)
	if err != nil || next == nil {
		return err
	}
	reply, err := l.write(ctx, r.Copies, *next)
	if err != nil {
		return err
	}
	if reply.Restored || reply.Lineage != r.lineage && reply.Lineage != "" && r.lineage != "" {
		l.stale.Store(true)
		return errAgain // The record came from another history than the acknowledgement.
	}
	l.memory.keep(*next, next.Ceiling, l.guard.View())
	if err := l.confirmStores(ctx, r.Copies, reply.Copies); err != nil {
		return err
	}
	if next.Strict && !record.IsFamily(l.Name) && len(reply.Copies) == 1 {
		l.last = &reading{Counter: namespace.Counter{Counter: *next, Found: true, Lowest: next.Ceiling, Copies: reply.Copies}, lineage: r.lineage}
		l.memory.clockOffset = l.now(reply.Now) - layout.At(l.Host.Wall())
	}
	return nil
}

// confirmStores reads the namespace after a write, lest that went to stores which
// it has left or has added to. Dropping a store or requiring one marks the namespace
// and then rewrites every record, so a write straight over a confirmed one needs no read.
func (l *Ledger) confirmStores(ctx context.Context, over, written []namespace.Copy) error {
	untouched := slices.EqualFunc(l.confirmed, over, namespace.Copy.Equal)
	if l.confirmed = nil; !untouched {
		view, err := l.view(ctx)
		if err != nil {
			l.stale.Store(true)
			return err
		}
		if view.Dropping != "" {
			return nil // The drop may have listed the records already.
		}
		if err := l.guard.CheckThawed(written); err != nil && view.Required {
			return err
		}
	}
	l.confirmed = written
	return nil
}

func (l *Ledger) write(ctx context.Context, over []namespace.Copy, rec record.Counter) (namespace.Reply, error) {
	view := l.guard.View()
	if view.Identity == "" && l.guard.HasWitness() {
		// Only the namespace's record can name the two stores.
		if err := l.guard.Create(ctx, layout.Default, 0); err != nil {
			return namespace.Reply{}, err
		}
		l.stale.Store(true)
		return namespace.Reply{}, errAgain
	}
	view.Tag(&rec)
	return l.guard.Swap(ctx, over, rec.Encode(), 0)
}

// read returns the counter, once the namespace has been found to allow it.
func (l *Ledger) read(ctx context.Context) (reading, error) {
	last, heard := l.last, l.guard.View().Break.At
	l.last = nil
	if l.stale.Swap(false) || !l.memory.record.Strict || l.Host.Mono().Sub(l.checkedAt) >= strictRecheck {
		if err := l.readNamespace(ctx); err != nil {
			l.stale.Store(true)
			return reading{}, err
		}
	}
	if l.stale.Load() && l.guard.View().Break.At == heard {
		return reading{}, errAgain // A break was heard of that this read did not show.
	}
	if last != nil {
		last.now = layout.At(l.Host.Wall()) + l.memory.clockOffset
		return *last, nil
	}
	r, err := l.get(ctx, l.key)
	if err == nil && r.Witness && !l.guard.HasWitness() {
		// The witness was required after the read above, or has been dropped.
		if err = l.readNamespace(ctx); err == nil && l.guard.View().Identity == "" {
			err = fmt.Errorf("%w: counter %q requires its witness; name both stores", errs.ErrWitness, l.Name)
		}
	}
	if err != nil {
		l.stale.Store(true)
	}
	return r, err
}

func (l *Ledger) get(ctx context.Context, key string) (reading, error) {
	reply, err := l.guard.Get(ctx, key)
	if err != nil {
		return reading{}, err
	}
	if reply.Restored {
		l.stale.Store(true)
		return reading{}, errAgain // Reading the namespace again writes the break.
	}
	c := namespace.NewCounter(reply.Copies)
	return reading{c, reply.Lineage, l.now(reply.Now)}, c.Err
}

func (l *Ledger) now(storeNow time.Time) layout.Millis {
	if storeNow.IsZero() {
		storeNow = l.Host.Wall()
	}
	return min(max(layout.At(storeNow), layout.MinMillis), layout.MaxMillis)
}

// view reads the namespace. One that has never had a record gives the zero View,
// because counters do not settle its layout.
func (l *Ledger) view(ctx context.Context) (namespace.View, error) {
	view, err := l.guard.Read(ctx)
	switch {
	case errors.Is(err, errs.ErrSetBack):
		err = fmt.Errorf("%w: %w", ErrSetBack, err)
	case errors.Is(err, errs.ErrNoNamespace):
		err = nil
	}
	return view, err
}

// readNamespace checks that the namespace allows a lease, and listens for its breaks.
func (l *Ledger) readNamespace(ctx context.Context) error {
	began := l.Host.Mono()
	l.checking.Store(true)
	view, err := l.view(ctx)
	l.checking.Store(false)
	switch {
	case err != nil:
		return err
	case view.Retired:
		return fmt.Errorf("namespace %q is %w; `firn namespace revive` brings it back", l.Namespace, errs.ErrRetired)
	case view.Identity != "" && !l.listening && l.News != nil:
		l.listening = true
		context.AfterFunc(l.life, l.News.Listen(view.Identity, func() {
			if l.stale.Store(true); l.OnBreak != Ignore {
				// A lease that is still reading the namespace will take the break into account.
				l.doubt(!l.checking.Load())
			}
		}))
	}
	l.checkedAt = began
	return nil
}

func (l *Ledger) doubt(inFlight bool) {
	if l.Doubt != nil {
		l.Doubt(inFlight)
	}
}

func (l *Ledger) alert(e alert.Event) {
	if l.Alert != nil {
		l.Alert(e)
	}
}

func (l *Ledger) notFound() error { return NotFound(l.Namespace, l.Name) }

// NotFound is the error for a counter that does not exist.
func NotFound(namespace, name string) error {
	return fmt.Errorf("%w: %q in namespace %q. Check the name with `firn counter list`, and the store's address. "+
		"If the counter has ever given a number, the store has lost data: create it again only with a start above "+
		"every number that was given or is still in a process's hands. If it is new, run `firn counter create`",
		ErrNotFound, name, namespace)
}
