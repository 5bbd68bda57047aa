package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/report"
)

// moment is a time as it was typed.
type moment struct {
	time.Time
	zoned bool
}

func (m moment) describe(note string) string {
	if !m.zoned {
		note += "; no zone given, so UTC"
	}
	return fmt.Sprintf("%s (%s)", report.Time(m.Time), note)
}

const (
	clockForm = `(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?`
	zoneForm  = `(Z|UTC|GMT|([+-]\d\d):?(\d\d)?(?: [A-Z]+)?)`
)

var momentForm = regexp.MustCompile(`^(\d{4})(?:(-\d\d)(?:(-\d\d)(?:(?:T| +)` + clockForm + ` *` + zoneForm + `?)?)?)?$`)

// parseMoment reads RFC 3339, and its relatives that databases and logs print.
// A year or a month stands for its start.
func parseMoment(text string) (moment, error) {
	text = strings.ToUpper(string(decode.Clean([]byte(text))))
	if text == "NOW" {
		return moment{time.Now().UTC(), true}, nil
	}
	parts := momentForm.FindStringSubmatch(text)
	if parts == nil {
		return moment{}, errors.New("want a month such as 2026-03, a date such as 2026-03-01, or a time such as 2026-03-01T09:30:00+01:00, with the year first and any zone as an offset")
	}
	date := parts[1] + cmp.Or(parts[2], "-01") + cmp.Or(parts[3], "-01")
	clock := cmp.Or(parts[4], "00:00") + cmp.Or(parts[5], ":00")
	offset := cmp.Or(parts[7], "+00") + ":" + cmp.Or(parts[8], "00")
	// Parse would take an offset that this host has for this host's zone, with its summer time.
	t, err := time.ParseInLocation(time.RFC3339, date+"T"+clock+offset, time.UTC)
	if err != nil {
		return moment{}, fmt.Errorf("there is no such time as %s", text)
	}
	return moment{t, parts[6] != ""}, nil
}

// period is a unit of the calendar.
type period string

var periods = []string{"hour", "day", "week", "month", "quarter", "year"}

func parsePeriod(s string) (period, error) {
	for _, name := range periods {
		if strings.EqualFold(s, name) {
			return period(name), nil
		}
	}
	return "", fmt.Errorf("want one of %s", strings.Join(periods, ", "))
}

// start returns the start of the nth period after the one that holds t, in t's
// zone. A week starts on Monday.
func (p period) start(t time.Time, n int) time.Time {
	year, month, day := t.Date()
	hour := 0
	switch p {
	case "hour":
		hour = t.Hour() + n
	case "day":
		day += n
	case "week":
		day += 7*n - (int(t.Weekday())+6)%7
	case "month":
		month, day = month+time.Month(n), 1
	case "quarter":
		month, day = month-(month-1)%3+time.Month(3*n), 1
	default:
		year, month, day = year+n, time.January, 1
	}
	return time.Date(year, month, day, hour, 0, 0, 0, t.Location())
}
