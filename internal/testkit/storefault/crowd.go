package storefault

import (
	"context"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

// maxCrowdRatio is the target of [Crowd].
const maxCrowdRatio = 1.5

// Crowd compares one start among 10,000 records with one among 10, in turns. Run it with -benchtime 1x.
func Crowd(b *testing.B, backend Backend) {
	st, err := backend.Open(backend.Addr)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = st.Close() })
	for b.Loop() {
		names := []string{fillWorkers(b, st, 10), fillWorkers(b, st, 10_000)}
		var times [2][]time.Duration
		for round := range 101 {
			for i, name := range names {
				began := time.Now()
				gen, err := firn.Open(b.Context(), st, firn.Config{
					Namespace: name, Node: "pod-" + strconv.Itoa(round%5), Logger: slog.New(slog.DiscardHandler),
				})
				if times[i] = append(times[i], time.Since(began)); err != nil {
					b.Fatal(err)
				}
				_ = gen.Close()
			}
		}
		few, many := slices.Sorted(slices.Values(times[0]))[50], slices.Sorted(slices.Values(times[1]))[50]
		b.ReportMetric(many.Seconds()*1000, "ms-among-10000")
		b.ReportMetric(float64(many)/float64(few), "times-among-10")
		if float64(many) > maxCrowdRatio*float64(few) {
			b.Errorf("a start took %v among 10,000 records and %v among 10; the target is %v times", many, few, maxCrowdRatio)
		}
	}
	b.ReportMetric(0, "ns/op")
}

// fillWorkers returns a namespace in which n workers were last used an hour ago.
func fillWorkers(b *testing.B, st store.Store, n int) string {
	const writers = 16
	name, then := newNamespace(), layout.At(time.Now().Add(-time.Hour))
	large, _ := firn.ParseLayout("time=41,worker=14,sequence=8")
	if _, err := firn.CreateNamespace(b.Context(), st, firn.NamespaceConfig{Name: name, Layout: large}); err != nil {
		b.Fatal(err)
	}
	value := record.Worker{Node: "gone", Start: then, Ceiling: then, Written: then}.Encode()
	var all sync.WaitGroup
	for first := range writers {
		all.Go(func() {
			for worker := first; worker < n; worker += writers {
				ctx, cancel := context.WithTimeout(b.Context(), patience)
				_, err := st.Swap(ctx, store.SwapRequest{Key: record.WorkerKey(name, worker), Value: value})
				if cancel(); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	return name
}
