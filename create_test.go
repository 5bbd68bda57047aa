package firn_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

// sharedStore is a store in memory that answers as a server does.
type sharedStore struct{ *memstore.Store }

func (s sharedStore) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	reply, err := s.Store.Get(ctx, req)
	reply.Local = false
	return reply, err
}

// usersWrapper has only the methods of the interface, as a wrapper for tracing would.
type usersWrapper struct{ store.Store }

// firstUses are the calls that need a namespace and would write to it.
var firstUses = map[string]func(t *testing.T, st store.Store, name string) error{
	"Open": func(t *testing.T, st store.Store, name string) error {
		gen, err := firn.Open(t.Context(), st, firn.Config{Namespace: name, Logger: quiet})
		_ = gen.Close()
		return err
	},
	"SetLayout": func(t *testing.T, st store.Store, name string) error {
		_, err := firn.SetLayout(t.Context(), st, firn.LayoutChange{Namespace: name, Floor: 7, Logger: quiet})
		return err
	},
	"counter.Define": func(t *testing.T, st store.Store, name string) error {
		_, err := counter.Define(t.Context(), st, name, "orders", counter.Definition{TrustStore: true})
		return err
	},
}

func TestOnlyTheFirstNamespaceOfALocalStoreCreatesItself(t *testing.T) {
	for call, use := range firstUses {
		for kind, st := range map[string]store.Store{
			"memory":  memstore.New(),
			"wrapped": usersWrapper{memstore.New()},
		} {
			t.Run(call+" on "+kind, func(t *testing.T) {
				must(0, use(t, st, "payments"))
				must(firn.Inspect(t.Context(), st, "payments"))
				err := use(t, st, "paymnets")
				wantError(t, err, firn.ErrNoNamespace, "lost data", "firn.CreateNamespace")
				if kind != "wrapped" {
					wantError(t, err, nil, "which has payments.")
				}
			})
		}
	}
}

func TestASharedStoreNeverGetsANamespaceUnasked(t *testing.T) {
	for call, use := range firstUses {
		t.Run(call, func(t *testing.T) {
			st, local := sharedStore{memstore.New()}, memstore.New()
			wantError(t, use(t, st, ""), firn.ErrNoNamespace)
			wantError(t, use(t, firn.WithWitness(local, st), ""), firn.ErrNoNamespace)
			if roots := append(must(st.Roots(t.Context())), must(local.Roots(t.Context()))...); len(roots) > 0 {
				t.Errorf("the refusals wrote %v", roots)
			}
			must(firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{}))
			must(0, use(t, st, ""))
		})
	}
}

func TestRacingFirstUsesAndCreationsShareOneNamespace(t *testing.T) {
	st := memstore.New()
	identities := make([]string, 16)
	var all sync.WaitGroup
	for i := range identities {
		all.Go(func() {
			if i%4 == 0 {
				identities[i] = must(firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{})).Identity
			} else {
				identities[i] = must(tryOpen(t, st, firn.Config{Node: fmt.Sprint(i)})).Status().Identity
			}
		})
	}
	all.Wait()
	for _, identity := range identities {
		if identity != identities[0] {
			t.Fatalf("the identities are %v", identities)
		}
	}
}

func TestCreateNamespaceIsSafeToRepeatAndChangesNothing(t *testing.T) {
	ctx, st := t.Context(), sharedStore{memstore.New()}
	cfg := firn.NamespaceConfig{Name: "Orders", Layout: must(firn.ParseLayout("twitter")), Floor: 5000}
	made := must(firn.CreateNamespace(ctx, st, cfg))
	if made.Name != "orders" || made.Layout != cfg.Layout || made.Floor != 5000 {
		t.Fatalf("created %+v", made)
	}
	open(t, st, firn.Config{Namespace: "orders"})
	for _, again := range []firn.NamespaceConfig{cfg, {Name: "orders"}} {
		ns := must(firn.CreateNamespace(ctx, st, again))
		if ns.Identity != made.Identity || ns.Layout != made.Layout || ns.Floor != made.Floor {
			t.Errorf("%+v became %+v", made, ns)
		}
	}
	_, err := firn.CreateNamespace(ctx, st, firn.NamespaceConfig{Name: "orders", Floor: 5001})
	wantError(t, err, firn.ErrLayoutMismatch, "floor 5000")
	_, err = firn.CreateNamespace(ctx, st, firn.NamespaceConfig{Name: "orders", Layout: must(firn.ParseLayout("wide"))})
	wantError(t, err, firn.ErrLayoutMismatch, "firn.SetLayout")

	_, err = firn.CreateNamespace(ctx, st, firn.NamespaceConfig{Name: "unreachable", Floor: 1 << 62})
	wantError(t, err, nil, "passes it only at 2060")
	_, err = firn.Inspect(ctx, st, "unreachable")
	wantError(t, err, firn.ErrNoNamespace)
}
