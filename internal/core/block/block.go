// Package block is the logic of package counter, written on a [host.Host] so
// that the simulator can run it.
//
// A counter's record carries a ceiling: the highest ID that may have been
// handed out. A block is the stretch between the ceiling that a compare-and-swap
// found and the one that it wrote. It is a grant, which package replica
// explains, so blocks never overlap.
//
// A [Ledger] leases blocks from a store, and a [Dispenser] hands out their IDs.
package block

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// MaxSize bounds a block, so that one mistaken call cannot use up a counter.
const MaxSize = 1_000_000_000

// The causes that callers can match. Package counter says what each means.
var (
	ErrNotFound  = errors.New("no such counter")
	ErrExists    = errors.New("counter already exists")
	ErrExhausted = errors.New("counter is used up")
	ErrSetBack   = errs.KindOf(errs.ErrSetBack, "counter was set back")
	// ErrAwaitsRecovery is ErrSetBack where nothing is known to be lost. No other
	// process can then have leased the numbers in hand, so they are used on.
	ErrAwaitsRecovery = errs.KindOf(ErrSetBack, "counter awaits a recovery")
	ErrLowered        = errors.New("a counter is never lowered")
	ErrInvalid        = errors.New("invalid argument")
	ErrUnavailable    = errors.New("counter is unavailable")
)

// Block is the IDs from First to Last, both included.
type Block struct{ First, Last int64 }

// Source leases a block of 1 to size IDs.
type Source func(ctx context.Context, size int64) (Block, error)

// CheckSize refuses a block size outside the limits. What names the size.
func CheckSize(what string, size int64) error {
	if size < 1 || size > MaxSize {
		return fmt.Errorf("%w: %s is from 1 to %d, not %d", ErrInvalid, what, MaxSize, size)
	}
	return nil
}

// lasting reports whether trying again would be of no use.
func lasting(err error) bool {
	for _, cause := range []error{
		ErrNotFound, ErrExists, ErrExhausted, ErrLowered, ErrInvalid,
		errs.ErrNoNamespace,
		errs.ErrSetBack, errs.ErrRetired, errs.ErrWitness, errs.ErrBadRecord, errs.ErrClosed, store.ErrUnusable,
	} {
		if errors.Is(err, cause) {
			return !errors.Is(err, replica.ErrMendable)
		}
	}
	return false
}

// retryLimit is the longest pause between attempts on a store that is down.
func retryLimit(timeout time.Duration) time.Duration { return min(timeout/10, time.Second) }

// Retry calls attempt until it succeeds, fails for a lasting cause, or timeout
// or ctx has run out. No attempt gets more than half of the timeout.
func Retry(ctx context.Context, h host.Host, timeout time.Duration, attempt func(context.Context) error) error {
	if ctx == nil {
		return errNilContext
	}
	deadline := h.Mono().Add(timeout)
	pause := host.Backoff{Limit: retryLimit(timeout)}
	var cause error
	for left := timeout; left > 0; left = deadline.Sub(h.Mono()) {
		bounded, cancel := h.WithTimeout(ctx, min(left, timeout/2))
		err := attempt(bounded)
		cut := bounded.Err() != nil
		cancel()
		if err == nil || lasting(err) {
			return err
		}
		if cause == nil || !cut { // An attempt that was cut short says least.
			cause = err
		}
		if err := pause.Wait(ctx, h); err != nil {
			return interrupted(err, cause)
		}
	}
	return fmt.Errorf("%w after %v of trying: %w", ErrUnavailable, timeout, cause)
}

var errNilContext = fmt.Errorf("%w: %w", ErrInvalid, errs.ErrNilContext)

// interrupted is the error for a context that ended during a wait for cause to pass.
func interrupted(ctxErr, cause error) error {
	if cause == nil {
		return ctxErr
	}
	if errors.Is(cause, ctxErr) {
		return cause
	}
	return fmt.Errorf("%w: %w; the last failure: %w", ErrUnavailable, ctxErr, cause)
}
