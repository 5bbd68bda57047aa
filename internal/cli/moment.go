package cli

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/report"
	"github.com/firnid/firn/internal/text/times"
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

// parseMoment reads a time as backfill does, in UTC unless it has a zone. A year or a month stands for its start.
func parseMoment(text string) (moment, error) {
	text = string(decode.Clean([]byte(text)))
	if strings.EqualFold(text, "now") {
		return moment{time.Now().UTC(), true}, nil
	}
	for _, layout := range []string{"2006", "2006-01"} {
		if t, err := time.Parse(layout, text); err == nil {
			return moment{t, false}, nil
		}
	}
	t, err := new(times.Reader).Read(text)
	zoned := !errors.Is(err, times.ErrNoZone)
	if !zoned {
		t, err = (&times.Reader{Zone: time.UTC}).Read(text)
	}
	if err != nil {
		return moment{}, fmt.Errorf("it %w. Write the year first and any zone as an offset, "+
			"as in 2026-03, 2026-03-01 or 2026-03-01T09:30:00+01:00", err)
	}
	return moment{t, zoned}, nil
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
	switch p {
	case "hour":
		// Counting on the clock would skip or repeat an hour where summer time starts or ends.
		intoHour := time.Duration(t.Minute())*time.Minute + t.Sub(t.Truncate(time.Minute))
		return t.Add(time.Duration(n)*time.Hour - intoHour)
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
	return time.Date(year, month, day, 0, 0, 0, 0, t.Location())
}
