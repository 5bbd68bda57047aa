// Package namespace stands between the protocol and its one or two stores.
// Generators, counters and commands all go through a [Guard], which reads the
// namespace's record, refuses another ID space, notices losses, and keeps a
// store and its witness in step.
package namespace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Options configure a Guard. Host, Name and Logger are required.
type Options struct {
	Host   host.Host
	Name   string
	Logger *slog.Logger
	Alert  func(alert.Event)
	// News hears of each break.
	News *News
	// Timeout bounds one request, so that a silent store leaves time for the other.
	Timeout func() time.Duration
	// Life, if set, has a guard that adds a witness or finds a loss copy every
	// record between the two stores, in the background and until Life ends.
	Life context.Context
	// ReadOnly never writes, and takes an empty store for a known one.
	ReadOnly bool
	// Refill takes an empty store for a known one, as only an operator may.
	Refill bool
	// Solo lets one store stand in for two, to drop a dead one.
	Solo bool
}

// Guard is one party's way to a namespace. Read, Edit and their like belong to
// one goroutine at a time. Between them, Get, Roll and Swap may run at once.
type Guard struct {
	opt Options
	// stores has the store, then any witness. An index into it is a side.
	stores []store.Store
	// order has the sides in use, in the order in which they are written.
	order  []int
	memory memory
	// answers are the namespace's records as last read or written.
	answers [2]answer
	view    View

	// ttl is this party's, and longest the longest that it has seen recorded.
	ttl, longest time.Duration
	// loss is one that the caller has found, and that no break may cover yet.
	loss *loss
	// background marks a guard that copies unasked.
	background bool
	// vouch, if set, edits the crowd at the next read.
	vouch func(*record.Crowd)
	// breakSeen is when the view's binding break was first read.
	breakSeen host.Mono
}

type loss struct {
	cause string
	since layout.Millis
}

// New returns a guard of st, which may be a [Pair]. It does no I/O.
func New(st store.Store, opt Options) *Guard {
	g := &Guard{opt: opt, stores: []store.Store{st}, order: []int{0}}
	if pair, ok := st.(*Pair); ok {
		g.stores, g.order = pair[:], []int{0, 1}
	}
	if opt.Alert == nil {
		g.opt.Alert = func(e alert.Event) { opt.Logger.Warn(e.Message, "event", string(e.Kind)) }
	}
	return g
}

// Name returns the namespace's name.
func (g *Guard) Name() string { return g.opt.Name }

// View returns the result of the last successful read, or the zero View.
func (g *Guard) View() View { return g.view }

// HasWitness reports whether two stores are in use.
func (g *Guard) HasWitness() bool { return len(g.order) == 2 }

// NoteTTL has later reads record ttl if it is the longest.
func (g *Guard) NoteTTL(ttl time.Duration) { g.ttl = max(g.ttl, ttl.Truncate(time.Millisecond)) }

// Lost has the next read write a break, unless there is one after since: the
// break that was the latest when the lost write was made.
func (g *Guard) Lost(cause string, since layout.Millis) {
	if g.loss == nil || since > g.loss.since {
		g.loss = &loss{cause, since}
	}
}

// Vouch has the next read edit the note of the crowd, unless another process writes the record first.
func (g *Guard) Vouch(edit func(*record.Crowd)) { g.vouch = edit }

// Quarantine returns how long new windows must still wait after a break. By
// then every holder whose record was lost has written it back or is fenced.
func (g *Guard) Quarantine() time.Duration {
	b, h := g.view.Binding(), g.opt.Host
	if b.At == 0 {
		return 0
	}
	// The monotonic clock ends the wait even if the break's writer had a wrong time.
	return max(0, min((b.Until+1).Sub(layout.At(h.Wall())), b.Until.Sub(b.At)-h.Mono().Sub(g.breakSeen)))
}

// attempts bounds how often a read or an edit starts over after losing a swap.
const attempts = 16

