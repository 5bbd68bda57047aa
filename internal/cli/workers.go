package cli

import (
	"cmp"
	"fmt"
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
		Short: "Show who holds which worker",
		Long: `List each worker that the namespace has used, with its last holder and window.

  held        a holder has its lease
  cooling     the lease has ended, but the ceiling is still ahead of this clock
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
		now := time.Now()
		workers := make([]workerJSON, len(ns.Workers))
		for i, w := range ns.Workers {
			workers[i] = workerJSON{w.Number, workerState(w, now), w.Node, formatTime(w.WindowStart), formatTime(w.Ceiling), formatTime(w.Written), ""}
			if w.Err != nil {
				workers[i].Error = w.Err.Error()
			}
		}
		if *asJSON {
			return printJSON(a.stdout, workers...)
		}

		t, held := table{{"WORKER", "STATE", "NODE", "WINDOW START", "CEILING", "LAST WRITE"}}, 0
		for i, w := range workers {
			t.add(strconv.Itoa(w.Worker), w.State, cmp.Or(w.Node, "-"), cmp.Or(w.WindowStart, "-"), cmp.Or(w.Ceiling, "-"), cmp.Or(w.Error, w.Written))
			if ns.Workers[i].Held {
				held++
			}
		}
		t.add()
		t.add(fmt.Sprintf("%s of %s held in namespace %s (layout %s)", human.Grouped(held), plural(int64(ns.Layout.Workers()), "worker"), ns.Name, decode.LayoutName(ns.Layout)))
		return t.print(a.stdout)
	}
	return cmd
}

func workerState(w firn.Worker, now time.Time) string {
	switch {
	case w.Err != nil:
		return "unreadable"
	case w.Held:
		return "held"
	case w.Ceiling.After(now):
		return "cooling"
	}
	return "free"
}
