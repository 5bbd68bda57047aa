package counter_test

import (
	"context"
	"errors"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

// sharedStore answers as a server does.
type sharedStore struct{ store.Store }

func (s sharedStore) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	reply, err := s.Store.Get(ctx, req)
	reply.Local = false
	return reply, err
}

func TestANewCounterInASharedStoreNeedsAWitness(t *testing.T) {
	ctx, st := t.Context(), sharedStore{memstore.New()}
	pair := firn.WithWitness(st, sharedStore{memstore.New()})
	must(firn.CreateNamespace(ctx, st, firn.NamespaceConfig{}))
	plain, trusted := counter.Definition{Start: 1}, counter.Definition{Start: 1, TrustStore: true}
	formatted := counter.Definition{Format: counter.Format{Pattern: "T{N}"}}
	for i, step := range []struct {
		st   store.Store
		name string
		def  counter.Definition
		want error
	}{
		{st, "orders", plain, counter.ErrNoWitness},
		{st, "day:*", plain, counter.ErrNoWitness},
		{st, "tickets", formatted, counter.ErrNoWitness},
		{pair, "orders", plain, counter.ErrNoWitness}, // The witness is no member yet.
		{st, "orders", trusted, nil},
		{st, "orders", plain, counter.ErrExists}, // A set-up step that runs again sees what it always did.
		{st, "day:*", trusted, nil},
		{st, "day:1", plain, nil},
		{st, "day:2:*", plain, counter.ErrNoWitness},
	} {
		if _, err := counter.Define(ctx, step.st, "", step.name, step.def); !errors.Is(err, step.want) {
			t.Errorf("step %d, %s: got %v, want %v", i, step.name, err, step.want)
		}
	}
	if got := must(named(t, st, "day:3", counter.Config{}).Next(ctx)); got != 1 {
		t.Errorf("a family's new key gave %d", got)
	}

	if err := firn.RequireWitness(ctx, pair, firn.WitnessRequest{}); err != nil {
		t.Fatal(err)
	}
	must(counter.Create(ctx, pair, "", "refunds", 1))
}

func TestALocalStoreNeedsNoWitnessBehindAWrapper(t *testing.T) {
	type wrapper struct{ store.Store }
	st := wrapper{memstore.New()}
	for _, name := range []string{"first", "second"} {
		if _, err := counter.Create(t.Context(), st, "", name, 1); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
