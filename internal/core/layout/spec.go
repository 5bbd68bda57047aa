package layout

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/firnid/firn/internal/text/human"
)

const (
	maxSpecLen = 256
	// maxFieldBits keeps a worker and a sequence within an int on 32-bit targets.
	maxFieldBits = 30
	maxTick      = 24 * time.Hour
)

// String returns the spec in the one spelling that records use.
func (l Layout) String() string {
	low := fmt.Sprintf("worker=%d,sequence=%d", l.WorkerBits, l.SequenceBits)
	if l.SequenceFirst {
		low = fmt.Sprintf("sequence=%d,worker=%d", l.SequenceBits, l.WorkerBits)
	}
	return fmt.Sprintf("time=%d,%s,tick=%dms,epoch=%s",
		l.TimeBits, low, l.TickMillis, l.Epoch.Time().Format(time.RFC3339Nano))
}

// Parse reads a preset's name or a spec.
func Parse(text string) (Layout, error) {
	if len(text) > maxSpecLen {
		return Layout{}, fmt.Errorf("a layout has at most %d bytes, not %d", maxSpecLen, len(text))
	}
	text = human.Trim(text)
	for _, p := range Presets {
		if strings.EqualFold(text, p.Name) {
			return p.Layout, nil
		}
	}
	if !strings.Contains(text, "=") {
		return Layout{}, fmt.Errorf("unknown layout %q: use one of %s, or a spec such as %v",
			text, strings.Join(Names(), ", "), Default)
	}
	l, err := parseSpec(strings.ToLower(text))
	if err != nil {
		return Layout{}, fmt.Errorf("layout %q: %w", text, err)
	}
	return l, nil
}

func parseSpec(spec string) (Layout, error) {
	l := Layout{TickMillis: Default.TickMillis, Epoch: Default.Epoch}
	var seen []string
	for part := range strings.SplitSeq(spec, ",") {
		name, value, _ := strings.Cut(part, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		if slices.Contains(seen, name) {
			return Layout{}, fmt.Errorf("%s is given twice", name)
		}
		if (name == "worker" || name == "sequence") && !slices.Contains(seen, "time") {
			return Layout{}, errors.New("fields run from high bits to low, and time must be the first")
		}
		var err error
		switch name {
		case "time":
			l.TimeBits, err = parseBits(value, 1, 63)
		case "worker":
			l.WorkerBits, err = parseBits(value, 0, maxFieldBits)
			l.SequenceFirst = slices.Contains(seen, "sequence")
		case "sequence":
			l.SequenceBits, err = parseBits(value, 0, maxFieldBits)
		case "tick":
			l.TickMillis, err = parseTick(value)
		case "epoch":
			l.Epoch, err = parseEpoch(value)
		default:
			return Layout{}, fmt.Errorf("unknown field %q: the fields are time, worker, sequence, tick and epoch", name)
		}
		if err != nil {
			return Layout{}, fmt.Errorf("%s %w, not %q", name, err, value)
		}
		seen = append(seen, name)
	}
	// With an empty field the order changes no ID, so equal layouts stay equal.
	l.SequenceFirst = l.SequenceFirst && l.WorkerBits > 0 && l.SequenceBits > 0
	switch total := l.TimeBits + l.TimeShift(); {
	case !slices.Contains(seen, "sequence"):
		return Layout{}, errors.New("time and sequence are required")
	case total > 64:
		return Layout{}, fmt.Errorf("the fields have %d bits, and at most 64 fit", total)
	case l.LastTick() < 0:
		return Layout{}, errors.New("the first tick must end before the year 10000")
	}
	return l, nil
}

func parseBits(value string, least, most uint64) (uint8, error) {
	bits, err := strconv.ParseUint(value, 10, 8)
	if err != nil || bits < least || bits > most {
		return 0, fmt.Errorf("must be %d to %d bits", least, most)
	}
	return uint8(bits), nil
}

func parseTick(value string) (Millis, error) {
	tick, err := time.ParseDuration(value)
	if err != nil || tick < time.Millisecond || tick > maxTick || tick%time.Millisecond != 0 {
		return 0, fmt.Errorf("must be whole milliseconds from 1ms to %v", maxTick)
	}
	return Millis(tick.Milliseconds()), nil
}

func parseEpoch(value string) (Millis, error) {
	epoch := MinMillis - 1
	if n, err := strconv.ParseInt(value, 10, 64); err == nil {
		// A year, a date without dashes or Unix seconds would pass for a time
		// in early 1970, and give IDs that mean something else.
		if n > 0 && n < 1e10 {
			return 0, errors.New("as a number is Unix milliseconds; write a date as 2026-01-01")
		}
		epoch = Millis(n)
	}
	for _, format := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(format, strings.ToUpper(value)); err == nil && t.Nanosecond()%1e6 == 0 {
			epoch = At(t)
		}
	}
	if epoch < MinMillis || epoch > MaxMillis {
		return 0, errors.New("must be a date, an RFC 3339 time or Unix milliseconds, " +
			"in whole milliseconds of the years 1 to 9999")
	}
	return epoch, nil
}

// MarshalText writes the spec.
func (l Layout) MarshalText() ([]byte, error) { return []byte(l.String()), nil }

// UnmarshalText reads as Parse does.
func (l *Layout) UnmarshalText(text []byte) (err error) {
	*l, err = Parse(string(text))
	return err
}
