// Package host is all that the protocol code takes from the machine: clocks,
// randomness, goroutines and waiting. The simulator supplies its own Host and
// so runs the real code deterministically.
//
// Code that takes a Host blocks only in Wait and in store calls, never while
// it holds a lock, and does not let the order of a map decide anything.
package host

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// Mono is a reading of the monotonic clock, from an arbitrary origin.
type Mono int64

// Add returns the reading d later.
func (m Mono) Add(d time.Duration) Mono { return m + Mono(d) }

// Sub returns the time from earlier to m.
func (m Mono) Sub(earlier Mono) time.Duration { return time.Duration(m - earlier) }

// Forever is the limit of a Wait that has none.
const Forever time.Duration = 1<<63 - 1

// Host is a machine, real or simulated.
type Host interface {
	Mono() Mono
	Wall() time.Time
	// Resumes counts the signs that this process was resumed from a snapshot,
	// after which another copy of it may hold the same IDs.
	Resumes() uint64
	// Uint64 returns random bits that differ between processes.
	Uint64() uint64
	// Fresh is Uint64, but also differs between two clones of one process. It is slower.
	Fresh() uint64
	Go(task func())
	NewLock() sync.Locker
	// Wait blocks until it receives from signal (which may be nil), limit has
	// passed or ctx ends. It reports whether it received, and ctx's error if
	// that is what ended it.
	Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration) (bool, error)
	WithTimeout(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc)
}

// Signal wakes one waiter. A notice sent while nobody waits is kept for the next.
type Signal chan struct{}

// NewSignal returns a Signal with no notice pending.
func NewSignal() Signal { return make(Signal, 1) }

// Notify never blocks.
func (s Signal) Notify() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Jitter shortens d by a random part of at most 1/divisor of it.
func Jitter(h Host, d time.Duration, divisor int64) time.Duration {
	return d - time.Duration(h.Uint64()%uint64(int64(d)/divisor+1))
}

// Token returns 64 fresh random bits as text.
func Token(h Host) string { return fmt.Sprintf("%016x", h.Fresh()) }

// Each runs job for 0 to n-1 at once, and returns when all have. The jobs must
// end by themselves.
func Each(h Host, n int, job func(int)) {
	if n == 0 {
		return
	}
	done := make(chan struct{}, n)
	for i := 1; i < n; i++ {
		h.Go(func() {
			job(i)
			done <- struct{}{}
		})
	}
	job(0)
	for left := n - 1; left > 0; {
		if ended, _ := h.Wait(context.Background(), done, Forever); ended {
			left--
		}
	}
}
