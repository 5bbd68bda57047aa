package layout

import "time"

// Millis is a wall-clock time in Unix milliseconds, the unit of every record.
type Millis int64

// Tick counts a layout's ticks from its epoch.
type Tick int64

// The span of times that RFC 3339 can write.
const (
	MinMillis Millis = -62135596800000 // 0001-01-01T00:00:00Z
	MaxMillis Millis = 253402300799999 // 9999-12-31T23:59:59.999Z
)

// At returns the millisecond that holds t, clamped to one beyond the span of
// RFC 3339 so that no arithmetic on it overflows.
func At(t time.Time) Millis {
	switch sec := t.Unix(); {
	case sec < int64(MinMillis)/1000:
		return MinMillis - 1
	case sec > int64(MaxMillis)/1000:
		return MaxMillis + 1
	}
	return Millis(t.UnixMilli())
}

// Time returns m in UTC.
func (m Millis) Time() time.Time { return time.UnixMilli(int64(m)).UTC() }

// Add returns m plus the whole milliseconds of d.
func (m Millis) Add(d time.Duration) Millis { return m + Millis(d.Milliseconds()) }

// Sub returns the time from earlier to m. It saturates at about 250 years,
// which leaves room to add a limit to it.
func (m Millis) Sub(earlier Millis) time.Duration {
	const most = Millis(250 * 365 * 24 * time.Hour / time.Millisecond)
	return time.Duration(max(-most, min(most, m-earlier))) * time.Millisecond
}

func (m Millis) String() string { return m.Time().Format("2006-01-02T15:04:05.000Z") }

// TickAt returns the tick that holds m. It is negative before the epoch.
func (l Layout) TickAt(m Millis) Tick {
	since := m - l.Epoch
	if since < 0 {
		since -= l.TickMillis - 1
	}
	return Tick(since / l.TickMillis)
}

// Start returns the first millisecond of a tick.
func (l Layout) Start(t Tick) Millis { return l.Epoch + Millis(t)*l.TickMillis }

// Finish returns the last millisecond of a tick.
func (l Layout) Finish(t Tick) Millis { return l.Start(t+1) - 1 }

// Window returns the ticks that lie wholly above start and up to ceiling.
func (l Layout) Window(start, ceiling Millis) (first, last Tick) {
	return l.TickAt(start) + 1, l.TickAt(ceiling+1) - 1
}

// LastTick is the last tick that fits the time field without the sign bit.
func (l Layout) LastTick() Tick {
	bits := min(l.TimeBits, 63-l.TimeShift())
	return min(Tick(uint64(1)<<bits-1), l.TickAt(MaxMillis)-1)
}

// End is the first millisecond after the last tick.
func (l Layout) End() Millis { return l.Start(l.LastTick() + 1) }

// TickLength is the length of a tick.
func (l Layout) TickLength() time.Duration { return time.Duration(l.TickMillis) * time.Millisecond }
