// Package admin is what an operator does to a namespace: looking at it, changing
// its layout, reserving workers, adding and dropping a witness, retiring it and
// recovering it. Each step is safe to interrupt and to repeat.
package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/errs"
	"github.com/firnid/firn/internal/core/host"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/store"
)

// Target is a namespace to work on. Its methods give up only when their context ends.
type Target struct {
	Host host.Host
	// Store may be a store with its witness.
	Store store.Store
	// Namespace is as [record.NamespaceName] returns it.
	Namespace string
	// Logger hears of progress.
	Logger *slog.Logger
	// Timeout, if not zero, replaces requestTimeout.
	Timeout time.Duration
}

// requestTimeout ends a command on a silent store, however long the whole may take.
const requestTimeout = 20 * time.Second

func (t Target) stores(opt replica.Options) *replica.Set {
	opt.Host, opt.Name, opt.Logger = t.Host, t.Namespace, t.Logger
	opt.Timeout = func() time.Duration { return cmp.Or(t.Timeout, requestTimeout) }
	return replica.New(t.Store, opt)
}

func (t Target) now() layout.Millis { return layout.At(t.Host.Wall()) }

// Inspect reads the namespace and its workers. It writes nothing.
func (t Target) Inspect(ctx context.Context) (replica.View, []replica.Worker, error) {
	s := t.session()
	view, err := s.Read(ctx)
	if err != nil {
		return view, nil, err
	}
	workers, err := s.Workers(ctx)
	return view, workers, err
}

// Counters lists the counters and families. It writes nothing.
func (t Target) Counters(ctx context.Context) ([]replica.Counter, error) {
	s, err := t.counterReader(ctx)
	if err != nil {
		return nil, err
	}
	return s.Counters(ctx)
}

// Counter is Counters for one name.
func (t Target) Counter(ctx context.Context, name string) (record.Counter, error) {
	s, err := t.counterReader(ctx)
	if err != nil {
		return record.Counter{}, err
	}
	c, _, err := s.Counter(ctx, name)
	if err == nil && !c.Found {
		err = block.NotFound(t.Namespace, name)
	}
	return c.Counter, err
}

// counterReader returns stores that pass over one that is no member. The namespace
// need have no record, as counters of an earlier format did not.
func (t Target) counterReader(ctx context.Context) (*replica.Set, error) {
	s := t.stores(replica.Options{})
	if !s.GivenTwo() {
		return s, nil
	}
	if _, err := s.Read(ctx); err != nil && !errors.Is(err, errs.ErrNoNamespace) {
		return nil, err
	}
	return s, nil
}

// Namespaces returns the names in use in a store or its witness, in order.
func Namespaces(ctx context.Context, st store.Store) (names []string, err error) {
	for _, side := range replica.Sides(st) {
		lister, ok := side.(store.RootLister)
		if !ok {
			return nil, fmt.Errorf("%w: it cannot list its namespaces", store.ErrUnusable)
		}
		roots, err := lister.Roots(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing the namespaces: %w", err)
		}
		names = append(names, roots...)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		valid, _ := record.NamespaceName(name)
		return valid != name
	}), nil
}
