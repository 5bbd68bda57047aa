package cli

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/record"
)

func (a *app) counterCommand() *cobra.Command {
	return group("counter", "Create, list, raise and retire counters of small numbers",
		a.counterCreateCommand(), a.counterListCommand(), a.counterShowCommand(), a.counterRaiseCommand(),
		a.counterLimitCommand(), a.counterRetireCommand(), a.counterReviveCommand())
}

// counterKeeper is a namespace's counters, in a store or behind the service.
type counterKeeper interface {
	Define(ctx context.Context, name string, def counter.Definition) (counter.Info, error)
	Inspect(ctx context.Context, name string) (counter.Info, error)
	Raise(ctx context.Context, name string, next int64) (counter.Info, error)
	RaiseKeyLimit(ctx context.Context, name string, maxKeys int) (counter.Info, error)
	Retire(ctx context.Context, name string) (counter.Info, error)
	Revive(ctx context.Context, name string) (counter.Info, error)
	List(ctx context.Context) ([]counter.Info, error)
}

// counterJob returns the counters to print.
type counterJob func(context.Context, counterKeeper) ([]counter.Info, error)

// onCounters makes cmd run the job that prepare makes of its arguments.
func (a *app) onCounters(
	cmd *cobra.Command, prepare func(args []string) (counterJob, error), more ...string,
) *cobra.Command {
	shared := flags.Add(cmd, append([]string{flags.Store, flags.Namespace}, more...)...)
	server := addServerFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job, err := prepare(args)
		if err != nil {
			return flags.Usage(err)
		}
		counters, err := a.runCounterJob(cmd, shared, server, job)
		if err != nil {
			return err
		}
		return a.printCounters(counters, *asJSON)
	}
	return cmd
}

// runCounterJob sets no deadline: package counter gives up on a silent store,
// and retiring a large family takes minutes.
func (a *app) runCounterJob(
	cmd *cobra.Command, shared *flags.Shared, server *serverFlags, job counterJob,
) ([]counter.Info, error) {
	ctx := cmd.Context()
	service, err := server.open(cmd, shared)
	if err != nil {
		return nil, err
	}
	if service != nil {
		defer service.Close()
		counters, err := job(ctx, service)
		if err != nil {
			return nil, explainWrongPort(err)
		}
		return counters, nil
	}
	if err := shared.RefuseDefaultStoreInPod(); err != nil {
		return nil, err
	}
	st, err := shared.OpenStore(ctx, a.console.logger())
	if err != nil {
		return nil, err
	}
	defer st.Close()
	defer a.noticeWait(shared).Stop()
	return job(ctx, storedCounters{st, shared.Namespace(), shared.MustExist()})
}

// onCounter makes cmd call do on the counter that its argument names.
func (a *app) onCounter(
	cmd *cobra.Command, do func(counterKeeper, context.Context, string) (counter.Info, error),
) *cobra.Command {
	cmd.Args = arguments(0, "NAME")
	return a.onCounters(cmd, func(args []string) (counterJob, error) {
		name, err := record.CounterName(args[0])
		return func(ctx context.Context, keeper counterKeeper) ([]counter.Info, error) {
			info, err := do(keeper, ctx, name)
			return []counter.Info{info}, err
		}, err
	})
}

