// Package service is what the ID service does, apart from how each protocol
// words it: callers and their rights, namespaces, quotas, metrics and the audit
// log. The packages beside it adapt it to HTTP, gRPC and the Redis protocol.
//
// Each operation takes a [Call] and begins with Service.enter, which checks the
// caller's right and finds the namespace.
package service

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/host"
	guard "github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/store"
)

const (
	// DefaultBlockSize is the size of a block that is asked for without one.
	DefaultBlockSize = 10_000

	// storeTimeout is how long a call waits for the store before it sends the
	// caller to another server.
	storeTimeout = 3 * time.Second

	maxPendingEvents = 256
)

// Config is as in package server, with every default filled in.
type Config struct {
	Generator                         firn.Config
	MaxCount, MaxBlock, MaxNamespaces int

	// Counter has the settings of every counter, and Warm names those to warm at start.
	Counter counter.Config
	Warm    []string

	CertFile, KeyFile, ClientCAFile, TokenFile, CallersFile, PublicIDKeyFile string

	// OnReadiness hears each change of the server's readiness.
	OnReadiness func(ready bool)
}

// Service serves the server's own namespace, and others on first use.
type Service struct {
	cfg   Config
	store store.Store
	log   *slog.Logger

	access  *access
	audit   *auditLog
	metrics *serverMetrics

	own    *namespace
	others directory
	room   room
	period atomic.Int64 // counts each periodLength

	// events carries the alerts of every generator and counter to OnEvent, one at a time.
	events    chan firn.Event
	relayed   chan struct{} // closed when the relay has ended
	setBacks  atomic.Uint64 // of counters
	usageRows atomic.Int64
	draining  atomic.Bool
}

// New reads the files that cfg names. It does not touch the store.
func New(st store.Store, cfg Config) (_ *Service, err error) {
	if cfg.Generator.Namespace, err = record.NamespaceName(cfg.Generator.Namespace); err != nil {
		return nil, err
	}
	log := cfg.Generator.Logger
	s := &Service{cfg: cfg, store: st, log: log, audit: &auditLog{log: log}, events: make(chan firn.Event, maxPendingEvents), relayed: make(chan struct{})}
	if s.access, err = newAccess(cfg); err != nil {
		return nil, err
	}
	s.own = newNamespace(s, cfg.Generator, log)
	if s.own.warm = cfg.Warm; len(cfg.Warm) > 0 {
		s.own.cold.Store(errcode.New(errcode.Starting, "the counters have no first block yet"))
	}
	s.room.limit = maxCounters
	s.others.life, s.others.end = context.WithCancel(context.Background())
	s.others.lookups = map[string]*lookup{}
	s.metrics = newServerMetrics(s)
	return s, nil
}

// MaxCount is the most IDs in one reply.
func (s *Service) MaxCount() int { return s.cfg.MaxCount }

// MaxBlock is the largest block for any caller.
func (s *Service) MaxBlock() int { return s.cfg.MaxBlock }

// Run opens the server's own namespace and does the background work, until ctx
// ends or the namespace turns out to be unusable.
func (s *Service) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go s.relayEvents()
	tasks.Go(func() { s.watchFiles(ctx) })
	tasks.Go(func() {
		for host.Sleep(ctx, periodLength) {
			s.period.Add(1)
			s.audit.summarize()
		}
	})
	return s.own.run(ctx)
}

// namespaces returns those that are open, and the server's own.
func (s *Service) namespaces() []*namespace { return append(s.others.all(), s.own) }

// readNamespace reads a namespace's record through a guard, as a store with a witness demands.
func (s *Service) readNamespace(ctx context.Context, name string) (guard.View, error) {
	// A silent store that has been dropped must leave time for the other.
	share := storeTimeout / time.Duration(len(guard.Sides(s.store)))
	return guard.New(s.store, guard.Options{
		Host: host.NewSystem(), Name: name, Logger: s.log, ReadOnly: true, Timeout: func() time.Duration { return share },
	}).Read(ctx)
}

