package main

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The audit of runs must agree with one that looks at every ID.
func TestAuditIsExact(t *testing.T) {
	random, from := rand.New(rand.NewPCG(1, 2)), &tally{name: "pod"}
	for range 2000 {
		var l ledger
		var all []int64
		for range random.IntN(6) {
			ids := []int64{random.Int64N(60)}
			for range random.IntN(12) {
				ids = append(ids, ids[len(ids)-1]+[]int64{1, 1, 1, 1, 1, 2, 9, 0, -3}[random.IntN(9)])
			}
			l.add(from, runsOf(ids))
			all = append(all, ids...)
		}
		total := int64(len(all))
		want := total - int64(len(slices.Compact(slices.Sorted(slices.Values(all)))))
		if got, examples := l.audit(); got != want || l.size() != total || (len(examples) > 0) != (want > 0) {
			t.Fatalf("%v: %d duplicates among %d IDs, with examples %q; want %d among %d", all, got, l.size(), examples, want, total)
		}
	}
}

func TestGrowth(t *testing.T) {
	g := gauge{slack: 2}
	for name, c := range map[string]struct {
		at   func(n int) int
		grew bool
	}{
		"flat":             {func(int) int { return 20 }, false},
		"sawtooth":         {func(n int) int { return 20 + n%7*10 }, false},
		"a late burst":     {func(n int) int { return 20 + n/95*100 }, false},
		"a slow leak":      {func(n int) int { return 20 + n/15 }, true},
		"a leak under saw": {func(n int) int { return 20 + n%7 + n/4 }, true},
	} {
		var series []float64
		for n := range soakSamples {
			series = append(series, float64(c.at(n)))
		}
		if got := g.grew(series); got != c.grew {
			t.Errorf("%s: grew is %v", name, got)
		}
	}
}