func (g *Guard) retry(ctx context.Context, attempt func() error) (View, error) {
	pause := host.Backoff{Limit: 32 * time.Millisecond}
	for n := 1; ; n++ {
		err := attempt()
		if !errors.Is(err, store.ErrConflict) || n == attempts || n > 2 && pause.Wait(ctx, g.opt.Host) != nil {
			return g.view, err
		}
	}
}

// Read returns the namespace once every store in use has the same settings. It
// repairs a store that is behind, and writes a break if one has lost something.
func (g *Guard) Read(ctx context.Context) (View, error) {
	return g.retry(ctx, func() error { return g.read(ctx) })
}

func (g *Guard) read(ctx context.Context) error {
	answers := g.ask(ctx)
	defer g.Vouch(nil)
	p, err := g.memory.reconcile(answers, g.opt)
	if err != nil {
		return err
	}
	if err := g.vetNative(ctx, answers, &p); err != nil {
		return err
	}
	repaired := false
	for _, side := range p.order {
		a := &answers[side]
		notes := g.notes(side, answers, p)
		repaired = repaired || notes.Break != a.Break
		if g.opt.ReadOnly || !p.rewrite && notes == a.Notes {
			continue
		}
		if err := g.write(ctx, side, a, record.Namespace{Settings: p.settings, Notes: notes}); err != nil {
			return err
		}
	}
	if p.again {
		return fmt.Errorf("the witness has not joined yet: %w", store.ErrConflict)
	}
	if p.loss != "" && !g.opt.ReadOnly {
		g.opt.Alert(alert.New(alert.StoreSetBack, alert.NoWorker, fmt.Errorf("%w: %s, and has been written back", errs.ErrSetBack, p.loss)))
	}
	g.loss = nil
	g.adopt(p.settings, p.order, answers, repaired && !g.opt.ReadOnly)
	if (repaired || p.joins) && g.view.Witnessed && g.opt.Life != nil {
		g.copyInBackground()
	}
	return nil
}

// ask reads the record in each store that may matter.
func (g *Guard) ask(ctx context.Context) (answers [2]answer) {
	for _, side := range g.order {
		answers[side] = g.askOne(ctx, side)
	}
	return answers
}

func (g *Guard) askOne(ctx context.Context, side int) answer {
	key := record.NamespaceKey(g.opt.Name)
	res, err := g.get(ctx, side, key)
	a := answer{asked: true, err: err, reply: res}
	switch last := g.answers[side]; {
	case !a.found():
	case last.found() && slices.Equal(last.reply.Entry.Value, res.Entry.Value):
		a.Namespace = last.Namespace
	default:
		a.Namespace, a.err = record.DecodeNamespace(key, res.Entry.Value)
	}
	return a
}

func (g *Guard) write(ctx context.Context, side int, a *answer, ns record.Namespace) error {
	entry := &a.reply.Entry
	value := ns.Encode()
	res, err := g.swap(ctx, side, store.SwapRequest{Key: record.NamespaceKey(g.opt.Name), Version: entry.Version, Value: value})
	if err == nil {
		a.Namespace, entry.Version, entry.Value = ns, res.Version, value
	}
	return err
}

