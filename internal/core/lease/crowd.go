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
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
)

// If every claim listed every worker, a fleet's start would be quadratic. So in
// a crowded namespace a claim reads only a few workers: first those that its
// node's name draws, where it finds its own again, then more and more at random.
// It lists them all only if none of those is free, or to judge a doubtful clock.

const (
	// A node's name draws homeSize workers, of which the first is read alone.
	homeSize, homeRounds = 6, 2
)

// crowd is what a keeper has learned of the namespace's size.
type crowd struct {
	// listed is the wall clock's offset as of the last listing that found no fault with it.
	listed *layout.Millis
	// glimpsed is how many holders a partial listing showed.
	glimpsed int
	// full says that the last listing showed too few free workers for a draw to find.
	full bool
	// hints are the namespace's as last read, and hintsCopy is where they were found.
	hints     record.Hints
	hintsCopy replica.Copy
	// newHints, unless they are zero, are to be written after the claim or renewal.
	newHints record.Hints
	// recount has the next renewal count the crowd.
	recount bool
}

var (
	// errUnvouched has a claim list the workers after all, and errCrowded has it draw some.
	errUnvouched = errors.New("the clock needs a listing to be judged")
	errCrowded   = errors.New("the workers are too many to list")
)

// look reads a few workers if that will do, and otherwise all.
func (k *Keeper) look(ctx context.Context, retrying bool) (now instant, c *choice, err error) {
	if k.staying() == 0 && !k.crowd.full {
		if !retrying {
			if err := k.readHints(ctx); err != nil {
				return now, nil, err
			}
		}
		err = errCrowded
		if !k.crowded() {
			now, c, err = k.consider(ctx, k.glance)
		}
		if errors.Is(err, errCrowded) {
			now, c, err = k.search(ctx)
		}
		if !errors.Is(err, errUnvouched) && (err != nil || c != nil) {
			return now, c, err
		}
	}
	if now, c, err = k.consider(ctx, k.survey); err == nil {
		k.crowd.full = c.free()*drawsFor(c.usable) < c.usable
	}
	return now, c, err
}

// crowded reports whether many workers are known to have records. After a lost
// swap many are starting, though the namespace may not say so yet.
func (k *Keeper) crowded() bool {
	return k.crowd.hints.At != 0 || k.crowd.glimpsed > 0 || k.losses > 0 && k.allowed.Size() > k.cfg.Crowd
}

// glance lists the workers unless they are a crowd. The hints
// come too late for a fleet that starts at once, whose listings are already queued.
func (k *Keeper) glance(ctx context.Context) (survey, error) {
	roll, err := k.stores.Roll(ctx, k.cfg.Crowd+1)
	if err != nil {
		return survey{}, err
	}
	found := k.review(roll)
	if !roll.Partial {
		return found, nil
	}
	// Part of a listing can vouch for the clock, but only the whole may refuse it.
	now, ref := k.now(), found.reference(k.self)
	behind := max(ref.earliest, found.lastWrite()).Sub(now.wall) > k.cfg.Policy.MaxWait
	ahead := k.cfg.MaxSkew >= 0 && ref.offset(now.wall) > k.cfg.MaxSkew
	if found.held() < minPeers || ref == (reference{}) || behind || ahead {
		return survey{}, errUnvouched
	}
	k.crowd.listed, k.crowd.glimpsed = new(now.offset()), found.held()
	return survey{}, errCrowded
}

// drawsFor returns how many workers can be read one by one for about the cost of listing them all.
func drawsFor(workers int) int { return min(workers, max(48, workers/16), 256) }

// search draws until it has a choice, which is nil if a listing would be cheaper.
func (k *Keeper) search(ctx context.Context) (instant, *choice, error) {
	open, _ := k.open(k.now())
	for round, left := 0, drawsFor(open.Size()); left > 0; round++ {
		drawn := k.draw(open, round)
		now, c, err := k.consider(ctx, func(ctx context.Context) (survey, error) { return k.sample(ctx, drawn) })
		if err != nil || c.suffices(round) || c.free() > 0 && (k.losses > 0 || open.Size() <= homeSize) {
			return now, c, err
		}
		left -= drawn.Size()
	}
	return instant{}, nil, nil
}

// suffices reports whether a round's draw ends the search. Past a worker that
// another node has just left, the node's own may still come.
func (c *choice) suffices(round int) bool {
	return c.free() > len(c.other) || c.free() > 0 && round > 0
}

