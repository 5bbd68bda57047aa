package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/store"
)

// changeTimeout allows a change of layout to rewrite thousands of records.
const changeTimeout = 5 * time.Minute

func (a *app) layoutCommand() *cobra.Command {
	return group("layout", "Show or change a namespace's layout and floor", a.layoutShowCommand(), a.layoutSetCommand())
}

func (a *app) layoutShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show [LAYOUT]",
		Short: "Show a layout's fields, capacity and end",
		Long: `Show the fields of a layout, its capacity and when it ends: of the preset or
spec that is named, or else of the namespace.`,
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
		Long: `Change the layout of a namespace or raise its floor, creating the namespace if
need be. Every later ID is above the floor, and above every ID issued before.

Stop the namespace's generators first: the change is refused while a worker is
held. If a change is interrupted, run it again.`,
		Example: `  firn layout set wide
  firn layout set --floor 48213977
  firn layout set twitter --floor 1541815603606036480 --namespace orders`,
		Args:              arguments(1),
		ValidArgsFunction: completePreset,
	}
	shared := flags.Add(cmd, flags.Store, flags.Namespace, flags.Layout)
	flags.Describe(cmd, flags.Layout, "the same as the argument (default: the layout stays)")
	var floor firn.ID
	cmd.Flags().Var(flags.Value(&floor, "ID", parseID), "floor", "issue only IDs above this one, such as a table's MAX(id)")
	flags.Complete(cmd, "floor")
	asJSON := cmd.Flags().Bool("json", false, "print the outcome as a JSON object")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		typed, err := typedLayout(cmd, shared, args)
		if err != nil {
			return err
		}
		change := firn.LayoutChange{Namespace: shared.Namespace(), Layout: cmp.Or(typed, shared.Layout()), Floor: floor, Logger: a.console.logger()}
		if change.Layout == (firn.Layout{}) && !cmd.Flags().Changed("floor") {
			return flags.Usagef("name a layout, a --floor or both")
		}
		// This also finds out soon if the store is out of reach.
		ns, err := a.inspect(cmd, shared)
		switch {
		case errors.Is(err, firn.ErrNoNamespace):
		case err != nil:
			return err
		case change.Layout != typed && change.Layout != ns.Layout:
			return flags.Usagef("FIRN_LAYOUT is %s and namespace %q has %s; a variable does not change a layout, so name the one that you want",
				decode.LayoutName(change.Layout), ns.Name, decode.LayoutName(ns.Layout))
		}

		// An interrupted change gets the chance to undo itself.
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		cmd.SetContext(ctx)
		err = a.withStore(cmd, shared, changeTimeout, func(ctx context.Context, st store.Store) (err error) {
			ns, err = firn.SetLayout(ctx, st, change)
			return err
		})
		if err != nil {
			return err
		}
		return a.printLayout(ns, *asJSON)
	}
	return cmd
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
	Layout       string  `json:"layout"`
	Spec         string  `json:"spec"`
	TimeBits     int     `json:"time_bits"`
	WorkerBits   int     `json:"worker_bits"`
	SequenceBits int     `json:"sequence_bits"`
	TickMillis   int64   `json:"tick_ms"`
	Workers      int     `json:"workers"`
	IDsPerSecond float64 `json:"ids_per_second"`
	Epoch        string  `json:"epoch"`
	End          string  `json:"end"`
	Namespace    string  `json:"namespace,omitempty"`
	Identity     string  `json:"identity,omitempty"`
	Floor        firn.ID `json:"floor,omitempty"`
	Changing     bool    `json:"changing,omitempty"`
}

// printLayout prints ns's layout, and the rest of ns if it has a name.
func (a *app) printLayout(ns firn.Namespace, asJSON bool) error {
	l := ns.Layout
	if asJSON {
		return printJSON(a.stdout, layoutJSON{
			Layout: decode.LayoutName(l), Spec: l.String(),
			TimeBits: l.TimeBits(), WorkerBits: l.WorkerBits(), SequenceBits: l.SequenceBits(), TickMillis: l.Tick().Milliseconds(),
			Workers: l.Workers(), IDsPerSecond: l.IDsPerSecond(), Epoch: formatTime(l.Epoch()), End: formatTime(l.End()),
			Namespace: ns.Name, Identity: ns.Identity, Floor: ns.Floor, Changing: ns.Changing,
		})
	}
	var t table
	if ns.Name != "" {
		t.add("namespace", ns.Name)
		t.add("identity", ns.Identity)
		t.add("floor", ns.Floor.String())
	}
	if ns.Changing {
		t.add("state", "a change is unfinished, and claims are refused; run firn layout set again")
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
	t.add("epoch", formatTime(l.Epoch()))
	t.add("end", formatTime(l.End()))
	return t.print(a.stdout)
}
