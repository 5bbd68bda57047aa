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
	"github.com/firnid/firn/internal/text/report"
)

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
  firn workers --store etcd://127.0.0.1:2379 --namespace orders --json
  firn workers --server 127.0.0.1:8471`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	shared := flags.Add(cmd, flags.Store, flags.Namespace)
	server := addServerFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		service, err := server.open(cmd, shared)
		if err != nil {
			return err
		}
		var ns firn.Namespace
		if service == nil {
			ns, err = a.inspect(cmd, shared)
		} else {
			defer service.Close()
			ns, err = service.Namespace(cmd.Context())
		}
		if err != nil {
			return explainWrongPort(err)
		}
		return a.printWorkers(ns, *asJSON)
	}
	cmd.AddCommand(a.reserveCommand(), a.unreserveCommand())
	return cmd
}

func (a *app) printWorkers(ns firn.Namespace, asJSON bool) error {
	workers, reservations := report.Workers(ns, time.Now()), report.Reservations(ns.Reservations)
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
