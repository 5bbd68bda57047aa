package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/store/storeurl"
)

func (a *app) witnessCommand() *cobra.Command {
	return group("witness", "Require or drop a namespace's second store", a.witnessRequireCommand(), a.witnessDropCommand())
}

func (a *app) witnessRequireCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "require --store URL --witness URL",
		Short: "Give a namespace its second store",
		Long: `Make the witness a member of the namespace, and copy every record to it. From
then on a process that lacks one of the two stores is refused, and no ID repeats
as long as either keeps its writes.

First give every running process --witness: the command is refused while one
without it holds a worker. If the command is interrupted, run it again.`,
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

const dropUse = "drop URL"

func (a *app) witnessDropCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   dropUse,
		Short: "Go on without one of a namespace's two stores",
		Long: `Drop the store at URL, once the other has all that it holds. Give --store and
--witness as your processes have them; URL is either of the two, or the one that
is missing from them. Running processes follow. Keep the dropped store running
until no process has its URL.

If the store is dead for good, add --force, which is refused while it answers.
The other store may lack something, so that counts as a break: new claims wait
for the longest TTL, and counters stop until you run firn recover with the
remaining store alone. Then restart every process without the dead one.`,
		Example: `  firn witness drop etcd://old:2379 --store postgres://firn@new/shop --dry-run
  firn witness drop etcd://dead:2379 --store postgres://firn@db/shop --force`,
		Args:              arguments(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	shared := flags.Add(cmd, flags.Store, flags.Namespace)
	var drop admin.Drop
	cmd.Flags().BoolVar(&drop.Force, "force", false, "give the store up for dead, without reading it")
	cmd.Flags().BoolVar(&drop.DryRun, "dry-run", false, "say which store would be dropped, and change nothing")
	asJSON := cmd.Flags().Bool("json", false, "print the namespace as a JSON object")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := chooseDrop(shared, args, drop.Force); err != nil {
			return err
		}
		n, err := a.dropStore(cmd, shared, drop)
		if err != nil {
			return err
		}
		return a.printNamespace(n, *asJSON)
	}
	return cmd
}

// chooseDrop makes the store to keep the shared flags' store, and the one to drop their witness.
func chooseDrop(shared *flags.Shared, args []string, force bool) error {
	if err := shared.RequireNamedStore(); err != nil {
		return err
	}
	if len(args) == 1 {
		return shared.MakeWitness(args[0])
	}
	if force {
		return nil // The store to keep must answer and the other must not, so they cannot be mixed up.
	}
	return flags.Usagef("URL is missing: name the store to drop, as in `firn witness drop etcd://old:2379`")
}

func (a *app) dropStore(cmd *cobra.Command, shared *flags.Shared, drop admin.Drop) (n namespaceJSON, err error) {
	keptURL, _ := shared.StoreURL() // It was named, so there is no error.
	kept, dropped := storeurl.Redact(keptURL), "the other store"
	if shared.WitnessURL() != "" {
		dropped = storeurl.Redact(shared.WitnessURL())
	}
	st, err := shared.OpenStore(cmd.Context(), a.console.logger())
	if err != nil && drop.Force {
		// A dead store may not even open.
		shared.ForgetWitness()
		st, err = shared.OpenStore(cmd.Context(), a.console.logger())
	}
	if err != nil {
		return n, err
	}
	defer st.Close()
	ctx, stop := interruptible(cmd.Context())
	defer stop()

	if err := a.target(st, shared.Namespace()).DropWitness(ctx, drop); err != nil {
		return n, fmt.Errorf("dropping %s and keeping %s: %w", dropped, kept, err)
	}
	err = a.briefly(ctx, shared, func(ctx context.Context) (err error) {
		n, err = readNamespace(ctx, firstStore(st), shared.Namespace())
		return err
	})
	n.Dropped, n.Kept, n.DryRun = dropped, kept, drop.DryRun
	return n, err
}
