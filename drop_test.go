package firn_test

import (
	"context"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// stalled runs a function before its next read of a counter.
type stalled struct {
	*link
	meanwhile atomic.Pointer[func()]
}

func (s *stalled) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	if !strings.HasSuffix(req.Key, "/namespace") {
		if f := s.meanwhile.Swap(nil); f != nil {
			(*f)()
		}
	}
	return s.link.Get(ctx, req)
}

func TestACounterThatIsNewerThanADropIsNotLeasedFromTheDroppedStore(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		kept, dropped := newLink(), &stalled{link: newLink()}
		both := firn.WithWitness(kept, dropped.link)
		must(setLayout(t, both, firn.Layout{}, 0))
		dropped.meanwhile.Store(new(func() {
			must(0, operator(both).DropWitness(t.Context()))
			// As a process with both stores does that has not seen the drop yet.
			key, _ := record.CounterKey("default", "orders")
			for _, st := range []store.Store{kept, dropped.link} {
				must(st.Swap(t.Context(), store.SwapRequest{Key: key, Value: record.Counter{Stamp: "new", Copied: true}.Encode()}))
			}
		}))
		straggler := ledger(t, dropped, block.Skip)
		_, err := straggler.Lease(t.Context(), 10)
		wantError(t, err, firn.ErrWrongStores, "has left this store")
	})
}

func TestACounterThatIsWrittenBackAfterADropIsNotLeasedFromTheDroppedStore(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		kept, dropped := newLink(), &stalled{link: newLink()}
		both := firn.WithWitness(kept, dropped.link)
		must(setLayout(t, both, firn.Layout{}, 0))
		time.Sleep(time.Second)
		restore := dropped.backup()
		must(counter.Create(t.Context(), dropped, "", "orders", 1))
		straggler := ledger(t, dropped, block.Skip)
		must(straggler.Lease(t.Context(), 10))
		restore()
		// The first read finds the loss, and the second is the one that is written over.
		dropped.meanwhile.Store(new(func() {
			dropped.meanwhile.Store(new(func() { must(0, operator(both).DropWitness(t.Context())) }))
		}))
		_, err := straggler.Lease(t.Context(), 10)
		wantError(t, err, firn.ErrWrongStores, "has left this store")
	})
}

func TestACounterIsNotLeasedFromAPairOfStoresThatHasBeenReplaced(t *testing.T) {
	for _, when := range []string{"before", "during", "after"} {
		t.Run("created "+when+" the drop", func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				kept, dropped, later := newLink(), &stalled{link: newLink()}, newLink()
				both := firn.WithWitness(kept, dropped.link)
				must(setLayout(t, both, firn.Layout{}, 0))
				straggler := ledger(t, firn.WithWitness(kept, dropped), block.Skip)
				drop := func() { must(0, operator(both).DropWitness(t.Context())) }
				switch when {
				case "before":
					must(counter.Create(t.Context(), both, "", "orders", 1))
					must(straggler.Lease(t.Context(), 10))
				case "during":
					// The drop has listed the counters, and has only its last edit to make.
					guard := guardOf(both)
					must(guard.Edit(t.Context(), func(s *record.Settings) error { s.Dropping = guard.View().StoreIDs[1]; return nil }))
					must(counter.Create(t.Context(), both, "", "orders", 1))
					must(straggler.Lease(t.Context(), 10))
					drop = func() {
						must(guard.Edit(t.Context(), func(s *record.Settings) error {
							s.Stores, s.Dropped, s.Dropping, s.Native = []string{guard.View().StoreIDs[0]}, []string{s.Dropping}, "", false
							return nil
						}))
					}
				}
				dropped.meanwhile.Store(new(func() {
					if drop(); when == "after" {
						must(counter.Create(t.Context(), kept, "", "orders", 1))
					}
					must(0, operator(firn.WithWitness(kept, later)).RequireWitness(t.Context()))
				}))
				// Its block would be unknown to the later witness.
				_, err := straggler.Lease(t.Context(), 10)
				wantError(t, err, firn.ErrWrongStores, "requires its witness")
			})
		})
	}
}

