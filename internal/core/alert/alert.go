// Package alert holds what generators and counters tell an operator. The root
// package exports it and says what each kind means.
package alert

import "log/slog"

// EventKind names an alert.
type EventKind string

// The kinds of alert.
const (
	Fenced        EventKind = "fenced"
	ClockBehind   EventKind = "clock_behind"
	Borrowing     EventKind = "borrowing"
	ClockAhead    EventKind = "clock_ahead"
	LayoutEnding  EventKind = "layout_ending"
	LayoutEnded   EventKind = "layout_ended"
	RenewalFailed EventKind = "renewal_failed"
	WorkerLost    EventKind = "worker_lost"
	StoreSetBack  EventKind = "store_set_back"
	RecordSkipped EventKind = "record_skipped"
	Coasting      EventKind = "coasting"
	ReserveLow    EventKind = "reserve_low"
	Break         EventKind = "break"
	WitnessUnused EventKind = "witness_unused"
	Cloned        EventKind = "cloned"
	Resumed       EventKind = "resumed"
	Recovered     EventKind = "recovered"
)

// NoWorker is the Worker of an alert that concerns none in particular.
const NoWorker = -1

// Event is something that an operator should know.
type Event struct {
	Kind EventKind
	// Worker is the worker concerned, or -1 if it is none in particular.
	Worker int
	// Message says what happened and what to do.
	Message string
	// Err is the error behind the event, if there is one.
	Err error
}

// New returns the alert for an error.
func New(kind EventKind, worker int, err error) Event {
	return Event{Kind: kind, Worker: worker, Message: err.Error(), Err: err}
}

// Level is how an event is logged.
func Level(k EventKind) slog.Level {
	switch k {
	case Recovered:
		return slog.LevelInfo
	case Fenced, ClockBehind, ClockAhead, LayoutEnded, StoreSetBack, ReserveLow, Cloned:
		return slog.LevelError
	}
	return slog.LevelWarn
}
