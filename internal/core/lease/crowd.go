package lease

import (
	"cmp"
	"context"
	"errors"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
)

// If every claim listed every worker, a fleet's start would be quadratic. So in
// a crowded namespace a claim reads only a few workers: first those that its
// node's name draws, where it finds its own again, then others at random. It
// lists them all only if none of those is free, or to judge a doubtful clock.

const (
	sampleSize   = 6
	sampleRounds = 8
	// recountOdds: one start in so many counts the crowd, in the background.
	recountOdds = 32
)

// errUnvouched has a claim list the workers after all.
var errUnvouched = errors.New("the clock needs a listing to be judged")

// maySample reports whether a first lane may be looked for among a few workers.
// After a lost swap many are starting, though the namespace may not say so yet.
func (k *Keeper) maySample() bool {
	return k.staying() == 0 && (k.view.Crowd.At != 0 || k.losses > 0 && k.allowed.Size() > k.cfg.Crowd)
}

// draw returns a few of the open workers, which in the first round are always the same for a node.
func (k *Keeper) draw(open layout.Ranges, round int) (drawn layout.Ranges) {
	size, random := open.Size(), k.host.Uint64
	if size <= sampleSize {
		return open
	}
	if round == 0 && k.losses == 0 {
		name := fnv.New64a()
		_, _ = io.WriteString(name, k.cfg.Node)
		random = rand.NewPCG(name.Sum64(), 0).Uint64
	}
	numbers := make([]int, sampleSize)
	for i := range numbers {
		numbers[i] = open.Nth(int(random() % uint64(size)))
	}
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		drawn = drawn.With(layout.Range{First: number, Last: number})
	}
	return drawn
}

// sample reads the workers of one round's draw.
func (k *Keeper) sample(ctx context.Context, round int) (survey, error) {
	open, _ := k.open(k.now())
	s := survey{drawn: k.draw(open, round)}
	n := s.drawn.Size()
	workers, clocks, failures := make([]namespace.Worker, n), make([]time.Time, n), make([]error, n)
	host.Each(k.host, n, func(i int) { workers[i], clocks[i], failures[i] = k.guard.Worker(ctx, s.drawn.Nth(i)) })
	if err := cmp.Or(failures...); err != nil {
		return s, err
	}
	if n == 0 || !k.vouchedFor(k.now(), clocks[0]) {
		return s, errUnvouched
	}
	s.storeNow = clocks[0]
	s.workers = slices.DeleteFunc(workers, func(w namespace.Worker) bool { return !slices.ContainsFunc(w.Copies, namespace.Copy.Exists) })
	return s, nil
}

// vouchedFor reports whether a listing could find no fault with the clock: it
// has had one already, or it is neither behind a time that has passed nor far beyond it.
func (k *Keeper) vouchedFor(now instant, storeNow time.Time) bool {
	if k.listed != nil && now.offset().Sub(*k.listed).Abs() <= min(k.cfg.Policy.MaxWait, time.Second) {
		return true
	}
	if !storeNow.IsZero() {
		return layout.At(storeNow).Sub(now.wall) <= k.cfg.Policy.MaxWait
	}
	age := now.wall.Sub(k.view.Crowd.At)
	return age >= -k.cfg.Policy.MaxWait && (k.cfg.MaxSkew < 0 || age <= k.cfg.MaxSkew/2)
}

// noteCrowd records what a listing has shown, now that the clock has passed its checks.
func (k *Keeper) noteCrowd(found survey, now instant) {
	if found.drawn != nil {
		k.recount = k.host.Uint64()%recountOdds == 0
		return
	}
	k.listed = new(now.offset())
	if len(found.workers) <= k.cfg.Crowd {
		return
	}
	held := 0
	for _, w := range found.workers {
		if w.Held {
			held++
		}
	}
	k.guard.Vouch(func(c *record.Crowd) {
		if now.wall.Sub(c.At).Abs() > k.cfg.TTL/10 {
			*c = record.Crowd{At: now.wall, Held: held}
		}
	})
}

// tendCrowd keeps the note's time recent, from a clock that has just been vetted.
func (k *Keeper) tendCrowd(ctx context.Context) {
	if k.view.Crowd.At == 0 {
		return
	}
	now := k.now()
	k.guard.Vouch(func(c *record.Crowd) {
		if c.At != 0 && now.wall.Sub(c.At) > k.view.LongestTTL/2 {
			c.At = now.wall
		}
	})
	if k.recount {
		k.recount = false
		if found, err := k.survey(ctx); err == nil {
			k.noteCrowd(found, now)
		}
	}
}
