package times

import (
	"errors"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // for systems that have no zones
	"unicode"
)

// Pass is the first or the second time that clocks show an hour.
type Pass string

// The passes. With the empty Pass, a time in a repeated hour is refused.
const (
	First  Pass = "first"
	Second Pass = "second"
)

// ParseZone reads a zone as a flag gives it.
func ParseZone(text string) (*time.Location, error) {
	// In TZ, UTC+2 is west of Greenwich, and in most other places east.
	if zone, ok := readOffset(text); ok && !strings.ContainsAny(text[1:], "+-") {
		return zone, nil
	}
	if zone, err := time.LoadLocation(text); err == nil {
		return zone, nil
	}
	return nil, errors.New("want UTC, an offset such as +02:00, or a name such as Europe/Berlin, with its capitals")
}

// maxZones bounds the cache of a Reader. It is above the number of named zones.
const maxZones = 1000

// zoneNamed returns the zone that a time ends with, or the Reader's if it has none.
func (r *Reader) zoneNamed(name string) (*time.Location, error) {
	if name == "" && r.Zone == nil {
		return nil, ErrNoZone
	}
	if name == "" {
		return r.Zone, nil
	}
	if zone := r.zones[name]; zone != nil {
		return zone, nil
	}
	zone, ok := readOffset(name)
	if !ok {
		zone, ok = readRegion(name)
	}
	if !ok {
		return nil, ErrZoneName
	}
	if r.zones == nil || len(r.zones) == maxZones {
		r.zones = map[string]*time.Location{}
	}
	r.zones[name] = zone
	return zone, nil
}

// offsetForm matches an offset in capitals, and any name after it: Go prints "+0100 CET", Java "+01:00[Europe/Paris]"
// and JavaScript "GMT+0100 (Central European Standard Time)".
var offsetForm = regexp.MustCompile(`^(?:UTC|GMT)? ?([+-][\d:]+)(?: [A-Z]{3,5}| [+-]\d+|\[.+\]| \(.+\))?$`)

func readOffset(text string) (*time.Location, bool) {
	text = strings.ToUpper(text)
	if text == "Z" || text == "UTC" || text == "GMT" || text == "Z[UTC]" {
		return time.UTC, true
	}
	match := offsetForm.FindStringSubmatch(text)
	if match == nil {
		return nil, false
	}
	for _, layout := range offsetLayouts {
		if t, err := time.ParseInLocation(layout, match[1], time.UTC); err == nil {
			return t.Location(), true
		}
	}
	return nil, false
}

// readRegion reads a name such as America/New_York. It refuses abbreviations: IST is India's, Ireland's and Israel's.
func readRegion(name string) (*time.Location, bool) {
	if !strings.Contains(name, "/") {
		return nil, false
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		zone, err = time.LoadLocation(capitalise(name)) // Oracle prints AMERICA/NEW_YORK.
	}
	return zone, err == nil
}

func capitalise(name string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		continues := inWord
		inWord = unicode.IsLetter(r)
		if continues {
			return unicode.ToLower(r)
		}
		return unicode.ToUpper(r)
	}, name)
}

// inZone returns the time at which a zone's clocks showed wall, which is given as if in UTC. Package time would
// silently pick some time for one that they skipped or showed twice.
func (r *Reader) inZone(wall time.Time, zone *time.Location, startOfDay bool) (time.Time, error) {
	offsetAt := func(t time.Time) time.Duration {
		_, seconds := t.In(zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offsetAt(wall.Add(-day)), offsetAt(wall.Add(day))
	byOld, byNew := wall.Add(-before).In(zone), wall.Add(-after).In(zone)
	if before == after {
		return byOld, nil
	}
	oldFits, newFits := offsetAt(byOld) == before, offsetAt(byNew) == after
	switch {
	case oldFits != newFits && newFits:
		return byNew, nil
	case oldFits != newFits, startOfDay: // A day starts at its first midnight, or else when the clocks jump.
		return byOld, nil
	case !oldFits:
		return time.Time{}, ErrSkipped
	case r.Repeated == First:
		return byOld, nil
	case r.Repeated == Second:
		return byNew, nil
	}
	return time.Time{}, ErrRepeated
}