// interrupted runs a function before its next listing below a prefix.
type interrupted struct {
	*link
	prefix    string
	meanwhile func()
}

func (s *interrupted) List(ctx context.Context, req store.ListRequest) (store.ListResult, error) {
	if f := s.meanwhile; f != nil && req.Prefix == s.prefix {
		s.meanwhile = nil
		f()
	}
	return s.link.List(ctx, req)
}

func TestAStaleDropThawsNothing(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b, c := newLink(), newLink(), newLink()
		must(counter.Create(t.Context(), firn.WithWitness(a, b), "", "orders", 1))
		slow := &interrupted{a, "default/counters/", func() {
			must(0, operator(firn.WithWitness(a, b)).DropWitness(t.Context()))
			must(0, operator(firn.WithWitness(c, a)).DropWitness(t.Context()))
		}}
		wantError(t, operator(firn.WithWitness(slow, b)).DropWitness(t.Context()), firn.ErrWrongStores, "has left this store")
		if value := a.read("default/counters/orders"); !record.IsFrozen([]byte(value)) {
			t.Errorf("a straggler could lease from %s", value)
		}
	})
}

func TestAStaleDropLeavesAStoreThatHasJoinedAgain(t *testing.T) {
	// It lists the workers before its mark, and the counters after.
	for _, heldUpAt := range []string{"default/workers/", "default/counters/"} {
		inBubble(t, func(t *testing.T) {
			a, b := newLink(), newLink()
			both, empty := firn.WithWitness(a, b), b.backup()
			must(counter.Create(t.Context(), both, "", "orders", 1))
			slow := &interrupted{a, heldUpAt, func() {
				must(0, operator(both).DropWitness(t.Context()))
				empty()
				must(0, operator(both).RequireWitness(t.Context()))
			}}
			wantError(t, operator(firn.WithWitness(slow, b)).DropWitness(t.Context()), firn.ErrWrongStores, "the witness again")
			restore := a.backup()
			wantLease(t, both, 1, 1)
			restore()
			wantLease(t, both, 11, 11)
		})
	}
}

// withARequiredWitness returns two stores that have a counter.
func withARequiredWitness(t *testing.T) (a, b *link) {
	t.Helper()
	a, b = newLink(), newLink()
	both := firn.WithWitness(a, b)
	must(counter.Create(t.Context(), both, "", "orders", 1))
	must(0, operator(both).RequireWitness(t.Context()))
	return a, b
}

func TestACounterThatARequiredWitnessHasFrozenRefuses(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := withARequiredWitness(t)
		orders := ledger(t, firn.WithWitness(a, b), block.Skip)
		must(orders.Lease(t.Context(), 10))
		// As a drop does that was held up until the store had joined again.
		b.write("default/counters/orders", string(record.Counter{Ceiling: 10, Stamp: "old", Frozen: true}.Encode()))
		for range 2 {
			_, err := orders.Lease(t.Context(), 10)
			wantError(t, err, firn.ErrWrongStores, "frozen by a drop")
		}
	})
}

// outpaced runs a function before each read of a namespace.
type outpaced struct {
	*link
	meanwhile func()
}

func (s outpaced) Get(ctx context.Context, req store.GetRequest) (store.GetResult, error) {
	if strings.HasSuffix(req.Key, "/namespace") {
		s.meanwhile()
	}
	return s.link.Get(ctx, req)
}

func TestADropGetsPastABusyCounter(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := withARequiredWitness(t)
		orders := ledger(t, firn.WithWitness(a, b), block.Stop)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		slow := outpaced{a, func() { must(orders.Lease(t.Context(), 1)) }}
		if err := operator(firn.WithWitness(slow, b)).DropWitness(ctx); err != nil {
			t.Error(err)
		}
	})
}

