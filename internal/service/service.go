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
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/service/callers"
	"github.com/firnid/firn/internal/service/errcode"
	"github.com/firnid/firn/store"
)

const (
	// DefaultBlockSize is the size of a block that is asked for without one.
	DefaultBlockSize = 10_000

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
	cache  counterCache

	// events carries the alerts of every generator and counter to OnEvent, one at a time.
	events    chan firn.Event
	relayed   chan struct{} // closed when the relay has ended
	setBacks  atomic.Uint64 // of counters
	clones    atomic.Uint64 // twins of this process that were found
	usageRows atomic.Int64
	draining  atomic.Bool
}

// New reads the files that cfg names. It does not touch the store.
func New(st store.Store, cfg Config) (*Service, error) {
	name, err := record.NamespaceName(cfg.Generator.Namespace)
	if err != nil {
		return nil, err
	}
	cfg.Generator.Namespace = name
	access, err := newAccess(cfg)
	if err != nil {
		return nil, err
	}
	log := cfg.Generator.Logger
	s := &Service{
		cfg: cfg, store: st, log: log, access: access, audit: &auditLog{log: log},
		events: make(chan firn.Event, maxPendingEvents), relayed: make(chan struct{}),
	}
	s.own = newNamespace(s, cfg.Generator, log)
	s.own.wanted.Store(true)
	s.own.warm = cfg.Warm
	if len(cfg.Warm) > 0 {
		s.own.cold.Store(errcode.New(errcode.Starting, "the counters have no first block yet"))
	}
	s.cache.limit = openCounterLimit()
	s.others.init()
	s.metrics = newServerMetrics(s)
	return s, nil
}

// MaxCount is the most IDs in one reply.
func (s *Service) MaxCount() int { return s.cfg.MaxCount }

// MaxBlock is the largest block for any caller.
func (s *Service) MaxBlock() int { return s.cfg.MaxBlock }

// auditSummaryEvery is how often the audit log says how many entries it has left out.
const auditSummaryEvery = 10 * time.Second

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
		for host.Sleep(ctx, auditSummaryEvery) {
			s.audit.summarize()
		}
	})
	return s.own.run(ctx)
}

// namespaces returns those that are open, and the server's own.
func (s *Service) namespaces() []*namespace { return append(s.others.all(), s.own) }

// Drain makes the server unready for good. It goes on answering.
func (s *Service) Drain() {
	s.draining.Store(true)
	s.own.publish()
}

// Unready returns why callers should go to another server, or nil. It goes by
// the server's own namespace alone.
func (s *Service) Unready() *errcode.Error { return s.own.unready(s.own.status()) }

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
	handle := s.cfg.Generator.OnEvent
	for e := range s.events {
		if e.Kind == "" {
			return
		}
		if handle != nil {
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
func (c Call) Echo() string {
	if c.Namespace == "" {
		return ""
	}
	name, _ := record.Name("namespace", c.Namespace) // enter refuses a bad one
	return name
}

// enter checks a right, on a counter if one is named, and returns the
// namespace. The right comes first, so a refusal tells nothing of what exists.
func (s *Service) enter(
	ctx context.Context, call Call, action callers.Action, counter string,
) (*namespace, *errcode.Error) {
	name, refusal := s.namespaceName(call)
	if refusal != nil {
		return nil, refusal
	}
	if refusal := s.checkRight(call.Caller, action, name, counter); refusal != nil {
		return nil, refusal
	}
	if name == s.own.name {
		return s.own, nil
	}
	return s.other(ctx, name)
}

// enterCounter is enter for a counter, whose name it also returns as keys spell it.
func (s *Service) enterCounter(
	ctx context.Context, call Call, action callers.Action, text string,
) (*namespace, string, *errcode.Error) {
	name, refusal := counterName(text)
	if refusal != nil {
		return nil, "", refusal
	}
	ns, refusal := s.enter(ctx, call, action, name)
	return ns, name, refusal
}

func (s *Service) namespaceName(call Call) (string, *errcode.Error) {
	if call.Namespace == "" {
		return s.own.name, nil
	}
	name, err := record.Name("namespace", call.Namespace)
	if err != nil {
		return "", errcode.New(errcode.BadRequest, "%v", err)
	}
	return name, nil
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
