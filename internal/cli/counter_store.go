package cli

import (
	"context"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/store"
)

// storedCounters is the counterKeeper of a store.
type storedCounters struct {
	store     store.Store
	namespace string
	mustExist bool
}

func (s storedCounters) Define(ctx context.Context, name string, def counter.Definition) (counter.Info, error) {
	if s.mustExist {
		if _, err := firn.Inspect(ctx, s.store, s.namespace); err != nil {
			return counter.Info{}, err
		}
	}
	return counter.Define(ctx, s.store, s.namespace, name, def)
}

func (s storedCounters) Inspect(ctx context.Context, name string) (counter.Info, error) {
	return counter.Inspect(ctx, s.store, s.namespace, name)
}

func (s storedCounters) Raise(ctx context.Context, name string, next int64) (counter.Info, error) {
	return counter.Raise(ctx, s.store, s.namespace, name, next)
}

func (s storedCounters) RaiseKeyLimit(ctx context.Context, name string, maxKeys int) (counter.Info, error) {
	return counter.RaiseKeyLimit(ctx, s.store, s.namespace, name, maxKeys)
}

func (s storedCounters) Retire(ctx context.Context, name string) (counter.Info, error) {
	return counter.Retire(ctx, s.store, s.namespace, name)
}

func (s storedCounters) Revive(ctx context.Context, name string) (counter.Info, error) {
	return counter.Revive(ctx, s.store, s.namespace, name)
}

func (s storedCounters) List(ctx context.Context) ([]counter.Info, error) {
	return counter.List(ctx, s.store, s.namespace)
}
