package backfill

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // for --zone where the system has no zones
	"unicode"
	"unicode/utf8"
)

var (
	errNoTime = errors.New("is not a time; want one such as 2024-03-01 09:30:00+01, with a year of four digits and any zone as an offset")
	errNoZone = errors.New("has no zone; say which with --zone, such as --zone UTC or --zone Europe/Berlin")
	errOrder  = errors.New("could have the day or the month first; say which with --dates dmy or --dates mdy")
	errUnit   = errors.New("is a number; if it counts from 1970, say in what with --unit s, ms, us or ns")
	errScale  = errors.New("is in 1970, or thousands of years ahead; check --unit")
	errNoSuch = errors.New("is no time of the calendar")
	errLeapt  = errors.New("never showed on a clock of --zone, which went forward then; check the zone")
)

// timeReader reads times as databases and spreadsheets print them, and guesses nothing.
type timeReader struct {
	zone *time.Location
	// order is "dmy", "mdy" or "".
	order string
	unit  time.Duration
	// repeated counts the times that the zone's clocks showed twice.
	repeated int64
}

// isTime reports whether text is meant as a time, whatever flags it lacks.
func (r timeReader) isTime(text []byte) bool {
	_, err := r.read(text)
	return !errors.Is(err, errNoTime)
}

func (r *timeReader) read(text []byte) (time.Time, error) {
	s := scanner(text)
	if whole, digits := s.number(); digits > 0 {
		if nanos := s.fraction(); len(s) == 0 {
			return r.sinceEpoch(whole, nanos)
		}
	}
	s = text
	year, month, day, dateErr := s.date(r.order)
	if errors.Is(dateErr, errNoTime) {
		return time.Time{}, dateErr
	}
	clock, hasClock, clockErr := s.clock()
	offset, zoned := s.offset()
	wall := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	switch {
	case len(s) > 0:
		return time.Time{}, errNoTime
	case dateErr != nil:
		return time.Time{}, dateErr
	case clockErr != nil:
		return time.Time{}, clockErr
	case month < 1 || month > 12 || wall.Day() != day:
		return time.Time{}, errNoSuch
	case zoned:
		return wall.Add(clock - offset), nil
	case r.zone == nil:
		return time.Time{}, errNoZone
	}
	return r.inZone(wall.Add(clock), hasClock)
}

func (r *timeReader) sinceEpoch(whole int64, nanos time.Duration) (time.Time, error) {
	if r.unit == 0 {
		return time.Time{}, errUnit
	}
	perSecond := int64(time.Second / r.unit)
	if seconds := whole / perSecond; seconds < 365*24*3600 || seconds >= 1e11 {
		return time.Time{}, errScale
	}
	return time.Unix(whole/perSecond, whole%perSecond*int64(r.unit)+int64(nanos)/perSecond), nil
}

// inZone returns the first time at which the zone's clocks showed wall.
func (r *timeReader) inZone(wall time.Time, hasClock bool) (time.Time, error) {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(r.zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.Add(-24*time.Hour)), offsetAt(wall.Add(24*time.Hour))
	if before == after {
		return wall.Add(-before), nil
	}
	early, late := offsetAt(wall.Add(-before)) == before, offsetAt(wall.Add(-after)) == after
	switch {
	case early && late:
		r.repeated++
	case late:
		return wall.Add(-after), nil
	case !early && hasClock: // A day that has no midnight starts when the clocks jump.
		return time.Time{}, errLeapt
	}
	return wall.Add(-before), nil
}

func parseZone(text string) (*time.Location, error) {
	s := scanner(text)
	if offset, ok := s.offset(); ok && len(s) == 0 && (offset == 0 || !unicode.IsLetter(rune(text[0]))) {
		return time.FixedZone(text, int(offset/time.Second)), nil
	}
	if zone, err := time.LoadLocation(text); err == nil {
		return zone, nil
	}
	return nil, errors.New("want UTC, an offset such as +02:00, or a name such as Europe/Berlin, with its capitals")
}

// scanner is the text that is still to be read.
type scanner []byte

// take consumes one of some ASCII characters and returns it, or returns 0.
func (s *scanner) take(chars string) byte {
	if len(*s) == 0 || strings.IndexByte(chars, (*s)[0]) < 0 {
		return 0
	}
	c := (*s)[0]
	*s = (*s)[1:]
	return c
}

func (s *scanner) spaces() {
	for len(*s) > 0 {
		r, size := utf8.DecodeRune(*s)
		if !unicode.IsSpace(r) {
			return
		}
		*s = (*s)[size:]
	}
}