// draw returns some of the open workers. Until a swap is lost, those of the first rounds are always the same for a node.
func (k *Keeper) draw(open layout.Ranges, round int) (drawn layout.Ranges) {
	size := open.Size()
	if size <= homeSize {
		return open
	}
	numbers, random, home := make([]int, min(1<<min(round, 8), atOnce)), k.host.Uint64, round < homeRounds && k.losses == 0
	if home {
		name := fnv.New64a()
		_, _ = io.WriteString(name, k.cfg.Node)
		numbers, random = make([]int, homeSize), rand.NewPCG(name.Sum64(), 0).Uint64
	}
	for i := range numbers {
		numbers[i] = open.Nth(int(random() % uint64(size)))
	}
	if home {
		numbers = [homeRounds][]int{numbers[:1], numbers[1:]}[round]
	}
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		drawn = drawn.With(layout.Range{First: number, Last: number})
	}
	return drawn
}

// sample reads the workers of a draw, which has at least one.
func (k *Keeper) sample(ctx context.Context, drawn layout.Ranges) (survey, error) {
	s, n := survey{drawn: drawn}, drawn.Size()
	workers, clocks, failures := make([]replica.Worker, n), make([]time.Time, n), make([]error, n)
	host.Each(k.host, n, func(i int) { workers[i], clocks[i], failures[i] = k.stores.Worker(ctx, s.drawn.Nth(i)) })
	if err := cmp.Or(failures...); err != nil {
		return s, err
	}
	if !k.vouchedFor(k.now(), clocks[0]) {
		return s, errUnvouched
	}
	s.storeNow = clocks[0]
	s.workers = slices.DeleteFunc(workers, func(w replica.Worker) bool { return !slices.ContainsFunc(w.Copies, replica.Copy.Exists) })
	return s, nil
}

// vouchedFor reports whether a listing could find no fault with the clock: it
// has had one already, or it is neither behind a time that has passed nor far beyond it.
func (k *Keeper) vouchedFor(now instant, storeNow time.Time) bool {
	if k.crowd.listed != nil && now.offset().Sub(*k.crowd.listed).Abs() <= min(k.cfg.Policy.MaxWait, time.Second) {
		return true
	}
	if !storeNow.IsZero() {
		return layout.At(storeNow).Sub(now.wall) <= k.cfg.Policy.MaxWait
	}
	age := now.wall.Sub(k.crowd.hints.At)
	return age >= -k.cfg.Policy.MaxWait && (k.cfg.MaxSkew < 0 || age <= k.cfg.MaxSkew/2)
}

// noteCrowd records what a listing has shown, now that the clock has passed its checks.
func (k *Keeper) noteCrowd(found survey, now instant) {
	if found.drawn != nil {
		// About 32 starts count the crowd while its workers fill up.
		k.crowd.recount = k.host.Uint64()%uint64(min(max(32, k.allowed.Size()/32), 256)) == 0
		return
	}
	k.crowd.listed = new(now.offset())
	if len(found.workers) <= k.cfg.Crowd {
		return
	}
	k.crowd.newHints = record.Hints{At: now.wall, Held: found.held()}
}

func (k *Keeper) readHints(ctx context.Context) error {
	hints, found, err := k.stores.Hints(ctx)
	if err == nil {
		k.crowd.hints, k.crowd.hintsCopy = hints, found
	}
	return err
}

// writeHints records what a listing has shown, unless another process has just done so.
func (k *Keeper) writeHints(ctx context.Context) {
	hints := k.crowd.newHints
	k.crowd.newHints = record.Hints{}
	if hints.At == 0 || k.readHints(ctx) != nil || hints.At.Sub(k.crowd.hints.At).Abs() <= k.cfg.TTL/10 {
		return
	}
	if k.stores.SwapOne(ctx, k.crowd.hintsCopy, hints.Encode()) == nil {
		k.crowd.hints = hints
	}
}

// tendCrowd keeps the hints' time recent, from a clock that has just been vetted.
func (k *Keeper) tendCrowd(ctx context.Context) {
	now := k.now()
	stale := func() bool { return k.crowd.hints.At != 0 && now.wall.Sub(k.crowd.hints.At) > k.view.LongestTTL/2 }
	// In a crowd, another holder has usually written them since they were read.
	if stale() && k.readHints(ctx) == nil && stale() {
		k.crowd.newHints = record.Hints{At: now.wall, Held: k.crowd.hints.Held}
	}
	if k.crowd.recount {
		k.crowd.recount = false
		if found, err := k.survey(ctx); err == nil {
			k.noteCrowd(found, now)
			held := k.choose(found, now).held
			k.note(func(r *Report) { r.WorkersHeld = held })
		}
	}
	k.writeHints(ctx)
}
