package lease

import (
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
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
	// confirmed is the highest that a read of the namespace has confirmed since.
	confirmed layout.Millis
	// ackedBy has the IDs of the stores that acknowledged.
	ackedBy [2]string
	// serial counts the writes sent, and writes has those that a store may yet show.
	serial int64
	writes []record.Write
	// landed is the latest serial of its own that a store has acknowledged or shown.
	landed int64
	// cloned says that another process has written with this token.
	cloned bool
	// seen is the record as last read or written, and nil after a failed write.
	seen *replica.Worker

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

func newClaim(w replica.Worker, token string, coasts bool, start layout.Millis) claim {
	start = max(start, w.Ceiling)
	return claim{
		worker: w.Number, token: token, coasts: coasts, seen: &w,
		since: start, start: start, from: start, asked: start, acked: never, confirmed: never,
	}
}

// event is something that the stores have said.
type event interface{ isEvent() }

// sending: a write with this ceiling is about to go out.
type sending struct {
	ceiling layout.Millis
	nonce   string
}

// wrote: every store has acknowledged it.
type wrote struct {
	record replica.Worker
	sent   host.Mono
	ttl    time.Duration
	// version is that of the settings as read before the write.
	version record.Edit
}

// read: the record after a write that failed.
type read struct {
	replica.Worker
	now     instant
	maxWait time.Duration
}

// checked: the namespace, read after any write that is unconfirmed.
type checked struct {
	version record.Edit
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
	// lostIn has the stores that lack a write which they acknowledged.
	lostIn []string
	// lostForGood says that no store has a window that the claim may have used.
	lostForGood bool
	// taken says that the token is gone, or a rival's has come.
	taken bool
}

// step returns the claim after an event. It reads no clock and does no I/O.
func (c claim) step(e event) (claim, outcome) {
	switch e := e.(type) {
	case sending:
		// Until the reply comes, nothing is known of the record.
		c.seen, c.unconfirmed = nil, nil
		c.asked = max(c.asked, e.ceiling)
		c.serial++
		c.writes = append(c.keptWrites(), record.Write{Serial: c.serial, Nonce: e.nonce})
	case wrote:
		c.acked, c.seen, c.unconfirmed = c.asked, &e.record, &e
		c.ackedBy, c.landed = [2]string{}, c.serial
		for i, written := range e.record.Copies {
			c.ackedBy[i] = written.Store
		}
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
	case w.version != e.version:
		c.unconfirmed = nil
		return c, outcome{again: true}
	case e.changing && c.rebased, c.acked > e.limit:
		// The write stays unconfirmed until the change has ended.
	default:
		c.state, c.confirmed, c.unconfirmed = holding, c.acked, nil
		c.rebased, c.lapsed = false, false
		c.fence = w.sent.Add(w.ttl - w.ttl/10)
		return c, outcome{open: w}
	}
	return c, outcome{}
}

// moveOn gives up the worker, and keeps any window if asked to.
func (c claim) moveOn(keep bool) claim {
	c.unconfirmed = nil
	if keep && c.state != claiming {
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
	for _, rec := range e.Records {
		if c.sent(rec.Write) {
			c.landed = max(c.landed, rec.Write.Serial)
		}
	}
	alone := len(e.Records) == 1
	out := outcome{lostIn: f.lostIn, lostForGood: f.lostForGood}
	// Only a confirmed write has won its time. One that was just acknowledged may have missed a member.
	reach := max(c.confirmed, e.now.logical)
	if c.state == claiming {
		reach = e.now.logical.Add(e.maxWait)
	}
	switch {
	case f.cloned:
		// The clone has this very window, so not even a coaster keeps it.
		c.cloned = true
		return c.moveOn(false), outcome{}
	case e.Err != nil:
		return c.moveOn(c.coasts && !alone), out
	case f.intruded && alone:
		return c.moveOn(false), out
	case f.rival || !f.ours && !f.lost:
		// A store that has joined again may show a holder of long ago, while this claim still has its lease.
		leased := f.ours && e.now.mono < c.fence && !f.lostForGood
		out.taken = true
		return c.moveOn(c.coasts || leased), out
	case f.lost && e.Ceiling < c.acked && (c.state == claiming || e.now.mono >= c.fence):
		// No store has the write. Without a lease, what was lost may also be a successor.
		return c.moveOn(c.coasts), out
	case f.start > max(reach, c.start):
		return c.moveOn(true), out
	}
	if f.start > c.confirmed {
		c.from = f.start // Otherwise the new window joins on to the one in hand.
	}
	c.start = f.start
	c.asked = max(c.asked, e.Ceiling, f.start)
	c.rebased = c.rebased || f.tokenless
	return c, out
}

// findings are what a worker's copies say of a claim on it.
type findings struct {
	// start is the lowest time above which every store lets the claim write.
	start layout.Millis
	// ours says that some store has a write of this claim, and tokenless that some store lacks the token.
	ours, tokenless bool
	// cloned says that a store has the token in a write that this claim never sent.
	cloned bool
	// lost says that a ceiling is below one that was acknowledged.
	lost bool
	// rival says that a later claim has its token in a store, and intruded that
	// a later window begins inside this one.
	rival, intruded bool
	// lostIn and lostForGood are as in an outcome.
	lostIn      []string
	lostForGood bool
}

func (c claim) judge(w replica.Worker) findings {
	f := findings{start: c.start, lostForGood: c.confirmed != never}
	for i, rec := range w.Records {
		intruded := false
		if rec.Holder == c.token {
			f.ours, f.start = true, max(f.start, rec.Start)
			f.cloned = f.cloned || c.isClones(rec.Write)
		} else {
			f.tokenless, f.start = true, max(f.start, rec.Ceiling)
			// A sweep copies this claim's write without its token, and may raise its start. That is nobody's window.
			copied := rec.Holder == "" && c.sent(rec.Write)
			f.ours = f.ours || copied
			later := rec.Start >= c.since && !c.madeFromOwn(rec)
			f.rival = f.rival || rec.Holder != "" && (later || c.state == claiming && w.Copies[i].Held)
			intruded = later && rec.Start < min(c.acked, rec.Ceiling) && (rec.Holder != "" || rec.Start > c.start)
		}
		f.intruded = f.intruded || intruded

		// A store that has joined since the last write may rightly lack it.
		acknowledged := c.acked != never && slices.Contains(c.ackedBy[:], w.Copies[i].Store)
		f.lost = f.lost || acknowledged && rec.Ceiling < c.acked
		if acknowledged && (rec.Ceiling < c.acked || intruded) {
			f.lostIn = append(f.lostIn, w.Copies[i].Store)
		}
		lacksWindow := rec.Ceiling < c.confirmed || acknowledged && intruded && rec.Start < c.confirmed
		f.lostForGood = f.lostForGood && lacksWindow
	}
	return f
}

// next returns the record to write, with a ceiling of at least the one given.
func (c claim) next(node string, traits record.Traits, ceiling, now layout.Millis, nonce string) record.Worker {
	rec := c.seen.Next(c.start)
	rec.Holder, rec.Node, rec.Traits = c.token, node, traits
	rec.Ceiling, rec.Written = max(c.asked, ceiling), now
	rec.Write = record.Write{Serial: c.serial + 1, Nonce: nonce}
	return rec
}
