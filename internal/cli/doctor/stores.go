package doctor

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/ticket"
	"github.com/firnid/firn/ticket/ticketurl"
)

// clockTolerance is the step back that a generator waits out by default.
const clockTolerance = 2 * time.Second

// probeTimeout is generous because some servers make the loser of a race wait.
const probeTimeout = time.Minute

// side is what the store or the witness said.
type side struct {
	store       store.Store
	topic, name string
	err         error
	// hasNamespace says that the namespace's record is there.
	hasNamespace bool
	// local says that the store belongs to one host.
	local bool
	// offset is how far this clock is ahead of the store's, if that has one.
	offset *time.Duration

	inspected  bool
	findings   []store.Finding
	inspectErr error
	// probeErr says that racing writes failed, or showed the server to be unfit.
	probeErr error
}

func (e *exam) visit(parent context.Context, i int, st store.Store) side {
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()
	s := side{store: st, topic: [2]string{"store", "witness"}[i], name: e.Names[i]}
	asked := e.now()
	reply, err := st.Get(ctx, store.GetRequest{Key: record.NamespaceKey(e.Config.Namespace)})
	s.err, s.hasNamespace = err, reply.Entry.Version != ""
	s.local = reply.Local
	if !reply.Now.IsZero() {
		// The store read its clock at some time during the request.
		s.offset = new(max(asked.Sub(reply.Now), min(0, e.now().Sub(reply.Now))))
	}
	// An account that may not read can still learn what it lacks.
	if examiner, ok := st.(store.Examiner); ok && (err == nil || errors.Is(err, store.ErrUnusable)) {
		s.inspected = true
		s.findings, s.inspectErr = examiner.Examine(ctx)
	}
	if err == nil {
		s.probeErr = probe(parent, st)
	}
	return s
}

// probe tries the compare-and-swap of a store that may only seem to have it.
func probe(ctx context.Context, st store.Store) error {
	prober, ok := st.(store.Prober)
	if !ok {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return prober.Probe(ctx)
}

func (s side) isDown() bool { return s.err != nil }

func (s side) keepsWrites() bool {
	return !slices.ContainsFunc(s.findings, func(f store.Finding) bool { return f.Kind == store.FindingDurability })
}

// checkStore takes covered to say that the other store makes up for what this one loses.
func (e *exam) checkStore(s side, view replica.View, covered bool) {
	switch {
	case s.err != nil:
		e.add(Problem, s.topic, "check the URL, the account and the network; if one of two stores is gone for good, run `firn witness drop --force` on the other", "%s cannot be read: %v", s.name, s.err)
	case s.probeErr != nil:
		e.add(Problem, s.topic, "entrust no namespace to it until this passes", "the trial of racing writes failed: %v", s.probeErr)
	case !s.inspected:
		e.ok(s.topic, "%s answers; Firn cannot check its settings", s.name)
	case errors.Is(s.inspectErr, store.ErrUnusable):
		e.add(Problem, s.topic, "put that right, and run this again", "%s: %v", s.name, s.inspectErr)
	case s.inspectErr != nil:
		e.add(Advice, s.topic, "check its settings against docs/stores.md", "%s answers, but could not be examined: %v", s.name, s.inspectErr)
	case len(s.findings) == 0:
		e.ok(s.topic, "%s answers, and its settings and rights are sound", s.name)
	}
	for _, f := range s.findings {
		lossy := f.Kind == store.FindingDurability
		switch {
		case lossy && covered:
			e.ok(s.topic, "%s: %s; the other store makes up for that", s.name, f.Cause)
		case lossy && view.Witnessed(): // both would have to lose writes at once
			e.add(Advice, s.topic, f.Remedy, "%s: %s", s.name, f.Cause)
		default:
			e.add(levelOf(f), s.topic, f.Remedy, "%s: %s", s.name, f.Cause)
		}
	}
	if strings.HasPrefix(s.name, "local:") {
		e.add(Advice, s.topic, "for several hosts, name one that they share, such as postgres:// or kubernetes://", "%s serves only this host", s.name)
	}
}

func levelOf(f store.Finding) Level {
	if f.Kind == store.FindingUnknown || f.Kind == store.FindingAdvice {
		return Advice
	}
	return Problem
}

func (e *exam) checkClock(sides []side, state state) {
	const remedy = "run chrony or another NTP client on both, and see which one was wrong"
	compared := false
	// Holders are judged by a store's clock if there is one, so that a wrong clock here does not blame them.
	now, whose := e.now(), "this host's"
	for _, s := range sides {
		if s.offset == nil {
			continue
		}
		if compared, now, whose = true, e.now().Add(-*s.offset), "the "+s.topic+"'s"; s.offset.Abs() <= clockTolerance {
			e.ok("clock", "this host's clock is within %v of %s", clockTolerance, whose)
			continue
		}
		direction := "ahead of"
		if *s.offset < 0 {
			direction = "behind"
		}
		e.add(Problem, "clock", remedy, "this host's clock is %v %s %s", s.offset.Abs().Round(time.Second), direction, whose)
	}
	ahead := state.holders(func(w replica.Worker) bool { return w.Written.Sub(layout.At(now)) > clockTolerance })
	switch {
	case ahead != "":
		e.add(Problem, "clock", remedy, "a clock that is ahead of %s has written %s", whose, ahead)
	case !compared:
		e.ok("clock", "no holder's clock is ahead of this host's; no store has a clock to compare with")
	}
}

// ExamineTickets checks a set of ticket servers. Its error says that the list is wrong as written.
func ExamineTickets(ctx context.Context, list string) ([]Finding, error) {
	var e exam
	servers, err := ticketurl.Inspect(ctx, list, ticket.Config{Logger: slog.New(slog.DiscardHandler)})
	switch {
	case errors.Is(err, ticketurl.ErrBadURL):
		return nil, err
	case servers == nil:
		e.add(Problem, "tickets", "check the list; `firn gen --tickets` sets a new one up", "%v", err)
	}
	for _, s := range servers {
		switch {
		case s.SetBack:
			e.add(Problem, "tickets", "run `firn recover --tickets` with --highest-id", "%s was set back, and issues nothing", s.Name)
		case s.Err != nil:
			e.add(Problem, "tickets", "bring it back, or replace it as docs/tickets.md says", "%v", s.Err)
		default:
			e.ok("tickets", "%s issues above %v", s.Name, s.Last)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	found, inspectErr := ticketurl.Examine(ctx, list)
	for _, f := range found {
		e.add(levelOf(f), "tickets", f.Remedy, "%s", f.Cause)
	}
	if inspectErr != nil && err == nil {
		e.add(Advice, "tickets", "check their settings against docs/stores.md", "the servers could not be examined: %v", inspectErr)
	}
	return e.findings, nil
}
