package lease

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// Keeper is the leasing half of a generator.
type Keeper struct {
	// Issuer hands out the IDs of the windows that the keeper wins.
	Issuer *issue.Issuer

	cfg   Config
	host  host.Host
	store store.Store
	// self begins each of this generator's holder tokens.
	self string
	wake host.Signal

	// namespace is zero until its record has been read.
	namespace record.Namespace
	allowed   Range
	checkedAt host.Mono

	claims []*claim
	// claimAt is the earliest time for another listing.
	claimAt host.Mono
	// quarantine is the earliest time for a claim after the store was set back.
	quarantine host.Mono
	// namespaceLost says that the namespace's loss has been reported.
	namespaceLost bool
	// losses counts the claims lost to a rival since the last one won.
	losses int
	// started says that a claim has been granted to the issuer.
	started bool
	// skipped holds the workers already reported as passed over.
	skipped map[int]bool
	// vetted is the wall clock's offset from the monotonic one, as of the last
	// time that it was compared with the reference.
	vetted  layout.Millis
	failing bool

	stop       context.CancelFunc
	done       chan struct{}
	releaseErr error

	mu     sync.Locker
	report Report
}

// Report is what the keeper adds to a generator's status.
type Report struct {
	Identity    string
	Allowed     Range
	WorkersHeld int
	// TTL is the one last granted.
	TTL time.Duration
	// ClockOffset is how far the clock was ahead of the reference.
	ClockOffset                                 time.Duration
	Claims, Renewals, RenewalFailures, SetBacks uint64
}

// Report returns a snapshot.
func (k *Keeper) Report() Report {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.report
}

func (k *Keeper) note(edit func(*Report)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	edit(&k.report)
}

// Open claims a worker within ctx, then keeps it in the background until Close.
// ctx must have a deadline.
func Open(ctx context.Context, st store.Store, cfg Config) (*Keeper, error) {
	h := cfg.Host
	k := &Keeper{
		cfg: cfg, host: h, store: st, self: newToken(h), wake: host.NewSignal(),
		claimAt: h.Mono(), skipped: map[int]bool{}, done: make(chan struct{}), mu: h.NewLock(),
	}
	k.Issuer = issue.New(issue.Options{
		Host: h, ExactWall: cfg.ExactWall, Policy: cfg.Policy, Logger: cfg.Logger, Alert: cfg.Alert, Renew: k.wake,
	})
	if err := k.start(ctx); err != nil {
		if len(k.claims) > 0 {
			// Giving back what was won must not hold the caller past its deadline.
			h.Go(k.shutDown)
			_, _ = h.Wait(ctx, k.done, releaseTimeout)
		}
		return nil, err
	}
	life, stop := context.WithCancel(context.Background())
	k.stop = stop
	h.Go(func() { k.Issuer.Watch(life) })
	h.Go(func() { k.run(life) })
	return k, nil
}

// start steps until there is a lane to issue from.
func (k *Keeper) start(ctx context.Context) error {
	began := k.host.Mono()
	opening, opened := context.WithCancel(ctx)
	defer opened()
	k.host.Go(func() { k.narrate(opening) })

	for logged := false; ; {
		wait, err := k.step(ctx)
		switch {
		case k.canIssue():
			return nil
		case incurable(err):
			return err
		case err != nil && !logged && ctx.Err() == nil && !errors.Is(err, store.ErrConflict):
			logged = true
			k.logWait()
		}
		if ctx.Err() == nil && wait > 0 {
			_, _ = k.host.Wait(ctx, nil, wait)
		}
		if err := ctx.Err(); err != nil {
			return fmt.Errorf("%w; gave up after %v: %w", k.waitingFor(), k.host.Mono().Sub(began).Round(time.Millisecond), err)
		}
	}
}

// incurable reports the errors that Open returns at once.
func incurable(err error) bool {
	return errors.Is(err, store.ErrUnusable) || errs.Cause(err) != nil && !awaitsOthers(err)
}

// awaitsOthers reports the errors that end when other holders' leases do.
func awaitsOthers(err error) bool {
	return errors.Is(err, errs.ErrNoWorker) || errors.Is(err, errPeersMayBeDead)
}

// narrate keeps a slow Open from hanging in silence.
func (k *Keeper) narrate(opening context.Context) {
	for pause := 2 * time.Second; ; pause = 10 * time.Second {
		if _, err := k.host.Wait(opening, nil, pause); err != nil {
			return
		}
		k.logWait()
	}
}

func (k *Keeper) logWait() { k.cfg.Logger.Warn("waiting to claim a worker", "reason", k.waitingFor()) }

func (k *Keeper) waitingFor() error {
	if err := k.Issuer.Trouble(); err != nil {
		return err
	}
	return errors.New("the store has not answered in time")
}

func (k *Keeper) canIssue() bool { return k.untilFence() > 0 }

func (k *Keeper) run(life context.Context) {
	for life.Err() == nil {
		if wait, _ := k.step(life); wait > 0 {
			_, _ = k.host.Wait(life, k.wake, wait)
		}
	}
	k.shutDown()
}

// step does the one job that is most overdue. If none is due it returns the
// time until one is.
func (k *Keeper) step(ctx context.Context) (time.Duration, error) {
	now := k.now()
	var next *claim
	due := now.mono.Add(k.cfg.TTL)
	if k.wantsLanes() {
		due = k.claimAt
	}
	for _, c := range k.claims {
		if at := c.dueAt(now); at < due {
			next, due = c, at
		}
	}
	if due > now.mono {
		return due.Sub(now.mono), nil
	}

	var err error
	if next != nil {
		err = k.renew(ctx, next)
	} else if err = k.acquire(ctx); k.canIssue() {
		return 0, nil // Lanes beyond the first are best effort.
	}
	// An attempt that the caller's deadline cut short tells less than the one before it.
	if err != nil && (ctx.Err() == nil || k.Issuer.Trouble() == nil) {
		k.Issuer.SetTrouble(err)
	}
	return 0, err
}

func (k *Keeper) wantsLanes() bool {
	return len(k.claims) == 0 || len(k.claims) < min(k.cfg.Lanes, k.allowed.size())
}

// instant is one reading of the keeper's clocks.
type instant struct {
	mono host.Mono
	wall layout.Millis
	// logical is the wall time, or the last tick issued if that is later.
	logical layout.Millis
}

// offset changes only when the wall clock steps.
func (t instant) offset() layout.Millis { return t.wall.Add(-time.Duration(t.mono)) }

func (k *Keeper) now() instant {
	mono, wall := k.host.Mono(), layout.At(k.host.Wall())
	return instant{mono, wall, max(wall, k.Issuer.Reached())}
}

// Close stops issuing at once, then waits a bounded time for the release.
func (k *Keeper) Close() error {
	k.Issuer.Close()
	k.stop()
	if finished, _ := k.host.Wait(context.Background(), k.done, releaseTimeout+time.Second); !finished {
		return errors.New("the store has not answered the release; the workers come free when their leases end")
	}
	return k.releaseErr
}
