package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
)

type workerJSON struct {
	Worker      int    `json:"worker"`
	State       string `json:"state"`
	Node        string `json:"node,omitempty"`
	WindowStart string `json:"window_start,omitempty"`
	Ceiling     string `json:"ceiling,omitempty"`
	Written     string `json:"written,omitempty"`
	Error       string `json:"error,omitempty"`
}

func (a *app) workersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "workers",
		Short: "Show who holds which worker, and reserve workers",
		Long: `List each worker that the namespace has used, with its last holder and window,
and then the reservations.

  held        a holder has its lease
  cooling     the lease has ended, but the ceiling is still ahead of this clock
  reserved    it is kept for another generator, region or database
  free        anyone may claim it
  unreadable  its record is damaged, or comes from a later release`,
		Example: `  firn workers
  firn workers --store etcd://127.0.0.1:2379 --namespace orders --json`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	shared := flags.Add(cmd, flags.Store, flags.Namespace)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ns, err := a.inspect(cmd, shared)
		if err != nil {
			return err
		}
		return a.printWorkers(ns, *asJSON)
	}
	cmd.AddCommand(a.reserveCommand(), a.unreserveCommand())
	return cmd
}

func (a *app) printWorkers(ns firn.Namespace, asJSON bool) error {
	now := time.Now()
	workers := make([]workerJSON, len(ns.Workers))
	for i, w := range ns.Workers {
		workers[i] = workerJSON{w.Number, workerState(w, ns.Reservations, now), w.Node, formatTime(w.WindowStart), formatTime(w.Ceiling), formatTime(w.Written), ""}
		if w.Err != nil {
			workers[i].Error = w.Err.Error()
		}
	}
	reservations := describeReservations(ns.Reservations)
	if asJSON {
		return cmp.Or(printJSON(a.stdout, workers...), printJSON(a.stdout, reservations...))
	}

	t := table{{"WORKER", "STATE", "NODE", "WINDOW START", "CEILING", "LAST WRITE"}}
	for _, w := range workers {
		t.add(strconv.Itoa(w.Worker), w.State, cmp.Or(w.Node, "-"), cmp.Or(w.WindowStart, "-"), cmp.Or(w.Ceiling, "-"), cmp.Or(w.Error, w.Written))
	}
	t.add()
	for _, r := range reservations {
		t.add("reserved " + r.String())
	}
	t.add(fmt.Sprintf("%s of %s held in namespace %s (layout %s)", human.Grouped(countHeld(ns)), plural(int64(ns.Layout.Workers()), "worker"), ns.Name, decode.LayoutName(ns.Layout)))
	return t.print(a.stdout)
}

func countHeld(ns firn.Namespace) (held int) {
	for _, w := range ns.Workers {
		if w.Held {
			held++
		}
	}
	return held
}

func workerState(w firn.Worker, reservations []firn.Reservation, now time.Time) string {
	switch {
	case w.Err != nil:
		return "unreadable"
	case w.Held:
		return "held"
	case slices.ContainsFunc(reservations, func(r firn.Reservation) bool {
		first, last, _ := r.Workers.Limits()
		return first <= w.Number && w.Number <= last
	}):
		return "reserved"
	case w.Ceiling.After(now):
		return "cooling"
	}
	return "free"
}
