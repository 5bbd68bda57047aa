package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/firnid/firn/internal/cli/audit"
)

// report is the outcome of a run.
type report struct {
	options
	elapsed  time.Duration
	audit    audit.Summary
	examples []string
	applied  map[string]int

	calls, failed    int
	handovers, falls int
	// These hold each round's time from healing to recovery.
	clientsBack, workersBack []time.Duration
}

func (r *report) total() (faults int) {
	for _, n := range r.applied {
		faults += n
	}
	return faults
}

func (r *report) verdict() error {
	if r.audit.Duplicated > 0 || r.falls > 0 {
		return fmt.Errorf("duplicates: %d; IDs that did not rise: %d", r.audit.Duplicated, r.falls)
	}
	return nil
}

func (r *report) print(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "store\t%s, seed %d\n", r.store, r.seed)
	fmt.Fprintf(w, "processes\t%d servers and %d library processes on %d workers, TTL %v\n", servers, libraries, workers, ttl)
	fmt.Fprintf(w, "time\t%v\n", r.elapsed.Round(time.Second))
	fmt.Fprintf(w, "IDs checked\t%d\n", r.audit.IDs)
	fmt.Fprintf(w, "duplicates\t%d\n", r.audit.Duplicated)
	for _, example := range r.examples {
		fmt.Fprintf(w, "\t%s\n", example)
	}
	fmt.Fprintf(w, "IDs that did not rise\t%d\n", r.falls)
	fmt.Fprintf(w, "workers handed over\t%d\n", r.handovers)
	fmt.Fprintf(w, "faults applied\t%d\n", r.total())
	for _, name := range slices.Sorted(maps.Keys(r.applied)) {
		fmt.Fprintf(w, "  %s\t%d\n", name, r.applied[name])
	}
	fmt.Fprintf(w, "client errors\t%d of %d calls (%.1f%%), each given %v\n", r.failed, r.calls, 100*float64(r.failed)/float64(max(1, r.calls)), callTimeout)
	fmt.Fprintf(w, "time to recover: clients\t%s\n", spread(r.clientsBack))
	fmt.Fprintf(w, "time to recover: every worker\t%s\n", spread(r.workersBack))
	return w.Flush()
}

func spread(times []time.Duration) string {
	if len(times) == 0 {
		return "not measured"
	}
	slices.Sort(times)
	return fmt.Sprintf("median %.2f s, longest %.2f s", times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
}
