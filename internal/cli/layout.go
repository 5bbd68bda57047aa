package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/cli/sqlcmd"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/layout"
	"github.com/firnid/firn/internal/sqlfunc"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/internal/text/report"
)

func (a *app) layoutCommand() *cobra.Command {
	return group("layout", "Show or change a namespace's layout and floor", a.layoutShowCommand(), a.layoutSetCommand())
}

func (a *app) layoutShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [LAYOUT]",
		Short: "Show a layout's fields, capacity and end",
		Long: `Show the fields of a layout, its capacity and when it ends: of the preset or
spec that is named, or else of the namespace, with its eras.

A layout has no IDs for times before its epoch, which by default is 2026.`,
		Example: `  firn layout show
  firn layout show wide
  firn layout show time=39,worker=12,sequence=12,tick=10ms,epoch=2024-01-01
  firn layout show --store etcd://127.0.0.1:2379 --json`,
		Args:              arguments(1),
		ValidArgsFunction: completePreset,
	}
	shared := flags.Add(cmd, flags.Store, flags.Namespace, flags.Layout)
	flags.Describe(cmd, flags.Layout, "the same as the argument")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		layout, err := typedLayout(cmd, shared, args)
		if err != nil {
			return err
		}
		if layout != (firn.Layout{}) {
			if err := flags.Refuse(cmd, "when a layout is named", flags.Store, flags.Namespace); err != nil {
				return err
			}
			return a.printLayout(firn.Namespace{Layout: layout}, *asJSON)
		}
		ns, err := a.inspect(cmd, shared)
		if errors.Is(err, firn.ErrNoNamespace) && !shared.StoreNamed() && !cmd.Flags().Changed(flags.Namespace) {
			// Nothing is set up yet, so show what the first gen would use.
			ns, err = firn.Namespace{Layout: shared.Layout()}, nil
		}
		if err != nil {
			return err
		}
		return a.printLayout(ns, *asJSON)
	}
	return cmd
}

func (a *app) layoutSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set [LAYOUT]",
		Short: "Change a namespace's layout, or raise its floor",
		Long: `Change the layout of a namespace or raise its floor. Every later ID is above the
floor, and above every ID issued before.

With --live, running generators cross over at a time a little over the longest
TTL ahead, and the command returns then. Without it, the change is refused while
a worker is held. If a change is interrupted, run it again.

Name each database that has Firn's SQL functions with --database. The command
checks them all first, and gives them the new layout in time for the cut-over.`,
		Example: `  firn layout set wide --live
  firn layout set wide --live --database postgres://app@db/shop
  firn layout set --floor 48213977
  firn layout set twitter --floor 1541815603606036480 --namespace orders`,
		Args:              arguments(1),
		ValidArgsFunction: completePreset,
	}
	shared := flags.Add(cmd, flags.Store, flags.Namespace, flags.MustExist, flags.Layout)
	flags.Describe(cmd, flags.Layout, "the same as the argument (default: the layout stays)")
	var floor firn.ID
	cmd.Flags().Var(flags.Value(&floor, "ID", parseID), "floor", "issue only IDs above this one, such as a table's MAX(id)")
	flags.Complete(cmd, "floor")
	live := cmd.Flags().Bool("live", false, "make the change while generators run")
	databases := sqlcmd.AddDatabases(cmd, "update the SQL functions of the database at this `URL` too; repeat it for each")
	asJSON := cmd.Flags().Bool("json", false, "print the outcome as a JSON object")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		typed, err := typedLayout(cmd, shared, args)
		if err != nil {
			return err
		}
		change := firn.LayoutChange{Namespace: shared.Namespace(), Layout: cmp.Or(typed, shared.Layout()), Floor: floor, Live: *live, Logger: a.console.logger()}
		if change.Layout == (firn.Layout{}) && !cmd.Flags().Changed("floor") {
			return flags.Usagef("name a layout, a --floor or both")
		}
		if err := shared.RefuseDefaultStoreInPod(); err != nil {
			return err
		}
		// This also finds out soon if the store is out of reach.
		ns, err := a.inspect(cmd, shared)
		switch {
		case errors.Is(err, firn.ErrNoNamespace) && !shared.MustExist(): // It may be the first of a local store.
		case err != nil:
			return err
		case change.Layout != typed && change.Layout != ns.Layout:
			return flags.Usagef("FIRN_LAYOUT is %s and namespace %q has %s; a variable does not change a layout, so name the one that you want",
				decode.LayoutName(change.Layout), ns.Name, decode.LayoutName(ns.Layout))
		}

		if err := a.changeWithDatabases(cmd, shared, change, databases); err != nil {
			return err
		}
		if ns, err = a.setLayout(cmd, shared, change); err != nil {
			return err
		}
		return a.printLayout(ns, *asJSON)
	}
	return cmd
}

