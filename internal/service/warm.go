package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/errcode"
)

// WarmName checks the name of a counter to keep warm, and spells it as keys do.
func WarmName(text string) (string, error) {
	name, err := record.CounterName(text)
	if err == nil && record.IsFamily(name) {
		err = fmt.Errorf("%q is a family, which has no numbers of its own to warm; put a key in place of the star", name)
	}
	return name, err
}

// keepWarm also refills a counter that has dropped its IDs, as after a break.
// An idle one would otherwise meet the next outage empty.
func (ns *namespace) keepWarm(ctx context.Context) {
	ns.warmUp(ctx)
	for host.Sleep(ctx, time.Second) {
		for _, name := range ns.warm {
			if c := ns.counters.peek(name); c != nil {
				if status := c.Status(); status.InHand == 0 && status.Err == nil {
					_ = c.Warm(ctx) // The counter raises its own alert.
				}
			}
		}
	}
}

// warmUp returns once each of the counters to keep warm has a block. One that
// does not exist is waited for, since a job may be about to create it.
func (ns *namespace) warmUp(ctx context.Context) {
	gen := ns.opened.Load()
	for _, name := range ns.warm {
		for pause := (host.Backoff{Limit: 5 * time.Second}); ; {
			c, refusal := ns.counters.get(ctx, gen, ns.s.access.unnamed, name)
			if refusal == nil {
				refusal = refusalFor(c.Warm(ctx))
			}
			if refusal == nil {
				break
			}
			// To retire one counter must not keep the whole service from starting.
			if refusal.Code == errcode.Retired || refusal.Code == errcode.CounterExhausted {
				ns.log.Warn("going on without a counter", "counter", name, "error", refusal.Message)
				break
			}
			cold := errcode.New(errcode.Starting, "counter %q has no first block yet: %s", name, refusal.Message)
			if before := ns.cold.Swap(cold); before.Message != cold.Message && ctx.Err() == nil {
				ns.log.Error("not ready: cannot warm a counter yet; still trying", "counter", name, "error", refusal.Message)
			}
			if pause.Wait(ctx, host.NewSystem()) != nil {
				return
			}
		}
	}
	ns.cold.Store(nil)
}

// livesOnCounters reports whether the generator is stopped by a mere outage,
// which the counters that are kept warm all still outlast.
func (ns *namespace) livesOnCounters(stop error) bool {
	if len(ns.warm) == 0 || errcode.For(stop) != errcode.Fenced || errors.Is(stop, firn.ErrSetBack) {
		return false
	}
	lasting := false
	for _, name := range ns.warm {
		if c := ns.counters.peek(name); c != nil && !c.strict {
			if lasting = c.Status().InHand > 0; !lasting {
				break
			}
		}
	}
	return lasting
}
