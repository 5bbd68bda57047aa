package client

import (
	"time"

	"google.golang.org/grpc/connectivity"

	"github.com/firnid/firn/internal/core/host"
)

const (
	avoidAfterFailure = time.Second
	avoidAfterCoast   = 5 * time.Second

	firstRedialDelay = 10 * time.Millisecond
	maxRedialDelay   = 5 * time.Second
)

// rank orders the servers, best first.
type rank int

const (
	ready rank = iota
	coasting
	connecting
	failing
	silent
	paused // it has asked for a pause, and gets no call
)

// server is what the client knows of one IP address and port. The pool's lock
// guards it.
type server struct {
	target string // IP:PORT
	name   string // HOST:PORT, as the user gave it
	link   *link  // nil once the server has left the pool

	// These two last until the next reply.
	coasts bool
	silent bool

	coastingUntil time.Time
	failingUntil  time.Time
	pausedUntil   time.Time

	redialDelay host.Backoff
	nextRedial  time.Time
	lastTurn    uint64
}

// rank also makes an idle link connect.
func (s *server) rank(now time.Time) rank {
	state := s.link.checked.GetState()
	if state == connectivity.Idle {
		s.link.checked.Connect()
	}
	failedLately := now.Before(s.failingUntil)
	switch {
	case now.Before(s.pausedUntil):
		return paused
	case s.silent && (failedLately || state != connectivity.Ready):
		return silent
	case failedLately || state == connectivity.TransientFailure:
		return failing
	case state != connectivity.Ready:
		return connecting
	case s.coasts && now.Before(s.coastingUntil):
		return coasting
	}
	return ready
}

// outcome is how an attempt on a server ended.
type outcome int

const (
	served outcome = iota
	coasted
	refused
	unreachable
	timedOut
)

// record notes an outcome, and reports whether to try a new connection. Behind
// a balancer of connections, that is the only way to another server.
func (s *server) record(o outcome, now time.Time, h host.Host) (redial bool) {
	switch o {
	case served, coasted:
		s.coasts = o == coasted
		s.coastingUntil = now.Add(avoidAfterCoast)
		s.silent = false
		s.failingUntil = time.Time{}
	case refused, timedOut:
		s.silent = o == timedOut
		s.failingUntil = now.Add(avoidAfterFailure)
	case unreachable:
		return false // gRPC connects again by itself, and its state tells how that goes.
	}
	if o == served {
		s.redialDelay.Reset()
		return false
	}
	if now.Before(s.nextRedial) {
		return false
	}
	s.nextRedial = now.Add(s.redialDelay.Next(h))
	return true
}
