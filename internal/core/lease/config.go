// Package lease wins and keeps the windows from which a generator issues: it
// opens the namespace, claims workers, renews them and releases them.
//
// One goroutine at a time owns a Keeper's claims: first Open's caller, then
// the keeper's own.
package lease

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
)

// Config is a generator's settings, checked and with the defaults filled in.
type Config struct {
	Host host.Host
	// ExactWall reads the wall clock on every call.
	ExactWall       bool
	Namespace, Node string
	// Layout is zero to adopt the namespace's.
	Layout layout.Layout
	// Range is nil for all of the layout's workers.
	Range  *Range
	TTL    time.Duration
	Lanes  int
	Policy issue.Policy
	// MaxSkew is negative to accept a clock however far ahead.
	MaxSkew time.Duration
	Logger  *slog.Logger
	Alert   func(alert.Event)
}

// Range is the workers from First to Last.
type Range struct{ First, Last int }

func (r Range) size() int           { return r.Last - r.First + 1 }
func (r Range) has(worker int) bool { return r.First <= worker && worker <= r.Last }

// Fit returns the workers that the settings allow under a layout.
func (c Config) Fit(l layout.Layout) (Range, error) {
	allowed := Range{0, l.Workers() - 1}
	switch {
	case c.Layout != layout.Layout{} && c.Layout != l:
		return Range{}, fmt.Errorf("%w: namespace %q has %s, but %s was asked for; name no layout to adopt it, or use another namespace",
			errs.ErrLayoutMismatch, c.Namespace, l.Describe(), c.Layout.Describe())
	case c.Range != nil && c.Range.Last > allowed.Last:
		return Range{}, fmt.Errorf("%w: the worker range ends at %d, but the last worker of %s is %d",
			errs.ErrLayoutMismatch, c.Range.Last, l.Describe(), allowed.Last)
	case c.Lanes > 1 && l.SequenceFirst:
		return Range{}, fmt.Errorf("%w: %d lanes need the worker above the sequence, or IDs would not rise, and the layout is %s",
			errs.ErrLayoutMismatch, c.Lanes, l.Describe())
	case c.Range != nil:
		return *c.Range, nil
	}
	return allowed, nil
}

// newToken returns 64 random bits as text.
func newToken(h host.Host) string { return fmt.Sprintf("%016x", h.Uint64()) }
