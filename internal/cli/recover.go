package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/namespace"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/store"
)

func (a *app) recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make up for what a restore or a failover has lost",
		Long: `Make up for writes that a store may have lost, in every namespace or in one,
while everything runs. It creates nothing, and is safe to repeat.

With a witness, each store is given what only the other has. Without one, new
claims wait until every lost lease has ended, and each counter skips ahead by a
margin. Name the highest numbers that you know to be in use, also outside the
restored database. IDs that have repeated already stay so: see firn check.

It cannot bring back a lost reservation: run firn sql install on each database
with firn.next(), and firn workers reserve for the others.

With --tickets it raises those ticket servers instead.`,
		Example: `  firn recover --dry-run
  firn recover --namespace orders --highest-counter invoices=48213977
  firn recover --tickets mysql://firn@a/ids,mysql://firn@b/ids --highest-id 5000000`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	shared := flags.Add(cmd, flags.Store, flags.Namespace)
	flags.Describe(cmd, flags.Namespace, "recover only this namespace (default: all)")
	r := admin.Recovery{Highest: map[string]int64{}}
	var highestID firn.ID
	var tickets string
	set := cmd.Flags()
	set.BoolVar(&r.DryRun, "dry-run", false, "show the plan, and change nothing")
	set.Var(flags.Value(&highestID, "ID", parseID), "highest-id", "the highest 64-bit ID in use, or with --tickets the highest ticket")
	set.Var(highestFlag(r.Highest), "highest-counter", "the highest number in use of a counter; repeat it for each")
	set.Var(flags.Value(&r.LongestTTL, "DURATION", flags.ParseTTL), "longest-ttl", "the longest TTL of any generator (default: the longest that the store remembers)")
	set.Var(flags.Value(&tickets, "URLS", flags.Text), "tickets", "raise these ticket databases, URL,URL")
	asJSON := set.Bool("json", false, "print one JSON object a line")
	for _, name := range []string{"highest-id", "highest-counter", "longest-ttl", "tickets"} {
		flags.Complete(cmd, name)
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		if tickets != "" {
			if err := flags.Refuse(cmd, "with --tickets", flags.Store, flags.Witness, flags.Namespace, "highest-counter", "longest-ttl"); err != nil {
				return err
			}
			if !set.Changed("highest-id") {
				return flags.Usagef("give --highest-id: a ticket server that was set back cannot know how far it had come")
			}
			return a.recoverTickets(ctx, tickets, highestID, r.DryRun, *asJSON)
		}
		if shared.NamespaceNamed() && !set.Changed(flags.Namespace) {
			a.console.say(fmt.Sprintf("FIRN_NAMESPACE limits this to namespace %q; unset it to recover all", shared.Namespace()))
		}
		r.HighestID = int64(highestID)
		outcomes, err := a.recoverStore(ctx, shared, r)
		if err != nil {
			return err
		}
		return a.printRecovery(outcomes, r.DryRun, *asJSON)
	}
	return cmd
}

// highestFlag keeps the highest number that is given for each counter.
type highestFlag map[string]int64

func (highestFlag) String() string { return "" }
func (highestFlag) Type() string   { return "NAME=NUMBER" }

func (h highestFlag) Set(text string) error {
	name, digits, found := strings.Cut(text, "=")
	if !found {
		return errors.New("want a counter and a number, such as invoices=48213977")
	}
	name, err := record.CounterName(name)
	if err != nil {
		return err
	}
	if record.IsFamily(name) {
		return fmt.Errorf("%q is a family; name one of its counters", name)
	}
	number, err := flags.Number[int64](0, math.MaxInt64)(human.Trim(digits))
	h[name] = max(h[name], number)
	return err
}

// recovery is the plan or the outcome for one namespace.
type recovery struct {
	namespace string
	plan      admin.Plan
	// refilled is "store" or "witness" if one of them lacks the namespace altogether.
	refilled string
	err      error
}

// recoverStore checks every plan, and then carries out those that are sound.
func (a *app) recoverStore(ctx context.Context, shared *flags.Shared, r admin.Recovery) ([]recovery, error) {
	if err := shared.RequireNamedStore(); err != nil {
		return nil, err
	}
	st, err := shared.OpenStore(ctx, a.console.logger())
	if err != nil {
		return nil, err
	}
	defer st.Close()
	names, err := a.namesToRecover(ctx, st, shared)
	if err != nil {
		return nil, err
	}
	if len(names) > 1 && (r.HighestID != 0 || len(r.Highest) > 0) {
		return nil, flags.Usagef("--highest-id and --highest-counter belong to one namespace, and the store has %d; choose it with --namespace", len(names))
	}

	outcomes := make([]recovery, len(names))
	job := func(o *recovery, r admin.Recovery) func(context.Context) error {
		return func(ctx context.Context) (err error) {
			t := a.target(st, o.namespace)
			t.Logger = slog.New(slog.DiscardHandler) // Its alert of the break would advise this very command.
			if o.plan, err = t.Recover(ctx, r); err == nil && o.plan.Witnessed && r.DryRun {
				o.refilled, err = emptySide(ctx, st, o.namespace)
			}
			return err
		}
	}
	trial := r
	trial.DryRun = true
	for i, name := range names {
		o := &outcomes[i]
		o.namespace = name
		o.err = a.briefly(ctx, shared, job(o, trial))
	}
	for i := range outcomes {
		if o := &outcomes[i]; o.err == nil && !r.DryRun {
			o.err = within(ctx, changeTimeout, job(o, r))
		}
	}
	return outcomes, nil
}

// emptySide lets the plan show a mistyped URL, which looks just like a store that was wiped.
func emptySide(ctx context.Context, st store.Store, name string) (string, error) {
	for i, side := range namespace.Sides(st) {
		reply, err := side.Get(ctx, store.GetRequest{Key: record.NamespaceKey(name)})
		if err != nil || reply.Entry.Version == "" {
			return [2]string{"store", "witness"}[i], err
		}
	}
	return "", nil
}

func (a *app) namesToRecover(ctx context.Context, st store.Store, shared *flags.Shared) ([]string, error) {
	if shared.NamespaceNamed() {
		return []string{shared.Namespace()}, nil
	}
	names, err := a.namespaceNames(ctx, st, shared)
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s has no namespace; check --store, or if it has lost them all, create each with `firn namespace create NAME --floor` above every ID in use", storeName(shared))
	}
	return names, err
}
