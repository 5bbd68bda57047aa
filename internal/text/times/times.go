// Package times reads times as people type them and as databases and spreadsheets export them. It guesses nothing:
// where a text could mean two times, a setting must choose.
package times

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/text/ascii"
)

// The errors are worded to follow the quoted text. A command adds the flag that helps.
var (
	ErrNoTime   = errors.New("is not a time; want one such as 2024-03-01 09:30:00+01")
	ErrNoSuch   = errors.New("is no time of the calendar")
	ErrOrder    = errors.New("could have the day or the month first")
	ErrNoZone   = errors.New("has no zone")
	ErrZoneName = errors.New("has a zone that is unknown or stands for several; " +
		"write it as an offset, or as a name such as Europe/Berlin")
	ErrSkipped  = errors.New("never showed on the clocks of its zone, which went forward then")
	ErrRepeated = errors.New("showed twice, as the clocks of its zone went back")
	ErrNumber   = errors.New("is a number")
	ErrSerial   = errors.New("is a number, and may be a spreadsheet's count of days")
	ErrScale    = errors.New("is too small or too large for a time in that unit")
)

// Reader reads times. It is not safe for concurrent use.
type Reader struct {
	// Zone is that of times that have none.
	Zone  *time.Location
	Order Order
	// Unit is that of times that are plain numbers.
	Unit Unit
	// Repeated chooses between the two times that a zone's clocks show alike when they go back.
	Repeated Pass

	zones map[string]*time.Location
}

// Read returns the time in text, in its own zone.
func (r *Reader) Read(text string) (time.Time, error) {
	if r.Unit != "" && isNumber(text) {
		// Digits that cannot be a time in the unit may still be a date, such as 20240305.
		t, err := r.readNumber(text)
		if !errors.Is(err, ErrScale) || !isCompactDate(text) {
			return t, err
		}
	}
	date, clock, zoneName := split(tidy(text))
	wall, err := readDate(date, r.Order)
	if err != nil && isNumber(text) {
		return time.Time{}, whatNumber(text)
	}
	if err != nil {
		return time.Time{}, err
	}
	if clock != "" {
		sinceMidnight, err := readClock(clock)
		if err != nil {
			return time.Time{}, err
		}
		wall = wall.Add(sinceMidnight)
	}
	zone, err := r.zoneNamed(zoneName)
	if err != nil {
		return time.Time{}, err
	}
	return r.inZone(wall, zone, clock == "" && wall.Equal(wall.Truncate(day)))
}

const day = 24 * time.Hour

// tidy turns the no-break spaces of some locales into plain ones.
func tidy(text string) string {
	return strings.ReplaceAll(strings.ReplaceAll(text, "\u202f", " "), "\u00a0", " ")
}

// split cuts a time into its parts. The clock is the first word that starts like 9:30, 02.07 or 140709.
func split(text string) (date, clock, zone string) {
	for i := 1; i < len(text); i++ {
		if text[i] != ' ' && text[i] != 'T' && text[i] != 't' {
			continue
		}
		rest := text[i+1:]
		length := clockLen(rest)
		if length > 0 {
			return strings.TrimRight(text[:i], " ,"), rest[:length], strings.TrimSpace(rest[length:])
		}
	}
	return text, "", ""
}

// clockLen returns the length of the clock with which text starts, with its AM or PM, or 0.
func clockLen(text string) int {
	hourLen, length := 0, 0
	for hourLen < len(text) && ascii.IsDigit(text[hourLen]) {
		hourLen++
	}
	for length < len(text) && (ascii.IsDigit(text[length]) || strings.IndexByte(":.,", text[length]) >= 0) {
		length++
	}
	hasMinutes := hourLen >= 1 && hourLen <= 2 && length >= hourLen+len(":04")
	if !hasMinutes && hourLen != len("150405") {
		return 0
	}
	word, _, _ := strings.Cut(strings.TrimPrefix(text[length:], " "), " ")
	if strings.EqualFold(word, "AM") || strings.EqualFold(word, "PM") {
		return strings.Index(text, word) + len(word)
	}
	return length
}

// readDate returns the start of a date, as if in UTC.
func readDate(text string, order Order) (time.Time, error) {
	for _, d := range dateLayouts {
		applies := d.when == nil || slices.Contains(d.when, order)
		if !applies && order != "" {
			continue
		}
		t, err := time.ParseInLocation(d.layout, text, time.UTC)
		switch {
		case err == nil && applies:
			return t, nil
		case err == nil:
			return time.Time{}, ErrOrder
		}
	}
	if threeNumbers.MatchString(text) {
		return time.Time{}, ErrNoSuch
	}
	return time.Time{}, ErrNoTime
}

func isCompactDate(text string) bool {
	_, err := readDate(text, "")
	return err == nil
}

// threeNumbers matches what is meant as a date, such as 2023-02-29 or MySQL's 0000-00-00.
var threeNumbers = regexp.MustCompile(`^\d{1,4}[-/.]\d\d?[-/.]\d{1,4}$`)

// readClock returns the time since midnight.
func readClock(text string) (time.Duration, error) {
	text = strings.ToUpper(text)
	for _, layout := range clockLayouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			hour, minute, second := t.Clock()
			return time.Duration(hour*3600+minute*60+second)*time.Second + time.Duration(t.Nanosecond()), nil
		}
	}
	return 0, ErrNoSuch
}
