package service

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/service/health"
)

const (
	// A first short attempt soon yields a reason to show; later, longer ones
	// suit a slow store.
	firstOpenTimeout   = 2 * time.Second
	longestOpenTimeout = 30 * time.Second
	openPause          = 500 * time.Millisecond
	readinessEvery     = 100 * time.Millisecond

	// bulkTurns is how many streams of one kind make a batch at a time. The
	// rest wait here, not ahead of small calls in the generator or for a CPU.
	bulkTurns = 2
)

var errReplaced = errors.New("the record of this server's namespace is missing or has been replaced")

// namespace is one ID space on this server. Its counters need only the store.
// Its Snowflake IDs also need a generator, which may have to wait for a worker.
type namespace struct {
	s    *Service
	name string
	cfg  firn.Config
	log  *slog.Logger

	// identity is the first that the store showed, and nil until then.
	identity atomic.Pointer[string]

	counters *counters
	listing  listingCache[firn.Namespace]
	usage    sync.Map // *usage by the caller's name
	turns    [kindCount]chan struct{}

	wanted  atomic.Bool                    // run has been started, or is about to be
	gen     atomic.Pointer[firn.Generator] // nil until the first claim
	openErr atomic.Pointer[error]          // why gen is nil
	tried   chan struct{}                  // closed after the first attempt to open

	warm []string                      // the counters to keep warm
	cold atomic.Pointer[errcode.Error] // nil once each has had a block

	// These follow the generator's status, which is too costly to ask for on each call.
	ready, coasting, renewalFailing atomic.Bool
	// lastBreak is the latest that this server has heard of, or nil.
	lastBreak atomic.Pointer[heardBreak]

	logged logState
}

func newNamespace(s *Service, cfg firn.Config, log *slog.Logger) *namespace {
	ns := &namespace{s: s, name: cfg.Namespace, cfg: cfg, log: log, tried: make(chan struct{})}
	ns.cfg.OnEvent = ns.hear
	ns.logged.cause = errcode.Starting
	ns.counters = newCounters(ns)
	ns.listing.list = func(ctx context.Context) (firn.Namespace, error) {
		found, err := firn.Inspect(ctx, s.store, ns.name)
		return found, forCallers(err)
	}
	ns.openErr.Store(new(errors.New("waiting for the store")))
	for k := range ns.turns {
		ns.turns[k] = make(chan struct{}, bulkTurns)
	}
	return ns
}

// acceptIdentity reports whether the store still holds the ID space that this
// server first saw. One that was wiped and made again has the same name, and
// would repeat the first one's IDs.
func (ns *namespace) acceptIdentity(identity string) bool {
	ns.identity.CompareAndSwap(nil, &identity)
	return *ns.identity.Load() == identity
}

// origin is for IDs that have just been made, so the identity is known.
func (ns *namespace) origin() Origin {
	return Origin{Identity: *ns.identity.Load(), Coasting: ns.coasting.Load()}
}

// run opens the generator and then keeps readiness in step with it.
func (ns *namespace) run(ctx context.Context) error {
	var background sync.WaitGroup
	defer background.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if len(ns.warm) > 0 {
		background.Go(func() { ns.keepWarm(ctx) })
	}
	background.Go(func() { ns.counters.recheck(ctx) })
	if err := ns.open(ctx); err != nil {
		return err
	}
	for ns.gen.Load() != nil && ctx.Err() == nil {
		ns.publish()
		host.Sleep(ctx, readinessEvery)
	}
	return nil
}

// open keeps trying to open the generator until the server stops. It returns an
// error only if the server should give up.
func (ns *namespace) open(ctx context.Context) error {
	markTried := sync.OnceFunc(func() { close(ns.tried) })
	defer markTried()
	for timeout := firstOpenTimeout; !ns.s.draining.Load(); timeout = min(2*timeout, longestOpenTimeout) {
		began := time.Now()
		err := ns.tryOpen(ctx, timeout)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		if ns == ns.s.own && incurable(err) {
			return err
		}
		ns.openErr.Store(&err)
		markTried()
		ns.log.Error("not ready: cannot claim a worker yet; still trying", "error", err)
		// A refusal that came at once must not flood the store or the log.
		host.Sleep(ctx, max(openPause, timeout/6)-time.Since(began))
	}
	return nil
}

func (ns *namespace) tryOpen(ctx context.Context, timeout time.Duration) error {
	if ns != ns.s.own && timeout == firstOpenTimeout {
		return ns.s.others.claimQueue.run(ctx, ns.openGenerator)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return ns.openGenerator(ctx)
}

func (ns *namespace) openGenerator(ctx context.Context) error {
	gen, err := firn.Open(ctx, ns.s.store, ns.cfg)
	if err != nil {
		return err
	}
	if !ns.acceptIdentity(gen.Status().Identity) {
		return errors.Join(errReplaced, gen.Close())
	}
	ns.gen.Store(gen)
	return nil
}

// generator returns the open generator, or why there is none yet. In a
// namespace that claims on first use, it waits for the first attempt.
func (ns *namespace) generator(ctx context.Context) (*firn.Generator, *errcode.Error) {
	if ns.gen.Load() == nil && ns != ns.s.own {
		ns.s.others.claim(ns)
		select {
		case <-ns.tried:
		case <-ns.s.others.life.Done():
		case <-ctx.Done():
		}
	}
	if gen := ns.gen.Load(); gen != nil {
		return gen, nil
	}
	return nil, health.Unopened(ns.whyUnopened())
}

func (ns *namespace) whyUnopened() error {
	return fmt.Errorf("no worker is claimed yet: %w", forCallers(*ns.openErr.Load()))
}

func (ns *namespace) status() firn.Status {
	if gen := ns.gen.Load(); gen != nil {
		return gen.Status()
	}
	return firn.Status{Err: ns.whyUnopened(), Namespace: ns.name, Node: ns.cfg.Node}
}

// close releases the workers. A failure is no reason to fail the shutdown:
// the leases run out by themselves.
func (ns *namespace) close() {
	ns.listing.close()
	ns.counters.close()
	gen := ns.gen.Load()
	if gen == nil {
		return
	}
	if err := gen.Close(); err != nil {
		ns.log.Warn("could not release every worker; their leases will run out", "error", err)
	}
}