func (a *app) counterCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a counter, or a family of them",
		Long: `Create a counter. Nothing else does, so a mistyped name never starts a new one.

A name that ends in ":*" makes a family: under "visits:*", a counter such as
"visits:2026" starts by itself on first use.

With --format, the numbers are spelt as text, and each distinct date part and
scope counts on its own. The fields are {N} or {N:WIDTH}, {scope}, {YYYY}, {YY},
{MM} and {DD}, and for a fiscal year {FY}, {FY:2}, {FYEND} and {FYEND:2}.

In a shared store, the namespace must have a witness: a second store that keeps
the counter safe if the first is restored. --trust-store does without one.

Any counter can leave a gap. For invoices, use the gapless numbers of firn sql.`,
		Example: `  firn counter create orders --start 1000
  firn gen --counter orders -n 3
  firn counter create tickets --format '{scope}-{N}'
  firn counter create parcels --strict --format 'P-{YYYY}{MM}{DD}-{N:4}' --zone Europe/Berlin
  firn counter create 'visits:*' --strict --max-keys 500
  firn counter create users --server 127.0.0.1:8471 --server-token-file admin.token`,
		Args: arguments(0, "NAME"),
	}
	def := counter.Definition{Start: 1}
	cmd.Flags().BoolVar(&def.Strict, "strict", false,
		"take each number from the store, so that numbers rise across processes")
	cmd.Flags().Var(flags.Value(&def.MaxKeys, "N", flags.Number(1, block.MostKeys)), "max-keys",
		"how many counters a family may start (default: 100000)")
	flags.Complete(cmd, "max-keys")
	cmd.Flags().Var(flags.Value(&def.Start, "N", flags.Number[int64](0, math.MaxInt64)), "start",
		"the first number (default: 1)")
	flags.Complete(cmd, "start")
	cmd.Flags().BoolVar(&def.TrustStore, "trust-store", false,
		"do without a witness, and accept that a restored store can repeat numbers")
	addFormatFlags(cmd, &def.Format)
	return a.onCounters(cmd, func(args []string) (counterJob, error) {
		name, err := record.CounterName(args[0])
		if err == nil {
			err = checkDefinition(cmd, name, def)
		}
		return func(ctx context.Context, keeper counterKeeper) ([]counter.Info, error) {
			info, err := keeper.Define(ctx, name, def)
			return []counter.Info{info}, err
		}, err
	}, flags.MustExist)
}

func (a *app) counterListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the counters, each with the first number not yet taken",
		Example: "  firn counter list --store etcd://127.0.0.1:2379",
		Args:    arguments(0),
	}
	return a.onCounters(cmd, func([]string) (counterJob, error) {
		return func(ctx context.Context, keeper counterKeeper) ([]counter.Info, error) {
			return keeper.List(ctx)
		}, nil
	})
}

func (a *app) counterShowCommand() *cobra.Command {
	return a.onCounter(&cobra.Command{
		Use:     "show NAME",
		Short:   "Show one counter or family",
		Example: "  firn counter show orders --json",
	}, counterKeeper.Inspect)
}

func (a *app) counterRetireCommand() *cobra.Command {
	return a.onCounter(&cobra.Command{
		Use:   "retire NAME",
		Short: "Make a counter or a family refuse to issue",
		Long: `Make a counter, or a family and all its counters, refuse to issue. The record
stays, so that the name can never start again. Processes first use up the blocks
that they already have.`,
		Example: "  firn counter retire orders",
	}, counterKeeper.Retire)
}

func (a *app) counterReviveCommand() *cobra.Command {
	return a.onCounter(&cobra.Command{
		Use:     "revive NAME",
		Short:   "Let a retired counter or family go on where it stopped",
		Example: "  firn counter revive orders",
	}, counterKeeper.Revive)
}

func (a *app) counterRaiseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "raise NAME NEXT",
		Short: "Move a counter up",
		Long: `Move a counter up, so that its next block starts at NEXT. A counter is never
lowered. Processes first use up the blocks that they already have.

It starts a family's key that has not been used yet. On a formatted counter it
moves one series: today's, or the one that --scope and --date choose.`,
		Example: `  firn counter raise orders 5000000
  firn counter raise tickets 812 --scope acme`,
		Args: arguments(0, "NAME", "NEXT"),
	}
	var doc counter.Document
	addDocumentFlags(cmd, &doc)
	return a.onCounters(cmd, func(args []string) (counterJob, error) {
		name, err := record.CounterName(args[0])
		if err != nil {
			return nil, err
		}
		next, err := flags.Number[int64](0, math.MaxInt64)(args[1])
		if err != nil {
			return nil, flags.Usagef("NEXT: %w", err)
		}
		return func(ctx context.Context, keeper counterKeeper) ([]counter.Info, error) {
			info, err := raiseCounter(ctx, keeper, name, doc, next)
			if err == nil && !info.Strict {
				a.console.say("running processes first finish the blocks that they hold, " +
					"so lower numbers can still appear; restart them to stop that")
			}
			return []counter.Info{info}, err
		}, nil
	})
}
