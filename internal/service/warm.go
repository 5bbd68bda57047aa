package service

import (
	"context"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/errcode"
)

// WarmName checks the name of a counter to keep warm, and spells it as keys do.
func WarmName(text string) (string, error) {
	name, err := record.CounterName(text)
	if err == nil && record.IsFamily(name) {
		err = fmt.Errorf("%q is a family, which has no numbers of its own to warm; "+
			"put a key in place of the star", name)
	}
	return name, err
}

// keepWarm takes a first block of each counter, and later refills one that has
// dropped its IDs, as after a break. An idle one would meet the next outage empty.
func (ns *namespace) keepWarm(ctx context.Context) {
	for _, name := range ns.warm {
		if !ns.awaitFirstBlock(ctx, name) {
			return
		}
	}
	ns.cold.Store(nil)

	for host.Sleep(ctx, time.Second) {
		for _, name := range ns.warm {
			c := ns.counters.peek(name)
			if c == nil {
				continue
			}
			if status := c.currentStatus(); status.InHand == 0 && status.Err == nil {
				_ = c.Warm(ctx) // The counter raises its own alert.
			}
		}
	}
}

// awaitFirstBlock waits even for a counter that does not exist, since a job may
// be about to create it. It reports false if ctx ends first.
func (ns *namespace) awaitFirstBlock(ctx context.Context, name string) bool {
	pause := host.Backoff{Limit: 5 * time.Second}
	for {
		c, refusal := ns.counters.get(ctx, ns.s.access.unnamed, name)
		if refusal == nil {
			refusal = refusalFor(c.Warm(ctx))
			c.release()
		}
		if refusal == nil {
			return true
		}
		// To retire one counter must not keep the whole service from starting.
		if refusal.Code == errcode.Retired || refusal.Code == errcode.CounterExhausted {
			ns.log.Warn("going on without a counter", "counter", name, "error", refusal.Message)
			return true
		}
		cold := errcode.New(errcode.Starting, "counter %q has no first block yet: %s", name, refusal.Message)
		before := ns.cold.Swap(cold)
		if before.Message != cold.Message && ctx.Err() == nil {
			ns.log.Error("not ready: cannot warm a counter yet; still trying",
				"counter", name, "error", refusal.Message)
		}
		if pause.Wait(ctx, host.NewSystem()) != nil {
			return false
		}
	}
}
