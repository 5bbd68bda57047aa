package main

import (
	"math/rand/v2"
	"time"

	"github.com/firnid/firn/internal/testkit/proc"
	"github.com/firnid/firn/internal/testkit/proxy"
)

// nodeFault strikes one process that holds a worker.
type nodeFault struct {
	name string
	on   target
	// apply may take the node's TTL as the scale of things.
	apply func(*node, *rand.Rand) heal
}

// target is the part of a node that a fault strikes.
type target int

const (
	onProcess target = iota
	onClock
	onNetwork
)

var nodeFaults = []nodeFault{
	{"kill -9", onProcess, func(n *node, _ *rand.Rand) heal {
		n.kill()
		n.start()
		return nothingToHeal
	}},
	{"kill -9, restart with the clock back", onClock, func(n *node, r *rand.Rand) heal {
		n.kill()
		*n.offset = n.skew - between(r, time.Second, 10*time.Second)
		return n.start().rightClock
	}},
	{"clean restart with the clock back", onClock, func(n *node, r *rand.Rand) heal {
		n.stop()
		*n.offset = n.skew - between(r, 100*time.Millisecond, 5*time.Second)
		return n.start().rightClock
	}},
	{"SIGSTOP past the lease", onProcess, func(n *node, _ *rand.Rand) heal { return pause(n.process) }},
	{"partition from the stores", onNetwork, func(n *node, r *rand.Rand) heal {
		ways := []func(*proxy.Proxy){(*proxy.Proxy).Partition, (*proxy.Proxy).Cut, (*proxy.Proxy).DropRequests, (*proxy.Proxy).DropReplies}
		n.network(ways[r.IntN(len(ways))])
		return n.rightNetwork
	}},
	{"partition from the witness alone", onNetwork, func(n *node, _ *rand.Rand) heal {
		// Its windows are then won in one store and not in the other.
		for _, p := range n.proxies[len(n.proxies)-n.lastStoreAddrs:] {
			p.Partition()
		}
		return n.rightNetwork
	}},
	{"delay to the stores", onNetwork, func(n *node, r *rand.Rand) heal {
		out, back := between(r, 0, n.TTL/2), between(r, 0, n.TTL/2)
		n.network(func(p *proxy.Proxy) {
			p.DelayRequests(out)
			p.DelayReplies(back)
		})
		return n.rightNetwork
	}},
	{"clock step back", onClock, func(n *node, r *rand.Rand) heal {
		n.setClock(-between(r, 100*time.Millisecond, 10*time.Second))
		return n.rightClock
	}},
	// Steps reach past the maximum skew of two TTLs, so some are refused.
	{"clock step forward", onClock, func(n *node, r *rand.Rand) heal {
		n.setClock(between(r, 100*time.Millisecond, 3*n.TTL))
		return n.rightClock
	}},
}

func pause(p *proc.Process) heal {
	check(p.Pause())
	return func() { check(p.Resume()) }
}

func (n *node) rightClock()   { n.setClock(0) }
func (n *node) rightNetwork() { n.network((*proxy.Proxy).Heal) }

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

// deck deals every card once before any again, so a short run meets each fault.
type deck[T any] struct {
	cards []T
	order []int
}

// deal returns the next card that fits. There must be one.
func (d *deck[T]) deal(r *rand.Rand, fits func(T) bool) T {
	for at := 0; ; at++ {
		if at == len(d.order) {
			d.order = append(d.order, r.Perm(len(d.cards))...)
		}
		if card := d.cards[d.order[at]]; fits(card) {
			d.order = append(d.order[:at], d.order[at+1:]...)
			return card
		}
	}
}
