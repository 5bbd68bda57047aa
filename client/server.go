package client

import (
	"time"

	"google.golang.org/grpc/connectivity"

	"github.com/firnid/firn/internal/core/host"
)

const (
	shunFor      = time.Second     // after a server has failed a call
	recheckEvery = 5 * time.Second // whether a server still coasts
	firstRedial  = 10 * time.Millisecond
	slowRedial   = 5 * time.Second
)

// rank orders the servers, best first.
type rank int

const (
	ready rank = iota
	coasting
	connecting
	failing
	silent
	resting // it has asked for a pause, and gets no call
)

// server is what the client knows of one IP address and port. The pool's lock
// guards it.
type server struct {
	target, name string
	link         *link // nil once the server has left the pool

	// coasts and quiet last until the next reply.
	coasts, quiet                   bool
	recheckAt, shunUntil, restUntil time.Time

	redial   host.Backoff
	redialAt time.Time
	lastTurn uint64
}

func (s *server) rank(now time.Time) rank {
	state := s.link.checked.GetState()
	if state == connectivity.Idle {
		s.link.checked.Connect()
	}
	shunned := now.Before(s.shunUntil)
	switch {
	case now.Before(s.restUntil):
		return resting
	case s.quiet && (shunned || state != connectivity.Ready):
		return silent
	case shunned || state == connectivity.TransientFailure:
		return failing
	case state != connectivity.Ready:
		return connecting
	case s.coasts && now.Before(s.recheckAt):
		return coasting
	}
	return ready
}

// conduct is what an attempt showed of a server.
type conduct int

const (
	served conduct = iota
	coasted
	refused
	unreachable
	keptSilent
)

// note records c, and reports whether to try a new connection. Behind a
// balancer of connections, that is the only way to another server.
func (s *server) note(c conduct, now time.Time, h host.Host) (redial bool) {
	switch c {
	case served:
		s.coasts, s.quiet, s.shunUntil = false, false, time.Time{}
		s.redial.Reset()
		return false
	case coasted:
		s.coasts, s.quiet, s.shunUntil, s.recheckAt = true, false, time.Time{}, now.Add(recheckEvery)
	case unreachable:
		return false // gRPC connects again by itself, and its state tells how that goes
	case refused, keptSilent:
		s.quiet, s.shunUntil = c == keptSilent, now.Add(shunFor)
	}
	if now.Before(s.redialAt) {
		return false
	}
	s.redialAt = now.Add(s.redial.Next(h))
	return true
}
