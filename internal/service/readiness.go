package service

import (
	"slices"
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/service/health"
	"github.com/firnid/firn/internal/text/decode"
)

// logState is what publish last saw of a namespace, so that it reports only changes.
type logState struct {
	mu           sync.Mutex
	cause        errcode.Code // of being unready; "" is ready
	eras         int
	counts       firn.Counts
	coastingAsOf time.Time
}

// heardBreak is an alert that the store may have lost writes.
type heardBreak struct {
	at      time.Time
	message string
}

// hear takes each alert of the generator and the counters.
func (ns *namespace) hear(e firn.Event) {
	switch e.Kind {
	case firn.EventBreak:
		ns.lastBreak.Store(&heardBreak{time.Now(), e.Message})
	case firn.EventCloned:
		ns.s.clones.Add(1)
	}
	ns.s.raise(e)
}

// loss says how the store may have lost writes, or is empty once that has been
// dealt with. Only a listing can tell that, and only one from after the alert.
func (ns *namespace) loss() string {
	listing := ns.listing.latest()
	if heard := ns.lastBreak.Load(); heard != nil && heard.at.After(listing.BeganAt) {
		return heard.message
	}
	if listing.Found != nil && listing.Found.AwaitsRecovery {
		return listing.Found.LastBreakCause
	}
	return ""
}

// readinessFacts are those that [health.Unready] needs.
func (ns *namespace) readinessFacts(status firn.Status) health.Facts {
	facts := health.Facts{
		Status: status, Idle: !ns.wanted.Load(), Draining: ns.s.draining.Load(), Cold: ns.cold.Load(),
	}
	if status.Err != nil { // only then do they matter, and there can be a thousand
		facts.Warm = ns.counters.statuses(ns.warm)
	}
	return facts
}

// unready returns why callers should go elsewhere, or nil.
func (ns *namespace) unready(status firn.Status) *errcode.Error {
	return health.Unready(ns.readinessFacts(status))
}

// account tells only of the counters that mayRead admits.
func (ns *namespace) account(status firn.Status, mayRead func(counter string) bool) health.Account {
	facts := ns.readinessFacts(status)
	facts.RenewalFailing = ns.renewalFailing.Load()
	facts.Loss = ns.loss()
	facts.TwoStores = ns.s.hasTwoStores()
	names := slices.DeleteFunc(ns.counters.watchedNames(), func(name string) bool { return !mayRead(name) })
	facts.Counters = ns.counters.statuses(names)
	return health.Assess(facts)
}

// followRenewals notes whether the latest renewal failed. It needs the lock.
func (ns *namespace) followRenewals(now firn.Counts) {
	before := ns.logged.counts
	ns.logged.counts = now
	if now.Renewals+now.Claims > before.Renewals+before.Claims {
		ns.renewalFailing.Store(false)
	} else if now.RenewalFailures > before.RenewalFailures {
		ns.renewalFailing.Store(true)
	}
}

// publish passes a change of readiness on to the transports and the log.
func (ns *namespace) publish() {
	ns.logged.mu.Lock()
	defer ns.logged.mu.Unlock()
	status := ns.status()
	ns.coasting.Store(status.Coasting)
	ns.followRenewals(status.Counts)
	ns.logProgress(status)

	refusal := ns.unready(status)
	var cause errcode.Code
	if refusal != nil {
		cause = refusal.Code
	}
	if cause == ns.logged.cause {
		return
	}
	ns.logged.cause = cause
	ns.ready.Store(refusal == nil)
	if ns == ns.s.own {
		ns.s.cfg.OnReadiness(refusal == nil)
	}
	switch cause {
	case "":
		ns.log.Info("ready", "layout", decode.LayoutName(status.Layout), "witness", status.Witness)
	case errcode.Draining:
		ns.log.Info("draining")
	default:
		ns.log.Error("not ready", "cause", string(cause), "error", refusal.Message)
	}
}

// logProgress logs what the generator's own alerts leave out. It needs the lock.
func (ns *namespace) logProgress(status firn.Status) {
	logged := &ns.logged
	if logged.eras > 0 && len(status.Eras) > logged.eras {
		era := status.Eras[len(status.Eras)-1]
		ns.log.Info("the namespace has a new era",
			"layout", decode.LayoutName(era.Layout), "start", era.Start, "floor", era.Floor)
	}
	logged.eras = len(status.Eras)

	switch {
	case !status.Coasting:
		logged.coastingAsOf = time.Now()
	case time.Since(logged.coastingAsOf) >= time.Minute:
		logged.coastingAsOf = time.Now()
		ns.log.Warn("still coasting", "lag", status.CoastLag.Round(time.Second),
			"ids_left", status.InHand, "lasts", status.Lasts.Round(time.Second))
	}
}
