package times

import (
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn/internal/text/ascii"
)

// Unit is what a time that is a plain number counts.
type Unit string

// Spreadsheet counts days and their fractions, as Excel, LibreOffice and Google Sheets do. The others count from 1970.
const Spreadsheet Unit = "spreadsheet"

// Units lists the units.
var Units = []Unit{"s", "ms", "us", "ns", Spreadsheet}

var unitLengths = map[Unit]time.Duration{
	"s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
}

// cutNumber returns the digits before and after a decimal point or comma.
func cutNumber(text string) (whole, fraction string) {
	if at := strings.IndexAny(text, ".,"); at >= 0 {
		return text[:at], text[at+1:]
	}
	return text, ""
}

func isNumber(text string) bool {
	whole, fraction := cutNumber(text)
	return whole != "" && ascii.OnlyDigits(whole) && ascii.OnlyDigits(fraction)
}

// whatNumber is the error for a number without a unit. A spreadsheet's days have had five digits since 1927.
func whatNumber(text string) error {
	if whole, _ := cutNumber(text); len(whole) == len("45356") {
		return ErrSerial
	}
	return ErrNumber
}

func (r *Reader) readNumber(text string) (time.Time, error) {
	wholeDigits, fractionDigits := cutNumber(text)
	whole, err := strconv.ParseInt(wholeDigits, 10, 64)
	if err != nil {
		return time.Time{}, ErrScale
	}
	var fraction float64
	if fractionDigits != "" {
		fraction, _ = strconv.ParseFloat("0."+fractionDigits, 64) // It has only digits.
	}
	if r.Unit == Spreadsheet {
		return r.readDays(whole, fraction)
	}
	unit := unitLengths[r.Unit]
	perSecond := int64(time.Second / unit)
	// A time in 1970, or thousands of years ahead, shows that the unit is wrong.
	const earliest, latest = 365 * 24 * 3600, 1e11
	seconds := whole / perSecond
	if seconds < earliest || seconds >= latest {
		return time.Time{}, ErrScale
	}
	nanos := whole%perSecond*int64(unit) + int64(math.Round(fraction*float64(unit)))
	return time.Unix(seconds, nanos).UTC(), nil
}

func (r *Reader) readDays(days int64, fraction float64) (time.Time, error) {
	// Before 1 March 1900, spreadsheets disagree by a day. The last day that they have is in the year 9999.
	const earliest, latest = 61, 2958465
	if days < earliest || days > latest {
		return time.Time{}, ErrScale
	}
	if r.Zone == nil {
		return time.Time{}, ErrNoZone
	}
	// A spreadsheet's time is exact to a millisecond. The digits after that are the noise of a binary fraction.
	clock := time.Duration(fraction * float64(day)).Round(time.Millisecond)
	wall := time.Date(1899, time.December, 30+int(days), 0, 0, 0, 0, time.UTC).Add(clock)
	return r.inZone(wall, r.Zone, clock == 0)
}
