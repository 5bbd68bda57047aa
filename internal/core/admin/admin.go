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
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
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

// requestTimeout lets a command go on with one store when the other, which has been dropped, is silent.
const requestTimeout = 20 * time.Second

func (t Target) guard(opt namespace.Options) *namespace.Guard {
	opt.Host, opt.Name, opt.Logger = t.Host, t.Namespace, t.Logger
	if _, paired := t.Store.(*namespace.Pair); paired {
		opt.Timeout = func() time.Duration { return cmp.Or(t.Timeout, requestTimeout) }
	}
	return namespace.New(t.Store, opt)
}

func (t Target) now() layout.Millis { return layout.At(t.Host.Wall()) }

// Inspect reads the namespace and its workers. It writes nothing.
func (t Target) Inspect(ctx context.Context) (namespace.View, []namespace.Worker, error) {
	g := t.guard(namespace.Options{ReadOnly: true})
	view, err := g.Read(ctx)
	if err != nil {
		return view, nil, err
	}
	workers, err := g.Workers(ctx)
	return view, workers, err
}

// Counters lists the counters and families. It writes nothing, and the namespace need have no record.
func (t Target) Counters(ctx context.Context) ([]namespace.Counter, error) {
	g, err := t.reader(ctx)
	if err != nil {
		return nil, err
	}
	return g.Counters(ctx)
}

// Counter is Counters for one name.
func (t Target) Counter(ctx context.Context, name string) (record.Counter, error) {
	g, err := t.reader(ctx)
	if err != nil {
		return record.Counter{}, err
	}
	key, _ := record.CounterKey(t.Namespace, name)
	reply, err := g.Get(ctx, key)
	if err != nil {
		return record.Counter{}, err
	}
	c := namespace.NewCounter(reply.Copies)
	if !c.Found {
		return c.Counter, block.NotFound(t.Namespace, name)
	}
	return c.Counter, c.Err
}

// reader returns a guard that passes over a store that has been dropped.
func (t Target) reader(ctx context.Context) (*namespace.Guard, error) {
	g := t.guard(namespace.Options{ReadOnly: true})
	if !g.HasWitness() {
		return g, nil
	}
	if _, err := g.Read(ctx); err != nil && !errors.Is(err, errs.ErrNoNamespace) {
		return nil, err
	}
	return g, nil
}

// Namespaces returns the names in use in a store or its witness, in order.
func Namespaces(ctx context.Context, st store.Store) (names []string, err error) {
	for _, side := range namespace.Sides(st) {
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
