package numfmt

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// A fiscal year reaches one year past either of these, and must still have four digits.
const (
	firstYear = 1001
	lastYear  = 9998
)

// Series is one run of numbers. Within a format, two numbers are spelt alike only if their Series are equal.
type Series struct {
	// Date is the digits of the pattern's date fields, in the pattern's order. It is what the number shows and no
	// more, so dates that look alike, such as 2026 and 2126 under {YY}, share a series.
	Date string
	// Scope is compared byte for byte.
	Scope string
}

// Day returns the time in f's zone, for [Format.Series].
func (f *Format) Day(now time.Time) time.Time { return now.In(f.zone) }

// ParseDay reads a given date, such as 2026-12-29, for [Format.Series]. No time zone applies to it.
func ParseDay(text string) (time.Time, error) {
	date, err := time.Parse(time.DateOnly, text)
	if err != nil {
		return time.Time{}, fmt.Errorf("%.40q is not a date of the form YYYY-MM-DD", text)
	}
	return date, nil
}

// SeriesOf returns the series of a scope on a given date, or if that is empty, on the day that it is now in f's zone.
func (f *Format) SeriesOf(now time.Time, givenDate, scope string) (Series, error) {
	if givenDate == "" {
		return f.Series(f.Day(now), scope)
	}
	date, err := ParseDay(givenDate)
	if err != nil {
		return Series{}, err
	}
	return f.Series(date, scope)
}

// Series returns the series of a scope on the calendar day that date shows.
func (f *Format) Series(date time.Time, scope string) (Series, error) {
	switch {
	case f.HasScope() && scope == "":
		return Series{}, fmt.Errorf("format %q needs a scope", f.spec.Pattern)
	case !f.HasScope() && scope != "":
		return Series{}, fmt.Errorf("format %q has no {scope}, so it takes none", f.spec.Pattern)
	case date.Year() < firstYear || date.Year() > lastYear:
		return Series{}, fmt.Errorf("the year of a number is from %d to %d, not %d", firstYear, lastYear, date.Year())
	}
	if scope != "" {
		if err := checkText("a scope", scope, MaxScopeLen); err != nil {
			return Series{}, err
		}
	}
	var digits []byte
	for _, p := range f.parts {
		if p.isDate() {
			four := pad(int64(f.value(p.kind, date)), 4)
			digits = append(digits, four[4-p.width:]...)
		}
	}
	return Series{Date: string(digits), Scope: scope}, nil
}

func (f *Format) value(k kind, date time.Time) int {
	fiscal := date.Year()
	if int(date.Month()) < f.spec.FiscalStart {
		fiscal--
	}
	switch {
	case k == year:
		return date.Year()
	case k == month:
		return int(date.Month())
	case k == day:
		return date.Day()
	case k == fiscalYearEnd && f.spec.FiscalStart > 1:
		return fiscal + 1
	}
	return fiscal
}

// Render spells number n, which is 0 or above, of a series that f returned. A number that outgrows its padding
// gets longer.
func (f *Format) Render(s Series, n int64) string {
	var text strings.Builder
	for _, p := range f.parts {
		switch p.kind {
		case literal:
			text.WriteString(p.text)
		case number:
			text.WriteString(pad(n, p.width))
		case scope:
			text.WriteString(s.Scope)
		default:
			text.WriteString(s.Date[:p.width])
			s.Date = s.Date[p.width:]
		}
	}
	return text.String()
}

func pad(n int64, width int) string {
	digits := strconv.FormatInt(n, 10)
	return strings.Repeat("0", max(0, width-len(digits))) + digits
}
