package firn_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/firnid/firn"
)

func TestManyNamespacesShareTheWatchOnAStoreThatIsDown(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		var gens []*firn.Generator
		for i := range 256 {
			name := fmt.Sprint("team", i)
			must(firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{Name: name}))
			gens = append(gens, open(t, st, firn.Config{Namespace: name}))
		}
		callAll := func() {
			for _, gen := range gens {
				if err := gen.Status().Err; err != nil {
					t.Fatal(err)
				}
				next(t, gen)
			}
		}

		// An outage that ends shortly before the fence still goes unnoticed.
		st.down.Store(true)
		time.Sleep(24 * time.Second)
		st.down.Store(false)
		time.Sleep(3 * time.Second)
		callAll()

		st.down.Store(true)
		time.Sleep(30 * time.Second)
		before := st.requests.Load()
		time.Sleep(20 * time.Second)
		if rate := (st.requests.Load() - before) / 20; rate >= 20 {
			t.Errorf("they made %d requests a second", rate)
		}
		for _, gen := range gens {
			wantRefused(t, gen, firn.ErrFenced, "connection refused")
		}
		st.down.Store(false)
		time.Sleep(2 * time.Second)
		callAll()
	})
}
