// Package firntest gives tests the same IDs on every run, with no store and no
// clock. Two of its sources issue the same IDs, so keep it out of production.
package firntest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/errs"
)

// start is even and above 2^53, so that code that passes an ID through a
// float64 fails on the very first one, as it would in production.
const start = 100_000_000_000_000_000

// Source is a [firn.Source] that counts. The zero Source starts at
// 100000000000000001. It is safe for concurrent use.
type Source struct {
	mu    sync.Mutex
	begun bool
	last  firn.ID
	err   error
}

var _ firn.Source = (*Source)(nil)

// After returns a Source whose first ID is last+1. For IDs of a certain time,
// get last from [firn.Layout.Compose].
func After(last firn.ID) *Source { return &Source{begun: true, last: last} }

// Fail makes every call return err, such as [firn.ErrFenced], until Fail(nil).
func (s *Source) Fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = err
}

// Next returns the next ID.
func (s *Source) Next(ctx context.Context) (firn.ID, error) {
	var id [1]firn.ID
	err := s.Fill(ctx, id[:])
	return id[0], err
}

// Fill fills ids with the next IDs. After an error all of ids is zero.
func (s *Source) Fill(ctx context.Context, ids []firn.ID) error {
	clear(ids)
	if s == nil {
		return errors.New("the firntest.Source is nil")
	}
	if err := errs.ContextErr(ctx); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.begun {
		s.begun, s.last = true, start
	}
	switch {
	case s.err != nil:
		return s.err
	case s.last < 0 || s.last > math.MaxInt64-firn.ID(len(ids)):
		return fmt.Errorf("%w: the %d after %d are not all from 1 to %d", firn.ErrInvalidID, len(ids), s.last, int64(math.MaxInt64))
	}
	for i := range ids {
		s.last++
		ids[i] = s.last
	}
	return nil
}
