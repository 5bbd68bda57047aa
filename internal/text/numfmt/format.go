// Package numfmt spells the numbers that people read, such as ORD-20261229-0042. It does no I/O.
//
// A pattern is text with fields in braces. The date fields and the scope name a series, and each series counts on
// its own. Two numbers are never spelt alike, because of one rule: every date field has a fixed width, so only the
// scope and the number vary in length, and a character that is not a digit must stand between those two.
//
// The SQL functions follow the same rules. Both are tested against testdata/vectors.json.
package numfmt

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/firnid/firn/internal/text/ascii"
)

const (
	// MaxPatternLen is in bytes of UTF-8.
	MaxPatternLen = 100
	// MaxScopeLen is in bytes too.
	MaxScopeLen = 128
	// maxPadding is the length of the largest int64.
	maxPadding = 19
)

// Spec is a format as its user wrote it.
type Spec struct {
	Pattern string `json:"pattern"`
	// Zone is the IANA time zone in which a day begins. Empty means UTC.
	Zone string `json:"zone,omitempty"`
	// FiscalStart is the month in which the fiscal year begins, from 1 to 12. It is zero without a fiscal field.
	FiscalStart int `json:"fiscal_start,omitempty"`
}

// Format is a checked [Spec]. It is safe for concurrent use.
type Format struct {
	spec  Spec
	zone  *time.Location
	parts []part
}

type kind int

const (
	literal kind = iota
	number
	scope
	// The kinds from here on are date fields.
	year
	month
	day
	fiscalYear
	fiscalYearEnd
)

// part is a field, or the text between two fields.
type part struct {
	kind kind
	text string
	// width is the exact width of a date field, or the least width of the number.
	width int
}

func (p part) isDate() bool { return p.kind >= year }

var fields = map[string]part{
	"N":       {kind: number, width: 1},
	"SCOPE":   {kind: scope},
	"YYYY":    {kind: year, width: 4},
	"YY":      {kind: year, width: 2},
	"MM":      {kind: month, width: 2},
	"DD":      {kind: day, width: 2},
	"FY":      {kind: fiscalYear, width: 4},
	"FY:2":    {kind: fiscalYear, width: 2},
	"FYEND":   {kind: fiscalYearEnd, width: 4},
	"FYEND:2": {kind: fiscalYearEnd, width: 2},
}

// Parse checks a format.
func Parse(spec Spec) (*Format, error) {
	if err := checkText("a format", spec.Pattern, MaxPatternLen); err != nil {
		return nil, err
	}
	parts, err := split(spec.Pattern)
	if err != nil {
		return nil, fmt.Errorf("format %q %w", spec.Pattern, err)
	}
	f := &Format{spec: spec, parts: parts}
	if err := f.check(); err != nil {
		return nil, fmt.Errorf("format %q %w", spec.Pattern, err)
	}
	// "Local" would differ from one machine to the next.
	f.zone, err = time.LoadLocation(spec.Zone)
	if err != nil || spec.Zone == "Local" {
		return nil, fmt.Errorf("time zone %q is not known here; use an IANA name such as Europe/Berlin", spec.Zone)
	}
	return f, nil
}

// Spec returns what f was parsed from.
func (f *Format) Spec() Spec { return f.spec }

// HasScope reports whether the pattern has {scope}.
func (f *Format) HasScope() bool { return f.count(scope) > 0 }

// HasDate reports whether the pattern has a date field.
func (f *Format) HasDate() bool {
	return f.count(year)+f.count(month)+f.count(day)+f.count(fiscalYear)+f.count(fiscalYearEnd) > 0
}

func (f *Format) count(k kind) int {
	n := 0
	for _, p := range f.parts {
		if p.kind == k {
			n++
		}
	}
	return n
}

func split(pattern string) ([]part, error) {
	var parts []part
	for pattern != "" {
		text, rest, opened := strings.Cut(pattern, "{")
		name, rest, closed := strings.Cut(rest, "}")
		if strings.Contains(text, "}") || opened && !closed {
			return nil, errors.New("has a brace without its partner")
		}
		if text != "" {
			parts = append(parts, part{kind: literal, text: text})
		}
		if opened {
			p, err := field(name)
			if err != nil {
				return nil, err
			}
			parts = append(parts, p)
		}
		pattern = rest
	}
	return parts, nil
}

func field(name string) (part, error) {
	upper := strings.ToUpper(name)
	if p, ok := fields[upper]; ok {
		return p, nil
	}
	digits, padded := strings.CutPrefix(upper, "N:")
	if !padded {
		return part{}, fmt.Errorf("has the unknown field {%s}; the fields are {N}, {N:4}, {scope}, {YYYY}, {YY}, "+
			"{MM}, {DD}, {FY}, {FY:2}, {FYEND} and {FYEND:2}", name)
	}
	width, err := strconv.ParseUint(digits, 10, 8)
	if err != nil || width < 1 || width > maxPadding {
		return part{}, fmt.Errorf("has {%s}; a number is padded to a width from 1 to %d", name, maxPadding)
	}
	return part{kind: number, width: int(width)}, nil
}

func (f *Format) check() error {
	fiscal := f.count(fiscalYear)+f.count(fiscalYearEnd) > 0
	switch {
	case f.count(number) != 1:
		return errors.New("must have {N} exactly once")
	case f.count(scope) > 1:
		return errors.New("may have {scope} only once")
	case f.HasScope() && !f.separated():
		return errors.New("could spell two numbers alike, as scope a1 with number 1 and scope a with number 11; " +
			"put a character that is not a digit between {scope} and {N}")
	case fiscal && (f.spec.FiscalStart < 1 || f.spec.FiscalStart > 12):
		return errors.New("has a fiscal year, so it needs the month in which that starts, from 1 to 12")
	case !fiscal && f.spec.FiscalStart != 0:
		return errors.New("has neither {FY} nor {FYEND}, so the start of a fiscal year would have no effect")
	}
	return nil
}

// separated reports whether a character that is not a digit stands between the scope and the number.
func (f *Format) separated() bool {
	between := false
	for _, p := range f.parts {
		if p.kind == scope || p.kind == number {
			between = !between
		} else if between && !ascii.OnlyDigits(p.text) {
			return true
		}
	}
	return false
}

// checkText refuses what a reader could not see, or would lose in copying a number.
func checkText(what, text string, limit int) error {
	switch {
	case text == "" || len(text) > limit:
		return fmt.Errorf("%s has 1 to %d bytes, not %d", what, limit, len(text))
	case !utf8.ValidString(text) || strings.ContainsFunc(text, unicode.IsControl):
		return fmt.Errorf("%s must be UTF-8 text without control characters, which %q is not", what, text)
	case strings.Trim(text, " ") != text:
		return fmt.Errorf("%s must not begin or end with a space, as %q does", what, text)
	}
	return nil
}
