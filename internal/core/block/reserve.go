package block

import (
	"context"
	"slices"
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

// Issued returns how many IDs callers have taken, singly or in whole blocks.
func (d *Dispenser) Issued() uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	issued, _ := d.count()
	return issued + d.whole
}

// measure counts the IDs, and updates the rate. It needs the lock.
func (d *Dispenser) measure() (issued, inHand uint64) {
	d.dropIfResumed()
	issued, inHand = d.count()
	d.rate.Observe(d.cfg.Host.Mono(), issued)
	return issued, inHand
}

// count needs the lock.
func (d *Dispenser) count() (issued, inHand uint64) {
	issued = d.spent
	if s := d.current.Load(); s != nil {
		taken := min(s.taken.Load(), s.size)
		issued += taken
		inHand = s.size - taken
	}
	for _, s := range d.spares {
		inHand += s.size
	}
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

// wakeKeeper starts keepReserve if it is wanted and not running. It needs the lock.
func (d *Dispenser) wakeKeeper() {
	if d.reserve > 0 && !d.keeping && d.life.Err() == nil {
		d.keeping = true
		d.cfg.Host.Go(d.keepReserve)
	}
}

// keepReserve tops up the IDs in hand, so that they would outlast an outage at the present rate. It ends when the
// counter is idle, because a family may have 100,000 keys open of which few are in use.
func (d *Dispenser) keepReserve() {
	var before uint64
	for idle := false; !idle; {
		if _, err := d.cfg.Host.Wait(d.life, nil, min(time.Second, d.reserve/10)); err != nil {
			return
		}
		d.mu.Lock()
		issued, inHand := d.measure()
		d.topUp(inHand)
		idle = issued == before && d.fetch == nil
		if idle {
			d.keeping = false
			d.shelve()
		}
		d.mu.Unlock()
		before = issued
	}
}

func (d *Dispenser) topUp(inHand uint64) {
	need := min(d.rate.Needs(d.reserve), float64(d.cfg.MaxSize))
	short := float64(inHand) < need*1.1 || inHand == 0
	if short && d.fetch == nil && !lasting(d.watch.failure) {
		// Half as much again keeps a steady rate from fetching at every look.
		lacking := int64(need*1.5) - int64(inHand)
		d.fetchBlock(min(max(lacking, d.cfg.MinSize), d.cfg.MaxSize))
	}
}

// shelve makes the rest of the current block the first spare. The next call then takes the lock to put it back,
// and so wakes the keeper, with no check on the path of every call.
func (d *Dispenser) shelve() {
	s := d.current.Swap(nil)
	if s == nil {
		return
	}
	taken := s.seal()
	d.spent += taken
	if taken == s.size {
		return
	}
	rest := &span{first: s.first + int64(taken), size: s.size - taken, mark: s.mark - min(s.mark, taken)}
	d.spares = slices.Insert(d.spares, 0, rest)
}
