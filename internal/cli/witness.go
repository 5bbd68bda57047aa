package cli

import (
	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/admin"
)

func (a *app) witnessCommand() *cobra.Command {
	return group("witness", "Require or drop a namespace's second store", a.witnessRequireCommand(), a.witnessDropCommand())
}

func (a *app) witnessRequireCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "require --store URL --witness URL",
		Short: "Refuse every process that lacks one of the two stores",
		Long: `Copy the namespace's records between the two stores, and from then on refuse
every process that lacks one of them. No ID then repeats as long as either store
keeps its writes.

First give every running process --witness: the command is refused while one
without it holds a worker.`,
		Example: "  firn witness require --store postgres://firn@db/shop --witness kubernetes://firn",
		Args:    arguments(0),
	}
	return a.onNamespace(cmd, func(shared *flags.Shared) (namespaceJSON, error) {
		if err := shared.RequireNamedStore(); err != nil {
			return namespaceJSON{}, err
		}
		if shared.WitnessURL() == "" {
			return namespaceJSON{}, flags.Usagef("name the witness with --witness")
		}
		return a.changeNamespace(cmd, shared, admin.Target.RequireWitness)
	})
}

func (a *app) witnessDropCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drop --store URL --witness URL",
		Short: "Go on with only the store that --store names",
		Long: `Merge the store that --witness names into the one that --store names, and go on
with that alone. Running processes follow, whichever way round they have the two.

If the other store is dead for good, name only the survivor, with --force. That
counts as a break: new claims wait for the longest TTL, and counters follow
--on-break.`,
		Example: `  firn witness drop --store postgres://firn@new/shop --witness etcd://old:2379
  firn witness drop --store postgres://firn@db/shop --force`,
		Args: arguments(0),
	}
	force := cmd.Flags().Bool("force", false, "drop the other store without reading it")
	return a.onNamespace(cmd, func(shared *flags.Shared) (n namespaceJSON, err error) {
		if err := shared.RequireNamedStore(); err != nil {
			return n, err
		}
		switch {
		case *force:
			shared.ForgetWitness()
			return a.changeNamespace(cmd, shared, admin.Target.DropDeadWitness)
		case shared.WitnessURL() == "":
			return n, flags.Usagef("name the store to drop with --witness, or if it is dead give --force")
		}
		return a.changeNamespace(cmd, shared, admin.Target.DropWitness)
	})
}
