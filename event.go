package firn

import "github.com/firnid/firn/internal/core/alert"

// Event is an alert: something that an operator should know. Each is also logged.
type Event struct {
	Kind EventKind
	// Worker is the worker concerned, or -1 if it is none in particular.
	Worker int
	// Message says what happened and what to do.
	Message string
	// Err is the error behind the event, if there is one.
	Err error
}

// EventKind names a kind of [Event]. Later releases may add kinds.
type EventKind string

// The kinds of [Event]. A state is reported when it begins, not for each call.
const (
	// EventFenced: calls fail with [ErrFenced].
	EventFenced = EventKind(alert.Fenced)
	// EventClockBehind: calls fail with [ErrClockBehind].
	EventClockBehind = EventKind(alert.ClockBehind)
	// EventBorrowing: the clock is behind, and IDs carry logical time.
	EventBorrowing = EventKind(alert.Borrowing)
	// EventClockAhead: calls fail with [ErrClockAhead].
	EventClockAhead = EventKind(alert.ClockAhead)
	// EventLayoutEnded: calls fail with [ErrLayoutEnded].
	EventLayoutEnded = EventKind(alert.LayoutEnded)
	// EventRecovered: one of the states above is over.
	EventRecovered = EventKind(alert.Recovered)
	// EventLayoutEnding: the layout ends within a year.
	EventLayoutEnding = EventKind(alert.LayoutEnding)
	// EventRenewalFailed: renewals have begun to fail. IDs flow until the fence.
	EventRenewalFailed = EventKind(alert.RenewalFailed)
	// EventWorkerLost: a lease ended, and the worker has passed to another holder.
	EventWorkerLost = EventKind(alert.WorkerLost)
	// EventStoreSetBack: a record is missing or older than one that the store
	// acknowledged. An assumption of the promise is broken.
	EventStoreSetBack = EventKind(alert.StoreSetBack)
	// EventRecordSkipped: a worker is passed over, because its record is
	// unreadable or was written by a clock that was ahead.
	EventRecordSkipped = EventKind(alert.RecordSkipped)
)
