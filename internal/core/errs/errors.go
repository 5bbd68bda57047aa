// Package errs holds the errors that generators, counters and stores share.
// The root package exports them and says what each means.
package errs

import "errors"

// The causes that callers can match.
var (
	ErrFenced         = errors.New("generator is fenced")
	ErrClockBehind    = errors.New("clock is behind")
	ErrClockAhead     = errors.New("clock is far ahead")
	ErrNoWorker       = errors.New("no free worker")
	ErrLayoutMismatch = errors.New("layout mismatch")
	ErrLayoutEnded    = errors.New("layout has ended")
	ErrClosed         = errors.New("generator is closed")
	ErrBadRecord      = errors.New("unreadable record")
	ErrNoNamespace    = errors.New("no such namespace")
	ErrWorkersHeld    = errors.New("workers are held")
	ErrSetBack        = errors.New("the store was set back")
	ErrRetired        = errors.New("retired")
	ErrWitness        = errors.New("wrong stores")
)

// Cause returns the one of the errors above that err matches, or nil.
func Cause(err error) error {
	for _, cause := range []error{
		ErrClosed, ErrLayoutEnded, ErrClockAhead, ErrClockBehind, ErrFenced,
		ErrLayoutMismatch, ErrNoWorker, ErrBadRecord, ErrNoNamespace, ErrWorkersHeld,
		ErrSetBack, ErrRetired, ErrWitness,
	} {
		if errors.Is(err, cause) {
			return cause
		}
	}
	return nil
}

// KindOf returns a new cause with its own text, which also matches general.
func KindOf(general error, text string) error { return &kind{general, text} }

type kind struct {
	general error
	text    string
}

func (k *kind) Error() string { return k.text }
func (k *kind) Unwrap() error { return k.general }
