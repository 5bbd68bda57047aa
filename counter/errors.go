package counter

import (
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/errs"
)

// Match these with [errors.Is]. Calls may also fail with firn.ErrClosed,
// firn.ErrRetired, firn.ErrWrongStores, firn.ErrBadRecord or store.ErrUnusable.
var (
	// ErrNotFound means that no counter has the name. Only [Create] makes one.
	ErrNotFound = block.ErrNotFound

	// ErrExists is [Create]'s error for a name that is taken.
	ErrExists = block.ErrExists

	// ErrLowered is [Raise]'s error for a counter that is already past the number.
	ErrLowered = block.ErrLowered

	// ErrExhausted means that the largest int64 has been leased, or that a
	// family has started all the keys that it may (see [RaiseKeyLimit]).
	ErrExhausted = block.ErrExhausted

	// ErrSetBack means that the store may have lost some of the counter's
	// blocks, or that the namespace is gone. Calls that find no number in hand
	// fail until firn.Recover. It also matches firn.ErrSetBack.
	ErrSetBack = block.ErrSetBack

	// ErrUnavailable means that the store or source did not answer in time. A
	// [Counter] keeps trying, and resumes by itself.
	ErrUnavailable = block.ErrUnavailable

	// ErrInvalid means that a name, a number or the [Config] is out of bounds.
	ErrInvalid = block.ErrInvalid

	// ErrFormatted means that a call for a plain counter named one with a [Format].
	// Use [OpenFormatted], or [Format.SeriesName]. It also matches ErrInvalid.
	ErrFormatted = errs.KindOf(block.ErrInvalid, "counter is formatted")
)
