package sim

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/store"
)

// counterName returns the name under which the counter or its family is created.
func (w *world) counterName() string {
	if w.family {
		return "orders:*"
	}
	return "orders"
}

func (w *world) maxKeys() int {
	if w.family {
		return 10_000
	}
	return 0
}

// count takes numbers from the counter, in blocks so small that it is always leasing.
func (p *process) count(st store.Store) {
	w := p.world
	for w.family {
		// A family's keys keep starting, as they do with one for each day. Some are used again much later.
		today := int(w.now / w.ttl)
		name := fmt.Sprintf("orders:%d", oneOf(w, today, today+1, w.rng.IntN(today+1)))
		counter, closeLedger := p.openCounter(st, name)
		p.takeNumbers(counter, name, oneOf(w, 2, 6), w.ttl/4)
		counter.Close()
		closeLedger()
	}
	counter, _ := p.openCounter(st, "orders")
	rest := oneOf(w, w.ttl/2, 2*w.ttl)
	p.Go(func() { p.takeNumbers(counter, "orders", math.MaxInt, 2*w.ttl) })
	p.takeNumbers(counter, "orders", math.MaxInt, rest)
}

func (p *process) place(st store.Store, name string) block.Place {
	place := block.Place{
		Host: p, Store: st, Namespace: space, Name: name, Logger: p.logger(), Alert: p.alert, Timeout: p.world.ttl / 4,
	}
	if p.world.skips {
		place.OnBreak = block.Skip
	}
	return place
}

func (p *process) openCounter(st store.Store, name string) (counter *block.Dispenser, closeLedger func()) {
	w, counter := p.world, new(block.Dispenser)
	place := p.place(st, name)
	place.Doubt = counter.Discard
	ledger := block.NewLedger(place)
	source := func(ctx context.Context, size int64) (block.Block, error) {
		began, snapshots := w.oracle.leasing(name), p.snapshots.taken
		b, err := ledger.Lease(ctx, size)
		if err == nil {
			w.oracle.leased(p, name, began, b)
			for number := b.First; number <= b.Last; number++ {
				p.snapshots.numbers[countedNumber{name, number}] = snapshots
			}
		}
		return b, err
	}
	counter.Init(block.Config{Host: p, Source: source, Name: name, MinSize: 2, MaxSize: 8, Timeout: w.ttl, Alert: p.alert})
	counter.Start(w.strict, oneOf(w, 0, 0, 0, 4*w.ttl))
	return counter, ledger.Close
}

func (p *process) takeNumbers(counter *block.Dispenser, name string, calls int, longestRest time.Duration) {
	w := p.world
	for range calls {
		ids, afterHealing := make([]int64, oneOf(w, 1, 1, 4)), w.healed
		snapshots := p.snapshots.taken
		err := p.timed("a counter call", oneOf(w, time.Millisecond, w.ttl/2), func(ctx context.Context) (err error) {
			if len(ids) > 1 {
				return counter.Fill(ctx, ids)
			}
			ids[0], err = counter.Next(ctx)
			return err
		})
		if err == nil {
			w.oracle.counted(p, name, ids)
			for _, id := range ids {
				w.oracle.checkNotTwins(p, id, p.snapshots.numbers[countedNumber{name, id}], snapshots)
			}
			p.node.countedSinceHealing = p.node.countedSinceHealing || afterHealing
		}
		p.sleep(w.upTo(oneOf(w, longestRest/4, longestRest)))
	}
}
