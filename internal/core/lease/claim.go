package lease

import (
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
)

// state is where a claim stands in its life.
type state int

const (
	// claiming has no window yet.
	claiming state = iota
	// holding has a window, and renews it.
	holding
	// leaving no longer renews, and keeps its window until another claim has one.
	leaving
	// ended must be sealed, and released wherever its token still stands.
	ended
)

// claim is one holder's tenure of one worker. Only step changes it.
type claim struct {
	worker int
	token  string
	coasts bool
	state  state

	// since is where the tenure began, start is what its record says, and from
	// is where its window begins. They differ only after a store lost the token.
	since, start, from layout.Millis
	// asked is the highest ceiling sent, and acked the highest that every store acknowledged.
	asked, acked layout.Millis
	// seen is the record as last read or written, and nil after a failed write.
	seen *namespace.Worker

	// unconfirmed is an acknowledged write that awaits a read of the namespace.
	unconfirmed *wrote
	// Since the window last grew, rebased says that a store has lacked the token,
	// and lapsed that a write was sent without a lease. Either makes the
	// write as good as a new claim.
	rebased, lapsed bool
	// fence is that of the last confirmed write.
	fence host.Mono
}

const never = layout.MinMillis

func newClaim(w namespace.Worker, token string, coasts bool, start layout.Millis) claim {
	start = max(start, w.Ceiling)
	return claim{worker: w.Number, token: token, coasts: coasts, since: start, start: start, from: start, asked: start, acked: never, seen: &w}
}

// event is something that the stores have said.
type event interface{ isEvent() }

// sending: a write with this ceiling is about to go out.
type sending struct{ ceiling layout.Millis }

// wrote: every store has acknowledged it.
type wrote struct {
	record namespace.Worker
	sent   host.Mono
	ttl    time.Duration
	// generation is that of the namespace as read before the write.
	generation int
}

// read: the record after a write that failed.
type read struct {
	namespace.Worker
	now     instant
	maxWait time.Duration
}

// checked: the namespace, read after any write that is unconfirmed.
type checked struct {
	generation int
	// usable says that the worker is neither reserved nor outside every era.
	usable bool
	// changing says that a change refuses claims, and quarantined that a break does.
	changing, quarantined bool
	// limit is a standing proposal's cut-over.
	limit layout.Millis
}

func (sending) isEvent() {}
func (wrote) isEvent()   {}
func (read) isEvent()    {}
func (checked) isEvent() {}

// outcome is what the keeper must do or report after a step, besides acting on the state.
type outcome struct {
	// open has the write whose window may now be used.
	open *wrote
	// again asks for another write at once.
	again bool
	// lost says that a store lacks a write that it acknowledged.
	lost bool
	// taken says that the token is gone, or a rival's has come.
	taken bool
}

// step returns the claim after an event. It reads no clock and does no I/O.
func (c claim) step(e event) (claim, outcome) {
	switch e := e.(type) {
	case sending:
		// Until the reply comes, nothing is known of the record.
		c.asked, c.seen, c.unconfirmed = max(c.asked, e.ceiling), nil, nil
	case wrote:
		c.acked, c.seen, c.unconfirmed = c.asked, &e.record, &e
		c.lapsed = c.lapsed || c.state == claiming || e.sent >= c.fence
	case read:
		return c.afterRead(e)
	case checked:
		return c.afterCheck(e)
	}
	return c, outcome{}
}

// afterCheck decides whether an acknowledged write may be used. It may only if
// the namespace was the same before and after it. A change lists the workers
// after it has marked the namespace, so it either counts this write or is seen here.
func (c claim) afterCheck(e checked) (claim, outcome) {
	w := c.unconfirmed
	switch {
	case !e.usable:
		return c.moveOn(true), outcome{}
	case e.changing && c.state == claiming:
		return c.moveOn(false), outcome{}
	case w == nil:
	case e.quarantined && c.lapsed:
		// The store may have lost a successor, who is still issuing.
		return c.moveOn(c.coasts), outcome{}
	case w.generation != e.generation:
		c.unconfirmed = nil
		return c, outcome{again: true}
	case e.changing && c.rebased, c.acked > e.limit:
	default:
		c.state, c.unconfirmed, c.rebased, c.lapsed = holding, nil, false, false
		c.fence = w.sent.Add(w.ttl - w.ttl/10)
		return c, outcome{open: w}
	}
	return c, outcome{}
}

// moveOn gives up the worker, and keeps any window if asked to.
func (c claim) moveOn(keep bool) claim {
	if c.unconfirmed = nil; keep && c.state != claiming {
		c.state = leaving
	} else {
		c.state = ended
	}
	return c
}

// afterRead decides whether the claim can be written again, and where its window then starts.
func (c claim) afterRead(e read) (claim, outcome) {
	c.seen = &e.Worker
	f := c.judge(e.Worker)
	alone := len(e.Records) == 1
	out := outcome{lost: f.lost || f.intruded}
	reach := max(c.acked, e.now.logical)
	if c.state == claiming {
		reach = e.now.logical.Add(e.maxWait)
	}
	switch {
	case e.Err != nil:
		return c.moveOn(c.coasts && !alone), outcome{lost: c.acked != never}
	case f.intruded && alone:
		return c.moveOn(false), out
	case f.rival || !f.ours && !f.lost:
		out.taken = true
		return c.moveOn(c.coasts), out
	case f.lost && alone && (c.state == claiming || e.now.mono >= c.fence):
		// Without a lease, what was lost may be a successor.
		return c.moveOn(c.coasts), out
	case f.start > max(reach, c.start):
		return c.moveOn(true), out
	}
	if f.start > c.acked {
		c.from = f.start // Otherwise the new window joins on to the one in hand.
	}
	c.start, c.asked, c.rebased = f.start, max(c.asked, e.Ceiling, f.start), c.rebased || f.tokenless
	return c, out
}

// findings are what a worker's copies say of a claim on it.
type findings struct {
	// start is the lowest time above which every store lets the claim write.
	start layout.Millis
	// ours says that some store has the token, and tokenless that some store has not.
	ours, tokenless bool
	// lost says that a ceiling is below one that was acknowledged.
	lost bool
	// rival says that a later claim has its token in a store, and intruded that
	// a later window begins inside this one.
	rival, intruded bool
}

func (c claim) judge(w namespace.Worker) findings {
	f := findings{start: c.start}
	for i, rec := range w.Records {
		f.lost = f.lost || rec.Ceiling < c.acked && !rec.Frozen
		if rec.Holder == c.token {
			f.ours, f.start = true, max(f.start, rec.Start)
			continue
		}
		f.tokenless, f.start = true, max(f.start, rec.Ceiling)
		if rec.Frozen {
			continue
		}
		later := rec.Start >= c.since
		f.rival = f.rival || rec.Holder != "" && (later || c.state == claiming && w.Copies[i].Held)
		f.intruded = f.intruded || later && rec.Start < min(c.acked, rec.Ceiling) && (rec.Holder != "" || rec.Start > c.start)
	}
	return f
}

// next returns the record to write, with a ceiling of at least the one given.
func (c claim) next(node string, traits record.Traits, ceiling, now layout.Millis) record.Worker {
	rec := c.seen.Next(c.start)
	rec.Holder, rec.Node, rec.Traits, rec.Ceiling, rec.Written = c.token, node, traits, max(c.asked, ceiling), now
	return rec
}
