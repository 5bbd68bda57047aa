package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/replica"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/internal/text/report"
	"github.com/firnid/firn/store"
)

func (a *app) namespaceCommand() *cobra.Command {
	return group("namespace", "Create, list, show, retire and revive namespaces",
		a.namespaceCreateCommand(), a.namespaceListCommand(), a.namespaceShowCommand(),
		a.namespaceRetireCommand(), a.namespaceReviveCommand(), a.namespaceUpgradeCommand())
}

type namespaceJSON struct {
	Name           string               `json:"namespace"`
	State          string               `json:"state"`
	Identity       string               `json:"identity,omitempty"`
	Layout         string               `json:"layout,omitempty"`
	Floor          firn.ID              `json:"floor,omitempty"`
	Workers        int                  `json:"workers"`
	Held           int                  `json:"held"`
	Witness        string               `json:"witness,omitempty"`
	Eras           []eraJSON            `json:"eras,omitempty"`
	Reservations   []report.Reservation `json:"reservations,omitempty"`
	LastBreak      string               `json:"last_break,omitempty"`
	LastBreakCause string               `json:"last_break_cause,omitempty"`
	Change         string               `json:"change,omitempty"`
	// Dropped and Kept name the stores of a drop.
	Dropped string `json:"dropped,omitempty"`
	Kept    string `json:"kept,omitempty"`
	DryRun  bool   `json:"dry_run,omitempty"`
	Error   string `json:"error,omitempty"`
}

func describeNamespace(ns firn.Namespace) namespaceJSON {
	n := namespaceJSON{
		Name: ns.Name, State: "active", Identity: ns.Identity, Layout: decode.LayoutName(ns.Layout), Floor: ns.Floor,
		Workers: ns.Layout.Workers(), Held: countHeld(ns), Witness: "none", Eras: describeEras(ns.Eras),
		Reservations: report.Reservations(ns.Reservations), LastBreak: report.Time(ns.LastBreak), LastBreakCause: ns.LastBreakCause,
		Change: ns.Change,
	}
	switch {
	case ns.Retired:
		n.State = "retired"
	case ns.AwaitsRecovery:
		n.State = "awaits-recovery"
	case ns.Changing:
		n.State = "changing"
	}
	switch {
	case ns.WitnessRequired:
		n.Witness = "required"
	case ns.Witness:
		n.Witness = "joining"
	}
	return n
}

// readNamespace also finds one that only has counters of an earlier format, which needed no record of it.
func readNamespace(ctx context.Context, st store.Store, name string) (namespaceJSON, error) {
	ns, err := firn.Inspect(ctx, st, name)
	if errors.Is(err, firn.ErrNoNamespace) {
		if counters, listErr := counter.List(ctx, st, name); len(counters) > 0 || listErr != nil {
			return namespaceJSON{Name: name, State: "counters-only"}, listErr
		}
	}
	return describeNamespace(ns), err
}

func (a *app) namespaceListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list",
		Short:             "List the namespaces of a store",
		Example:           "  firn namespace list --store etcd://127.0.0.1:2379",
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	shared := flags.Add(cmd, flags.Store)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		all, err := a.listNamespaces(cmd.Context(), shared)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(a.stdout, all...)
		}
		t := table{{"NAME", "STATE", "HELD", "WITNESS", "LAYOUT"}}
		for _, n := range all {
			t.add(n.Name, n.State, strconv.Itoa(n.Held), cmp.Or(n.Witness, "-"), cmp.Or(n.Error, n.Layout, "-"))
		}
		return t.print(a.stdout)
	}
	return cmd
}

// namespaceNames goes on with one of two stores, since the other may have been
// dropped. A namespace that still needs both fails when it is read.
func (a *app) namespaceNames(ctx context.Context, st store.Store, shared *flags.Shared) (names []string, err error) {
	defer a.noticeWait(shared).Stop()
	for _, side := range replica.Sides(st) {
		err = errors.Join(err, within(ctx, storeTimeout, func(ctx context.Context) error {
			found, err := admin.Namespaces(ctx, side)
			names = append(names, found...)
			return err
		}))
	}
	switch {
	case err != nil && len(names) == 0:
		return nil, fmt.Errorf("%s: %w", storeName(shared), err)
	case err != nil:
		a.console.say("going by the namespaces in one of the two stores: " + err.Error())
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

func (a *app) listNamespaces(ctx context.Context, shared *flags.Shared) ([]namespaceJSON, error) {
	st, err := shared.OpenStore(ctx, a.console.logger())
	if err != nil {
		return nil, err
	}
	defer st.Close()
	names, err := a.namespaceNames(ctx, st, shared)
	all := make([]namespaceJSON, len(names))
	for i, name := range names {
		switch err := a.briefly(ctx, shared, func(ctx context.Context) (err error) {
			all[i], err = readNamespace(ctx, st, name)
			return err
		}); {
		case errors.Is(err, context.DeadlineExceeded):
			return nil, err
		case err != nil:
			all[i] = namespaceJSON{Name: name, State: "unreadable", Error: err.Error()}
		}
	}
	return all, err
}

// onNamespace makes cmd print the namespace that job returns. If cmd takes an
// argument, that names the namespace.
func (a *app) onNamespace(cmd *cobra.Command, job func(*flags.Shared) (namespaceJSON, error)) *cobra.Command {
	shared := flags.Add(cmd, flags.Store, flags.Namespace)
	asJSON := cmd.Flags().Bool("json", false, "print the namespace as a JSON object")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) > 0 {
			if err := cmp.Or(flags.Refuse(cmd, "when the argument names the namespace", flags.Namespace), shared.SetNamespace(args[0])); err != nil {
				return err
			}
		}
		n, err := job(shared)
		if err != nil {
			return err
		}
		return a.printNamespace(n, *asJSON)
	}
	return cmd
}

