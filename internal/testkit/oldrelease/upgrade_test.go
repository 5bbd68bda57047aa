//go:build unix

package oldrelease_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/internal/testkit/etcd"
	"github.com/firnid/firn/internal/testkit/need"
	"github.com/firnid/firn/internal/testkit/oldrelease"
)

const (
	oneWorker = " --worker-range 7-7"
	orders    = " --counter orders"
)

func eachRelease(t *testing.T, test func(t *testing.T, old, today release)) {
	t.Parallel()
	for _, commit := range []string{oldrelease.First, oldrelease.Second} {
		t.Run(commit[:7], func(t *testing.T) {
			old, today := releases(t, commit)
			test(t, old, today)
		})
	}
}

func TestTheFirstProcessThatWritesUpgrades(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, today release) {
		first := old.gen(oneWorker)
		old.run("layout set wide")
		old.run("counter create orders")
		old.run("counter create idle --start 500")
		id, number := old.gen(oneWorker), old.gen(orders)

		before := records(t, old.store)
		today.run("namespace show", "wide")
		today.run("counter list", "idle")
		today.run("workers")
		today.run("recover --dry-run --guess")
		if report, _ := today.try("doctor"); !strings.Contains(report, "firn namespace upgrade") {
			t.Errorf("doctor says:\n%s", report)
		}
		if !maps.Equal(records(t, old.store), before) {
			t.Error("a command that only reads has changed the store")
		}

		rising(t, first, id, today.gen(oneWorker))
		today.run("namespace upgrade") // A slow machine may have left the rest to it.
		wantUpgraded(t, today.store)
		rising(t, number, today.gen(orders))
		rising(t, 499, today.gen("--counter idle"), 501)
		old.refused("gen", "unreadable record")
		old.refused("gen --counter idle", "unreadable record")
	})
}

func TestCountersWithNoNamespace(t *testing.T) {
	eachRelease(t, func(t *testing.T, old, today release) {
		old.run("counter create orders")
		number := old.gen(orders)
		today.run("namespace list", "counters-only")
		rising(t, number, today.gen(orders))
		today.run("namespace upgrade")
		wantUpgraded(t, today.store)
		old.refused("gen"+orders, "unreadable record")
		today.run("layout set wide")
	})
}

func TestAWitnessErasReservationsAndFamilies(t *testing.T) {
	old, today := releases(t, oldrelease.Second)
	witness := "local:" + t.TempDir()
	both := " --witness " + witness
	first := old.gen(oneWorker + both)
	old.run("witness require" + both)
	old.run("layout set wide" + both)
	old.run("workers reserve 100-199 --for europe" + both)
	old.run("counter create daily:* --strict --start 10" + both)
	old.run("counter create gone" + both)
	old.run("counter retire gone" + both)
	id := old.gen(oneWorker + both)
	rising(t, 9, old.gen("--counter daily:monday"+both), 11)

	today.run("namespace upgrade"+both, "required", "europe", "wide")
	wantUpgraded(t, today.store, witness)
	rising(t, first, id, today.gen(oneWorker+both))
	rising(t, 10, today.gen("--counter daily:monday"+both), 12)
	rising(t, 9, today.gen("--counter daily:tuesday"+both), 11)
	today.refused("gen --counter gone"+both, "retired")
	today.refused("gen", "requires its witness")
	if got, want := today.run("namespace show --json"+both), `"layout":"default"`; !strings.Contains(got, want) {
		t.Errorf("the first era is missing from %s", got)
	}
}

func TestAWitnessThatWasNeverRequiredIsFilled(t *testing.T) {
	old, today := releases(t, oldrelease.Second)
	witness := "local:" + t.TempDir()
	old.gen("")
	old.run("counter create orders")
	old.gen("--witness " + witness)
	number := old.gen(orders)

	today.refused("gen", "requires its witness")
	today.run("namespace upgrade --witness "+witness, "required")
	today.run("witness drop " + today.store + " --witness " + witness)
	rising(t, number, today.gen(orders+" --store "+witness))
}

