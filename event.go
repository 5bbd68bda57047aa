package firn

import "github.com/firnid/firn/internal/core/alert"

// Event is an alert: something that an operator should know. Each is also logged.
//
// Its Kind is one of those below. Its Worker is the one concerned, or -1 if it is none in
// particular. Its Message says what happened and what to do, and Err is the error behind it, if there is one.
type Event = alert.Event

// EventKind names a kind of [Event]. Later releases may add kinds.
type EventKind = alert.EventKind

// The kinds of [Event]. A state is reported when it begins, not for each call.
const (
	// EventFenced: calls fail with [ErrFenced].
	EventFenced = alert.Fenced
	// EventClockBehind: calls fail with [ErrClockBehind].
	EventClockBehind = alert.ClockBehind
	// EventBorrowing: the clock is behind, and IDs carry logical time.
	EventBorrowing = alert.Borrowing
	// EventClockAhead: calls fail with [ErrClockAhead].
	EventClockAhead = alert.ClockAhead
	// EventLayoutEnded: calls fail with [ErrLayoutEnded].
	EventLayoutEnded = alert.LayoutEnded
	// EventCoasting: the store is out of reach, and the time in IDs lags; see [Coast].
	EventCoasting = alert.Coasting
	// EventRecovered: one of the states above is over.
	EventRecovered = alert.Recovered
	// EventReserveLow: a fifth of a coast's IDs, or of its time, is left.
	EventReserveLow = alert.ReserveLow
	// EventLayoutEnding: the layout ends within a year.
	EventLayoutEnding = alert.LayoutEnding
	// EventRenewalFailed: renewals have begun to fail. IDs flow until the fence.
	EventRenewalFailed = alert.RenewalFailed
	// EventWorkerLost: a lease ended, and the worker has passed to another holder.
	EventWorkerLost = alert.WorkerLost
	// EventStoreSetBack: a record is missing or older than one that a store
	// acknowledged. Without a witness, an assumption of the promise is broken.
	EventStoreSetBack = alert.StoreSetBack
	// EventBreak: writes may be lost, and no witness makes up for them. New
	// claims wait, and by default counters stop until [Recover].
	EventBreak = alert.Break
	// EventWitnessUnused: one of the two stores given is not a member of the
	// namespace, and protects nothing; see [RequireWitness].
	EventWitnessUnused = alert.WitnessUnused
	// EventCloned: another copy of this process runs, as after a VM's snapshot was resumed twice.
	EventCloned = alert.Cloned
	// EventResumed: the process may have been resumed from a snapshot, so it has
	// given up its workers and claims others. A clock that is set ahead looks the same.
	EventResumed = alert.Resumed
	// EventRecordSkipped: a worker is passed over, because its record is
	// unreadable or was written by a clock that was ahead.
	EventRecordSkipped = alert.RecordSkipped
)
