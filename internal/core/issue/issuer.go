// Package issue hands out IDs from the windows that the lease keeper has won.
// It does no I/O and knows nothing of stores.
//
// A call takes the first of three paths that works:
//
//   - Next adds one to the span's word, and checks the result against the clock.
//   - take moves the word to a new tick, or takes a batch, by compare-and-swap.
//   - reopen takes the lock, seals the span and decides what comes next.
package issue

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
)

// Policy says what to do about a clock that is behind.
type Policy struct {
	Borrow             bool
	MaxWait, MaxBorrow time.Duration
}

// Options configure an Issuer.
type Options struct {
	Host host.Host
	// ExactWall reads the wall clock on every call.
	ExactWall bool
	Policy    Policy
	Logger    *slog.Logger
	// Alert must not block: it is called under the lock, which keeps alerts in order.
	Alert func(alert.Event)
	// Renew is notified when a window may be about to end.
	Renew host.Signal
	// Crowded, if set, is notified when a caller has to wait.
	Crowded host.Signal
}

// Issuer is the issuing half of a generator.
type Issuer struct {
	span  atomic.Pointer[span]
	clock clock
	opt   Options
	// random is opt.Host.Uint64, bound once.
	random func() uint64
	// highWater is the latest wall time seen inside a window. It shows a step back
	// to a generator that was idle at the time.
	highWater atomic.Int64
	queue     queue
	tally     tally

	mu  sync.Locker
	era Era
	// past has the eras that have been left.
	past map[Era]bool
	// lanes are the present era's, sorted by worker. otherLanes are those of other eras.
	lanes, otherLanes []*lane
	// open says that the span is unsealed, and so holds the true cursor.
	open   bool
	cursor cursor
	// cursorLanes are the lanes that share the cursor's tick.
	cursorLanes []*lane
	// spare is allocated by the keeper for the next span, so that no caller has to.
	spare *span
	// trouble is why the keeper's last attempt failed, if it did.
	trouble error
	// claimExpected says that the keeper may well have a window in a moment, whatever its trouble.
	claimExpected bool
	// claimWaits counts the watcher's rounds for which calls have waited for that window.
	claimWaits int
	borrowing  bool
	// nextBorrow paces logical time, so that it runs no faster than real time.
	nextBorrow host.Mono
	condition  alert.EventKind
	// inWindowAt is the last time that no renewal was being waited for.
	inWindowAt host.Mono
	closed     bool
	gauge      gauge
}

// New returns an Issuer with no layout and no lanes.
func New(opt Options) *Issuer {
	i := &Issuer{
		opt:    opt,
		random: opt.Host.Uint64,
		mu:     opt.Host.NewLock(),
		era:    Era{Layout: layout.Default},
		past:   map[Era]bool{},
	}
	i.queue.init()
	i.cursor.tick = noTick
	i.highWater.Store(int64(nanosOf(earliest)))
	i.clock.init(opt.Host, opt.ExactWall)
	empty := new(span)
	empty.word.Store(uint64(sealed))
	i.span.Store(empty)
	return i
}

// ErrNotOpened is the error of a nil Issuer.
var ErrNotOpened = errors.New("the generator did not come from a successful firn.Open")

// Next returns one ID. It checks the fence, the clock and the count of resumes.
// That the word's tick is inside the window was checked by take or publish, which put it there.
func (i *Issuer) Next(ctx context.Context) (int64, error) {
	if i == nil {
		return 0, ErrNotOpened
	}
	s := i.span.Load()
	w := word(s.word.Add(1) - 1)
	if !s.hasRoom(w) {
		return i.nextSlowly(ctx)
	}
	// Reading the clock waits for all earlier instructions, so the arithmetic
	// goes first, where it overlaps with the way into that call.
	id, from, until := s.id(w), s.usableFrom(w), s.usableUntil(w)
	var now reading
	if system := i.clock.system; system != nil {
		now.mono, now.resumes = system.MonoAndResumes()
		now.wall = nanos(int64(now.mono) + i.clock.anchor.Load())
	} else {
		now = i.clock.read()
	}
	if s.isLive(now) && from <= now.wall && now.wall < until {
		return id, nil
	}
	i.tally.positions.Add(-1)
	return i.nextSlowly(ctx)
}

func (i *Issuer) nextSlowly(ctx context.Context) (int64, error) {
	b, err := i.takeOrWait(ctx, 1, i.clock.read())
	if err != nil {
		return 0, err
	}
	return b.span.id(b.first), nil
}

// Fill fills ids in rising order, with one atomic step for each tick. After an
// error all of ids is zero.
func Fill[T ~int64](ctx context.Context, i *Issuer, ids []T) error {
	for rest := ids; len(rest) > 0; {
		if err := i.admitBatch(len(ids), len(rest)); err != nil {
			clear(ids)
			return err
		}
		b, err := i.takeOrWait(ctx, len(rest), i.clock.read())
		if err != nil {
			clear(ids)
			return err
		}
		write(rest[:b.count], b)
		rest = rest[b.count:]
	}
	return nil
}

// tryTake takes up to want IDs without blocking. With none and no error,
// it says how long to wait.
func (i *Issuer) tryTake(want int, now reading) (batch, time.Duration, error) {
	for {
		s := i.span.Load()
		if b, wait := i.take(s, want, now); b.count > 0 || wait > 0 {
			return b, wait, nil
		}
		var v verdict
		now, v = i.reopen(s)
		if v.err != nil || v.wait > 0 {
			return batch{}, v.wait, v.err
		}
	}
}

// take takes IDs from s without the lock. With no IDs and no wait, s cannot
// serve and must be replaced.
func (i *Issuer) take(s *span, want int, now reading) (batch, time.Duration) {
	for {
		old := word(s.word.Load())
		if old&sealed != 0 {
			return batch{}, 0
		}
		if old.pos() > 2*maxCapacity {
			// Refused calls have overshot for a long time. The tick stays full.
			s.word.CompareAndSwap(uint64(old), uint64(s.pack(s.unpack(old))))
			continue
		}
		from := s.unpack(old)
		behind := max(nanos(i.highWater.Load()), nanosOf(s.layout.Start(from.tick))).sub(now.wall)
		if !s.isLive(now) || behind > s.maxLead {
			return batch{}, 0
		}
		var to cursor
		var ok bool
		if s.coasting {
			to, ok = from.coast(&s.layout, now.wall)
		} else {
			to, ok = from.advance(&s.layout, now.wall, i.random)
		}
		if !ok && !s.borrowed {
			return batch{}, nanosOf(s.layout.Start(from.tick + 1)).sub(now.wall)
		}
		if !ok || to.tick > s.last {
			return batch{}, 0
		}
		b := batch{span: s, first: s.pack(to), count: int(min(uint64(want), to.capacity-to.pos))}
		after := b.first + word(b.count)
		commit := func() bool { return s.word.CompareAndSwap(uint64(old), uint64(after)) }
		if i.tally.move(from, to, commit) {
			return b, 0
		}
	}
}
