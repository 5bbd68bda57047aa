package lease

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

var errChanging = errors.New("the namespace's layout or floor is being changed; " +
	"if that change was interrupted, run it again")

// confirm reads the namespace, and gives the issuer each window that this
// confirms. It is the only place where a window grows. A nil error also means
// that the namespace takes new claims.
func (k *Keeper) confirm(ctx context.Context) error {
	k.namespaceErr = k.readNamespace(ctx)
	if k.namespaceErr != nil {
		return k.namespaceErr
	}
	withdrawErr := k.withdrawProposal(ctx)
	now, quarantine := k.now(), k.stores.Quarantine()
	check := checked{
		version:     k.view.Version(),
		changing:    k.view.Pending.Kind == record.StoppedLayout,
		quarantined: quarantine > 0,
		limit:       layout.MaxMillis,
	}
	if k.view.Pending.Kind == record.LiveLayout {
		check.limit = k.view.Pending.At
	}
	terms := k.terms(now.logical)
	for _, t := range k.claims {
		if t.state == leaving {
			continue
		}
		allows := func(term record.Term) bool {
			// A holder that slept through a reservation must not wait for its end, which can be a day away.
			above, ok := freeAbove(term.Era, t.worker)
			return ok && above <= max(t.from, now.logical.Add(k.cfg.Policy.MaxWait))
		}
		check.usable = slices.ContainsFunc(terms, allows)
		t.outgoing = !allows(terms[len(terms)-1])
		t.early = !allows(terms[0])
		var out outcome
		t.claim, out = t.step(check)
		switch {
		case out.open != nil:
			k.openWindow(t, out.open, now)
		case out.again:
			t.renewAt = min(t.renewAt, now.mono)
		}
	}
	k.leaveEnded(ctx)

	var err error
	if check.changing {
		err = errChanging
	} else if check.quarantined {
		k.progressAt = max(k.progressAt, now.mono)
		err = fmt.Errorf("%s, so new claims wait %v more, "+
			"until every holder that was forgotten has written itself back or stopped",
			k.view.Break.Cause, quarantine.Round(time.Millisecond))
	}
	return cmp.Or(withdrawErr, err)
}

// withdrawProposal ends a live change that is in this holder's way, so that a
// dead changer stops nobody. A live one proposes again, or names this holder.
func (k *Keeper) withdrawProposal(ctx context.Context) error {
	p := k.view.Pending
	if p.Kind != record.LiveLayout {
		return nil
	}
	objects := k.cfg.traits(false).Objection(k.view.Last().Layout, p.Layout) != nil
	heldUp := slices.ContainsFunc(k.claims, func(t *tenure) bool { return t.unconfirmed != nil && t.acked > p.At })
	if !objects && !heldUp {
		return nil
	}
	if err := k.stores.Withdraw(ctx, p); err != nil {
		return fmt.Errorf("withdrawing a live change that was never confirmed: %w", err)
	}
	k.cfg.Logger.Warn("withdrew a live change that was not confirmed in time", "layout", p.Layout.String())
	return k.readNamespace(ctx)
}

// openWindow gives the issuer what the stores have acknowledged, in each era that allows the worker.
func (k *Keeper) openWindow(t *tenure, w *wrote, now instant) {
	base := issue.Window{Claim: t.token, Worker: t.worker, Fence: t.fence, Resumes: k.resumes}
	if t.coasts {
		base.CoastFrom = t.acked.Add(-w.ttl / 2)
		base.CoastUntil = w.sent.Add(w.ttl/2 + k.cfg.MaxCoast)
	}
	var windows []issue.Window
	for _, term := range k.terms(max(t.from, now.wall.Add(-w.ttl))) {
		above, ok := freeAbove(term.Era, t.worker)
		window := base
		window.Era = issue.Era{Layout: term.Layout, Floor: term.Floor}
		window.Start, window.Ceiling = max(t.from, term.From, above), min(t.acked, term.Until)
		if ok && window.Start < window.Ceiling {
			windows = append(windows, window)
		}
	}
	k.Issuer.Extend(windows...)
	k.setTrouble(nil)

	first := t.end == 0
	k.failing = false
	t.end, t.begins = base.End(), layout.MaxMillis
	if len(windows) > 0 {
		l := windows[0].Era.Layout
		t.begins = l.Start(max(l.TickAt(windows[0].Start)+1, l.FirstTickAbove(windows[0].Era.Floor)))
	}
	// A little early, to leave a last attempt after the longest outage that is promised to pass.
	t.renewAt = w.sent.Add(host.Jitter(k.host, w.ttl/3-w.ttl/100, 12))
	t.retryAt = 0
	if !first {
		k.note(func(r *Report) { r.Renewals++ })
		return
	}
	k.started = true
	k.losses = 0
	k.crowd.full = false
	k.lossPause.Reset()
	k.note(func(r *Report) { r.Claims++ })
	k.cfg.Logger.Info("claimed a worker",
		"worker", t.worker, "window_start", t.start.Time(), "ceiling", t.acked.Time(), "ttl", t.ttl)
}
