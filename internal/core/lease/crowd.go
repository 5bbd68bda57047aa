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
	// seenHeld is how many holders a partial listing showed.
	seenHeld int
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
	// errListAll has a claim list the workers after all: to judge its clock, or because no draw found a free one.
	errListAll = errors.New("a few workers were not enough to read")
	// errCrowded has it draw some.
	errCrowded = errors.New("the workers are too many to list")
)

// readCandidates reads a few workers if that will do, and otherwise all.
// An attempt that is retrying has just read the hints.
func (k *Keeper) readCandidates(ctx context.Context, retrying bool) (instant, *candidates, error) {
	if k.staying() == 0 && !k.crowd.full {
		now, c, err := k.readFew(ctx, retrying)
		if !errors.Is(err, errListAll) {
			return now, c, err
		}
	}
	now, c, err := k.readAndCheck(ctx, k.listAll)
	if err == nil {
		k.crowd.full = c.free()*drawsFor(c.usable) < c.usable
	}
	return now, c, err
}

// readFew lists the workers of a small namespace, and draws among those of a crowded one.
func (k *Keeper) readFew(ctx context.Context, retrying bool) (instant, *candidates, error) {
	if !retrying {
		if err := k.readHints(ctx); err != nil {
			return instant{}, nil, err
		}
	}
	if !k.crowded() {
		now, c, err := k.readAndCheck(ctx, k.listSome)
		if !errors.Is(err, errCrowded) {
			return now, c, err
		}
	}
	return k.readDraws(ctx)
}

// crowded reports whether many workers are known to have records. After a lost
// swap many are starting, though the namespace may not say so yet.
func (k *Keeper) crowded() bool {
	return k.crowd.hints.At != 0 || k.crowd.seenHeld > 0 || k.losses > 0 && k.allowed.Size() > k.cfg.Crowd
}

// listSome lists the workers unless they are a crowd. The hints
// come too late for a fleet that starts at once, whose listings are already queued.
func (k *Keeper) listSome(ctx context.Context) (listing, error) {
	roll, err := k.stores.Roll(ctx, k.cfg.Crowd+1)
	if err != nil {
		return listing{}, err
	}
	found := k.noteHolders(roll)
	if !roll.Partial {
		return found, nil
	}
	// Part of a listing can show that the clock is right, but only the whole may refuse it.
	now, ref := k.now(), found.reference(k.self)
	behind := max(ref.earliest, found.lastWrite()).Sub(now.wall) > k.cfg.Policy.MaxWait
	ahead := k.cfg.MaxSkew >= 0 && ref.offset(now.wall) > k.cfg.MaxSkew
	if found.held() < minPeers || ref == (reference{}) || behind || ahead {
		return listing{}, errListAll
	}
	k.crowd.listed, k.crowd.seenHeld = new(now.offset()), found.held()
	return listing{}, errCrowded
}

// drawsFor returns how many workers can be read one by one for about the cost of listing them all.
func drawsFor(workers int) int { return min(workers, max(48, workers/16), 256) }

// readDraws reads one draw after another until it has candidates, or a listing would be cheaper.
func (k *Keeper) readDraws(ctx context.Context) (instant, *candidates, error) {
	open, _ := k.claimable(k.now())
	for round, left := 0, drawsFor(open.Size()); left > 0; round++ {
		drawn := k.draw(open, round)
		read := func(ctx context.Context) (listing, error) { return k.readDrawn(ctx, drawn) }
		now, c, err := k.readAndCheck(ctx, read)
		anyWillDo := k.losses > 0 || open.Size() <= homeSize
		if err != nil || c.suffices(round) || anyWillDo && c.free() > 0 {
			return now, c, err
		}
		left -= drawn.Size()
	}
	return instant{}, nil, errListAll
}

// suffices reports whether a round's draw ends the search. Past a worker that
// another node has just left, the node's own may still come.
func (c *candidates) suffices(round int) bool {
	return c.free() > len(c.other) || c.free() > 0 && round > 0
}