func (s *scanner) run(of func(byte) bool) []byte {
	n := 0
	for n < len(*s) && of((*s)[n]) {
		n++
	}
	run := (*s)[:n]
	*s = (*s)[n:]
	return run
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

// number reads digits. It counts none if they overflow.
func (s *scanner) number() (n int64, digits int) {
	run := s.run(isDigit)
	if len(run) > 18 {
		n, err := strconv.ParseInt(string(run), 10, 64)
		if err != nil {
			return 0, 0
		}
		return n, len(run)
	}
	for _, c := range run {
		n = n*10 + int64(c-'0')
	}
	return n, len(run)
}

// fraction reads a decimal part, as of a second.
func (s *scanner) fraction() (d time.Duration) {
	if len(*s) < 2 || !isDigit((*s)[1]) || s.take(".,") == 0 {
		return 0
	}
	scale := time.Second
	for _, c := range s.run(isDigit) {
		scale /= 10
		d += time.Duration(c-'0') * scale
	}
	return d
}

// word consumes the next word if it is one of some, and returns which, or -1.
func (s *scanner) word(words ...string) int {
	rest := *s
	if run := rest.run(isLetter); len(run) > 0 {
		for i, word := range words {
			if bytes.EqualFold(run, []byte(word)) {
				*s = rest
				return i
			}
		}
	}
	return -1
}

var monthNames = strings.Fields(`jan feb mar apr may jun jul aug sep oct nov dec
	january february march april may june july august september october november december`)

// named stands for the digits of a month that is written as a word.
const named = -1

func (s *scanner) date(order string) (year, month, day int, err error) {
	var part, digits [3]int
	var joint byte
	for i := range part {
		if i > 0 {
			joint = s.take("-/.,")
			s.spaces()
		}
		if name := s.word(monthNames...); name >= 0 {
			part[i], digits[i] = name%12+1, named
		} else if n, count := s.number(); count == 1 || count == 2 || count == 4 {
			part[i], digits[i] = int(n), count
		} else {
			return 0, 0, 0, errNoTime
		}
	}
	switch short := func(i int) bool { return digits[i] == 1 || digits[i] == 2 }; {
	case digits[0] == 4 && digits[1] != 4 && short(2):
		return part[0], part[1], part[2], nil
	case digits[2] != 4 || digits[0] == 4 || digits[1] == 4 || !short(0) && !short(1):
		return 0, 0, 0, errNoTime
	case digits[0] == named, digits[1] != named && order == "mdy":
		return part[2], part[0], part[1], nil
	case digits[1] == named, order == "dmy", joint == '.':
		return part[2], part[1], part[0], nil
	}
	return 0, 0, 0, errOrder
}

// clock reads the time of day, if there is one.
func (s *scanner) clock() (d time.Duration, found bool, err error) {
	rest := *s
	rest.take("Tt,")
	rest.spaces()
	hour, digits := rest.number()
	if digits == 0 || digits > 2 || rest.take(":") == 0 {
		return 0, false, nil
	}
	minute, digits := rest.number()
	var second int64
	if digits == 2 && rest.take(":") != 0 {
		second, digits = rest.number()
		d = rest.fraction()
	}
	if digits != 2 {
		return 0, false, nil
	}
	rest.spaces()
	half := rest.word("am", "pm")
	if *s = rest; hour > 23 || minute > 59 || second > 60 || half >= 0 && (hour < 1 || hour > 12) {
		return 0, true, errNoSuch
	}
	if half >= 0 {
		hour = hour%12 + 12*int64(half)
	}
	return d + time.Duration(hour*3600+minute*60+second)*time.Second, true, nil
}

// offset reads a zone, such as Z, +01, +0530 or Go's "+0100 CET". It consumes
// nothing but spaces if there is none.
func (s *scanner) offset() (d time.Duration, found bool) {
	s.spaces()
	found = s.word("z", "utc", "gmt") >= 0
	rest := *s
	sign := rest.take("+-")
	if sign == 0 {
		return 0, found
	}
	hours, digits := rest.number()
	var minutes, seconds int64
	if digits == 4 {
		hours, minutes, digits = hours/100, hours%100, 2
	} else if digits <= 2 && digits > 0 && rest.take(":") != 0 {
		if minutes, digits = rest.number(); digits == 2 && rest.take(":") != 0 {
			seconds, digits = rest.number()
		}
	}
	if digits != 2 || hours > 15 || minutes > 59 || seconds > 59 {
		return 0, found
	}
	rest.spaces()
	if rest.word("am", "pm", "bc") >= 0 {
		return 0, found
	}
	rest.run(isLetter)
	if *s, d = rest, time.Duration(hours*3600+minutes*60+seconds)*time.Second; sign == '-' {
		d = -d
	}
	return d, true
}
