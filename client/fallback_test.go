package client_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/client"
	"github.com/firnid/firn/internal/testkit/idserver"
	"github.com/firnid/firn/internal/testkit/setup"
	"github.com/firnid/firn/server"
	"github.com/firnid/firn/store"
	"github.com/firnid/firn/store/memstore"
)

const serviceWorker, ownWorker = 1, 2

// gate is one process's way to a shared store.
type gate struct {
	store.Store
	up, closed atomic.Bool
}

// newGate leads to a store and a namespace of its own.
func newGate(t *testing.T) *gate {
	g := &gate{Store: memstore.New()}
	setup.Namespaces(t, g, "default")
	return g
}

func (g *gate) open(context.Context) (store.Store, error) {
	if !g.up.Load() {
		return nil, errors.New("the store is down")
	}
	return g, nil
}

func (g *gate) Close() error {
	g.closed.Store(true)
	return nil
}

func startService(t *testing.T, st store.Store) *idserver.Server {
	return idserver.StartReady(t, st, server.Config{Generator: firn.Config{WorkerRange: firn.Workers(serviceWorker, serviceWorker)}})
}

func fallback(t *testing.T, c *client.Client, g *gate, now func() time.Time) *client.Fallback {
	t.Helper()
	f, err := client.NewFallback(c, g.open, firn.Config{WorkerRange: firn.Workers(ownWorker, ownWorker), Now: now, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func workerOf(t *testing.T, src firn.Source) int {
	t.Helper()
	id, err := src.Next(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	fields, _ := firn.Layout{}.Decode(id)
	return fields.Worker
}

func TestFallbackGoesToTheServiceAndBack(t *testing.T) {
	t.Parallel()
	g := newGate(t)
	var clock idserver.Clock
	f := fallback(t, connect(t, patient, startService(t, g.Store).GRPC), g, clock.Now)

	var load sync.WaitGroup
	var done atomic.Bool
	taken := make([][]firn.ID, 4)
	for i := range taken {
		load.Go(func() {
			for ; !done.Load() && t.Context().Err() == nil; time.Sleep(time.Millisecond) {
				ids := make([]firn.ID, 3)
				id, err := f.Next(context.Background())
				if err = errors.Join(err, f.Fill(context.Background(), ids)); err != nil {
					t.Error(err)
					return
				}
				taken[i] = append(append(taken[i], id), ids...)
			}
		})
	}
	await := func(worker int) {
		idserver.Eventually(t, "the source has changed", func() bool { return workerOf(t, f) == worker })
	}
	if got := workerOf(t, f); got != serviceWorker || f.Status().Err == nil {
		t.Errorf("with the store down: worker %d, %v", got, f.Status().Err)
	}
	g.up.Store(true)
	await(ownWorker)
	clock.Step(-time.Hour)
	await(serviceWorker)
	if err := f.Status().Err; !errors.Is(err, firn.ErrClockBehind) {
		t.Errorf("the status is %v", err)
	}
	clock.Step(time.Hour)
	await(ownWorker)
	done.Store(true)
	load.Wait()

	all := slices.Sorted(slices.Values(slices.Concat(taken...)))
	if len(slices.Compact(slices.Clone(all))) != len(all) || all[0] == 0 {
		t.Errorf("%d IDs are not all distinct", len(all))
	}
	if err := f.Close(); err != nil || !g.closed.Load() || !errors.Is(next(t.Context(), f), firn.ErrClosed) {
		t.Errorf("Close: %v; store closed: %v", err, g.closed.Load())
	}
}

func TestFallbackStartsBesideACoastingServer(t *testing.T) {
	t.Parallel()
	st := &cutStore{Store: memstore.New()}
	cfg := firn.Config{OnOutage: firn.Coast, TTL: time.Second, WorkerRange: firn.Workers(serviceWorker, serviceWorker)}
	s := idserver.StartReady(t, st, server.Config{Generator: cfg})
	st.cut.Store(true)
	g := &gate{Store: st}
	g.up.Store(true)
	f := fallback(t, connect(t, patient, s.GRPC), g, nil)
	for end := time.Now().Add(2 * cfg.TTL); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		if got := workerOf(t, f); got != serviceWorker {
			t.Fatalf("in the outage: worker %d", got)
		}
	}
	st.cut.Store(false)
	idserver.Eventually(t, "the generator issues", func() bool { return workerOf(t, f) == ownWorker })
}

func TestFallbackDoesNotWaitForADeadService(t *testing.T) {
	t.Parallel()
	g, dead := newGate(t), "127.0.0.1:"+idserver.HangUpPort(t)
	hasty := fallback(t, connect(t, client.Config{Timeout: 50 * time.Millisecond}, dead), &gate{}, nil)
	idserver.Eventually(t, "the error gives both reasons", func() bool {
		err := next(t.Context(), hasty)
		return errors.Is(err, client.ErrUnavailable) && strings.Contains(err.Error(), "the store is down")
	})

	f := fallback(t, connect(t, client.Config{Timeout: time.Hour}, dead), g, nil)
	time.AfterFunc(50*time.Millisecond, func() { g.up.Store(true) })
	if got := workerOf(t, f); got != ownWorker {
		t.Errorf("worker %d", got)
	}
}

func TestFallbackNeverMixesIdentities(t *testing.T) {
	t.Parallel()
	s := startService(t, memstore.New())
	rejected := func(f *client.Fallback) {
		idserver.Eventually(t, "the generator is rejected", func() bool { return errors.Is(f.Status().Err, client.ErrIdentityMismatch) })
	}
	t.Run("the service first", func(t *testing.T) {
		g := newGate(t)
		f := fallback(t, connect(t, patient, s.GRPC), g, nil)
		workerOf(t, f)
		g.up.Store(true)
		if rejected(f); !errors.Is(next(t.Context(), f), client.ErrIdentityMismatch) {
			t.Error("it goes on, without knowing which is right")
		}
	})
	t.Run("the generator first", func(t *testing.T) {
		g := newGate(t)
		g.up.Store(true)
		var clock idserver.Clock
		f := fallback(t, connect(t, patient, s.GRPC), g, clock.Now)
		idserver.Eventually(t, "the generator is open", func() bool { return f.Status().Err == nil })
		clock.Step(-time.Hour)
		idserver.Eventually(t, "the service is rejected", func() bool {
			id, err := f.Next(t.Context())
			if fields, _ := (firn.Layout{}).Decode(id); fields.Worker == serviceWorker {
				t.Fatal("an ID came from the wrong service")
			}
			return errors.Is(err, client.ErrIdentityMismatch)
		})
	})
	t.Run("pinned", func(t *testing.T) {
		g, cfg := newGate(t), patient
		g.up.Store(true)
		cfg.Identity = identity(t, s)
		f := fallback(t, connect(t, cfg, s.GRPC), g, nil)
		if rejected(f); workerOf(t, f) != serviceWorker {
			t.Error("an ID came from the wrong store")
		}
	})
}

func TestFallbackRefusesBadInput(t *testing.T) {
	c, g := connect(t, patient, "127.0.0.1:"+idserver.HangUpPort(t)), &gate{}
	_, noClient := client.NewFallback(nil, g.open, firn.Config{})
	_, noStore := client.NewFallback(c, nil, firn.Config{})
	_, badConfig := client.NewFallback(c, g.open, firn.Config{Lanes: -1})
	var zero client.Fallback
	for i, err := range []error{noClient, noStore, badConfig, next(t.Context(), &zero), fillOne(t.Context(), &zero), zero.Status().Err} {
		if err == nil {
			t.Errorf("input %d passed", i)
		}
	}
}

func TestFallbackWaitsForABusyGeneratorIfTheServiceRefuses(t *testing.T) {
	t.Parallel()
	slow, err := firn.ParseLayout("sonyflake") // 10,000 IDs take 400 ms
	if err != nil {
		t.Fatal(err)
	}
	g := &gate{Store: memstore.New()}
	g.up.Store(true)
	s := idserver.StartReady(t, g.Store, server.Config{
		Generator: firn.Config{Layout: slow, WorkerRange: firn.Workers(serviceWorker, serviceWorker)}, TokenFile: idserver.TokenFile(t),
	})
	f := fallback(t, connect(t, patient, s.GRPC), g, nil)
	idserver.Eventually(t, "the generator issues", func() bool { return next(t.Context(), f) == nil })
	if err := f.Fill(t.Context(), make([]firn.ID, 10_000)); err != nil {
		t.Error(err)
	}
}
