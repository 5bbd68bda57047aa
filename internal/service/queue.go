package service

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// storeQueueWidth is how many jobs of a storeQueue use the store at once.
const storeQueueWidth = 8

var errQueueStalled = fmt.Errorf("the store has answered nothing for %v", storeTimeout)

// storeQueue lets a crowd of first uses at the store a few at a time. All at
// once, they would share the store's speed, and all run out of time together.
type storeQueue struct {
	turns    chan struct{} // a semaphore
	finished atomic.Uint64 // jobs that ended before their timeout
}

func newStoreQueue() *storeQueue { return &storeQueue{turns: make(chan struct{}, storeQueueWidth)} }

// run gives job storeTimeout from when its turn comes. It waits for that turn
// only while the queue moves, so in an outage a long queue fails as fast as a short one.
func (q *storeQueue) run(ctx context.Context, job func(context.Context) error) error {
	if err := q.awaitTurn(ctx); err != nil {
		return err
	}
	defer func() { <-q.turns }()
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err := job(ctx)
	if !errors.Is(ctx.Err(), context.DeadlineExceeded) {
		q.finished.Add(1)
	}
	return err
}

func (q *storeQueue) awaitTurn(ctx context.Context) error {
	for {
		finished := q.finished.Load()
		select {
		case q.turns <- struct{}{}:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(storeTimeout):
		}
		if q.finished.Load() == finished {
			return errQueueStalled
		}
	}
}
