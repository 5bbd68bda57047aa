package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

func (a *app) counterCommand() *cobra.Command {
	return group("counter", "Create, list, raise and retire counters of small, dense IDs",
		a.counterCreateCommand(), a.counterListCommand(), a.counterShowCommand(), a.counterRaiseCommand(),
		a.counterRetireCommand(), a.counterReviveCommand())
}

// counterJob returns the counters to print.
type counterJob func(ctx context.Context, st store.Store, shared *flags.Shared) ([]counter.Info, error)

// onCounters makes cmd run the job that prepare makes of its arguments.
func (a *app) onCounters(cmd *cobra.Command, prepare func(args []string) (counterJob, error), more ...string) *cobra.Command {
	shared := flags.Add(cmd, append([]string{flags.Store, flags.Namespace}, more...)...)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job, err := prepare(args)
		if err != nil {
			return flags.Usage(err)
		}
		counters, err := a.runCounterJob(cmd.Context(), shared, job)
		if err != nil {
			return err
		}
		return a.printCounters(counters, *asJSON)
	}
	return cmd
}

// runCounterJob sets no deadline: package counter gives up on a silent store,
// and retiring a large family takes minutes.
func (a *app) runCounterJob(ctx context.Context, shared *flags.Shared, job counterJob) ([]counter.Info, error) {
	st, err := shared.OpenStore(ctx, a.console.logger())
	if err != nil {
		return nil, err
	}
	defer st.Close()
	defer a.noticeWait(shared).Stop()
	return job(ctx, st, shared)
}

// onCounter makes cmd call do on the counter that its argument names.
func (a *app) onCounter(cmd *cobra.Command, do func(context.Context, store.Store, string, string) (counter.Info, error)) *cobra.Command {
	cmd.Args = arguments(0, "NAME")
	return a.onCounters(cmd, func(args []string) (counterJob, error) {
		name, err := record.CounterName(args[0])
		return func(ctx context.Context, st store.Store, shared *flags.Shared) ([]counter.Info, error) {
			info, err := do(ctx, st, shared.Namespace(), name)
			return []counter.Info{info}, err
		}, err
	})
}

func (a *app) counterCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a counter, or a family of them",
		Long: `Create a counter. Nothing else does, so a mistyped name never starts a new one.

A name that ends in ":*" makes a family: under "invoices:*", a counter such as
"invoices:2026" starts by itself on first use.`,
		Example: `  firn counter create invoices --start 1000
  firn gen --counter invoices -n 3
  firn counter create 'receipts:*' --strict --max-keys 500`,
		Args: arguments(0, "NAME"),
	}
	def := counter.Definition{Start: 1}
	cmd.Flags().BoolVar(&def.Strict, "strict", false, "take each number from the store, so that numbers rise across processes")
	cmd.Flags().Var(flags.Value(&def.MaxKeys, "N", flags.Number(1, block.MostKeys)), "max-keys", "how many counters a family may start (default: 10000)")
	flags.Complete(cmd, "max-keys")
	cmd.Flags().Var(flags.Value(&def.Start, "N", flags.Number[int64](0, math.MaxInt64)), "start", "the first ID (default: 1)")
	flags.Complete(cmd, "start")
	return a.onCounters(cmd, func(args []string) (counterJob, error) {
		name, err := record.CounterName(args[0])
		if err == nil && !record.IsFamily(name) {
			err = flags.Refuse(cmd, `on a counter; a family's name ends in ":*"`, "max-keys")
		}
		return func(ctx context.Context, st store.Store, shared *flags.Shared) ([]counter.Info, error) {
			if shared.MustExist() {
				if _, err := firn.Inspect(ctx, st, shared.Namespace()); err != nil {
					return nil, err
				}
			}
			info, err := counter.Define(ctx, st, shared.Namespace(), name, def)
			return []counter.Info{info}, err
		}, err
	}, flags.MustExist)
}

func (a *app) counterListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the counters, each with its next unleased ID",
		Example: "  firn counter list --store etcd://127.0.0.1:2379",
		Args:    arguments(0),
	}
	return a.onCounters(cmd, func([]string) (counterJob, error) {
		return func(ctx context.Context, st store.Store, shared *flags.Shared) ([]counter.Info, error) {
			return counter.List(ctx, st, shared.Namespace())
		}, nil
	})
}

func (a *app) counterShowCommand() *cobra.Command {
	return a.onCounter(&cobra.Command{
		Use:     "show NAME",
		Short:   "Show one counter or family",
		Example: "  firn counter show invoices --json",
	}, counter.Inspect)
}

func (a *app) counterRetireCommand() *cobra.Command {
	return a.onCounter(&cobra.Command{
		Use:   "retire NAME",
		Short: "Make a counter or a family refuse to issue",
		Long: `Make a counter, or a family and all its counters, refuse to issue. The record
stays, so that the name can never start again. Processes first use up the blocks
that they already have.`,
		Example: "  firn counter retire invoices",
	}, counter.Retire)
}

func (a *app) counterReviveCommand() *cobra.Command {
	return a.onCounter(&cobra.Command{
		Use:     "revive NAME",
		Short:   "Let a retired counter or family go on where it stopped",
		Example: "  firn counter revive invoices",
	}, counter.Revive)
}

func (a *app) counterRaiseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "raise NAME NEXT",
		Short: "Move a counter up",
		Long: `Move a counter up, so that its next block starts at NEXT. A counter is never
lowered. Processes first use up the blocks that they already have.`,
		Example: "  firn counter raise invoices 5000000",
		Args:    arguments(0, "NAME", "NEXT"),
	}
	return a.onCounters(cmd, func(args []string) (counterJob, error) {
		name, err := record.CounterName(args[0])
		if err != nil {
			return nil, err
		}
		next, err := flags.Number[int64](0, math.MaxInt64)(args[1])
		if err != nil {
			return nil, flags.Usagef("NEXT: %w", err)
		}
		return func(ctx context.Context, st store.Store, shared *flags.Shared) ([]counter.Info, error) {
			info, err := counter.Raise(ctx, st, shared.Namespace(), name, next)
			if err == nil {
				a.console.say("running processes first finish the blocks that they hold, so lower numbers can still appear; restart them to stop that")
			}
			return []counter.Info{info}, err
		}, nil
	})
}
