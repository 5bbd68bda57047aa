package block

import (
	"context"
	"time"
)

// Status is a dispenser at one instant.
type Status struct {
	// Err is why a call would fail now, if it would.
	Err    error
	InHand uint64
	// Lasts is how long the IDs in hand last at the present rate.
	Lasts                    time.Duration
	Issued, Leases, Failures uint64
}

// longest stands for a time in which IDs that nobody takes run out.
const longest = 365 * 24 * time.Hour

// Status takes no ID.
func (d *Dispenser) Status() Status {
	if d == nil || d.mu == nil {
		return Status{Err: errNotOpened}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	s := Status{Leases: d.watch.leases, Failures: d.watch.failures}
	s.Issued, s.InHand = d.measure()
	s.Lasts = d.rate.Lasts(s.InHand, longest)
	if d.life.Err() != nil {
		s.Err = d.closed()
	} else if s.InHand == 0 {
		s.Err = d.watch.failure
	}
	return s
}

// measure counts the IDs, and updates the rate. It needs the lock.
func (d *Dispenser) measure() (issued, inHand uint64) {
	if issued = d.spent; d.current.Load() != nil {
		s := d.current.Load()
		taken := min(s.taken.Load(), s.size)
		issued, inHand = issued+taken, s.size-taken
	}
	for _, s := range d.spares {
		inHand += s.size
	}
	d.rate.Observe(d.cfg.Host.Mono(), issued)
	return issued, inHand
}

// Warm returns once a block is in hand.
func (d *Dispenser) Warm(ctx context.Context) error {
	switch {
	case d == nil || d.mu == nil:
		return errNotOpened
	case d.strict:
		return nil
	}
	return d.replace(ctx, nil, 0)
}

// keepReserve tops up the IDs in hand, so that they would outlast an outage of
// that length at the present rate.
func (d *Dispenser) keepReserve(reserve time.Duration) {
	for {
		if _, err := d.cfg.Host.Wait(d.life, nil, min(time.Second, reserve/10)); err != nil {
			return
		}
		d.mu.Lock()
		_, inHand := d.measure()
		// Half as much again keeps a steady rate from fetching at every look.
		need := min(d.rate.Needs(reserve), float64(d.cfg.MaxSize))
		if short := float64(inHand) < need*1.1 || inHand == 0; short && d.fetch == nil && !lasting(d.watch.failure) {
			d.fetchBlock(min(max(int64(need*1.5)-int64(inHand), d.cfg.MinSize), d.cfg.MaxSize))
		}
		d.mu.Unlock()
	}
}
