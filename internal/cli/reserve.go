package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/internal/text/report"
)

// furthestAbove keeps a mistyped year from stranding workers for good.
const furthestAbove = 24 * time.Hour

func parseRange(text string) (r layout.Range, err error) {
	err = r.UnmarshalText([]byte(human.Trim(text)))
	return r, flags.Usage(err)
}

func (a *app) reserveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reserve RANGE --for NAME",
		Short: "Keep workers for another generator or region",
		Long: `Keep Firn's generators off a range of workers. Those that hold one move to
another, which the command waits for. It then prints the time after which the
grantee may issue, and the lowest ID that it may use.`,
		Example:           "  firn workers reserve 0-511 --for old-fleet",
		Args:              arguments(0, "RANGE"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	shared := flags.Add(cmd, flags.Store, flags.Namespace)
	var grantee string
	cmd.Flags().Var(flags.Value(&grantee, "NAME", record.NodeName), "for", "who will use the workers")
	flags.Complete(cmd, "for")
	asJSON := cmd.Flags().Bool("json", false, "print the outcome as a JSON object")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		workers, err := parseRange(args[0])
		if err != nil {
			return err
		}
		if grantee == "" {
			return flags.Usagef("say with --for who will use the workers")
		}
		if err := shared.RequireNamedStore(); err != nil {
			return err
		}
		var grant admin.Grant
		if err := a.change(cmd, shared, func(ctx context.Context, t admin.Target) (err error) {
			grant, err = t.Reserve(ctx, admin.Reserve{Workers: &workers, For: grantee})
			return err
		}); err != nil {
			return err
		}
		return a.printReservation(describeGrant(grant), *asJSON)
	}
	return cmd
}

// describeGrant starts the grantee at the first whole tick above its time.
func describeGrant(grant admin.Grant) report.Reservation {
	l := grant.Namespace.Last().Layout
	tick := l.TickAt(grant.Above) + 1
	r := report.Reservation{Workers: grant.Workers.String(), State: "reserved", Grantee: grant.For, Above: (l.Start(tick) - 1).String()}
	// A layout that has ended has no such ID.
	if lowest, err := l.Compose(l.Start(tick), grant.Workers.First, 0); err == nil {
		r.Lowest = firn.ID(lowest).String()
	}
	return r
}

func (a *app) unreserveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "unreserve RANGE",
		Short: "Give reserved workers back",
		Long: `Give a whole reservation back to Firn's generators. Stop its grantee first.
Generators then use the workers only for times after the grantee's last ID.`,
		Example: `  firn workers unreserve 0-511
  firn workers unreserve 0-511 --above 2026-03-01T09:30:00Z`,
		Args:              arguments(0, "RANGE"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	shared := flags.Add(cmd, flags.Store, flags.Namespace)
	var above moment
	cmd.Flags().Var(flags.Value(&above, "TIME", parseMoment), "above", "the time in the grantee's last ID, or later (default: the longest TTL from now)")
	flags.Complete(cmd, "above", "now")
	asJSON := cmd.Flags().Bool("json", false, "print the outcome as a JSON object")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		workers, err := parseRange(args[0])
		if err != nil {
			return err
		}
		var last layout.Millis
		if cmd.Flags().Changed("above") {
			if last = layout.At(above.Time); last <= 0 || time.Until(above.Time) > furthestAbove {
				return flags.Usagef("--above is %v; it must be after 1970, and at most a day ahead, because nothing can use the workers before then", last)
			}
		}
		if err := shared.RequireNamedStore(); err != nil {
			return err
		}
		var r record.Reservation
		if err := a.change(cmd, shared, func(ctx context.Context, t admin.Target) (err error) {
			r, err = t.Unreserve(ctx, workers, last)
			return err
		}); err != nil {
			return err
		}
		if last > r.Ended {
			a.console.say("the workers had been given back already, above an earlier time; reserve them again to raise it")
			err = exitFailed
		}
		return cmp.Or(a.printReservation(report.Reservation{Workers: r.Workers.String(), State: "unreserved", Grantee: r.For, Above: r.Ended.String()}, *asJSON), err)
	}
	return cmd
}

func (a *app) printReservation(r report.Reservation, asJSON bool) error {
	if asJSON {
		return printJSON(a.stdout, r)
	}
	t := table{{"workers", r.Workers}, {"state", r.State}, {"for", r.Grantee}, {"above", r.Above}}
	if r.Lowest != "" {
		t.add("lowest", r.Lowest)
	}
	return t.print(a.stdout)
}
