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
)

// Cause returns the one of the errors above that err matches, or nil.
func Cause(err error) error {
	for _, cause := range []error{
		ErrClosed, ErrLayoutEnded, ErrClockAhead, ErrClockBehind, ErrFenced,
		ErrLayoutMismatch, ErrNoWorker, ErrBadRecord, ErrNoNamespace, ErrWorkersHeld,
	} {
		if errors.Is(err, cause) {
			return cause
		}
	}
	return nil
}
