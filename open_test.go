package firn_test

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
)

func TestCleanRestartsKeepOneWorker(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, began := newLink(), time.Now()
		var ids []firn.ID
		for range 2000 {
			gen := open(t, st, firn.Config{Node: "a"})
			ids = append(ids, next(t, gen), next(t, gen))
			must(0, gen.Close())
			wantRefused(t, gen, firn.ErrClosed)
		}
		wantRising(t, ids...)
		workers := must(firn.Inspect(t.Context(), st, "")).Workers
		if len(workers) != 1 || workers[0].Held || !workers[0].Released || time.Since(began) > 2*time.Second {
			t.Errorf("after %v the workers are %+v", time.Since(began), workers)
		}
	})
}

func TestRestartAfterCrash(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		crashed := newLink()
		last := next(t, open(t, crashed, firn.Config{Node: "a", WorkerRange: only7}))
		crashed.down.Store(true)
		began := time.Now()
		elsewhere := open(t, crashed.another(), firn.Config{Node: "a"})
		if time.Since(began) > 0 || fields(next(t, elsewhere)).Worker == 7 {
			t.Error("the node did not start on another worker at once")
		}
		static := open(t, crashed.another(), firn.Config{Node: "a", WorkerRange: only7})
		if waited := time.Since(began); waited < 30*time.Second || waited > 31*time.Second {
			t.Errorf("the static worker came free after %v", waited)
		}
		wantRising(t, last, next(t, static))
	})
}

func TestOpenWaitsForItsWindowToBegin(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		ahead := open(t, st, firn.Config{WorkerRange: only7, Node: "fast", Now: skewedBy(1500 * time.Millisecond).now})
		next(t, ahead)
		must(0, ahead.Close())
		keepIssuing(t, time.Second, open(t, st, firn.Config{WorkerRange: only7}))
	})
}

func TestOrderOfPreference(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st := newLink()
		use := func(node string, worker int) {
			must(0, open(t, st, firn.Config{Node: node, WorkerRange: firn.Workers(worker, worker)}).Close())
		}
		use("long gone", 1)
		time.Sleep(time.Hour)
		use("just gone", 3)
		use("me", 0)
		for _, want := range []int{0, 1, 2, 3} { // Its own, a long-idle one, a new one, any.
			if got := open(t, st, firn.Config{Node: "me", WorkerRange: firn.Workers(0, 3)}).Status().Lanes[0].Worker; got != want {
				t.Errorf("got worker %d, want %d", got, want)
			}
		}
	})
}

func TestManyStartersGetDistinctWorkers(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, gens := newLink(), make([]*firn.Generator, 64)
		st.onSwap = func(_ store.SwapRequest, swap func() (store.SwapResult, error)) (store.SwapResult, error) {
			time.Sleep(time.Millisecond) // All have listed before any writes.
			return swap()
		}
		var starters sync.WaitGroup
		for i := range gens {
			starters.Go(func() { gens[i] = must(tryOpen(t, st, firn.Config{Node: "same", WorkerRange: firn.Workers(64, 127)})) })
		}
		starters.Wait()
		seen := map[int]bool{}
		for _, gen := range gens {
			worker := fields(next(t, gen)).Worker
			if seen[worker] || worker < 64 || worker > 127 || gen.Status().Identity != gens[0].Status().Identity {
				t.Fatalf("unexpected %+v", gen.Status())
			}
			seen[worker] = true
		}
	})
}

func TestNoFreeWorker(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		st, j := newLink(), new(journal)
		holder := open(t, st, firn.Config{WorkerRange: firn.Workers(0, 1), Lanes: 2})
		began := time.Now()
		_, err := tryOpen(t, st, firn.Config{WorkerRange: firn.Workers(0, 1), Logger: j.logger()})
		wantError(t, err, firn.ErrNoWorker, "2 of 2 workers are held", "may come free in", "shorter TTL", "wide layout")
		j.wantLogged(t, "waiting to claim a worker", "2 of 2")
		if waited := time.Since(began); waited != time.Minute {
			t.Errorf("gave up after %v, not two TTLs", waited)
		}

		time.AfterFunc(5*time.Second, func() { _ = holder.Close() })
		next(t, open(t, st, firn.Config{WorkerRange: firn.Workers(0, 1)}))
	})
}

func TestOpenWithTheStoreDown(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		down, silent := newLink(), newLink()
		down.down.Store(true)
		silent.silent.Store(true)
		for st, reason := range map[*link]string{down: "connection refused", silent: "default/namespace"} {
			j, began := new(journal), time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			_, err := firn.Open(ctx, st, firn.Config{Logger: j.logger()})
			cancel()
			wantError(t, err, context.DeadlineExceeded, reason)
			j.wantLogged(t, "waiting to claim a worker")
			if waited := time.Since(began); waited != 3*time.Second {
				t.Errorf("returned after %v", waited)
			}
		}

		unusable, began := newLink(), time.Now()
		must(0, unusable.Close())
		_, err := tryOpen(t, unusable, firn.Config{})
		if wantError(t, err, store.ErrUnusable); time.Since(began) > 0 {
			t.Error("an unusable store was retried")
		}
	})
}

