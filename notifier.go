package firn

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/firnid/firn/internal/fault"
)

const (
	maxPendingEvents = 256
	// flushLimit bounds the wait for a handler that is slow, or is itself calling Close.
	flushLimit = time.Second
)

// notifier logs alerts and passes them to the caller's handler, which
// therefore can never hold up a renewal or a call.
type notifier struct {
	logger *slog.Logger
	handle func(Event)

	mu      sync.Mutex
	pending []Event
	// drained is closed when the delivering goroutine ends, and nil while there is none.
	drained chan struct{}
}

func (n *notifier) raise(a fault.Alert) {
	level := slog.LevelWarn
	switch a.Kind {
	case fault.Recovered:
		level = slog.LevelInfo
	case fault.Fenced, fault.ClockBehind, fault.ClockAhead, fault.LayoutEnded, fault.StoreSetBack:
		level = slog.LevelError
	}
	n.logger.Log(context.Background(), level, a.Message, "event", string(a.Kind))

	n.mu.Lock()
	defer n.mu.Unlock()
	if n.handle == nil || len(n.pending) == maxPendingEvents {
		return
	}
	n.pending = append(n.pending, Event{Kind: EventKind(a.Kind), Worker: a.Worker, Message: a.Message, Err: a.Err})
	if n.drained == nil {
		n.drained = make(chan struct{})
		go n.deliver()
	}
}

func (n *notifier) deliver() {
	for event, ok := n.next(); ok; event, ok = n.next() {
		n.handle(event)
	}
}

func (n *notifier) next() (Event, bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.pending) == 0 {
		close(n.drained)
		n.pending, n.drained = nil, nil
		return Event{}, false
	}
	event := n.pending[0]
	n.pending = n.pending[1:]
	return event, true
}

// flush waits for the events raised so far, so that a program that exits after
// Open or Close does not lose them.
func (n *notifier) flush(ctx context.Context) {
	n.mu.Lock()
	drained := n.drained
	n.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-ctx.Done():
	case <-time.After(flushLimit):
	}
}
