package lease

import (
	"context"
	"math"
	"slices"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
)

const (
	// saturatedTicks is how many ticks show whether a generator is saturated.
	saturatedTicks = 10
	// freeShare has lanes on demand leave a quarter of the workers to newcomers.
	freeShare = 4
)

// demand is how many lanes the callers need.
type demand struct {
	lanes int
	// burst and quiet are where the two measurements began.
	burst, quiet sample
	// reviewAt is when to look whether newcomers have used up their share.
	reviewAt host.Mono
	// refusedUntil keeps it from asking again at once for workers that are not to be had.
	refusedUntil host.Mono
}

type sample struct {
	at     host.Mono
	counts issue.Counts
}

// followDemand doubles the lanes of a saturated generator, and gives back those
// that have been spare for a while. It returns when to look again.
func (k *Keeper) followDemand(now instant) host.Mono {
	d := &k.demand
	if k.cfg.MaxLanes == k.cfg.Lanes || !k.started {
		return now.mono.Add(k.cfg.TTL)
	}
	l, present := k.layoutAt(now.logical), sample{now.mono, k.Issuer.Counts()}
	if d.quiet.at == 0 {
		d.burst, d.quiet = present, present
	}
	if ticks := uint64(now.mono.Sub(d.burst.at) / l.TickLength()); ticks >= saturatedTicks {
		fullTicks := present.counts.Exhaustions - d.burst.counts.Exhaustions
		if 2*fullTicks >= ticks {
			d.quiet = present
			if k.missingLanes() == 0 && now.mono >= d.refusedUntil {
				d.lanes = min(2*d.lanes, k.cfg.MaxLanes)
			}
		}
		d.burst = present
	}
	if elapsed := now.mono.Sub(d.quiet.at); elapsed >= k.cfg.QuietFor {
		// Lanes that are more than half used stay.
		issued := float64(present.counts.Issued - d.quiet.counts.Issued)
		oneLane := float64(elapsed) / float64(l.TickLength()) * float64(l.Sequences())
		needed := int(math.Ceil(2 * (issued / oneLane)))
		d.lanes = max(k.cfg.Lanes, min(d.lanes, needed))
		d.quiet = present
	}
	return min(d.quiet.at.Add(k.cfg.QuietFor), now.mono.Add(k.cfg.TTL))
}

// reviewShare gives lanes on demand back if newcomers need them, however busy they are.
func (k *Keeper) reviewShare(ctx context.Context, now instant) {
	k.demand.reviewAt = now.mono.Add(host.Jitter(k.host, k.cfg.QuietFor, 2))
	found, err := k.listAll(ctx)
	if err != nil {
		return // Renewals report a store that is down.
	}
	c := k.candidatesIn(found, now)
	if short := (c.usable+freeShare-1)/freeShare - c.free(); short > 0 {
		// Others may be giving theirs back too.
		k.demand.lanes = max(k.cfg.Lanes, k.staying()-short, k.staying()/2)
		k.demand.refusedUntil = k.demand.reviewAt
	}
}

// staying counts the claims that are, or may become, lanes of the last era.
func (k *Keeper) staying() (n int) {
	for _, t := range k.claims {
		if t.state <= holding && !t.outgoing {
			n++
		}
	}
	return n
}

// missingLanes returns how many more claims are wanted. The first lane does not wait for spare ones.
func (k *Keeper) missingLanes() int {
	if !k.started {
		return 1 - k.staying()
	}
	if k.lacksPresentClaim() {
		return 1
	}
	return max(0, min(k.demand.lanes, k.allowed.Size())-k.staying())
}

// lacksPresentClaim reports whether every claim is over or is for a coming era.
func (k *Keeper) lacksPresentClaim() bool {
	return !slices.ContainsFunc(k.claims, func(t *tenure) bool { return t.state <= holding && !t.early })
}
