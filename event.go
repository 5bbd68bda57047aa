package firn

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
	EventFenced EventKind = "fenced"
	// EventClockBehind: calls fail with [ErrClockBehind].
	EventClockBehind EventKind = "clock_behind"
	// EventBorrowing: the clock is behind, and IDs carry logical time.
	EventBorrowing EventKind = "borrowing"
	// EventClockAhead: calls fail with [ErrClockAhead].
	EventClockAhead EventKind = "clock_ahead"
	// EventLayoutEnded: calls fail with [ErrLayoutEnded].
	EventLayoutEnded EventKind = "layout_ended"
	// EventCoasting: the store is out of reach, and the time in IDs lags; see [Coast].
	EventCoasting EventKind = "coasting"
	// EventRecovered: one of the states above is over.
	EventRecovered EventKind = "recovered"
	// EventReserveLow: a fifth of a coast's IDs, or of its time, is left.
	EventReserveLow EventKind = "reserve_low"
	// EventLayoutEnding: the layout ends within a year.
	EventLayoutEnding EventKind = "layout_ending"
	// EventRenewalFailed: renewals have begun to fail. IDs flow until the fence.
	EventRenewalFailed EventKind = "renewal_failed"
	// EventWorkerLost: a lease ended, and the worker has passed to another holder.
	EventWorkerLost EventKind = "worker_lost"
	// EventStoreSetBack: a record is missing or older than one that a store
	// acknowledged. Without a witness, an assumption of the promise is broken.
	EventStoreSetBack EventKind = "store_set_back"
	// EventBreak: a store was restored, failed over or found behind, here or by
	// another process. Without a witness, new claims wait and counters skip.
	EventBreak EventKind = "break"
	// EventRecordSkipped: a worker is passed over, because its record is
	// unreadable or was written by a clock that was ahead.
	EventRecordSkipped EventKind = "record_skipped"
)
