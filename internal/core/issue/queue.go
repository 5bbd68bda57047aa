package issue

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
)

// maxNap bounds one sleep, so that a waiter soon sees a clock that was set
// right, or a fence that has closed.
const maxNap = 20 * time.Millisecond

// queue lines up the callers that must wait. Only the first of them sleeps on
// a timer, so a tick costs one wake-up however many there are.
type queue struct {
	length atomic.Int32
	// turn and bulkTurn each hold one token. A batch needs both, so a caller
	// of one ID never has more than one batch before it.
	turn, bulkTurn host.Signal
	// changed wakes the caller whose turn it is.
	changed host.Signal
}

func newQueue() queue {
	turn, bulkTurn := host.NewSignal(), host.NewSignal()
	turn.Notify()
	bulkTurn.Notify()
	return queue{turn: turn, bulkTurn: bulkTurn, changed: host.NewSignal()}
}

// reserve returns between 1 and want IDs of one tick, waiting if it must.
func (i *Issuer) reserve(ctx context.Context, want int, now reading) (g grant, err error) {
	// A batch that jumped the queue could take each tick before the waiters woke.
	if want == 1 || i.queue.length.Load() == 0 {
		g, _, err = i.attempt(want, now)
	}
	if g.count == 0 && err == nil {
		g, err = i.await(ctx, want, now.mono)
	}
	if err != nil {
		i.tally.refuse(err)
	}
	return g, err
}

func (i *Issuer) await(ctx context.Context, want int, since host.Mono) (grant, error) {
	if ctx == nil {
		return grant{}, errs.ErrNilContext
	}
	h, q := i.opt.Host, &i.queue
	q.length.Add(1)
	defer func() {
		q.length.Add(-1)
		i.tally.waits.Add(1)
		i.tally.waited.Add(int64(h.Mono().Sub(since)))
	}()
	if want > 1 {
		if _, err := h.Wait(ctx, q.bulkTurn, host.Forever); err != nil {
			return grant{}, i.gaveUp(err)
		}
		defer q.bulkTurn.Notify()
	}
	if _, err := h.Wait(ctx, q.turn, host.Forever); err != nil {
		return grant{}, i.gaveUp(err)
	}
	defer q.turn.Notify()
	for {
		g, wait, err := i.attempt(want, i.clock.read())
		if g.count > 0 || err != nil {
			return g, err
		}
		if _, err := h.Wait(ctx, q.changed, min(wait, maxNap)); err != nil {
			return grant{}, i.gaveUp(err)
		}
	}
}

// gaveUp says what a caller was waiting for when its context ended.
func (i *Issuer) gaveUp(ctxErr error) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	c := i.peek()
	now := i.clock.read()
	switch v, behind := i.decide(c, now), i.behind(c, now); {
	case v.err != nil:
		return fmt.Errorf("%w: %w", ctxErr, v.err)
	case v.windowEnded:
		return fmt.Errorf("%w while waiting for the store to extend the window", ctxErr)
	case behind > 0 && !i.borrows(c, now):
		return fmt.Errorf("%w while waiting %v for the clock to catch up: %w", ctxErr, behind, errs.ErrClockBehind)
	}
	if first, _ := i.firstTick(now); first > c.tick {
		return fmt.Errorf("%w while waiting for the first tick above the floor and the worker's earlier windows, at %v", ctxErr, i.layout.Start(first))
	}
	return fmt.Errorf("%w while waiting for the next tick: the sequence is used up, and more lanes would raise the rate", ctxErr)
}