// changeNamespace is [app.change], and returns the outcome.
func (a *app) changeNamespace(
	cmd *cobra.Command, shared *flags.Shared, do func(admin.Target, context.Context) error,
) (n namespaceJSON, err error) {
	err = a.change(cmd, shared, func(ctx context.Context, t admin.Target) (err error) {
		if err := do(t, ctx); err != nil {
			return err
		}
		if n, err = readNamespace(ctx, t.Store, t.Namespace); err != nil {
			return fmt.Errorf("the change is made, but cannot be shown: %w", err)
		}
		return nil
	})
	return n, err
}

func (a *app) namespaceShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show [NAME]",
		Short:   "Show a namespace's state, witness, eras and reservations",
		Example: "  firn namespace show orders --json",
		Args:    arguments(1),
	}
	return a.onNamespace(cmd, func(shared *flags.Shared) (n namespaceJSON, err error) {
		err = a.withStore(cmd, shared, func(ctx context.Context, st store.Store) (err error) {
			if n, err = readNamespace(ctx, st, shared.Namespace()); err != nil {
				return fmt.Errorf("%s: %w", storeName(shared), err)
			}
			return nil
		})
		return n, err
	})
}

func (a *app) namespaceRetireCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retire NAME",
		Short: "Make a namespace and its counters refuse to issue",
		Long: `Make a namespace and its counters refuse to issue. Running generators stop at
their next renewal, and counters when they need a block. The records stay, so
that the name can never start again.`,
		Example: "  firn namespace retire orders",
		Args:    arguments(1),
	}
	return a.onNamespace(cmd, func(shared *flags.Shared) (namespaceJSON, error) {
		// A default or a variable is likely to name the one in use.
		if cmd.Flags().NArg() == 0 && !cmd.Flags().Changed(flags.Namespace) {
			return namespaceJSON{}, flags.Usagef("NAME is missing")
		}
		return a.changeNamespace(cmd, shared, admin.Target.Retire)
	})
}

func (a *app) namespaceReviveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "revive [NAME]",
		Short:   "Let a retired namespace go on where it stopped",
		Example: "  firn namespace revive orders",
		Args:    arguments(1),
	}
	return a.onNamespace(cmd, func(shared *flags.Shared) (namespaceJSON, error) {
		return a.changeNamespace(cmd, shared, admin.Target.Revive)
	})
}

func (a *app) namespaceUpgradeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade [NAME]",
		Short: "Rewrite a namespace in this release's format",
		Long: `Rewrite a namespace's records in this release's format, while processes of an
earlier release still run. Those stop issuing within their TTL, and nothing
repeats. No earlier release can open the namespace afterwards.

A process does this by itself when it finds no worker held.`,
		Example: "  firn namespace upgrade orders",
		Args:    arguments(1),
	}
	return a.onNamespace(cmd, func(shared *flags.Shared) (namespaceJSON, error) {
		return a.changeNamespace(cmd, shared, admin.Target.Upgrade)
	})
}

func (a *app) printNamespace(n namespaceJSON, asJSON bool) error {
	if asJSON {
		return printJSON(a.stdout, n)
	}
	t := table{{"namespace", n.Name}, {"state", n.State}}
	switch {
	case n.DryRun:
		t.add("would drop", n.Dropped)
		t.add("would keep", n.Kept)
	case n.Dropped != "":
		t.add("dropped", n.Dropped)
		t.add("kept", n.Kept)
	}
	if n.Change != "" {
		t.add("under way", n.Change)
	}
	if n.Identity != "" {
		t.add("identity", n.Identity)
		t.add("layout", n.Layout)
		t.add("floor", n.Floor.String())
		t.add("workers", fmt.Sprintf("%s of %s held", human.Grouped(n.Held), human.Grouped(n.Workers)))
		t.add("witness", n.Witness)
	}
	addEras(&t, n.Eras)
	for _, r := range n.Reservations {
		t.add("reserved", r.String())
	}
	if n.LastBreak != "" {
		t.add("last break", n.LastBreak+": "+n.LastBreakCause)
	}
	return t.print(a.stdout)
}
