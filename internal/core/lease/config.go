// Package lease wins and keeps the windows from which a generator issues: it
// opens the namespace, claims workers, renews them and releases them.
//
// A claim's life is the pure function in claim.go. The keeper is the shell that
// calls the stores and tells each claim what they said.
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
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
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
	Range *layout.Range
	// MustExist refuses to create the namespace.
	MustExist bool
	TTL       time.Duration
	// Lanes are always wanted, and up to MaxLanes while the generator is saturated.
	Lanes, MaxLanes int
	// QuietFor is how long a lane must have been spare to be given back.
	QuietFor time.Duration
	// Crowd is the number of records above which a claim reads only a few.
	Crowd int
	// MaxCoast is zero to fence in an outage.
	MaxCoast time.Duration
	// Patience, if not zero, is how long Open goes on while nobody makes progress.
	Patience time.Duration
	Policy   issue.Policy
	// MaxSkew is negative to accept a clock however far ahead.
	MaxSkew time.Duration
	News    *replica.News
	Outages *Outages
	Logger  *slog.Logger
	Alert   func(alert.Event)
}

// Fit returns the workers that the settings allow under a layout.
func (c Config) Fit(l layout.Layout) (layout.Range, error) {
	allowed := l.AllWorkers()
	switch {
	case c.Layout != layout.Layout{} && c.Layout != l:
		return layout.Range{}, fmt.Errorf("%w: namespace %q has %s, but %s was asked for; "+
			"name no layout to adopt it, or use another namespace",
			errs.ErrLayoutMismatch, c.Namespace, l.Describe(), c.Layout.Describe())
	case c.Range != nil && c.Range.Last > allowed.Last:
		return layout.Range{}, fmt.Errorf("%w: the worker range ends at %d, but the last worker of %s is %d",
			errs.ErrLayoutMismatch, c.Range.Last, l.Describe(), allowed.Last)
	case c.MaxLanes > 1 && l.SequenceFirst:
		return layout.Range{}, fmt.Errorf("%w: %d lanes need the worker above the sequence, or IDs would not rise, "+
			"and the layout is %s",
			errs.ErrLayoutMismatch, c.MaxLanes, l.Describe())
	case c.Range != nil:
		return *c.Range, nil
	}
	return allowed, nil
}

// traits are what this holder's records tell a changer.
func (c Config) traits(witness bool) record.Traits {
	return record.Traits{Witness: witness, Layout: c.Layout != layout.Layout{}, Workers: c.Range, Lanes: c.MaxLanes > 1}
}
