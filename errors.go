package firn

import "github.com/firnid/firn/internal/core/errs"

// Match these with [errors.Is]. The error that wraps one gives the numbers and
// says what to do. One error can match two: a generator can be fenced because
// no worker is free.
var (
	// ErrFenced means that the generator has no lease that it can trust,
	// usually because the store is out of reach. It keeps trying, and resumes
	// by itself.
	ErrFenced = errs.ErrFenced

	// ErrClockBehind means that the clock is further behind IDs already
	// issued than the [Config] allows, or is before the layout's epoch. A
	// running generator resumes when the clock has caught up.
	ErrClockBehind = errs.ErrClockBehind

	// ErrClockAhead means that the clock is more than [Config].MaxSkew ahead
	// of the store's or the other holders'.
	ErrClockAhead = errs.ErrClockAhead

	// ErrNoWorker means that no worker in the allowed range came free in time.
	ErrNoWorker = errs.ErrNoWorker

	// ErrLayoutMismatch means that the [Config] does not fit the namespace's layout.
	ErrLayoutMismatch = errs.ErrLayoutMismatch

	// ErrLayoutEnded means that the time is past the layout's last tick.
	ErrLayoutEnded = errs.ErrLayoutEnded

	// ErrClosed means that [Generator.Close] has been called.
	ErrClosed = errs.ErrClosed

	// ErrBadRecord means that a stored record is damaged, or comes from a
	// later release. It is never overwritten.
	ErrBadRecord = errs.ErrBadRecord

	// ErrSetBack means that a store has lost writes that it acknowledged, as
	// after a restore. The set-back errors of counters and tickets match it too.
	// A generator whose namespace is missing or has been replaced stays stopped
	// with it, until the record is back.
	ErrSetBack = errs.ErrSetBack

	// ErrRetired means that an operator has retired the namespace or the counter.
	ErrRetired = errs.ErrRetired

	// ErrWrongStores means that the stores given are not the namespace's: it
	// requires its witness, has another, or has left one of them.
	ErrWrongStores = errs.ErrWitness

	// ErrNoNamespace means that the store does not have the namespace: it is the
	// wrong store or name, the store has lost data, or [CreateNamespace] has not run.
	ErrNoNamespace = errs.ErrNoNamespace

	// ErrWorkersHeld is [SetLayout]'s error while generators are in its way.
	ErrWorkersHeld = errs.ErrWorkersHeld
)
