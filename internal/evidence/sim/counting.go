package sim

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/store"
)

// count takes IDs from the counter, in blocks so small that it is always leasing.
func (p *process) count(st store.Store) {
	w := p.world
	for w.story == Move {
		// A family's keys keep starting, as they do with one for each day.
		today := int(8 * w.now / w.ttl)
		name := fmt.Sprintf("orders:%d", oneOf(w, today+w.rng.IntN(8), w.rng.IntN(today+1)))
		counter, closeLedger := p.openCounter(st, name)
		p.takeNumbers(counter, name, 2, w.ttl/16)
		counter.Close()
		closeLedger()
	}
	counter, _ := p.openCounter(st, w.counter)
	p.Go(func() { p.takeNumbers(counter, w.counter, math.MaxInt, 2*w.ttl) })
	p.takeNumbers(counter, w.counter, math.MaxInt, 2*w.ttl)
}

func (p *process) openCounter(st store.Store, name string) (counter *block.Dispenser, closeLedger func()) {
	w, counter := p.world, new(block.Dispenser)
	ledger := block.NewLedger(block.Place{
		Host: p, Store: st, Namespace: space, Name: name, Logger: p.logger(), Alert: p.alert, Timeout: w.ttl / 4, Doubt: counter.Discard,
	})
	counter.Init(block.Config{Host: p, Source: ledger.Lease, Name: name, MinSize: 2, MaxSize: 8, Timeout: w.ttl, Alert: p.alert})
	counter.Start(w.chance(3), oneOf(w, 0, 0, 0, 4*w.ttl))
	return counter, ledger.Close
}

func (p *process) takeNumbers(counter *block.Dispenser, name string, calls int, longestRest time.Duration) {
	w := p.world
	for range calls {
		ids, afterHealing := make([]int64, oneOf(w, 1, 1, 4)), w.healed
		err := p.timed("a counter call", oneOf(w, time.Millisecond, w.ttl/2), func(ctx context.Context) (err error) {
			if len(ids) > 1 {
				return counter.Fill(ctx, ids)
			}
			ids[0], err = counter.Next(ctx)
			return err
		})
		if err == nil {
			w.oracle.counted(p, name, ids)
			p.node.countedSinceHealing = p.node.countedSinceHealing || afterHealing
		} else if errors.Is(err, errs.ErrWitness) && !errors.Is(err, namespace.ErrMendable) {
			p.stopping.Notify()
		}
		p.sleep(w.upTo(oneOf(w, longestRest/4, longestRest)))
	}
}
