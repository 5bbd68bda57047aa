package lease

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// Keeper is the leasing half of a generator.
type Keeper struct {
	// Issuer hands out the IDs of the windows that the keeper wins.
	Issuer *issue.Issuer

	cfg  Config
	host host.Host
	// store is what Open was given, and stores is the way to its members.
	store  store.Store
	stores *replica.Set
	// self begins each of this generator's holder tokens.
	self string
	wake host.Signal

	// view is the namespace as last found to fit the settings.
	view    replica.View
	allowed layout.Range
	// rangeLayout is the layout in which the settings' worker range was meant.
	rangeLayout layout.Layout
	// namespaceErr is why the last read of the namespace failed, if it did.
	namespaceErr error
	// namespaceLost says that the namespace's loss has been reported.
	namespaceLost bool

	claims []*tenure
	demand demand
	// claimAt is the earliest time for another listing.
	claimAt host.Mono
	// losses counts the claims lost to a rival since the last one won.
	losses    int
	lossPause host.Backoff
	// lostSwap says that the last attempt to claim lost every swap to a rival.
	lostSwap bool
	// started says that the issuer has been given a window.
	started bool
	// progressAt is the last sign that claims, anybody's, are being made.
	progressAt host.Mono
	holders    uint64
	crowd      crowd
	// skipped holds the workers already reported as passed over.
	skipped map[int]bool
	// checkedOffset is the wall clock's offset from the monotonic one, as of the last
	// time that it was compared with the reference.
	checkedOffset layout.Millis
	failing       bool
	// failures counts the attempts that have failed since a window was last won, apart from races lost.
	failures int
	// hurried says that the attempt under way began so near the fence that its requests get
	// next to no time. Its failure is then no sign of an outage, as for a process that has just thawed.
	hurried bool
	// resumes is the host's count from before any of the claims was made.
	resumes uint64

	// unreachable says that a read has failed in the attempt under way.
	unreachable bool
	// In an outage that it shares with other keepers, it makes no attempt before turnAt, unless one sets retryNow.
	turnAt   host.Mono
	retryNow atomic.Bool

	stop context.CancelFunc
	// idle is notified whenever no job is due.
	idle       host.Signal
	done       chan struct{}
	releaseErr error

	mu     sync.Locker
	report Report
}

// tenure is a claim with its schedule.
type tenure struct {
	claim
	// ttl is the one last granted, or at first the one asked for.
	ttl time.Duration
	// The claim is renewed at renewAt or when its window runs low, but never before retryAt.
	renewAt, retryAt host.Mono
	// lowAt is the time from which the window counts as low.
	lowAt layout.Millis
	// Its lanes can issue from the time begins until end, and it is outgoing if
	// the last era does not allow its worker.
	begins   layout.Millis
	end      host.Mono
	outgoing bool
	// early says that only a coming era allows its worker.
	early bool
	// written is the time in the last record sent, and failure the error of that write.
	written layout.Millis
	failure error
	// revision is the namespace's as of the last acknowledged write.
	revision int64
	// reported is the acknowledged ceiling whose loss has been reported.
	reported layout.Millis
}

func (t *tenure) dueAt(now instant) host.Mono {
	return max(t.retryAt, min(t.renewAt, now.mono.Add(min(t.lowAt.Sub(now.logical), t.ttl))))
}

