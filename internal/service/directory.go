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
	// maxLookups bounds the names that are being looked up, or were just found missing.
	maxLookups = 256
	// lookupMemory is how long a failed lookup answers for the store.
	lookupMemory = time.Second
)

// directory holds the namespaces other than the server's own. One stays open
// until the server stops, because it remembers what the store must not go below.
type directory struct {
	open sync.Map // *namespace by name

	life  context.Context
	end   context.CancelFunc
	tasks sync.WaitGroup

	mu      sync.Mutex
	count   int
	lookups map[string]*lookup
}

// lookup is one reading of the store, shared by all who ask for a name.
type lookup struct {
	done    chan struct{}
	found   *namespace
	refusal *errcode.Error
}

// other returns a namespace that exists in the store. Its generator may not be open yet.
func (s *Service) other(ctx context.Context, name string) (*namespace, *errcode.Error) {
	if ns, ok := s.others.open.Load(name); ok {
		return ns.(*namespace), nil
	}
	l, refusal := s.lookUp(name)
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

func (s *Service) lookUp(name string) (*lookup, *errcode.Error) {
	d := &s.others
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.lookups[name] != nil:
		return d.lookups[name], nil
	case s.draining.Load():
		return nil, ErrDraining
	case len(d.lookups)-d.count >= maxLookups:
		return nil, errcode.New(errcode.Overloaded, "this server is looking for %d namespaces, which is its limit; try again", maxLookups)
	}
	l := &lookup{done: make(chan struct{})}
	d.lookups[name] = l
	d.tasks.Go(func() {
		l.found, l.refusal = s.admit(name)
		close(l.done)
		if l.found != nil {
			_ = l.found.run(d.life) // only the server's own namespace gives up
			return
		}
		host.Sleep(d.life, lookupMemory)
		d.mu.Lock()
		defer d.mu.Unlock()
		delete(d.lookups, name)
	})
	return l, nil
}

func (s *Service) admit(name string) (*namespace, *errcode.Error) {
	d := &s.others
	ctx, cancel := context.WithTimeout(d.life, storeTimeout)
	defer cancel()
	view, err := s.readNamespace(ctx, name)
	if errors.Is(err, firn.ErrNoNamespace) {
		return nil, errcode.New(errcode.UnknownNamespace, "there is no namespace %q; `firn layout set default --namespace %s` makes it", name, name)
	} else if err != nil {
		return nil, refusalFor(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.count+1 >= s.cfg.MaxNamespaces {
		return nil, errcode.New(errcode.Overloaded, "this server has %d namespaces open, which is its limit; use another", s.cfg.MaxNamespaces)
	}
	// The worker range stays, since it may be what keeps regions apart.
	cfg := s.cfg.Generator
	cfg.Namespace, cfg.MustExist, cfg.Layout, cfg.Lanes = name, true, firn.Layout{}, 0
	if view.Last().Layout.SequenceFirst { // It cannot have lanes, and would not open.
		cfg.MaxLanes = 0
	}
	ns := newNamespace(s, cfg, s.log.With("namespace", name))
	d.count++
	d.open.Store(name, ns)
	return ns, nil
}

func (d *directory) all() (all []*namespace) {
	for _, ns := range d.open.Range {
		all = append(all, ns.(*namespace))
	}
	return all
}

// close stops the background work of a draining server, and returns what is open.
func (d *directory) close() []*namespace {
	d.mu.Lock() // no lookup starts after this
	d.end()
	d.mu.Unlock()
	d.tasks.Wait()
	return d.all()
}
