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
	guard "github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/store"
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

// namespace is one ID space through its life on this server: not yet open,
// open, draining.
type namespace struct {
	s    *Service
	name string
	cfg  firn.Config
	log  *slog.Logger

	counters *counters
	census   census[firn.Namespace]
	usage    sync.Map // *usage by the caller's name
	turns    [kindCount]chan struct{}

	opened  atomic.Pointer[opened] // nil until the first claim
	openErr atomic.Pointer[error]  // why opened is nil
	tried   chan struct{}          // closed after the first attempt to open

	warm []string                      // the counters to keep warm
	cold atomic.Pointer[errcode.Error] // nil once each has had a block

	// These follow the generator's status, which is too costly to ask for on each call.
	ready, coasting atomic.Bool

	mu          sync.Mutex
	published   errcode.Code // the last cause that was logged; "" is ready
	eras        int          // at the last look
	coastToldAt time.Time
}

// opened is a generator and what stays the same while it lives.
type opened struct {
	*firn.Generator
	identity string
}

func newNamespace(s *Service, cfg firn.Config, log *slog.Logger) *namespace {
	cfg.OnEvent = s.raise
	ns := &namespace{s: s, name: cfg.Namespace, cfg: cfg, log: log, tried: make(chan struct{}), published: errcode.Starting}
	ns.counters = newCounters(s, cfg)
	ns.census.list = func(ctx context.Context) (firn.Namespace, error) { return firn.Inspect(ctx, s.store, ns.name) }
	ns.openErr.Store(new(errors.New("waiting for the store")))
	for k := range ns.turns {
		ns.turns[k] = make(chan struct{}, bulkTurns)
	}
	return ns
}

// run opens the generator and then keeps readiness in step with it.
func (ns *namespace) run(ctx context.Context) error {
	if err := ns.open(ctx); err != nil || ns.opened.Load() == nil {
		return err
	}
	var warming sync.WaitGroup
	defer warming.Wait()
	if len(ns.warm) > 0 {
		warming.Go(func() { ns.keepWarm(ctx) })
	}
	for ctx.Err() == nil {
		ns.publish()
		host.Sleep(ctx, readinessEvery)
	}
	return nil
}

func (ns *namespace) open(ctx context.Context) error {
	tried := sync.OnceFunc(func() { close(ns.tried) })
	defer tried()
	for timeout := firstOpenTimeout; !ns.s.draining.Load(); timeout = min(2*timeout, longestOpenTimeout) {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		gen, err := firn.Open(attempt, ns.s.store, ns.cfg)
		switch {
		case err == nil:
			cancel()
			ns.opened.Store(&opened{gen, gen.Status().Identity})
			return nil
		case ctx.Err() != nil:
			cancel()
			return nil
		case ns == ns.s.own && incurable(err):
			cancel()
			return err
		}
		ns.openErr.Store(&err)
		tried()
		ns.log.Error("not ready: cannot claim a worker yet; still trying", "error", err)
		// A refusal that came at once must not flood the store or the log.
		host.Sleep(attempt, max(openPause, timeout/6))
		cancel()
	}
	return nil
}

func incurable(err error) bool {
	return errors.Is(err, store.ErrUnusable) || errors.Is(err, firn.ErrLayoutMismatch) || errors.Is(err, firn.ErrBadRecord) ||
		errors.Is(err, firn.ErrNoNamespace) || errors.Is(err, firn.ErrRetired) ||
		errors.Is(err, firn.ErrWrongStores) && !errors.Is(err, guard.ErrMendable)
}

// generator returns the open generator, or why there is none yet. In a
// namespace that opens on first use, it waits for the first attempt.
func (ns *namespace) generator(ctx context.Context) (*opened, *errcode.Error) {
	if ns.opened.Load() == nil && ns != ns.s.own {
		select {
		case <-ns.tried:
		case <-ctx.Done():
		}
	}
	if gen := ns.opened.Load(); gen != nil {
		return gen, nil
	}
	return nil, notOpenBecause(ns.notOpen())
}

func notOpenBecause(err error) *errcode.Error {
	if errors.Is(err, firn.ErrRetired) || errors.Is(err, firn.ErrWrongStores) {
		return refusalFor(err)
	}
	return errcode.New(errcode.Starting, "%v", err)
}

func (ns *namespace) notOpen() error {
	return fmt.Errorf("no worker is claimed yet: %w", *ns.openErr.Load())
}

func (ns *namespace) status() firn.Status {
	if gen := ns.opened.Load(); gen != nil {
		return gen.Status()
	}
	return firn.Status{Err: ns.notOpen(), Namespace: ns.name, Node: ns.cfg.Node}
}

// unready returns why callers should go elsewhere, or nil.
func (ns *namespace) unready() *errcode.Error { return ns.judge(ns.status()) }

func (ns *namespace) judge(status firn.Status) *errcode.Error {
	switch {
	case ns.s.draining.Load():
		return ErrDraining
	case status.Identity == "":
		return notOpenBecause(status.Err)
	}
	if cold := ns.cold.Load(); cold != nil {
		return cold
	}
	if ns.livesOnCounters(status.Err) {
		return nil
	}
	return refusalFor(status.Err)
}

// publish passes a change of readiness on to the transports and the log.
func (ns *namespace) publish() {
	ns.mu.Lock()
	defer ns.mu.Unlock()
	status := ns.status()
	ns.coasting.Store(status.Coasting)
	ns.narrate(status)
	var cause errcode.Code
	refusal := ns.judge(status)
	if refusal != nil {
		cause = refusal.Code
	}
	if cause == ns.published {
		return
	}
	ns.published = cause
	ns.ready.Store(refusal == nil)
	if ns == ns.s.own {
		ns.s.cfg.OnReadiness(refusal == nil)
	}
	switch cause {
	case "":
		ns.log.Info("ready", "layout", decode.LayoutName(status.Layout), "witness", status.Witness)
	case errcode.Draining:
		ns.log.Info("draining")
	default:
		ns.log.Error("not ready", "cause", string(cause), "error", refusal.Message)
	}
}

// narrate logs what the generator's own alerts leave out. It needs the lock.
func (ns *namespace) narrate(status firn.Status) {
	if len(status.Eras) > ns.eras && ns.eras > 0 {
		era := status.Eras[len(status.Eras)-1]
		ns.log.Info("the namespace has a new era", "layout", decode.LayoutName(era.Layout), "start", era.Start, "floor", era.Floor)
	}
	ns.eras = len(status.Eras)
	if !status.Coasting {
		ns.coastToldAt = time.Now()
	} else if time.Since(ns.coastToldAt) >= time.Minute {
		ns.coastToldAt = time.Now()
		ns.log.Warn("still coasting", "lag", status.CoastLag.Round(time.Second), "ids_left", status.InHand, "lasts", status.Lasts.Round(time.Second))
	}
}

// close releases the workers. A failure is no reason to fail the shutdown:
// the leases run out by themselves.
func (ns *namespace) close() {
	ns.census.close()
	ns.counters.close()
	if gen := ns.opened.Load(); gen != nil {
		if err := gen.Close(); err != nil {
			ns.log.Warn("could not release every worker; their leases will run out", "error", err)
		}
	}
}