// changeWithDatabases makes the change if databases are named. That leaves setLayout to wait for the cut-over.
func (a *app) changeWithDatabases(cmd *cobra.Command, shared *flags.Shared, change firn.LayoutChange, named *sqlcmd.Databases) error {
	databases, closeAll, err := named.Open()
	defer closeAll()
	if err != nil || len(databases) == 0 {
		return err
	}
	request := admin.Change{Floor: int64(change.Floor), Live: change.Live}
	if change.Layout != (firn.Layout{}) {
		if request.Layout, err = layout.Parse(change.Layout.String()); err != nil {
			return err
		}
	}
	return a.change(cmd, shared, func(ctx context.Context, t admin.Target) error {
		return sqlfunc.Change(ctx, t, request, databases)
	})
}

func (a *app) setLayout(cmd *cobra.Command, shared *flags.Shared, change firn.LayoutChange) (ns firn.Namespace, err error) {
	ctx, stop := interruptible(cmd.Context())
	defer stop()
	st, err := shared.OpenStore(ctx, a.console.logger())
	if err != nil {
		return ns, err
	}
	defer st.Close()
	if change.Live {
		change.Logger = a.console.progressLogger()
	}
	return firn.SetLayout(ctx, st, change)
}

func completePreset(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return firn.Presets(), cobra.ShellCompDirectiveNoFileComp
}

// typedLayout returns the layout on the command line, or the zero Layout.
func typedLayout(cmd *cobra.Command, shared *flags.Shared, args []string) (firn.Layout, error) {
	switch typed := cmd.Flags().Changed(flags.Layout); {
	case typed && len(args) > 0:
		return firn.Layout{}, flags.Usagef("name the layout either as the argument or with --layout")
	case typed:
		return shared.Layout(), nil
	case len(args) > 0:
		layout, err := firn.ParseLayout(args[0])
		return layout, flags.Usage(err)
	}
	return firn.Layout{}, nil
}

type layoutJSON struct {
	report.Layout
	Namespace string    `json:"namespace,omitempty"`
	Identity  string    `json:"identity,omitempty"`
	Floor     firn.ID   `json:"floor,omitempty"`
	Changing  bool      `json:"changing,omitempty"`
	Eras      []eraJSON `json:"eras,omitempty"`
}

type eraJSON struct {
	Layout string  `json:"layout"`
	Floor  firn.ID `json:"floor,omitempty"`
	Start  string  `json:"start,omitempty"`
}

// describeEras returns nothing for a namespace that has only had one.
func describeEras(eras firn.Eras) (all []eraJSON) {
	if len(eras) < 2 {
		return nil
	}
	for _, era := range eras {
		all = append(all, eraJSON{decode.LayoutName(era.Layout), era.Floor, report.Time(era.Start)})
	}
	return all
}

func addEras(t *table, eras []eraJSON) {
	for i, era := range eras {
		text := era.Layout
		if i > 0 {
			text += fmt.Sprintf(", after %s, for IDs above %v", era.Start, era.Floor)
		}
		t.add("era "+strconv.Itoa(i+1), text)
	}
}

// printLayout prints ns's layout, and the rest of ns if it has a name.
func (a *app) printLayout(ns firn.Namespace, asJSON bool) error {
	l := ns.Layout
	if asJSON {
		return printJSON(a.stdout, layoutJSON{
			Layout:    report.NewLayout(l),
			Namespace: ns.Name, Identity: ns.Identity, Floor: ns.Floor, Changing: ns.Changing, Eras: describeEras(ns.Eras),
		})
	}
	var t table
	if ns.Name != "" {
		t.add("namespace", ns.Name)
		t.add("identity", ns.Identity)
		t.add("floor", ns.Floor.String())
	}
	if ns.Changing {
		t.add("state", "a change is unfinished, and claims may be refused; run firn layout set again")
	}
	rate := strconv.FormatFloat(l.IDsPerSecond(), 'g', 3, 64)
	if l.IDsPerSecond() >= 100 {
		rate = human.Grouped(int64(math.Round(l.IDsPerSecond())))
	}
	t.add("layout", cmp.Or(l.Name(), "custom"))
	t.add("spec", l.String())
	t.add("time", fmt.Sprintf("%s, in ticks of %v", plural(int64(l.TimeBits()), "bit"), l.Tick()))
	t.add("worker", fmt.Sprintf("%s: %s", plural(int64(l.WorkerBits()), "bit"), plural(int64(l.Workers()), "worker")))
	t.add("sequence", fmt.Sprintf("%s: %s IDs a second for each worker", plural(int64(l.SequenceBits()), "bit"), rate))
	t.add("epoch", report.Time(l.Epoch()))
	t.add("end", report.Time(l.End()))
	addEras(&t, describeEras(ns.Eras))
	return t.print(a.stdout)
}
