package counter

import "time"

// Status is a counter at one instant. Later releases may add fields.
type Status struct {
	// Err is why calls fail, if no number is in hand and the last lease failed.
	Err  error
	Name string
	// Strict says that each call goes to the store.
	Strict bool
	// Unstarted says that the counter belongs to a family, and that its first
	// call will start it and use up one of the family's keys.
	Unstarted bool

	// InHand is how many numbers it could hand out with no store, and Lasts how long
	// they would last at the present rate, up to a year.
	InHand uint64
	Lasts  time.Duration

	// These are totals since it was opened. Issued leaves out whole blocks from
	// [Counter.Lease], unless the counter is strict.
	Issued, Leases, LeaseFailures uint64
}

// Status does no I/O and uses up no number.
func (c *Counter) Status() Status {
	s := c.dispenser().Status()
	if c == nil {
		return Status{Err: s.Err}
	}
	return Status{
		Err: s.Err, Name: c.name, Strict: c.found.Strict, Unstarted: c.found.Unstarted && s.Leases == 0,
		InHand: s.InHand, Lasts: s.Lasts, Issued: s.Issued, Leases: s.Leases, LeaseFailures: s.Failures,
	}
}
