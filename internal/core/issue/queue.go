package issue

import (
	"context"
	"fmt"
	"slices"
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
	// Each gate holds one token. A caller needs that of every gate that its size
	// reaches, so it never has more than one caller of a larger class before it.
	gates [len(gateSizes)]host.Signal
	// changed wakes the caller whose turn it is.
	changed host.Signal
}

// gateSizes are the least requests that pass each gate, in the order of passing.
var gateSizes = [...]int{4097, 257, 17, 2, 1}

func (q *queue) init() {
	q.changed = host.NewSignal()
	for at := range q.gates {
		q.gates[at] = host.NewSignal()
		q.gates[at].Notify()
	}
}

// leave gives back the tokens of the gates from first up to end.
func (q *queue) leave(first int, end *int) {
	for at := *end - 1; at >= first; at-- {
		q.gates[at].Notify()
	}
}

// takeOrWait returns between 1 and want IDs of one tick, waiting if it must.
func (i *Issuer) takeOrWait(ctx context.Context, want int, now reading) (b batch, err error) {
	// A batch that jumped the queue could take each tick before the waiters woke.
	if want == 1 || i.queue.length.Load() == 0 {
		b, _, err = i.tryTake(want, now)
	}
	if b.count == 0 && err == nil {
		b, err = i.await(ctx, want, now.mono)
	}
	if err != nil {
		i.tally.refuse(err)
	}
	return b, err
}

func (i *Issuer) await(ctx context.Context, want int, since host.Mono) (batch, error) {
	if ctx == nil {
		return batch{}, errs.ErrNilContext
	}
	h, q := i.opt.Host, &i.queue
	q.length.Add(1)
	defer func() {
		q.length.Add(-1)
		i.tally.waits.Add(1)
		i.tally.waited.Add(int64(h.Mono().Sub(since)))
	}()
	i.opt.Crowded.Notify()
	gate := slices.IndexFunc(gateSizes[:], func(least int) bool { return want >= least })
	defer q.leave(gate, &gate)
	for ; gate < len(q.gates); gate++ {
		if _, err := h.Wait(ctx, q.gates[gate], host.Forever); err != nil {
			return batch{}, i.explainWait(err)
		}
	}
	for {
		b, wait, err := i.tryTake(want, i.clock.read())
		if b.count > 0 || err != nil {
			return b, err
		}
		if _, err := h.Wait(ctx, q.changed, min(wait, maxNap)); err != nil {
			return batch{}, i.explainWait(err)
		}
	}
}

// explainWait says what a caller was waiting for when its context ended.
func (i *Issuer) explainWait(ctxErr error) error {
	i.mu.Lock()
	defer i.mu.Unlock()
	c, now, v := i.decideNow()
	switch behind := i.behind(c, now); {
	case v.err != nil:
		return fmt.Errorf("%w: %w", ctxErr, v.err)
	case v.fenced != nil:
		return fmt.Errorf("%w while waiting for the store to grant a new lease", ctxErr)
	case v.windowEnded:
		return fmt.Errorf("%w while waiting for the store to extend the window", ctxErr)
	case behind > 0 && !i.borrows(c, now):
		return fmt.Errorf("%w while waiting %v for the clock to catch up: %w", ctxErr, behind, errs.ErrClockBehind)
	}
	if first, _ := i.firstTick(now); first > c.tick {
		return fmt.Errorf("%w while waiting for the first tick above the floor and the worker's earlier windows, at %v",
			ctxErr, i.era.Layout.Start(first))
	}
	return fmt.Errorf("%w while waiting for the next tick: "+
		"the sequence is used up, and more lanes would raise the rate", ctxErr)
}