// adopt makes a view of settings that every store in use has.
func (g *Guard) adopt(settings record.Settings, order []int, answers [2]answer, repaired bool) {
	before := g.view
	v := View{Settings: settings, Generation: before.Generation, Witnessed: len(order) == 2}
	if v.Witnessed != before.Witnessed || !settings.Equal(before.Settings) {
		v.Generation++
	}
	for side, a := range answers {
		if a.found() && a.Store != "" {
			g.memory.ids[side] = a.Store
		}
		if slices.Contains(order, side) {
			g.memory.lineages[side] = a.reply.Lineage
			if v.LongestTTL = max(v.LongestTTL, a.LongestTTL); a.Break.At > v.Break.At {
				v.Break = a.Break
			}
			if a.Crowd.At > v.Crowd.At {
				v.Crowd = a.Crowd
			}
			if a.Uncovered.At > v.Uncovered.At {
				v.Uncovered = a.Uncovered
			}
		}
	}
	// A change's mark must never be written back after its change has ended.
	if settings.Change == "" || g.memory.settings.Identity == "" {
		g.memory.settings = settings
		g.memory.settings.Change = ""
	}
	v.StoreIDs = g.memory.ids
	g.order, g.answers, g.view, g.longest = order, answers, v, max(g.longest, v.LongestTTL)

	if v.Binding().At != before.Binding().At {
		g.breakSeen = g.opt.Host.Mono()
	}
	if v.Break.At > before.Break.At && (repaired || before.Identity != "") {
		g.announce(v)
	}
}

func (g *Guard) announce(v View) {
	remedy := "the witness makes up for it"
	if v.Binding() == v.Break {
		remedy = fmt.Sprintf("new claims wait until %v, and counters follow their policy; run `firn recover` if you know of higher numbers in use", v.Break.Until)
		g.opt.News.announce(v.Identity)
	}
	g.opt.Alert(alert.Event{Kind: alert.Break, Worker: alert.NoWorker,
		Message: fmt.Sprintf("namespace %q may have lost writes: %s; %s", g.opt.Name, v.Break.Cause, remedy)})
}

// Create makes a namespace that Read has found missing. A witness joins at the next Read.
func (g *Guard) Create(ctx context.Context, l layout.Layout, floor int64) error {
	h := g.opt.Host
	ns := record.Namespace{
		Settings: record.Settings{Identity: host.Token(h) + host.Token(h), Native: g.HasWitness(), Eras: []record.Era{{Layout: l, Floor: floor}}},
		Notes:    record.Notes{LongestTTL: g.ttl},
	}
	if err := g.write(ctx, 0, new(answer), ns); err != nil {
		return err
	}
	g.opt.Logger.Warn("created a namespace; its IDs are unique only among generators that share it and its store",
		"layout", l.String(), "identity", ns.Identity)
	return nil
}

// Edit reads the settings and writes what change makes of them. It writes even
// if nothing changes, because a read never proves that a write will last.
// change may run again after its own edit has landed, and must then do no more.
func (g *Guard) Edit(ctx context.Context, change func(*record.Settings) error) (View, error) {
	return g.edit(ctx, change, func(*record.Notes) {})
}

// Amend is Edit for the notes of each store in use.
func (g *Guard) Amend(ctx context.Context, change func(*record.Notes)) (View, error) {
	return g.edit(ctx, func(*record.Settings) error { return nil }, change)
}

func (g *Guard) edit(ctx context.Context, change func(*record.Settings) error, amend func(*record.Notes)) (View, error) {
	return g.retry(ctx, func() error {
		if err := g.read(ctx); err != nil {
			return err
		}
		settings, answers := g.view.Clone(), g.answers
		if err := change(&settings); err != nil {
			return err
		}
		if !settings.Equal(g.view.Settings) {
			// Beginning at the clock keeps revisions rising after the first release has stripped them.
			settings.Revision = cmp.Or(settings.Revision, max(0, g.opt.Host.Wall().UnixMilli())) + 1
		}
		if err := settings.CheckSize(); err != nil {
			return err
		}
		for _, side := range g.order {
			ns := record.Namespace{Settings: settings, Notes: answers[side].Notes}
			amend(&ns.Notes)
			if _, err := record.DecodeNamespace("", ns.Encode()); err != nil {
				return fmt.Errorf("a time or a length is out of bounds, so nothing was changed: %s", err.Error())
			}
			if err := g.write(ctx, side, &answers[side], ns); err != nil {
				return err
			}
		}
		g.adopt(settings, g.order, answers, false)
		return nil
	})
}
