package firn

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/firnid/firn/internal/core/alert"
)

const (
	maxPendingEvents = 256
	// flushLimit bounds the wait for a handler that is slow, or is itself calling Close.
	flushLimit = time.Second
)

// notifier passes alerts to the log and to the caller's handler. Neither can
// hold up the other, a renewal or a call.
type notifier struct {
	log, handler relay
}

func newNotifier(logger *slog.Logger, handle func(Event)) *notifier {
	n := new(notifier)
	n.log.deliver = func(e Event) {
		logger.Log(context.Background(), alert.Level(e.Kind), e.Message, "event", string(e.Kind))
	}
	n.handler.deliver = handle
	return n
}

func (n *notifier) raise(event Event) {
	n.log.add(event)
	n.handler.add(event)
}

// flush waits for the events raised so far, so that a program that exits after
// Open or Close does not lose them.
func (n *notifier) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, flushLimit)
	defer cancel()
	n.log.flush(ctx)
	n.handler.flush(ctx)
}

// relay delivers events in order, on a goroutine that lives while any are pending.
type relay struct {
	deliver func(Event)

	mu      sync.Mutex
	pending []Event
	// drained is closed when the goroutine ends, and nil while there is none.
	drained chan struct{}
}

func (r *relay) add(event Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.deliver == nil || len(r.pending) == maxPendingEvents {
		return
	}
	r.pending = append(r.pending, event)
	if r.drained == nil {
		r.drained = make(chan struct{})
		go func() {
			for event, ok := r.next(); ok; event, ok = r.next() {
				r.deliver(event)
			}
		}()
	}
}

func (r *relay) next() (Event, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pending) == 0 {
		close(r.drained)
		r.pending, r.drained = nil, nil
		return Event{}, false
	}
	event := r.pending[0]
	r.pending = r.pending[1:]
	return event, true
}

func (r *relay) flush(ctx context.Context) {
	r.mu.Lock()
	drained := r.drained
	r.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
}
