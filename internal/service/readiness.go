package service

import (
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
)

// logState is what the log has already said of a namespace.
type logState struct {
	mu           sync.Mutex
	cause        errcode.Code // of being unready; "" is ready
	eras         int
	coastingAsOf time.Time
}

// unready returns why callers should go elsewhere, or nil.
func (ns *namespace) unready(status firn.Status) *errcode.Error {
	cold := ns.cold.Load()
	switch {
	case ns.s.draining.Load():
		return ErrDraining
	case status.Identity == "":
		// Even with warm counters: a rollout must not trade a server that has a
		// worker for one that has none.
		return refuseUnopened(status.Err)
	case cold != nil:
		return cold
	case ns.livesOnCounters(status.Err):
		return nil
	}
	return refusalFor(status.Err)
}

// publish passes a change of readiness on to the transports and the log.
func (ns *namespace) publish() {
	ns.logged.mu.Lock()
	defer ns.logged.mu.Unlock()
	status := ns.status()
	ns.coasting.Store(status.Coasting)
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