func TestAStaleCommandDoesNotHideARequiredWitness(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a := &stalled{link: newLink()}
		must(setLayout(t, a, firn.Layout{}, 0))
		must(counter.Create(t.Context(), a, "", "orders", 1))
		straggler := ledger(t, a, block.Skip)
		must(straggler.Lease(t.Context(), 10))
		a.meanwhile.Store(new(func() {
			unmarked := a.read("default/counters/orders")
			must(0, operator(firn.WithWitness(a.link, newLink())).RequireWitness(t.Context()))
			// As a recovery does that began before the witness was required.
			a.write("default/counters/orders", unmarked)
		}))
		_, err := straggler.Lease(t.Context(), 10)
		wantError(t, err, firn.ErrWrongStores, "requires its witness")
	})
}

func TestAMoveDoesNotLookLikeARestoreToAFamily(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		from, to := newLink(), newLink()
		from.lineage, to.lineage = "old", "new"
		must(setLayout(t, from, firn.Layout{}, 0))
		must(ledgerOf(t, from, "orders:*", block.Stop).Create(t.Context(), time.Second, block.Spec{Start: 1}))
		must(0, operator(firn.WithWitness(from, to)).RequireWitness(t.Context()))
		busy := to.another()
		busy.lineage = to.lineage
		busy.onSwap = func(req store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
			res, err := swap()
			if strings.HasPrefix(req.Key, "default/named/") {
				must(ledgerOf(t, firn.WithWitness(from, to), "orders:during", block.Stop).Lease(t.Context(), 1))
			}
			return res, err
		}
		must(0, operator(firn.WithWitness(busy, from)).DropWitness(t.Context()))
		if got, err := ledgerOf(t, to, "orders:after", block.Stop).Lease(t.Context(), 1); err != nil || got.First != 1 {
			t.Errorf("got %v, %v", got, err)
		}
	})
}

// afterACoveredBreak returns two stores that have a counter, and have made up for a loss.
func afterACoveredBreak(t *testing.T, spec block.Spec) (a, b *link) {
	t.Helper()
	a, b = newLink(), newLink()
	must(ledger(t, firn.WithWitness(a, b), block.Stop).Create(t.Context(), time.Second, spec))
	guard := guardOf(firn.WithWitness(a, b))
	guard.Lost("a test", layout.MaxMillis)
	if v := must(guard.Read(t.Context())); v.Break.At == 0 || v.Binding().At != 0 {
		t.Fatalf("no covered break: %+v", v)
	}
	return a, b
}

func TestALeaseDuringADropKeepsABreakCovered(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := afterACoveredBreak(t, block.Spec{Start: 1})
		orders := ledger(t, firn.WithWitness(a, b), block.Stop)
		busy := &interrupted{a, "default/named/", func() { must(orders.Lease(t.Context(), 10)) }}
		must(0, operator(firn.WithWitness(busy, b)).DropWitness(t.Context()))
		if got := must(orders.Lease(t.Context(), 10)); got.First != 11 {
			t.Errorf("the next block is %v", got)
		}
	})
}

func TestAStrictCounterGoesOnIfADropEndsAsItWrites(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		a, b := afterACoveredBreak(t, block.Spec{Start: 1, Strict: true})
		ownA, ownB := a.another(), b.another()
		writes := 0
		ownA.onSwap = func(_ store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
			res, err := swap()
			if writes++; writes == 2 {
				must(0, operator(firn.WithWitness(a, b)).DropWitness(t.Context()))
			}
			return res, err
		}
		ownB.onSwap = ownA.onSwap
		orders := ledger(t, firn.WithWitness(ownA, ownB), block.Stop)
		for want := range int64(3) {
			if got := must(orders.Lease(t.Context(), 1)); got.First != want+1 {
				t.Errorf("got %v, want %d", got, want+1)
			}
		}
	})
}
