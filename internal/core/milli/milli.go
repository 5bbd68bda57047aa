// Package milli reads the wall clock in whole milliseconds at half the cost of
// time.Now, by reading only one clock until the millisecond is over.
package milli

import (
	"time"

	"github.com/firnid/firn/internal/resume"
)

var machine = resume.NewClock(time.Now())

// Mono reads the monotonic clock, and looks for signs of a resume. Callers do so before they take their lock.
func Mono() time.Duration {
	mono, _ := machine.Read()
	return mono
}

// Clock remembers the present millisecond. Its owner guards it with a lock.
type Clock struct {
	// Wall replaces time.Now in tests.
	Wall func() time.Time
	// Resumes is the machine's count as of the last call of Resumed. Only tests set it.
	Resumes uint64

	unixMilli uint64
	readAt    time.Duration
	lasts     time.Duration
}

// Resumed reports whether Mono has seen a resume from a snapshot since the last
// call. Another copy of the process may then have the owner's state. It also
// ends the remembered millisecond, so it is called before Read.
func (c *Clock) Resumed() bool {
	resumes := machine.Count()
	if resumes == c.Resumes {
		return false
	}
	c.Resumes, c.lasts = resumes, -time.Millisecond
	return true
}

// Read returns the Unix millisecond at the monotonic time mono. Turned says
// that the remembered millisecond was over, whatever the wall clock shows: the
// owner must then drop any randomness that it holds, so that a cloned machine
// cannot repeat it.
func (c *Clock) Read(mono time.Duration) (unixMilli uint64, turned bool) {
	// A reading may be older than readAt, if its caller waited for the lock.
	// One that is much older comes from another clock: testing/synctest's.
	if age := mono - c.readAt; age < c.lasts && age > -time.Millisecond {
		return c.unixMilli, false
	}
	return c.refresh(mono), true
}

func (c *Clock) refresh(mono time.Duration) uint64 {
	wall := c.Wall
	if wall == nil {
		wall = time.Now
	}
	now := wall()
	c.unixMilli = Unix(now)
	c.readAt = mono
	c.lasts = time.Millisecond - time.Duration(now.Nanosecond())%time.Millisecond
	return c.unixMilli
}

// Unix returns t as the 48-bit timestamp of a UUID or ULID. A time outside the
// years 1970 to 10889 becomes the nearest one inside.
func Unix(t time.Time) uint64 { return uint64(min(max(t.UnixMilli(), 0), 1<<48-1)) }
