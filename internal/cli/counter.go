package cli

import (
	"context"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/store"
)

func (a *app) counterCommand() *cobra.Command {
	return group("counter", "Create, list and raise counters of small, dense IDs",
		a.counterCreateCommand(), a.counterListCommand(), a.counterRaiseCommand())
}

// counterJob returns the counters to print.
type counterJob func(ctx context.Context, st store.Store, namespace string) ([]counter.Info, error)

// onCounters makes cmd run the job that prepare makes of its arguments.
func (a *app) onCounters(cmd *cobra.Command, prepare func(args []string) (counterJob, error)) *cobra.Command {
	shared := flags.Add(cmd, flags.Store, flags.Namespace)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		job, err := prepare(args)
		if err != nil {
			return flags.Usage(err)
		}
		var counters []counter.Info
		err = a.withStore(cmd, shared, storeTimeout, func(ctx context.Context, st store.Store) (err error) {
			counters, err = job(ctx, st, shared.Namespace())
			return err
		})
		if err != nil {
			return err
		}
		return a.printCounters(counters, *asJSON)
	}
	return cmd
}

func (a *app) counterCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a counter",
		Long:  "Create a counter. Nothing else does, so a mistyped name never starts a new one.",
		Example: `  firn counter create invoices --start 1000
  firn gen --counter invoices -n 3`,
		Args: arguments(0, "NAME"),
	}
	start := int64(1)
	cmd.Flags().Var(flags.Value(&start, "N", flags.Number[int64](0, math.MaxInt64)), "start", "the first ID (default: 1)")
	flags.Complete(cmd, "start")
	return a.onCounters(cmd, func(args []string) (counterJob, error) {
		name, err := record.CounterName(args[0])
		return func(ctx context.Context, st store.Store, namespace string) ([]counter.Info, error) {
			info, err := counter.Create(ctx, st, namespace, name, start)
			return []counter.Info{info}, err
		}, err
	})
}

func (a *app) counterListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the counters, each with its next unleased ID",
		Example: "  firn counter list --store etcd://127.0.0.1:2379",
		Args:    arguments(0),
	}
	return a.onCounters(cmd, func([]string) (counterJob, error) { return counter.List, nil })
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
		return func(ctx context.Context, st store.Store, namespace string) ([]counter.Info, error) {
			info, err := counter.Raise(ctx, st, namespace, name, next)
			if err == nil {
				a.console.say("running processes first finish the blocks that they hold, so lower numbers can still appear; restart them to stop that")
			}
			return []counter.Info{info}, err
		}, nil
	})
}

type counterJSON struct {
	Name  string `json:"name"`
	Next  string `json:"next,omitempty"`
	Error string `json:"error,omitempty"`
}

func (a *app) printCounters(counters []counter.Info, asJSON bool) error {
	t := table{{"NAME", "NEXT"}}
	var objects []counterJSON
	for _, c := range counters {
		object := counterJSON{Name: c.Name, Next: strconv.FormatInt(c.Next, 10)}
		if c.Err != nil {
			object.Next, object.Error = "", c.Err.Error()
		}
		t.add(c.Name, object.Next+object.Error)
		objects = append(objects, object)
	}
	if asJSON {
		return printJSON(a.stdout, objects...)
	}
	return t.print(a.stdout)
}
