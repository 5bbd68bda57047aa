package host

import (
	"context"
	cryptorand "crypto/rand"
	"encoding/binary"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/firnid/firn/internal/resume"
)

// System is the real machine.
type System struct {
	origin time.Time
	clock  *resume.Clock
	// timers lets a caller that sleeps at the sequence cap allocate nothing.
	timers sync.Pool
}

// NewSystem returns the real machine, with its monotonic origin at the present.
func NewSystem() *System {
	origin := time.Now()
	return &System{origin: origin, clock: resume.NewClock(origin)}
}

// Mono reads only the monotonic clock, at half the cost of time.Now.
func (s *System) Mono() Mono { return Mono(time.Since(s.origin)) }

// Wall implements Host.
func (*System) Wall() time.Time { return time.Now() }

// Resumes implements Host.
func (s *System) Resumes() uint64 {
	_, resumes := s.clock.Read()
	return resumes
}

// MonoAndResumes is Mono, to within a millisecond, and Resumes, for the cost of one.
func (s *System) MonoAndResumes() (Mono, uint64) {
	mono, resumes := s.clock.Read()
	return Mono(mono), resumes
}

// Uint64 uses the runtime's ChaCha8 generator, which the system seeds.
func (*System) Uint64() uint64 { return rand.Uint64() }

// Fresh asks the kernel, which seeds itself anew when a VM is cloned.
func (*System) Fresh() uint64 {
	var random [8]byte
	_, _ = cryptorand.Read(random[:]) // It never returns an error.
	return binary.LittleEndian.Uint64(random[:])
}

// Go implements Host.
func (*System) Go(task func()) { go task() }

// NewLock implements Host.
func (*System) NewLock() sync.Locker { return new(sync.Mutex) }

// WithTimeout implements Host.
func (*System) WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, limit)
}

// Wait implements Host.
func (s *System) Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration) (bool, error) {
	var expired <-chan time.Time
	if limit != Forever {
		timer, ok := s.timers.Get().(*time.Timer)
		if ok {
			timer.Reset(limit)
		} else {
			timer = time.NewTimer(limit)
		}
		defer s.timers.Put(timer)
		defer timer.Stop()
		expired = timer.C
	}
	select {
	case <-signal:
		return true, nil
	case <-expired:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// Sleep reports whether d passed before ctx ended. It is for code that the
// simulator does not run.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