func TestNamespaceSettlesTheLayout(t *testing.T) {
	st, j := newLink(), new(journal)
	_, err := tryOpen(t, st, firn.Config{Namespace: "orders", WorkerRange: firn.Workers(0, 2000)})
	wantError(t, err, firn.ErrLayoutMismatch, "2000", "1023")

	must(0, open(t, st, firn.Config{Namespace: "orders", Layout: wide, Node: "pod-a", Logger: j.logger()}).Close())
	j.wantLogged(t, "created a namespace", "claimed a worker", "released a worker", "node=pod-a", "window_start=")
	if got := open(t, st, firn.Config{Namespace: " Orders\r\n"}).Status(); got.Layout != wide || got.Namespace != "orders" {
		t.Errorf("adopted %v in %q", got.Layout, got.Namespace)
	}
	_, err = tryOpen(t, st, firn.Config{Namespace: "orders", Layout: must(firn.ParseLayout("default"))})
	wantError(t, err, firn.ErrLayoutMismatch, "worker=12", "worker=10")
}

func TestUnreadableRecordsAreLeftAlone(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		for _, value := range []string{`{"format":3,"layout":[]}`, `{"format":1}`, `{}`, `junk`} {
			st, j := newLink(), new(journal)
			must(firn.CreateNamespace(t.Context(), st, firn.NamespaceConfig{}))
			st.write("other/namespace", value)
			_, err := tryOpen(t, st, firn.Config{Namespace: "other"})
			wantError(t, err, firn.ErrBadRecord, "other/namespace")

			st.write(worker7, value)
			gen := open(t, st, firn.Config{WorkerRange: firn.Workers(7, 8), OnEvent: j.add})
			j.want(t, firn.EventRecordSkipped)
			if fields(next(t, gen)).Worker != 8 || st.read(worker7) != value || st.read("other/namespace") != value {
				t.Errorf("%s was used or overwritten", value)
			}
		}
	})
}

func TestConfigIsChecked(t *testing.T) {
	for word, cfg := range map[string]firn.Config{
		"TTL":                {TTL: 30},
		"24h":                {TTL: 25 * time.Hour},
		"lanes, not -1":      {Lanes: -1},
		"lanes, not 1025":    {Lanes: 1025},
		"above the sequence": {Lanes: 2, Layout: must(firn.ParseLayout("sonyflake"))},
		"clock policy":       {OnClockBack: 7},
		"MaxWait (-1ns)":     {MaxWait: -1},
		"at most a year":     {MaxBorrow: 1<<63 - 1},
		"from 5 to 4":        {WorkerRange: firn.Workers(5, 4)},
		"from -1 to 4":       {WorkerRange: firn.Workers(-1, 4)},
		`'/'`:                {Namespace: "a/b"},
		"not 64":             {Namespace: strings.Repeat("a", 64)},
		"control characters": {Node: "a\nb"},
		"not 254":            {Node: strings.Repeat("a", 254)},
	} {
		wantError(t, cfg.Validate(), nil, word)
		_, err := tryOpen(t, newLink(), cfg)
		wantError(t, err, nil, word)
	}
	_, err := tryOpen(t, nil, firn.Config{})
	wantError(t, err, nil, "store is nil")
}

func TestSettingsAsText(t *testing.T) {
	for text, want := range map[string]firn.WorkerRange{
		"17": firn.Workers(17, 17), "\ufeff512 - 1023\r\n": firn.Workers(512, 1023), "0": firn.Workers(0, 0), "ALL": {}, "": {},
	} {
		var got, again firn.WorkerRange
		must(0, got.UnmarshalText([]byte(text)))
		must(0, again.UnmarshalText(must(got.MarshalText())))
		if got != want || again != want {
			t.Errorf("%q gave %v, then %v", text, got, again)
		}
	}
	for _, text := range []string{"", "-1", "5-4", "1-", "1-2-3", "1,2", "99999999999"} {
		_, err := firn.ParseWorkerRange(text)
		wantError(t, err, nil, "512-1023")
	}
	var policy firn.ClockPolicy
	if must(0, policy.UnmarshalText([]byte(" Borrow "))); fmt.Sprint(policy) != "borrow" {
		t.Errorf("got %v", policy)
	}
	wantError(t, policy.UnmarshalText([]byte("wait")), nil, "stop or borrow")
}

func TestRootPackageNeedsOnlyTheStandardLibrary(t *testing.T) {
	out := must(exec.CommandContext(t.Context(), "go", "list", "-deps", "-test", "-f", "{{with .Module}}{{.Path}}{{end}}", ".").Output())
	modules := strings.Fields(string(out))
	if len(modules) == 0 {
		t.Fatal("go list named no module")
	}
	for _, module := range modules {
		if module != "github.com/firnid/firn" {
			t.Errorf("the root package reaches %s", module)
		}
	}
}
