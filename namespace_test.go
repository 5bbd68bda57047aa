package firn_test

import (
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
)

var wide = must(firn.ParseLayout("wide"))

func setLayout(t *testing.T, st store.Store, l firn.Layout, floor firn.ID) (firn.Namespace, error) {
	t.Helper()
	return firn.SetLayout(t.Context(), st, firn.LayoutChange{Layout: l, Floor: floor, Logger: quiet})
}

func TestFloor(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		floor := must(firn.Layout{}.Compose(firn.Fields{Time: time.Now(), Worker: 1023, Sequence: 4000}))
		must(setLayout(t, st, firn.Layout{}, floor))
		if ns := must(setLayout(t, st, firn.Layout{}, 5)); ns.Floor != floor {
			t.Errorf("the floor fell to %d", ns.Floor)
		}
		wantRising(t, floor, next(t, open(t, st, firn.Config{})))

		_, err := tryOpen(t, st, firn.Config{Node: "late", Now: skewedBy(-time.Hour).now})
		wantError(t, err, firn.ErrClockBehind, "floor")
		_, err = setLayout(t, st, firn.Layout{}, -1)
		wantError(t, err, nil, "negative")
	})
}

func TestUnreachableFloorNamesLayoutsThatWork(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		const tweet = 1541815603606036480
		_, err := setLayout(t, newLink(), firn.Layout{}, tweet)
		wantError(t, err, nil, "passes it only at 2037", "twitter")

		_, advice, _ := strings.Cut(err.Error(), "an earlier epoch, ")
		spec, presets, _ := strings.Cut(advice, ", which")
		_, presets, _ = strings.Cut(presets, "presets ")
		for _, name := range append(strings.Split(presets, ", "), spec) {
			st := newLink()
			must(setLayout(t, st, must(firn.ParseLayout(name)), tweet))
			wantRising(t, tweet, next(t, open(t, st, firn.Config{})))
		}
		_, err = setLayout(t, newLink(), firn.Layout{}, math.MaxInt64)
		wantError(t, err, nil, "never passes it", "no preset")
	})
}

func TestChangeIsRefusedAndUndone(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		gen := open(t, st, firn.Config{Node: "pod-a"})
		before := st.read("default/namespace")
		_, err := setLayout(t, st, wide, 0)
		wantError(t, err, firn.ErrWorkersHeld, "pod-a")

		next(t, gen)
		must(0, gen.Close())
		_, err = setLayout(t, st, must(firn.ParseLayout("js53")), 0) // Its IDs would step down.
		wantError(t, err, nil, "must be above")
		if after := st.read("default/namespace"); after != before {
			t.Errorf("the record went from %s to %s", before, after)
		}
	})
}

func TestChangeUnderAPausedHolder(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		paused := open(t, st, firn.Config{WorkerRange: only7})
		st.down.Store(true)
		st.revoke(worker7)
		floor := must(setLayout(t, st.another(), wide, 0)).Floor

		// It goes on in the old layout until its fence, always under the floor.
		time.Sleep(26 * time.Second)
		old := next(t, paused)
		fresh := open(t, st.another(), firn.Config{WorkerRange: firn.Workers(28, 31)})
		wantRising(t, old, floor, next(t, fresh))

		st.down.Store(false)
		time.Sleep(5 * time.Second)
		if wantRising(t, floor, next(t, paused)); paused.Status().Layout != wide {
			t.Errorf("it resumed on %v", paused.Status().Layout)
		}
	})
}

func TestChangeRacingAClaim(t *testing.T) {
	for _, claimLandsFirst := range []bool{false, true} {
		inBubble(t, func(t *testing.T) {
			st := newLink()
			must(setLayout(t, st, firn.Layout{}, 0))
			var raced atomic.Bool
			st.onSwap = func(req store.SwapRequest, swap func() (store.SwapResult, error)) (res store.SwapResult, err error) {
				if raced.Swap(true) {
					return swap()
				}
				if claimLandsFirst {
					res, err = swap()
					st.revoke(req.Key)
				}
				must(setLayout(t, st.another(), wide, 0))
				if !claimLandsFirst {
					res, err = swap()
				}
				return res, err
			}
			gen := open(t, st, firn.Config{})
			ns := must(firn.Inspect(t.Context(), st, ""))
			if wantRising(t, ns.Floor, next(t, gen)); gen.Status().Layout != wide {
				t.Errorf("the claim went on with %v", gen.Status().Layout)
			}
		})
	}
}

func TestChangeInterruptedAtEachWrite(t *testing.T) {
	// The writes mark the namespace, take a token away, and set the layout.
	for write := range 3 {
		for _, landed := range []bool{false, true} {
			inBubble(t, func(t *testing.T) {
				crashed := newLink()
				last := next(t, open(t, crashed, firn.Config{}))
				crashed.down.Store(true)
				time.Sleep(31 * time.Second)

				st, dying, writes := crashed.another(), crashed.another(), 0
				dying.onSwap = func(_ store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
					if writes++; writes <= write {
						return swap()
					}
					if dying.down.Store(true); landed {
						must(swap())
					}
					return store.SwapResult{}, errDown
				}
				_, err := setLayout(t, dying, wide, 0)
				wantError(t, err, errDown, "run again")

				changing := must(firn.Inspect(t.Context(), st, "")).Changing
				if want := (write > 0 || landed) && (write < 2 || !landed); changing != want {
					t.Errorf("write %d, landed %t: changing is %t", write, landed, changing)
				}
				if changing {
					_, err := tryOpen(t, st, firn.Config{})
					wantError(t, err, nil, "being changed")
				}
				floor := must(setLayout(t, st, wide, 0)).Floor
				wantRising(t, last, floor, next(t, open(t, st, firn.Config{Layout: wide})))
			})
		}
	}
}

func TestIssuer(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		first := open(t, st, firn.Config{Node: "a", WorkerRange: only7})
		older := next(t, first)
		must(0, first.Close())
		newer := next(t, open(t, st, firn.Config{Node: "b", WorkerRange: only7}))
		st.write("default/workers/9", "junk")

		ns := must(firn.Inspect(t.Context(), st, "Default"))
		if w, ok := ns.Issuer(newer); !ok || w.Node != "b" || !w.Held || w.Released {
			t.Errorf("got %+v", w)
		}
		if w, ok := ns.Issuer(older); !ok || w.Node != "a" || w.Held {
			t.Errorf("an earlier claim's ID was put down to %+v", w)
		}
		if w, ok := ns.Issuer(older - 1<<22); ok {
			t.Errorf("an ID from before every claim was put down to %+v", w)
		}
		if !errors.Is(ns.Workers[1].Err, firn.ErrBadRecord) {
			t.Errorf("got %+v", ns.Workers[1])
		}
	})
}
