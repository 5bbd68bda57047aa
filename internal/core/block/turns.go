package block

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
)

// Several servers that share a strict counter race for every number. Two rules
// keep that from wasting numbers or starving a server. Nothing repeats without them.
//
//   - Nobody writes while a write has reached only the first member. Otherwise two
//     servers would each win one member, and both blocks would be lost.
//   - The record lists the recent writers, and each waits for those ahead of it.
//     A writer goes to the back of the list, and removes those that missed their turn.

const (
	// mostTurns bounds the list. Any further servers race as newcomers do.
	mostTurns = 32
	// clockSlack is how far two servers' clocks are taken to differ, where only fairness is at stake.
	clockSlack = 250 * time.Millisecond
	// assumedTimeout bounds the wait for another's write where this process has no timeout of its own.
	assumedTimeout = 2 * time.Second
)

var errNotOurTurn = errors.New("another process writes the counter first")

// turns is a ledger's part in those rules.
type turns struct {
	// self names this ledger in the list. It is empty until it has wanted a turn.
	self string
	// waitingOn is the record as it has been since the time since.
	waitingOn [2]record.Lease
	since     host.Mono
	// readTook and writeTook are how long the latest read, and the latest write with its confirmation, took.
	readTook, writeTook time.Duration
}

// length is about how long a server takes to notice its turn and to use it.
func (t *turns) length() time.Duration {
	return max(time.Millisecond, 5*t.readTook, 2*t.readTook+t.writeTook)
}

// pause is the time between two looks at the record.
func (t *turns) pause(h host.Host) time.Duration {
	return host.Jitter(h, min(t.length()/6, conflictPause), 2)
}

// takeTurn returns the list of writers for this process's write, or errNotOurTurn.
func (l *Ledger) takeTurn(r reading) (string, error) {
	t := &l.turns
	if t.self == "" {
		t.self = host.Token(l.Host)[:8]
	}
	first, second := r.Records[0], r.Records[len(r.Records)-1]
	if state := [2]record.Lease{first.Lease, second.Lease}; state != t.waitingOn {
		t.waitingOn, t.since = state, r.at
	}
	writers := strings.Fields(r.Turns)
	position := slices.Index(writers, t.self)

	var patience time.Duration
	switch {
	case slices.Contains(l.memory.unused, first.Lease.Token):
		// This process has won the turn, and is finishing its write.
		return r.Turns, nil
	case first.Ceiling > second.Ceiling && first.Lease.Token != "":
		patience = cmp.Or(l.Timeout, assumedTimeout)
	case position > 0:
		patience = time.Duration(position) * t.length()
	}
	// A record that was written long ago has waited already.
	waited := max(r.at.Sub(t.since), r.now.Sub(r.Usage.Written)-clockSlack)
	if waited < patience {
		return "", errNotOurTurn
	}
	writers = append(writers[position+1:], t.self)
	return strings.Join(writers[max(0, len(writers)-mostTurns):], " "), nil
}
