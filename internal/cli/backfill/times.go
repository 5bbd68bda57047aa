package backfill

import (
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/times"
)

// timeAdvice names the flag that reads a time which was refused.
var timeAdvice = map[error]string{
	times.ErrNoZone:   "; say which with --zone, such as --zone UTC or --zone Europe/Berlin",
	times.ErrOrder:    "; say which with --dates dmy or --dates mdy",
	times.ErrSkipped:  "; check the zone",
	times.ErrRepeated: "; export the times with their offsets, or choose with --repeated-hour first or second",
	times.ErrNumber:   "; if it counts from 1970, say in what with --unit s, ms, us or ns",
	times.ErrSerial:   "; --unit spreadsheet reads those",
	times.ErrScale:    "; check --unit",
}

func (o *options) readTime(text []byte) (time.Time, error) {
	t, err := o.times.Read(string(text))
	if err != nil {
		err = fmt.Errorf("%s %w%s", decode.Quote(text), err, timeAdvice[err])
	}
	return t, err
}

// isTime reports whether text is meant as a time, whatever flags it lacks.
func (o *options) isTime(text []byte) bool {
	_, err := o.times.Read(string(text))
	return !errors.Is(err, times.ErrNoTime)
}