// draw returns some of the open workers.
// Until a swap is lost, those of the first rounds are always the same for a node.
func (k *Keeper) draw(open layout.Ranges, round int) (drawn layout.Ranges) {
	if open.Size() <= homeSize {
		return open
	}
	var numbers []int
	switch {
	case k.losses > 0 || round >= homeRounds:
		numbers = drawNumbers(open, min(1<<min(round, 8), atOnce), k.host.Uint64)
	case round == 0:
		numbers = k.homeWorkers(open)[:1]
	default:
		numbers = k.homeWorkers(open)[1:]
	}
	slices.Sort(numbers)
	for _, number := range slices.Compact(numbers) {
		drawn = drawn.With(layout.Range{First: number, Last: number})
	}
	return drawn
}

// homeWorkers returns the workers that the node's name draws.
func (k *Keeper) homeWorkers(open layout.Ranges) []int {
	name := fnv.New64a()
	_, _ = io.WriteString(name, k.cfg.Node)
	return drawNumbers(open, homeSize, rand.NewPCG(name.Sum64(), 0).Uint64)
}

func drawNumbers(open layout.Ranges, count int, random func() uint64) []int {
	numbers := make([]int, count)
	for i := range numbers {
		numbers[i] = open.Nth(int(random() % uint64(open.Size())))
	}
	return numbers
}

// readDrawn reads the workers of a draw, which has at least one.
func (k *Keeper) readDrawn(ctx context.Context, drawn layout.Ranges) (listing, error) {
	s, n := listing{drawn: drawn}, drawn.Size()
	workers, clocks, failures := make([]replica.Worker, n), make([]time.Time, n), make([]error, n)
	host.Each(k.host, n, func(i int) { workers[i], clocks[i], failures[i] = k.stores.Worker(ctx, s.drawn.Nth(i)) })
	if err := cmp.Or(failures...); err != nil {
		return s, err
	}
	if !k.clockIsPlausible(k.now(), clocks[0]) {
		return s, errListAll
	}
	s.storeNow = clocks[0]
	hasNoRecord := func(w replica.Worker) bool { return !slices.ContainsFunc(w.Copies, replica.Copy.Exists) }
	s.workers = slices.DeleteFunc(workers, hasNoRecord)
	return s, nil
}

// clockIsPlausible reports whether a listing could find no fault with the clock: it
// has had one already, or it is neither behind a time that has passed nor far beyond it.
func (k *Keeper) clockIsPlausible(now instant, storeNow time.Time) bool {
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
func (k *Keeper) noteCrowd(found listing, now instant) {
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
	if hints.At == 0 || k.readHints(ctx) != nil {
		return
	}
	if hints.At.Sub(k.crowd.hints.At).Abs() <= k.cfg.TTL/10 {
		return
	}
	if k.stores.SwapOne(ctx, k.crowd.hintsCopy, hints.Encode()) == nil {
		k.crowd.hints = hints
	}
}

// refreshHints keeps the hints' time recent, from a clock that has just been checked.
func (k *Keeper) refreshHints(ctx context.Context) {
	now := k.now()
	stale := func() bool { return k.crowd.hints.At != 0 && now.wall.Sub(k.crowd.hints.At) > k.view.LongestTTL/2 }
	// In a crowd, another holder has usually written them since they were read.
	if stale() && k.readHints(ctx) == nil && stale() {
		k.crowd.newHints = record.Hints{At: now.wall, Held: k.crowd.hints.Held}
	}
	if k.crowd.recount {
		k.crowd.recount = false
		if found, err := k.listAll(ctx); err == nil {
			k.noteCrowd(found, now)
			held := k.candidatesIn(found, now).held
			k.note(func(r *Report) { r.WorkersHeld = held })
		}
	}
	k.writeHints(ctx)
}
