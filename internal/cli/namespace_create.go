package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/report"
	"github.com/firnid/firn/store"
)

func (a *app) namespaceCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a namespace in a store",
		Long: `Create a namespace, which is a space of unique IDs. Nothing else creates one,
so a mistyped name or a wrong store is refused instead of repeating IDs. Only
the first namespace of a local store is created by its first use.

Run it once, when you set up the store. It is safe to repeat: a namespace that
exists is left as it is. With --witness, a new namespace requires both stores
from the start.

The default layout's epoch is 2026, so it cannot hold rows from before then. To
backfill older rows, choose a layout such as tsid (2020) or twitter (2010).`,
		Example: `  firn namespace create default --store postgres://firn@db/app
  firn namespace create orders --layout twitter --floor 1541815603606036480`,
		Args: arguments(1),
	}
	var floor firn.ID
	cmd.Flags().Var(flags.Value(&floor, "ID", parseID), "floor",
		"issue only IDs above this one, such as a table's MAX(id)")
	flags.Complete(cmd, "floor")
	layoutFlag := flags.Add(cmd, flags.Layout)
	flags.Describe(cmd, flags.Layout, "a preset's name or a spec (default: the default layout)")

	return a.onNamespace(cmd, func(shared *flags.Shared) (namespaceJSON, error) {
		if cmd.Flags().NArg() == 0 && !shared.NamespaceNamed() {
			return namespaceJSON{}, flags.Usagef("NAME is missing; a process that names no namespace uses \"default\"")
		}
		if err := shared.RefuseDefaultStoreInPod(); err != nil {
			return namespaceJSON{}, err
		}
		cfg := firn.NamespaceConfig{Name: shared.Namespace(), Layout: layoutFlag.Layout(), Floor: floor}
		var ns firn.Namespace
		err := a.withStore(cmd, shared, func(ctx context.Context, st store.Store) (err error) {
			ns, err = firn.CreateNamespace(ctx, st, cfg)
			return err
		})
		if err != nil {
			return namespaceJSON{}, fmt.Errorf("%s: %w", storeName(shared), err)
		}
		a.console.say(fmt.Sprintf("namespace %q is in %s; it cannot hold rows from before its epoch, %s",
			ns.Name, storeName(shared), report.Time(ns.Layout.Epoch())))
		return describeNamespace(ns), nil
	})
}