// Report is what the keeper adds to a generator's status.
type Report struct {
	Identity    string
	Eras        []record.Era
	Witnessed   bool
	Allowed     layout.Range
	WorkersHeld int
	// TTL is the one last granted.
	TTL time.Duration
	// ClockOffset is how far the clock was ahead of the reference.
	ClockOffset                                         time.Duration
	Claims, Renewals, RenewalFailures, SetBacks, Breaks uint64
	// trouble is why the last attempt failed, unless a window has been won since.
	trouble error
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

func (k *Keeper) setTrouble(err error) {
	k.note(func(r *Report) { r.trouble = err })
	if err == nil {
		k.failures = 0
	} else if !isLostRace(err) && !k.hurried {
		k.failures++
	}
	k.Issuer.SetTrouble(err, expectsWindow(err, k.failures))
}

// expectsWindow reports whether the next attempt may well win a window, so that calls should wait for it.
func expectsWindow(last error, failures int) bool {
	// One failure proves no outage: a freeze ends the request under way, and may close its connection.
	if failures > 1 {
		return false
	}
	// Whatever ended one claim says nothing of the next.
	return errs.Cause(last) == nil || isLostRace(last)
}

// claimOver is why a claim has ended, as told by a store that answers.
type claimOver struct{ error }

func (e claimOver) Unwrap() error { return e.error }

// isLostRace reports the errors after which another claim is made at once, and may well succeed.
func isLostRace(err error) bool {
	return errors.Is(err, store.ErrConflict) || errors.As(err, new(claimOver))
}

func (k *Keeper) run(life context.Context) {
	for life.Err() == nil {
		if wait, _ := k.step(life); wait > 0 {
			k.idle.Notify()
			_, _ = k.host.Wait(life, k.wake, wait)
		}
	}
	k.cfg.Outages.leave(k, false)
	k.shutDown()
}

// atOnce bounds the requests that the keeper has under way.
const atOnce = 32

// step does the one job that is most overdue. If none is due it returns the
// time until one is.
func (k *Keeper) step(ctx context.Context) (time.Duration, error) {
	k.abandonIfResumed()
	now := k.now()
	if k.releaseUnwanted(ctx, now) {
		return 0, nil
	}
	due := k.followDemand(now)
	if k.staying() <= k.cfg.Lanes {
		k.demand.reviewAt = now.mono.Add(k.cfg.QuietFor)
	} else if now.mono >= k.demand.reviewAt && !k.failing {
		k.reviewShare(ctx, now)
		return 0, nil
	}
	if k.missingLanes() > 0 {
		due = min(due, k.claimAt)
	}
	renews := false
	for _, t := range k.claims {
		if t.state == leaving {
			// Its successor's window begins within MaxWait.
			due = min(due, now.mono.Add(k.cfg.TTL/30))
		} else if at := t.dueAt(now); at < due {
			due, renews = at, true
		}
	}
	due = max(due, k.nextTurn())
	if due > now.mono {
		return due.Sub(now.mono), nil
	}

	defer k.shareOutage()
	left := k.untilFence()
	k.hurried = left > 0 && left < k.cfg.TTL/10
	var err error
	if renews {
		err = k.renew(ctx, k.dueSoon(now))
	} else {
		err = k.acquire(ctx)
		if k.hasLane() {
			return 0, nil // Lanes beyond the first are best effort.
		}
	}
	// An attempt that the caller's deadline cut short tells less than the one before it.
	if err != nil && (ctx.Err() == nil || k.Report().trouble == nil) {
		k.setTrouble(err)
	}
	return 0, err
}

// dueSoon returns the claims to renew together, so that they share one read of the namespace.
func (k *Keeper) dueSoon(now instant) []*tenure {
	due := slices.DeleteFunc(slices.Clone(k.claims), func(t *tenure) bool {
		return t.state == leaving || t.retryAt > now.mono || t.dueAt(now) > now.mono.Add(t.ttl/30)
	})
	slices.SortStableFunc(due, func(a, b *tenure) int { return cmp.Compare(a.dueAt(now), b.dueAt(now)) })
	return due[:min(len(due), atOnce)]
}

// hasLane reports whether a claim that is to stay has a window and a lease.
func (k *Keeper) hasLane() bool {
	now := k.host.Mono()
	return slices.ContainsFunc(k.claims, func(t *tenure) bool {
		return t.state == holding && !t.outgoing && !t.early && now < t.fence
	})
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
