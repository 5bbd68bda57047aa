package counter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/text/numfmt"
	"github.com/firnid/firn/store"
)

// Format says how a counter's numbers are spelt, as in ORD-20261229-0042. The zero Format is a plain counter's.
//
// Each distinct date part and scope is a series, which counts on its own. So a wrong clock can misdate a number, but
// cannot repeat one. In the store, the formatted counter "orders" is the family "orders:*", with a key for each series.
type Format struct {
	// Pattern is up to 100 bytes of text with these fields:
	//
	//	{N}, {N:4}           the number, padded with zeros to at least that width
	//	{scope}              the Scope of a [Document]
	//	{YYYY}, {YY}         the year
	//	{MM}, {DD}           the month and the day
	//	{FY}, {FY:2}         the year in which the fiscal year starts
	//	{FYEND}, {FYEND:2}   the year in which it ends
	//
	// It has {N} once. A character that is not a digit must stand between {scope} and {N}, or two numbers could be
	// spelt alike.
	Pattern string
	// Zone is the IANA time zone in which a day begins. The default is UTC. A program that may run where the system
	// has no zones should import time/tzdata.
	Zone string
	// FiscalStart is the first month of the fiscal year, for a pattern with {FY} or {FYEND}.
	FiscalStart time.Month
}

// Document is what a formatted number is for.
type Document struct {
	// Scope, such as a merchant's ID, is needed if the pattern has {scope}, and refused otherwise. It is any text of up
	// to 128 bytes, without control characters or a space at either end. Its case matters.
	Scope string
	// Date, as YYYY-MM-DD, dates a late document. The default is today in the format's zone.
	Date string
}

// SeriesName returns the name of the counter behind one series of the formatted counter called name. Use it to
// [Inspect] that series, or to [Raise] it so that it continues another system's numbers.
func (f Format) SeriesName(name string, doc Document) (string, error) {
	stem, err := formattedName(name)
	if err != nil {
		return "", err
	}
	parsed, err := f.parse()
	if err != nil {
		return "", err
	}
	series, err := seriesOf(parsed, doc)
	if err != nil {
		return "", err
	}
	return stem + ":" + series.Key(), nil
}

func (f Format) spec() numfmt.Spec {
	return numfmt.Spec{Pattern: f.Pattern, Zone: f.Zone, FiscalStart: int(f.FiscalStart)}
}

func (f Format) parse() (*numfmt.Format, error) {
	parsed, err := numfmt.Parse(f.spec())
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return parsed, nil
}

func seriesOf(f *numfmt.Format, doc Document) (numfmt.Series, error) {
	series, err := f.SeriesOf(time.Now(), doc.Date, doc.Scope)
	if err != nil {
		return series, fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	return series, nil
}

// encode returns the Format of a family's record.
func (f Format) encode() string {
	if f == (Format{}) {
		return ""
	}
	text, _ := json.Marshal(f.spec()) // Strings and a number cannot fail.
	return string(text)
}

func decodeFormat(name, stored string) (Format, error) {
	var spec numfmt.Spec
	if stored == "" {
		return Format{}, nil
	}
	if err := json.Unmarshal([]byte(stored), &spec); err != nil || spec.Pattern == "" {
		return Format{}, fmt.Errorf("%w: counter %q has the format %.200q", firn.ErrBadRecord, name, stored)
	}
	return Format{Pattern: spec.Pattern, Zone: spec.Zone, FiscalStart: time.Month(spec.FiscalStart)}, nil
}

// formattedName checks a formatted counter's name, which may be given as its family's.
func formattedName(name string) (string, error) {
	name, err := counterName(name)
	if err != nil {
		return "", err
	}
	return invalid(record.Name("formatted counter", strings.TrimSuffix(name, ":*")))
}

// findFormatted reads the family behind a formatted counter's name. Its error matches ErrNotFound if there is none.
func findFormatted(ctx context.Context, st store.Store, namespace, name string) (Info, error) {
	place, err := newPlace(st, namespace, name)
	if err != nil {
		return Info{}, err
	}
	missing := block.NotFound(place.Namespace, place.Name)
	stem, err := formattedName(name)
	if err != nil {
		return Info{}, missing
	}
	family, err := inspect(ctx, st, namespace, stem+":*")
	if errors.Is(err, ErrNotFound) || err == nil && family.Format == (Format{}) {
		return Info{}, missing
	}
	return family, err
}

// orFormatted runs job on a name, and if no counter has that, on the family of a formatted counter that does.
func orFormatted(
	ctx context.Context, st store.Store, namespace, name string, job func(name string) (Info, error),
) (Info, error) {
	info, err := job(name)
	if !errors.Is(err, ErrNotFound) {
		return info, err
	}
	family, err := findFormatted(ctx, st, namespace, name)
	if err != nil {
		return Info{}, err
	}
	return job(family.Name)
}

// explainFormatted replaces ErrNotFound for a formatted counter's name, so that nobody is told to create it.
func explainFormatted(ctx context.Context, st store.Store, namespace, name string, err error) error {
	if !errors.Is(err, ErrNotFound) {
		return err
	}
	family, findErr := findFormatted(ctx, st, namespace, name)
	if findErr != nil {
		return err
	}
	return fmt.Errorf("%w: %q has the format %q and a series for each date part and scope, so it has no plain numbers",
		ErrFormatted, strings.TrimSuffix(family.Name, ":*"), family.Format.Pattern)
}

// nameToDefine returns the name of a new counter's record. It refuses a name that would then mean both a plain
// counter and a formatted one.
func nameToDefine(ctx context.Context, st store.Store, namespace, name string, f Format) (string, error) {
	if f == (Format{}) {
		if record.IsFamily(name) {
			return name, nil
		}
		_, err := findFormatted(ctx, st, namespace, name)
		return name, refuseRival(name, "with a format", err)
	}
	stem, err := formattedName(name)
	if err != nil {
		return "", err
	}
	if _, err := f.parse(); err != nil {
		return "", err
	}
	_, err = inspect(ctx, st, namespace, stem)
	return stem + ":*", refuseRival(stem, "without a format", err)
}

func refuseRival(name, kind string, lookup error) error {
	switch {
	case lookup == nil:
		return fmt.Errorf("%w: %q, %s; a format is set once, so choose another name", ErrExists, name, kind)
	case errors.Is(lookup, ErrNotFound), errors.Is(lookup, firn.ErrNoNamespace):
		return nil
	}
	return lookup
}
