// Package resume tells when this process was resumed from a VM snapshot or a
// checkpoint. Another copy of the process may then hold the same IDs.
//
// There are two signs. The wall clock is corrected after a restore while the
// monotonic clock goes on from where it stopped, and some hypervisors count
// the restores of a VM.
package resume

import "time"

// Leap is the least change between the two clocks that counts as a resume. It
// is well above the time that usually passes between reading one and the other.
const Leap = 50 * time.Millisecond

var origin = time.Now()

// Mark is a reading of both clocks and of the VM's generation.
type Mark struct {
	// Mono and Wall count from an arbitrary origin.
	Mono, Wall time.Duration
	Generation uint64
}

// Now returns the present mark.
func Now() Mark { return markFrom(origin) }

func markFrom(origin time.Time) Mark {
	now := time.Now()
	return Mark{
		Mono:       now.Sub(origin),
		Wall:       time.Duration(now.UnixNano()),
		Generation: Generation(),
	}
}

// ResumedSince reports whether the process may have been resumed between
// earlier and m. A step of the wall clock, in either direction, looks the same.
func (m Mark) ResumedSince(earlier Mark) bool {
	return m.leapSince(earlier).Abs() > Leap || m.Generation != earlier.Generation
}

// leapSince returns how much further the wall clock has moved than the monotonic one.
func (m Mark) leapSince(earlier Mark) time.Duration {
	return (m.Wall - earlier.Wall) - (m.Mono - earlier.Mono)
}
