// Package layout is the arithmetic of a 64-bit ID: which bits hold which
// field, and which tick holds which time.
package layout

import (
	"fmt"

	"github.com/firnid/firn/internal/core/errs"
)

// Layout says how an ID is packed. Values come from Parse or a preset.
type Layout struct {
	TimeBits, WorkerBits, SequenceBits uint8
	// SequenceFirst puts the sequence above the worker.
	SequenceFirst bool
	TickMillis    Millis
	Epoch         Millis
}

// TimeShift is the position of the time field's lowest bit.
func (l Layout) TimeShift() uint8 { return l.WorkerBits + l.SequenceBits }

// WorkerShift is the position of the worker field's lowest bit.
func (l Layout) WorkerShift() uint8 {
	if l.SequenceFirst {
		return 0
	}
	return l.SequenceBits
}

// SequenceShift is the position of the sequence field's lowest bit.
func (l Layout) SequenceShift() uint8 {
	if l.SequenceFirst {
		return l.WorkerBits
	}
	return 0
}

// Workers is the number of workers.
func (l Layout) Workers() int { return 1 << l.WorkerBits }

// Sequences is the number of IDs that one worker has in one tick.
func (l Layout) Sequences() int { return 1 << l.SequenceBits }

// Lowest is the lowest ID of a tick.
func (l Layout) Lowest(t Tick) int64 { return int64(t) << l.TimeShift() }

// Highest is the highest ID of a tick.
func (l Layout) Highest(t Tick) int64 { return l.Lowest(t) | (1<<l.TimeShift() - 1) }

// FirstTickAbove is the first tick that is clear of a floor, or one past the
// last tick if none is. A floor of zero leaves tick zero usable, all but for ID 0.
func (l Layout) FirstTickAbove(floor int64) Tick {
	if floor == 0 {
		return 0
	}
	return min(Tick(floor>>l.TimeShift()), l.LastTick()) + 1
}

// Covers reports why the layout has no tick for a time, if it has none.
func (l Layout) Covers(m Millis) error {
	switch {
	case m < l.Epoch:
		return fmt.Errorf("%w: %v is before the layout's epoch, %v", errs.ErrClockBehind, m, l.Epoch)
	case m >= l.End():
		return fmt.Errorf("%w: it has no tick from %v on, and the time is %v; "+
			"check the clock, or move to a layout that lasts longer",
			errs.ErrLayoutEnded, l.End(), m)
	}
	return nil
}

// Compose packs the fields, and refuses any that does not fit.
func (l Layout) Compose(at Millis, worker, sequence int) (int64, error) {
	switch {
	case worker < 0 || worker >= l.Workers():
		return 0, fmt.Errorf("worker %d is outside the layout's 0 to %d", worker, l.Workers()-1)
	case sequence < 0 || sequence >= l.Sequences():
		return 0, fmt.Errorf("sequence %d is outside the layout's 0 to %d", sequence, l.Sequences()-1)
	}
	if err := l.Covers(at); err != nil {
		return 0, err
	}
	return l.Lowest(l.TickAt(at)) | int64(worker)<<l.WorkerShift() | int64(sequence)<<l.SequenceShift(), nil
}

// Split unpacks an ID, and refuses one that the layout cannot make.
func (l Layout) Split(id int64) (tick Tick, worker, sequence int, err error) {
	if highest := l.Highest(l.LastTick()); id < 0 || id > highest {
		return 0, 0, 0, fmt.Errorf("ID %d is outside the layout's 0 to %d", id, highest)
	}
	worker = int(id >> l.WorkerShift() & int64(l.Workers()-1))
	sequence = int(id >> l.SequenceShift() & int64(l.Sequences()-1))
	return Tick(id >> l.TimeShift()), worker, sequence, nil
}
