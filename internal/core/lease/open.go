package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/firnid/firn/internal/core/alert"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/issue"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// spareLanesWait is how long Open waits for lanes beyond the first.
const spareLanesWait = 250 * time.Millisecond

// Open claims a worker within ctx, then keeps it in the background until Close.
// ctx must have a deadline.
func Open(ctx context.Context, st store.Store, cfg Config) (*Keeper, error) {
	h := cfg.Host
	life, stop := context.WithCancel(context.Background())
	k := &Keeper{
		cfg:        cfg,
		host:       h,
		store:      st,
		resumes:    h.Resumes(),
		self:       host.Token(h),
		wake:       host.NewSignal(),
		idle:       host.NewSignal(),
		stop:       stop,
		claimAt:    h.Mono(),
		progressAt: h.Mono(),
		skipped:    map[int]bool{},
		done:       make(chan struct{}),
		mu:         h.NewLock(),
		lossPause:  host.Backoff{First: 4 * time.Millisecond, Limit: min(512*time.Millisecond, cfg.TTL/3)},
		demand:     demand{lanes: cfg.Lanes},
	}
	k.cfg.Outages = cfg.Outages.forStore(st)
	k.stores = replica.New(st, replica.Options{
		Host: h, Name: cfg.Namespace, Logger: cfg.Logger, Alert: k.alert, News: cfg.News,
		Timeout: k.timeout, Life: life,
	})
	k.stores.NoteTTL(cfg.TTL)
	options := issue.Options{
		Host: h, ExactWall: cfg.ExactWall, Policy: cfg.Policy, Logger: cfg.Logger, Alert: cfg.Alert, Renew: k.wake,
	}
	if cfg.MaxLanes > cfg.Lanes {
		options.Crowded = k.wake
	}
	k.Issuer = issue.New(options)

	if err := k.start(ctx); err != nil {
		stop()
		k.cfg.Outages.leave(k, false)
		if len(k.claims) > 0 {
			// Giving back what was won must not hold the caller past its deadline.
			h.Go(k.shutDown)
			_, _ = h.Wait(ctx, k.done, releaseTimeout)
		}
		return nil, err
	}
	// A worker can be claimed a little before its last ceiling, and first calls must not find that out.
	early := min(k.claims[0].begins.Sub(k.now().logical), cfg.Policy.MaxWait)
	h.Go(func() { k.Issuer.Watch(life) })
	h.Go(func() { k.run(life) })
	if early > time.Millisecond {
		_, _ = h.Wait(ctx, nil, early)
	}
	if cfg.Lanes > 1 {
		_, _ = h.Wait(ctx, k.idle, spareLanesWait)
	}
	return k, nil
}

// alert counts and passes on what the keeper and its stores find.
func (k *Keeper) alert(e alert.Event) {
	k.note(func(r *Report) {
		switch e.Kind {
		case alert.StoreSetBack:
			r.SetBacks++
		case alert.Break:
			r.Breaks++
		}
	})
	k.cfg.Alert(e)
}

// start steps until there is a lane to issue from.
func (k *Keeper) start(ctx context.Context) error {
	began := k.host.Mono()
	opening, opened := context.WithCancel(ctx)
	defer opened()
	k.host.Go(func() { k.logWhileWaiting(opening) })

	for logged := false; ; {
		attempt, cancel := k.withPatience(ctx)
		wait, err := k.step(attempt)
		if err != nil && !logged && attempt.Err() == nil && !incurable(err) && !errors.Is(err, store.ErrConflict) {
			logged = true
			k.logWait()
		}
		if attempt.Err() == nil && wait > 0 {
			_, _ = k.host.Wait(attempt, k.wake, wait)
		}
		cancel()
		switch {
		case k.untilFence() > 0:
			return nil
		case incurable(err):
			return err
		}
		err = ctx.Err()
		if err == nil && k.cfg.Patience > 0 && k.host.Mono().Sub(k.progressAt) >= k.patience() {
			err = fmt.Errorf("%w; a longer TTL or deadline waits longer", context.DeadlineExceeded)
		}
		if err != nil {
			waited := k.host.Mono().Sub(began).Round(time.Millisecond)
			return fmt.Errorf("%w; gave up after %v: %w", k.waitingFor(), waited, err)
		}
	}
}

// withPatience ends ctx once nobody has made progress for too long.
func (k *Keeper) withPatience(ctx context.Context) (context.Context, context.CancelFunc) {
	if k.cfg.Patience == 0 {
		return ctx, func() {}
	}
	return k.host.WithTimeout(ctx, k.progressAt.Add(k.patience()).Sub(k.host.Mono()))
}

// slowStorePatience is the least for a store that has refused nothing, and may only have a long queue.
const slowStorePatience = 30 * time.Second

func (k *Keeper) patience() time.Duration {
	err := k.Report().trouble
	if err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, store.ErrConflict) {
		return max(k.cfg.Patience, slowStorePatience)
	}
	return k.cfg.Patience
}

// incurable reports the errors that Open returns at once.
func incurable(err error) bool {
	return errors.Is(err, store.ErrUnusable) || errs.Cause(err) != nil && !awaitsOthers(err)
}

// awaitsOthers reports the errors that other holders end, or their leases do.
func awaitsOthers(err error) bool {
	return errors.Is(err, errs.ErrNoWorker) || errors.Is(err, errPeersMayBeDead) || errors.Is(err, replica.ErrMendable)
}

// logWhileWaiting keeps a slow Open from hanging in silence.
func (k *Keeper) logWhileWaiting(opening context.Context) {
	for pause := 2 * time.Second; ; pause = 10 * time.Second {
		if _, err := k.host.Wait(opening, nil, pause); err != nil {
			return
		}
		k.logWait()
	}
}

func (k *Keeper) logWait() { k.cfg.Logger.Warn("waiting to claim a worker", "reason", k.waitingFor()) }

func (k *Keeper) waitingFor() error {
	if err := k.Report().trouble; err != nil {
		return err
	}
	return errors.New("the store has not answered in time")
}
