package service

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/service/errcode"
)

const (
	// spareLookups is how many names beyond MaxNamespaces may be being looked
	// up, or have just been found missing.
	spareLookups = 256
	// lookupMemory is how long a failed lookup answers for the store.
	lookupMemory = time.Second
)

// directory holds the namespaces other than the server's own. One stays open
// until the server stops, because it remembers what the store must not go below.
type directory struct {
	open sync.Map // *namespace by name

	// Lookups have a queue of their own, so that no counter waits behind claims.
	lookupQueue, claimQueue *storeQueue

	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup

	mu      sync.Mutex
	count   int // of open
	lookups map[string]*lookup
}

// lookup is one reading of the store, shared by all who ask for a name.
type lookup struct {
	done    chan struct{}
	found   *namespace
	refusal *errcode.Error
}

func (d *directory) init() {
	d.lookupQueue = newStoreQueue()
	d.claimQueue = newStoreQueue()
	d.life, d.end = context.WithCancel(context.Background())
	d.lookups = map[string]*lookup{}
}

// other returns a namespace that exists in the store. It claims no worker.
func (s *Service) other(ctx context.Context, name string) (*namespace, *errcode.Error) {
	if ns, ok := s.others.open.Load(name); ok {
		return ns.(*namespace), nil
	}
	l, refusal := s.startLookup(name)
	if refusal != nil {
		return nil, refusal
	}
	select {
	case <-l.done:
		return l.found, l.refusal
	case <-ctx.Done():
		return nil, refusalIn(ctx, ctx.Err())
	}
}

func (s *Service) startLookup(name string) (*lookup, *errcode.Error) {
	d := &s.others
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.lookups[name] != nil:
		return d.lookups[name], nil
	case s.draining.Load():
		return nil, ErrDraining
	case len(d.lookups)-spareLookups >= s.cfg.MaxNamespaces:
		return nil, errcode.New(errcode.Overloaded,
			"this server is looking for %d namespaces, which is its limit; try again", len(d.lookups)-d.count)
	}
	l := &lookup{done: make(chan struct{})}
	d.lookups[name] = l
	d.tasks.Go(func() {
		l.found, l.refusal = s.admit(name)
		close(l.done)
		if l.found != nil {
			// The lookup stays. A caller may have missed the name in open just
			// before it was added, and must not open the namespace a second time.
			return
		}
		host.Sleep(d.life, lookupMemory)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.lookups, name)
	})
	return l, nil
}

// admit adds a namespace to the directory if the store has it.
func (s *Service) admit(name string) (*namespace, *errcode.Error) {
	d := &s.others
	var stored namespaceRecord
	err := d.lookupQueue.run(d.life, func(ctx context.Context) (err error) {
		stored, err = s.readNamespace(ctx, name)
		return err
	})
	if errors.Is(err, firn.ErrNoNamespace) {
		// It does not say how to create one: after a loss of data, that would repeat IDs.
		return nil, errcode.New(errcode.UnknownNamespace,
			"this server's store has no namespace %q; if it once had, the store has lost data", name)
	}
	if err != nil {
		return nil, refusalFor(err)
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if d.count+1 >= s.cfg.MaxNamespaces { // the server's own counts too
		return nil, errcode.New(errcode.Overloaded,
			"this server has %d namespaces open, which is its limit; use another", s.cfg.MaxNamespaces)
	}
	// The worker range stays, since it may be what keeps regions apart.
	cfg := s.cfg.Generator
	cfg.Namespace = name
	cfg.MustExist = true
	cfg.Layout = firn.Layout{}
	cfg.Lanes = 0
	if !stored.allowsLanes {
		cfg.MaxLanes = 0
	}
	ns := newNamespace(s, cfg, s.log.With("namespace", name))
	ns.identity.Store(&stored.identity)
	d.count++
	d.open.Store(name, ns)
	return ns, nil
}

// claim starts a namespace's generator in the background, once.
func (d *directory) claim(ns *namespace) {
	if ns.wanted.Load() {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.life.Err() != nil || ns.wanted.Swap(true) {
		return
	}
	d.tasks.Go(func() {
		_ = ns.run(d.life) // only the server's own namespace gives up
	})
}

func (d *directory) all() (all []*namespace) {
	for _, ns := range d.open.Range {
		all = append(all, ns.(*namespace))
	}
	return all
}

// close stops the background work of a draining server, and returns what is open.
func (d *directory) close() []*namespace {
	d.mu.Lock() // no task starts after this
	d.end()
	d.mu.Unlock()
	d.tasks.Wait()
	return d.all()
}
