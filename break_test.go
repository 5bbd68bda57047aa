package firn_test

import (
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
)

func TestHolderWritesALostRecordBack(t *testing.T) {
	for name, damage := range map[string]func(st *link, old string){
		"deleted":  func(st *link, _ string) { st.Delete(worker7) },
		"restored": func(st *link, old string) { st.write(worker7, old) },
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T) {
				st, j := newLink(), new(journal)
				gen := open(t, st, firn.Config{WorkerRange: only7, OnEvent: j.add})
				old := st.read(worker7)
				time.Sleep(11 * time.Second)
				damage(st, old)
				keepIssuing(t, 10*time.Second, gen)
				j.want(t, firn.EventStoreSetBack, firn.EventBreak)

				ns := must(firn.Inspect(t.Context(), st, ""))
				open(t, st, firn.Config{})
				if waited := time.Since(ns.LastBreak); !ns.Workers[0].Held || waited < 30*time.Second || waited > 31*time.Second {
					t.Errorf("a newcomer started %v after the break, beside %+v", waited, ns.Workers[0])
				}
				keepIssuing(t, time.Minute, gen)
			})
		})
	}
}

func TestHolderYieldsToANewcomerThatALossLetIn(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		gen := open(t, st, firn.Config{WorkerRange: only7, OnEvent: j.add})
		old := st.read(worker7)
		time.Sleep(11 * time.Second)
		before := next(t, gen)
		st.write(worker7, strings.Replace(old, `"holder":"`, `"holder":"x`, 1))

		time.Sleep(10 * time.Second)
		wantRefused(t, gen, firn.ErrFenced, "worker 7 was missing, damaged or older")
		time.Sleep(26 * time.Second)
		wantRefused(t, gen, firn.ErrFenced) // Other holders may not have noticed yet.
		time.Sleep(5 * time.Second)
		wantRising(t, before, next(t, gen))
		j.want(t, firn.EventStoreSetBack, firn.EventBreak, firn.EventFenced, firn.EventRecovered)
	})
}

// The holder with the short TTL notices first, and must not take the other's worker.
func TestClaimsWaitForTheLongestTTL(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		slowLink := newLink()
		st := slowLink.another()
		slow := open(t, slowLink, firn.Config{WorkerRange: firn.Workers(0, 0)})
		quick := open(t, st, firn.Config{WorkerRange: firn.Workers(0, 1), TTL: 600 * time.Millisecond, Lanes: 2})
		slowLink.down.Store(true)
		st.Delete("default/workers/0")
		st.Delete("default/workers/1")
		time.Sleep(250 * time.Millisecond)
		keepIssuing(t, 26*time.Second, slow, quick)
		if lanes := quick.Status().Lanes; len(lanes) != 1 || lanes[0].Worker != 1 {
			t.Errorf("it holds %+v", lanes)
		}
	})
}

func TestLineageTellsANewcomerOfALoss(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		st.lineage = "first"
		must(0, open(t, st, firn.Config{TTL: 2 * time.Minute}).Close())
		began := time.Now()
		if open(t, st, firn.Config{OnEvent: j.add}); time.Since(began) > 0 {
			t.Error("a start in the same lineage waited")
		}

		promoted := st.another()
		promoted.lineage = "second"
		st.down.Store(true)
		open(t, promoted, firn.Config{})
		if waited := time.Since(began); waited < 2*time.Minute || waited > 121*time.Second {
			t.Errorf("a start in a new lineage waited %v", waited)
		}
	})
}

func TestSettingsThatWereLostAreWrittenBack(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		must(0, open(t, st, firn.Config{}).Close())
		backup := st.read("default/namespace")
		must(setLayout(t, st, wide, 0))
		gen := open(t, st, firn.Config{OnEvent: j.add})
		st.write("default/namespace", backup)
		keepIssuing(t, time.Minute, gen)
		if ns := must(firn.Inspect(t.Context(), st, "")); ns.Layout != wide || ns.LastBreak.IsZero() {
			t.Errorf("the namespace is %+v", ns)
		}
		j.want(t, firn.EventStoreSetBack, firn.EventBreak)
	})
}

// A wait protects only the future, and a backfill takes the past.
func TestABreakFromAClockFarAheadStrandsNoWorker(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		must(setLayout(t, st, firn.Layout{}, 0))
		ns := must(record.DecodeNamespace("", []byte(st.read("default/namespace"))))
		at := layout.At(time.Now().AddDate(1, 0, 0))
		ns.Break = record.Break{At: at, Until: at.Add(time.Minute), Cause: "a test"}
		st.write("default/namespace", string(ns.Encode()))
		_, err := operator(st).Reserve(t.Context(), admin.Reserve{For: "old fleet"})
		wantError(t, err, nil, "reservation's start", "far ahead")
		_, err = setLive(t, st, wide, 0)
		wantError(t, err, nil, "cut-over", "far ahead")
	})
}

func TestABackfillIsRefusedAfterABreak(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		must(setLayout(t, st, firn.Layout{}, 0))
		must(operator(st).Recover(t.Context(), admin.Recovery{}))
		time.Sleep(time.Hour)
		_, err := operator(st).ClaimPast(t.Context(), admin.PastRequest{Node: "backfill"})
		wantError(t, err, firn.ErrSetBack, "AfterBreak")
		until := layout.At(time.Now().Add(-time.Minute))
		if past := must(operator(st).ClaimPast(t.Context(), admin.PastRequest{Node: "backfill", Until: until, AfterBreak: true})); past.Ceiling != until {
			t.Errorf("got %+v", past)
		}
	})
}
