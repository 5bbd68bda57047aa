package storefault

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/store"
)

// Fleet is the size of a [Scale] run.
type Fleet struct {
	// Size is the number of generators and of workers. Above 1,024 the layout is wide.
	Size int
	// Connections is the number of stores that the generators share.
	Connections int
}

// Targets of a fleet with the default TTL.
const (
	maxOpenTime     = 8 * time.Second
	maxWideOpenTime = 20 * time.Second
	maxMedianSwaps  = 3
)

// Scale opens a whole fleet at once on just enough workers, lets it renew
// three times, and tries one generator more. Run it with -benchtime 1x.
func Scale(b *testing.B, backend Backend, size Fleet) {
	stores := make([]store.Store, size.Connections)
	for i := range stores {
		st, err := backend.Open(backend.Addr)
		if err != nil {
			b.Fatal(err)
		}
		b.Cleanup(func() { _ = st.Close() })
		stores[i] = st
	}
	for b.Loop() {
		f := &fleet{b: b, stores: stores, namespace: newNamespace(), taps: make([]tap, size.Size), gens: make([]*firn.Generator, size.Size)}
		f.run()
	}
	b.ReportMetric(0, "ns/op")
}

type fleet struct {
	b         *testing.B
	stores    []store.Store
	namespace string
	taps      []tap
	gens      []*firn.Generator
}

func (f *fleet) run() {
	defer f.each(func(i int) {
		if f.gens[i] != nil {
			_ = f.gens[i].Close()
		}
	})
	f.open()
	f.renew()
	f.overflow()
}

func (f *fleet) each(task func(i int)) {
	var all sync.WaitGroup
	for i := range f.gens {
		all.Go(func() { task(i) })
	}
	all.Wait()
}

func (f *fleet) config(i int) firn.Config {
	var layout firn.Layout
	if len(f.gens) > layout.Workers() {
		layout, _ = firn.ParseLayout("wide")
	}
	return firn.Config{
		Layout: layout, Namespace: f.namespace, Node: "pod-" + strconv.Itoa(i),
		WorkerRange: firn.Workers(0, len(f.gens)-1), Logger: slog.New(slog.DiscardHandler),
	}
}

func (f *fleet) open() {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cfg := firn.NamespaceConfig{Name: f.namespace, Layout: f.config(0).Layout}
	if _, err := firn.CreateNamespace(ctx, f.stores[0], cfg); err != nil {
		f.b.Fatal(err)
	}
	began, errs := time.Now(), make([]error, len(f.gens))
	f.each(func(i int) {
		f.taps[i].Store = f.stores[i%len(f.stores)]
		f.gens[i], errs[i] = firn.Open(ctx, &f.taps[i], f.config(i))
	})
	took := time.Since(began)

	workers, swaps := map[int]bool{}, make([]int64, len(f.gens))
	var calls, listed int64
	for i, gen := range f.gens {
		calls, listed = calls+f.taps[i].calls.Load(), listed+f.taps[i].listed.Load()
		if errs[i] != nil {
			f.b.Fatal(errs[i])
		}
		status := gen.Status()
		for _, lane := range status.Lanes {
			workers[lane.Worker] = true
		}
		swaps[i] = f.taps[i].writes.Load() - int64(status.Counts.Renewals)
	}
	slices.Sort(swaps)
	median := swaps[len(swaps)/2]
	f.b.ReportMetric(took.Seconds(), "s-to-open")
	f.b.ReportMetric(float64(calls)/float64(len(f.gens)), "calls/start")
	f.b.ReportMetric(float64(listed)/float64(len(f.gens)), "listed/start")
	f.b.ReportMetric(float64(median), "median-swaps")
	f.b.ReportMetric(float64(swaps[len(swaps)-1]), "max-swaps")
	target := maxOpenTime
	if len(f.gens) > (firn.Layout{}).Workers() {
		target = maxWideOpenTime
	}
	if len(workers) != len(f.gens) || took > target || median > maxMedianSwaps {
		f.b.Errorf("%d generators got %d distinct workers in %v (target %v), with a median of %d swaps (target %d), %d calls and %d listed records",
			len(f.gens), len(workers), took, target, median, maxMedianSwaps, calls, listed)
	}
}

func (f *fleet) totals() (calls, lists int64, renewals, fences uint64) {
	for i, gen := range f.gens {
		c := gen.Status().Counts
		calls, lists = calls+f.taps[i].calls.Load(), lists+f.taps[i].lists.Load()
		renewals, fences = renewals+c.Renewals, fences+c.Fences
	}
	return calls, lists, renewals, fences
}

func (f *fleet) renew() {
	callsBefore, listsBefore, renewalsBefore, _ := f.totals()
	time.Sleep(f.gens[0].Status().TTL + time.Second)
	calls, lists, renewals, fences := f.totals()
	f.b.ReportMetric(float64(calls-callsBefore)/float64(renewals-renewalsBefore), "calls/renewal")
	f.b.ReportMetric(float64(fences), "fences")
	// A few starters count the crowd once.
	if fences > 0 || lists-listsBefore > int64(len(f.gens)/16) {
		f.b.Errorf("%d fences, and %d listings while renewing", fences, lists-listsBefore)
	}
}

func (f *fleet) overflow() {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	gen, err := firn.Open(ctx, f.stores[0], f.config(len(f.gens)))
	if err == nil {
		_ = gen.Close()
	}
	if want := fmt.Sprintf("%[1]d of %[1]d workers are held", len(f.gens)); !errors.Is(err, firn.ErrNoWorker) || !strings.Contains(err.Error(), want) {
		f.b.Errorf("one generator more: got %v, want ErrNoWorker with %q", err, want)
	}
}
