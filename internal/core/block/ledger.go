package block

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/remedy"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

const (
	// conflictPause is the longest pause after a lost compare-and-swap.
	conflictPause = 64 * time.Millisecond
	// viewLife is how long the settings that confirmed one write serve as the start of the next.
	// Older ones would be safe too, but would more often waste a write.
	viewLife = time.Second
)

// Place names a counter, with its names as package record returns them.
type Place struct {
	Host            host.Host
	Store           store.Store
	Namespace, Name string
	OnBreak         Policy
	Logger          *slog.Logger
	// The rest may be left out.
	Alert   func(alert.Event)
	News    *replica.News
	Tallies *Tallies
	// Issued returns how many numbers callers have taken. The record's pace then
	// follows those, and leaves out blocks that were only fetched ahead.
	Issued func() uint64
	// MaxSize is the size up to which this process's blocks grow. A recovery allows for it.
	MaxSize int64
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
	stores *replica.Set
	life   context.Context
	// Close ends what the ledger does in the background.
	Close context.CancelFunc

	// idle holds a notice while no call runs. Calls run one at a time, so that they do
	// not conflict with each other; it also guards the fields below.
	idle host.Signal
	// viewUntil is when the settings must be read again before a write.
	viewUntil host.Mono
	listening bool
	// last is the record as last written, which spares a strict counter its read.
	last *reading
	// newKey is set from when the counter was found to be a family's new key until it has a record.
	newKey *newKey
	// paced is the value of Issued as of the last lease.
	paced  uint64
	memory memory
	turns  turns
}

// reading is a counter as the members have it.
type reading struct {
	replica.Counter
	// now is the store's clock, or else this process's.
	now layout.Millis
	// at is when it was read.
	at host.Mono
}

// NewLedger does no I/O.
func NewLedger(p Place) *Ledger {
	l := &Ledger{Place: p, idle: host.NewSignal(), memory: memory{seen: unseen}}
	l.life, l.Close = context.WithCancel(context.Background())
	options := replica.Options{
		Host: p.Host, Name: p.Namespace, Logger: p.Logger, Alert: p.Alert, News: p.News, Life: l.life,
	}
	if p.Timeout > 0 {
		options.Timeout = func() time.Duration { return p.Timeout }
	}
	l.stores = replica.New(p.Store, options)
	l.idle.Notify()
	return l
}

// errAgain has update read everything again.
var errAgain = fmt.Errorf("the counter must be read again: %w", store.ErrConflict)

// rewrite says what to write over a counter's record. Nil writes nothing.
type rewrite func(reading) (*record.Counter, error)

// update reads the record and writes what change makes of it. Success means that
// every member acknowledged what change returned last, under settings that
// still held afterwards. written then hears of it, unless it is nil.
func (l *Ledger) update(ctx context.Context, change rewrite, written func(reading)) error {
	if _, err := l.Host.Wait(ctx, l.idle, host.Forever); err != nil {
		return err
	}
	defer l.idle.Notify()

	pause := host.Backoff{Limit: conflictPause}
	for tries := 0; ; tries++ {
		viewWasOld := l.Host.Mono() < l.viewUntil
		err := l.attempt(ctx, change, written)
		if err == nil {
			return nil
		}
		var wait time.Duration
		switch {
		case errors.Is(err, errNotOurTurn):
			wait = l.turns.pause(l.Host)
		case errors.Is(err, store.ErrConflict) && l.turns.self != "":
			wait = l.turns.pause(l.Host) // A growing pause would keep a loser losing.
		case errors.Is(err, store.ErrConflict) && tries > 0:
			wait = pause.Next(l.Host)
		case errors.Is(err, store.ErrConflict):
			continue
		case lasting(err) && viewWasOld:
			l.viewUntil = 0 // An operator may just have mended what was refused.
			continue
		default:
			l.viewUntil = 0
			return err
		}
		if _, err := l.Host.Wait(ctx, nil, wait); err != nil {
			return fmt.Errorf("other processes keep writing counter %q first; use larger blocks: %w", l.Name, err)
		}
	}
}

// attempt takes the three steps of a grant once.
func (l *Ledger) attempt(ctx context.Context, change rewrite, written func(reading)) error {
	last := l.last
	l.last = nil
	if l.Host.Mono() >= l.viewUntil {
		last = nil
		if err := l.sync(ctx); err != nil {
			return err
		}
	}
	before := l.stores.View().Version()
	r, err := l.read(ctx, last)
	if err != nil {
		return err
	}
	next, err := change(r)
	if err != nil || next == nil {
		return err
	}

	began := l.Host.Mono()
	reply, err := l.stores.Swap(ctx, r.Copies, next.Encode(), 0)
	if err != nil {
		return err
	}
	// The members may have changed during the write, or a break may have come, so read the settings again.
	if err := l.sync(ctx); err != nil {
		return err
	}
	if l.stores.View().Version() != before {
		return errAgain
	}

	l.turns.writeTook = l.Host.Mono().Sub(began)
	l.settleKey(ctx, next.Stamp)
	if written != nil {
		r.Counter = replica.Written(r.Called, *next, reply.Copies)
		written(r)
	}
	return nil
}

// read returns the counter. If this process wrote it last and alone, that write
// stands in for a read: should it be out of date, the compare-and-swap fails.
func (l *Ledger) read(ctx context.Context, last *reading) (reading, error) {
	if last == nil {
		return l.get(ctx, l.Name)
	}
	now := l.Host.Mono()
	return reading{last.Counter, last.now.Add(now.Sub(last.at)), now}, nil
}

func (l *Ledger) get(ctx context.Context, name string) (reading, error) {
	began := l.Host.Mono()
	c, now, err := l.stores.Counter(ctx, name)
	if now.IsZero() {
		now = l.Host.Wall()
	}
	r := reading{c, min(max(layout.At(now), layout.MinMillis), layout.MaxMillis), l.Host.Mono()}
	l.turns.readTook = r.at.Sub(began)
	return r, err
}

// sync reads the settings, and checks that they allow a lease.
func (l *Ledger) sync(ctx context.Context) error {
	began := l.Host.Mono()
	l.viewUntil = 0
	view, err := l.stores.Sync(ctx)
	switch {
	case errors.Is(err, errs.ErrSetBack):
		return errs.KindOf(ErrSetBack, err.Error())
	case errors.Is(err, errs.ErrNoNamespace):
		return fmt.Errorf("%w: %q: %w", ErrNotFound, l.Name, err)
	case err != nil:
		return err
	case view.Retired:
		return fmt.Errorf("namespace %q is %w; to bring it back, %v",
			l.Namespace, errs.ErrRetired, remedy.ReviveNamespace)
	}
	if !l.listening && l.News != nil {
		l.listening = true
		context.AfterFunc(l.life, l.News.Listen(view.Identity, l.hear))
	}
	l.viewUntil = began.Add(viewLife)
	return nil
}

// hear gives up the blocks in hand after a break that another part of this process has found.
func (l *Ledger) hear(b record.Break) {
	if b.Certain() || l.OnBreak == Skip {
		l.doubt(true)
	}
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
	return fmt.Errorf("%w: %q in namespace %q. To check the name, %v, and check the store's address. "+
		"If the counter has ever given a number, the store has lost data: create it again only with a start above "+
		"every number that was given or is still in a process's hands. If it is new, %v",
		ErrNotFound, name, namespace, remedy.ListCounters, remedy.CreateCounter)
}
