package lease

import (
	"errors"
	"testing"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
)

func TestCallsWaitOnlyWhileAWindowIsLikely(t *testing.T) {
	silent := errors.New("no reply")
	for _, c := range []struct {
		name     string
		last     error
		failures int
		want     bool
	}{
		{"no trouble", nil, 0, true},
		{"one lost request", silent, 1, true},
		{"an outage", silent, 2, false},
		{"a wrong clock", errs.ErrClockAhead, 1, false},
		{"a claim that a restore ended", claimOver{errs.ErrSetBack}, 0, true},
	} {
		if got := expectsWindow(c.last, c.failures); got != c.want {
			t.Errorf("%s: got %t", c.name, got)
		}
	}
}

func TestAWorkerIsReadyOnlyIfCallsNeedNotWaitForIt(t *testing.T) {
	const now = 1000
	workers := []replica.Worker{
		{Number: 0, Worker: record.Worker{Node: "a", Ceiling: now + 1}},
		{Number: 1, Worker: record.Worker{Node: "a", Ceiling: now}},
	}
	ending := record.Reservation{Workers: layout.Range{First: 1, Last: 2}, Ended: now + 1}
	terms := []record.Term{{Era: record.Era{Reservations: []record.Reservation{ending}}}}
	pool := newCandidates(workers, layout.Ranges{{First: 0, Last: 3}}, "a", now, time.Second)
	ready := pool.ready(terms, now)
	if got, _ := ready.chooseWorker(0, 0); got.Number != 3 || ready.free() != 0 || pool.free() != 4 {
		t.Errorf("got worker %d, with %d more ready and %d free", got.Number, ready.free(), pool.free())
	}
}

func TestManyRefusedWritesHideNoClone(t *testing.T) {
	c := claim{landed: 2, serial: 2}
	for range 40 {
		c, _ = c.step(sending{nonce: "own"})
	}
	if c.isClones(record.Write{Serial: 3, Nonce: "own"}) {
		t.Error("a write of its own that lands late is taken for a clone's")
	}
	if !c.isClones(record.Write{Serial: 3, Nonce: "clone"}) || c.isClones(record.Write{Serial: 2, Nonce: "old"}) {
		t.Error("only the write after the last that landed is a clone's")
	}
}
