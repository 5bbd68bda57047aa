package service

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/host"
)

// recheckEvery is the pause between two rounds of [counters.recheck].
const recheckEvery = 2 * time.Second

// currentStatus is the counter's Status, without an error whose cause has passed.
func (c *openCounter) currentStatus() counter.Status {
	status := c.Status()
	if awaitsACall(status) && status.LeaseFailures == c.pastFailures.Load() {
		status.Err = nil
	}
	return status
}

// awaitsACall reports whether a counter keeps its error until its next call. A
// buffered one goes on trying through an outage, but not after a set-back.
func awaitsACall(status counter.Status) bool {
	if status.Strict && !errors.Is(status.Err, counter.ErrExhausted) {
		return status.Err != nil
	}
	return errors.Is(status.Err, counter.ErrSetBack)
}

// recheck finds out when the cause of an idle counter's error has passed. Without
// it, the status page would go on asking for a recovery that has been made.
func (cs *counters) recheck(ctx context.Context) {
	for host.Sleep(ctx, recheckEvery) {
		for _, name := range cs.watchedNames() {
			c := cs.peek(name)
			// A check only reads, so it would pass on a store that refuses writes.
			if c == nil || cs.ns.renewalFailing.Load() {
				continue
			}
			if status := c.currentStatus(); awaitsACall(status) && cs.couldLease(ctx, name) {
				c.pastFailures.Store(status.LeaseFailures)
			}
		}
	}
}

// couldLease asks the store by opening the counter a second time, which takes no number.
func (cs *counters) couldLease(ctx context.Context, name string) bool {
	quiet := counter.Config{Namespace: cs.ns.name, Timeout: storeTimeout, Logger: slog.New(slog.DiscardHandler)}
	c, err := counter.Open(ctx, cs.s.store, name, quiet)
	if err != nil {
		return false
	}
	c.Close()
	return true
}