// Drain makes the server unready for good. It goes on answering.
func (s *Service) Drain() {
	s.draining.Store(true)
	s.own.publish()
}

// Unready returns why callers should go to another server, or nil. It goes by
// the server's own namespace alone.
func (s *Service) Unready() *errcode.Error { return s.own.unready() }

// Shedding reports cheaply whether the server was unready a moment ago. Behind
// a load balancer, only a new connection then reaches another server.
func (s *Service) Shedding() bool { return !s.own.ready.Load() }

// Close releases every worker, after Run has returned.
func (s *Service) Close() {
	var all sync.WaitGroup
	for _, ns := range append(s.others.close(), s.own) {
		all.Go(ns.close)
	}
	all.Wait()
	s.audit.summarize()
	s.flushEvents()
}

// raise drops an event if the handler is too far behind. It has been logged.
func (s *Service) raise(e firn.Event) {
	select {
	case s.events <- e:
	default:
	}
}

// relayEvents ends at the zero Event.
func (s *Service) relayEvents() {
	defer close(s.relayed)
	for e := <-s.events; e.Kind != ""; e = <-s.events {
		if handle := s.cfg.Generator.OnEvent; handle != nil {
			handle(e)
		}
	}
}

// flushEvents waits a little for a handler that is slow.
func (s *Service) flushEvents() {
	go func() { s.events <- firn.Event{} }()
	select {
	case <-s.relayed:
	case <-time.After(time.Second):
	}
}

// Call says who is calling, and where.
type Call struct {
	Protocol Protocol
	// Caller comes from [Service.Authenticate].
	Caller *callers.Caller
	// Peer is the caller's address, for the audit log.
	Peer string
	// Namespace is as the caller wrote it. Empty means the server's own.
	Namespace string
}

// Echo is the name of the namespace that a call asked for, as keys spell it, or "".
// In a reply it shows that the server has not ignored the request.
func (c Call) Echo() string {
	if c.Namespace == "" {
		return ""
	}
	name, _ := record.Name("namespace", c.Namespace) // enter refuses a bad one
	return name
}

// enter checks a right, on a counter if one is named, and returns the
// namespace. The right comes first, so a refusal tells nothing of what exists.
func (s *Service) enter(ctx context.Context, call Call, action callers.Action, counter string) (*namespace, *errcode.Error) {
	name := s.own.name
	if call.Namespace != "" {
		var err error
		if name, err = record.Name("namespace", call.Namespace); err != nil {
			return nil, errcode.New(errcode.BadRequest, "%v", err)
		}
	}
	switch c := call.Caller; {
	case c.May(action, name, counter):
	case c == s.access.unnamed && action == callers.Admin:
		return nil, errcode.New(errcode.Forbidden, "only a caller with the right admin in the server's callers file may change counters")
	case c == s.access.unnamed && name != s.own.name:
		return nil, errcode.New(errcode.Forbidden, "only a caller in the server's callers file may use a namespace other than %q", s.own.name)
	case c.May(action, name, ""):
		return nil, errcode.New(errcode.Forbidden, "caller %s lacks the right %s on counter %q in namespace %q", c.Name, action, counter, name)
	default:
		return nil, errcode.New(errcode.Forbidden, "caller %s lacks the right %s in namespace %q", c.Name, action, name)
	}
	if name == s.own.name {
		return s.own, nil
	}
	return s.other(ctx, name)
}

// Refused records a refusal that is about to be sent. call.Caller may be nil.
func (s *Service) Refused(call Call, refusal *errcode.Error) {
	s.metrics.errors.WithLabelValues(string(refusal.Code)).Inc()
	switch refusal.Code {
	case errcode.Forbidden, errcode.RateLimited:
		s.metrics.callerRefusals.WithLabelValues(call.Caller.Name, string(refusal.Code)).Inc()
		fallthrough
	case errcode.Unauthenticated:
		s.audit.record(call, string(refusal.Code), slog.String("reason", refusal.Message))
	}
}