func TestAHalfDoneDropIsFinished(t *testing.T) {
	old, today := releases(t, oldrelease.Second)
	witness := "local:" + t.TempDir()
	both := " --witness " + witness
	id := old.gen(oneWorker + both)
	old.run("counter create orders" + both)
	old.run("counter create zebra" + both)
	old.run("witness require" + both)
	number, last := old.gen(orders+both), old.gen("--counter zebra"+both)

	// The drop freezes the records before this one, and fails at it.
	const key = "default/counters/zebra"
	sound := records(t, witness)[key]
	put(t, witness, key, "damaged")
	old.refused("witness drop"+both, "unreadable")
	put(t, witness, key, sound)
	if frozen := records(t, witness)["default/counters/orders"]; !strings.Contains(frozen, `"frozen":true`) {
		t.Fatalf("the drop left %s", frozen)
	}

	today.run("namespace upgrade"+both, "none")
	wantUpgraded(t, today.store)
	rising(t, id, today.gen(oneWorker))
	rising(t, number, today.gen(orders))
	rising(t, last, today.gen("--counter zebra"))
	today.refused("gen --store "+witness, "has left this store")
}

func TestABreakIsKept(t *testing.T) {
	old, today := releases(t, oldrelease.Second)
	both := " --witness local:" + t.TempDir()
	old.gen(both)
	old.run("counter create orders" + both)
	old.run("counter create skipped" + both)
	number := old.gen(orders + both)
	old.run("witness drop --force")
	skipped := old.gen("--counter skipped")

	today.run("namespace upgrade", "dropped by force")
	rising(t, skipped, today.gen("--counter skipped"))
	today.refused("gen"+orders, "firn recover")
	today.run("recover --nothing-lost")
	rising(t, number, today.gen(orders), number+2)
}

func TestAClientOfOldAndNewServersFailsNoCall(t *testing.T) {
	need.Long(t)
	eachRelease(t, func(t *testing.T, old, today release) {
		old.store = etcd.New(t).URL()
		today.store = old.store
		// Both want the one worker, so any mistake in the hand-over would show.
		const settings = "--ttl 5s" + oneWorker
		old.run("counter create orders")
		oldServer, oldAddr := old.serve(settings)
		eventually(t, oldServer, func() error { _, err := old.try("gen --server " + oldAddr); return err })
		newServer, newAddr := today.serve(settings)
		eventually(t, newServer, func() error {
			if !strings.Contains(newServer.LogTail(), "firn namespace upgrade") {
				return errors.New("the new server does not say what it waits for")
			}
			return nil
		})

		c := must(client.New([]string{oldAddr, newAddr}, client.Config{Timeout: 2 * time.Minute}))
		defer c.Close()
		var ids, numbers []int64
		ctx, stop := context.WithCancel(t.Context())
		calling := make(chan struct{})
		go func() {
			defer close(calling)
			for ctx.Err() == nil {
				batch, counted := make([]firn.ID, 100), make([]int64, 100)
				if err := errors.Join(c.Fill(t.Context(), batch), c.FillCounter(t.Context(), "orders", counted)); err != nil {
					t.Errorf("a call failed: %v", err)
					return
				}
				for _, id := range batch {
					ids = append(ids, int64(id))
				}
				numbers = append(numbers, counted...)
				time.Sleep(10 * time.Millisecond)
			}
		}()

		today.run("namespace upgrade")
		eventually(t, newServer, func() error { _, err := today.try("gen --server " + newAddr); return err })
		old.refused("gen"+orders, "unreadable record")
		oldServer.Kill()
		time.Sleep(100 * time.Millisecond)
		stop()
		<-calling
		rising(t, slices.Sorted(slices.Values(ids))...)
		rising(t, slices.Sorted(slices.Values(numbers))...)
		wantUpgraded(t, today.store)
	})
}
