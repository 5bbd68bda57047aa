// Simulate runs the deterministic simulation over a range of seeds.
//
//	go run ./internal/evidence/sim/simulate -seeds 100000
//	go run ./internal/evidence/sim/simulate -replay 42
package main

import (
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/firnid/firn/internal/evidence/sim"
)

func main() {
	seeds := flag.Uint64("seeds", 2000, "how many seeds to run")
	first := flag.Uint64("first", 1, "the first seed")
	replay := flag.Uint64("replay", 0, "run this one seed and print its trace")
	story := flag.String("story", "any", fmt.Sprint("the kind of run, one of ", sim.Stories))
	rules := flag.String("rules", "", "count only violations of the rules that this text names")
	keepGoing := flag.Bool("keep-going", false, "print each violation and go on")
	flag.Parse()
	if flag.NArg() > 0 || *seeds == 0 || !slices.Contains(sim.Stories, sim.Story(*story)) {
		flag.Usage()
		os.Exit(2)
	}
	// The live heap is tiny, so by default most of the time would go to collecting it.
	debug.SetGCPercent(2000)

	began := time.Now()
	var stats sim.Stats
	var violation *sim.Violation
	if *replay != 0 {
		*seeds = 1
		stats, violation = sim.Run(*replay, sim.Story(*story), os.Stdout)
	} else {
		stats, violation = runAll(*first, *seeds, sim.Story(*story), *rules, *keepGoing)
	}
	if violation != nil {
		fmt.Printf("%v\nreplay it with: go run ./internal/evidence/sim/simulate -story %s -replay %d\n", violation, *story, violation.Seed)
		os.Exit(1)
	}
	fmt.Printf("%d seeds, no violation, in %v (%v simulated)\n", *seeds, time.Since(began).Round(time.Second), stats.Simulated.Round(time.Second))
	fmt.Printf("%d IDs, %d counter IDs, %d refused calls, %d claims (%d of a used worker), %d layout changes\n",
		stats.IDs, stats.CounterIDs, stats.Refusals, stats.Claims, stats.Reuses, stats.LayoutChanges)
	fmt.Printf("%d of them live, %d reservations, %d backfills, %d raises, %d retirements, %d clones\n",
		stats.LiveChanges, stats.Reservations, stats.Backfills, stats.Raises, stats.Retirements, stats.Clones)
	fmt.Printf("%d coasts, %d calls past a reserve, %d generators closed with lanes on demand\n",
		stats.Coasts, stats.ReservesUsedUp, stats.LanesOnDemand)
	fmt.Printf("%d witnesses required, %d stores dropped, %d recoveries, %d breaks seen, %d runs left the promise\n",
		stats.Requires, stats.Drops, stats.Recoveries, stats.Breaks, stats.Voids)
	for _, state := range stats.Unreached() {
		fmt.Printf("not reached: %v\n", state)
	}
	total := 0
	for kind, n := range stats.Faults {
		fmt.Printf("%12d %v\n", n, sim.Fault(kind))
		total += n
	}
	fmt.Printf("%12d faults in all\n", total)
}

// runAll returns the violation with the lowest seed.
func runAll(first, count uint64, story sim.Story, rules string, keepGoing bool) (total sim.Stats, lowest *sim.Violation) {
	var (
		taken   atomic.Uint64
		mu      sync.Mutex
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for n := taken.Add(1); n <= count; n = taken.Add(1) {
				stats, violation := sim.Run(first+n-1, story, nil)
				if violation != nil && rules != "" && !strings.Contains(rules, string(violation.Rule)) {
					violation = nil
				}
				mu.Lock()
				total.Add(stats)
				if violation != nil && (lowest == nil || violation.Seed < lowest.Seed) {
					lowest = violation
				}
				failed := lowest != nil
				mu.Unlock()
				if failed && !keepGoing {
					return
				}
				if violation != nil {
					fmt.Fprintln(os.Stderr, violation)
				}
				if n%50_000 == 0 {
					fmt.Fprintf(os.Stderr, "%d seeds\n", n)
				}
			}
		})
	}
	workers.Wait()
	return total, lowest
}
