package main

import (
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/firnid/firn/internal/testkit/proxy"
)

// heal undoes a fault.
type heal func() error

func nothingToHeal() error { return nil }

// nodeFault strikes one process that holds a worker.
type nodeFault struct {
	name  string
	apply func(*node, *rand.Rand) (heal, error)
}

// storeFault strikes the store.
type storeFault struct {
	name  string
	apply func(*rand.Rand) (heal, error)
}

var nodeFaults = []nodeFault{
	{"kill -9", func(n *node, _ *rand.Rand) (heal, error) {
		n.end(true)
		return nothingToHeal, n.start()
	}},
	{"kill -9, restart with the clock back", func(n *node, r *rand.Rand) (heal, error) {
		n.end(true)
		n.spec.Offset = n.skew - between(r, time.Second, 10*time.Second)
		return n.rightClock, n.start()
	}},
	{"clean restart with the clock back", func(n *node, r *rand.Rand) (heal, error) {
		n.end(false)
		n.spec.Offset = n.skew - between(r, 100*time.Millisecond, 5*time.Second)
		return n.rightClock, n.start()
	}},
	{"SIGSTOP past the lease", func(n *node, _ *rand.Rand) (heal, error) {
		return n.process.Resume, n.process.Pause()
	}},
	{"partition from the store", func(n *node, r *rand.Rand) (heal, error) {
		ways := []func(*proxy.Proxy){(*proxy.Proxy).Partition, (*proxy.Proxy).Cut, (*proxy.Proxy).DropRequests, (*proxy.Proxy).DropReplies}
		n.network(ways[r.IntN(len(ways))])
		return n.rightNetwork, nil
	}},
	{"delay to the store", func(n *node, r *rand.Rand) (heal, error) {
		out, back := between(r, 0, ttl/2), between(r, 0, ttl/2)
		n.network(func(p *proxy.Proxy) {
			p.DelayRequests(out)
			p.DelayReplies(back)
		})
		return n.rightNetwork, nil
	}},
	{"clock step back", func(n *node, r *rand.Rand) (heal, error) {
		return n.rightClock, n.setClock(-between(r, 100*time.Millisecond, 10*time.Second))
	}},
	// Steps reach past the maximum skew of two TTLs, so some are refused.
	{"clock step forward", func(n *node, r *rand.Rand) (heal, error) {
		return n.rightClock, n.setClock(between(r, 100*time.Millisecond, 3*ttl))
	}},
}

// slowSuccessors sets back the processes that will take over this round's
// workers. With right clocks, a lease alone would keep them off used ticks.
func (f *fleet) slowSuccessors(holders []*node, r *rand.Rand) (_ heal, err error) {
	waiting := slices.DeleteFunc(slices.Clone(f.nodes), func(n *node) bool { return slices.Contains(holders, n) })
	for _, n := range waiting {
		err = errors.Join(err, n.setClock(-between(r, 0, 2*ttl)))
	}
	return func() (err error) {
		for _, n := range waiting {
			err = errors.Join(err, n.rightClock())
		}
		return err
	}, err
}

func (n *node) rightClock() error {
	if err := n.setClock(0); err != nil {
		return errors.Join(err, n.checkAlive())
	}
	return nil
}

func (n *node) rightNetwork() error {
	n.network((*proxy.Proxy).Heal)
	return nil
}

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

// deck deals every card once before any again, so a short run meets each fault.
type deck[T any] struct {
	cards []T
	order []int
}

func (d *deck[T]) deal(r *rand.Rand) T {
	if len(d.order) == 0 {
		d.order = r.Perm(len(d.cards))
	}
	card := d.cards[d.order[0]]
	d.order = d.order[1:]
	return card
}
