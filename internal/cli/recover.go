package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/admin"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/store"
)

func (a *app) recoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Make up for what a restore or a failover has lost",
		Long: `Make up for writes that a store may have lost, in every namespace or in one,
while everything runs. It creates nothing. It is safe to repeat, though counters
may then skip again.

With a witness, each store is given what only the other has. Without one, new
claims wait until every lost lease has ended, and counters go on once you have
said what is true:

  --highest-counter NAME=N  NAME goes on above N, and above any block in hand.
                            A family's name stands for all of its keys.
  --nothing-lost            The others go on exactly where they stand.
  --guess                   The others skip ahead by a generous margin.

Look for the highest numbers outside the restored database too. A counter can
skip a long way and is never lowered, so try the command with --dry-run first.
To find IDs that have already repeated, use firn check.

It cannot bring back a lost reservation: run firn sql install on each database
with firn.next(), and firn workers reserve for the others.

With --tickets it raises those ticket servers instead.`,
		Example: `  firn recover --dry-run
  firn recover --namespace shop --highest-counter orders=48213977
  firn recover --nothing-lost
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
	set.BoolVar(&r.DryRun, "dry-run", false, "show the plan and the command to run, and change nothing")
	set.BoolVar(&r.NothingLost, "nothing-lost", false, "let counters go on where they stand, as after a synchronous failover")
	set.BoolVar(&r.Guess, "guess", false, "have counters skip ahead by a margin, where their highest numbers are unknown")
	set.Var(flags.Value(&highestID, "ID", parseID), "highest-id", "the highest 64-bit ID in use, or with --tickets the highest ticket")
	set.Var(highestFlag(r.Highest), "highest-counter", "the highest number in use of a counter; repeat it for each")
	set.Var(flags.Value(&r.LongestTTL, "DURATION", flags.ParseTTL), "longest-ttl",
		"the longest TTL of any generator (default: the longest that the store remembers)")
	set.Var(flags.Value(&tickets, "URLS", flags.Text), "tickets", "raise these ticket databases, URL,URL")
	asJSON := set.Bool("json", false, "print one JSON object a line")
	for _, name := range []string{"highest-id", "highest-counter", "longest-ttl", "tickets"} {
		flags.Complete(cmd, name)
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		if tickets != "" {
			others := []string{flags.Store, flags.Witness, flags.Namespace, "highest-counter", "longest-ttl", "nothing-lost", "guess"}
			if err := flags.Refuse(cmd, "with --tickets", others...); err != nil {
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
		if r.NothingLost && r.Guess {
			return flags.Usagef("give either --nothing-lost or --guess")
		}
		r.HighestID = int64(highestID)
		outcomes, err := a.recoverStore(ctx, shared, r)
		if err != nil {
			return err
		}
		return a.printRecovery(outcomes, r, *asJSON)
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
		return errors.New("want a counter and a number, such as orders=48213977")
	}
	name, err := record.CounterName(name)
	if err != nil {
		return err
	}
	number, err := flags.Number[int64](0, math.MaxInt64)(human.Trim(digits))
	h[name] = max(h[name], number)
	return err
}

// recovery is the plan or the outcome for one namespace.
type recovery struct {
	namespace string
	plan      admin.Plan
	// hasSteps says that the plan can be, or has been, carried out.
	hasSteps bool
	err      error
}

// recoverStore recovers each namespace, and goes on past one that fails.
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
		return nil, flags.Usagef("--highest-id and --highest-counter belong to one namespace, "+
			"and the store has %d; choose it with --namespace", len(names))
	}

	outcomes := make([]recovery, len(names))
	for i, name := range names {
		outcomes[i] = a.recoverNamespace(ctx, st, name, r)
	}
	return outcomes, nil
}

func (a *app) recoverNamespace(ctx context.Context, st store.Store, name string, r admin.Recovery) recovery {
	plan, err := a.target(st, name).Recover(ctx, r)
	return recovery{namespace: name, plan: plan, hasSteps: err == nil || plan.Done, err: err}
}

// recoverCommandLine returns the command that carries out a recovery. No name in it needs more than single quotes.
func recoverCommandLine(namespace string, r admin.Recovery) string {
	line := "firn recover --namespace " + namespace
	if r.HighestID != 0 {
		line += fmt.Sprintf(" --highest-id %d", r.HighestID)
	}
	for _, name := range slices.Sorted(maps.Keys(r.Highest)) {
		line += fmt.Sprintf(" --highest-counter '%s=%d'", name, r.Highest[name])
	}
	if r.LongestTTL != 0 {
		line += fmt.Sprintf(" --longest-ttl %v", r.LongestTTL)
	}
	if r.NothingLost {
		line += " --nothing-lost"
	}
	if r.Guess {
		line += " --guess"
	}
	return line
}

// withoutKeys returns the first few names, less those whose family is among them.
func withoutKeys(names []string, most int) (left []string) {
	for _, name := range names {
		inFamily := slices.ContainsFunc(record.Families(name), func(family string) bool {
			_, found := slices.BinarySearch(names, family)
			return found
		})
		if !inFamily && len(left) < most {
			left = append(left, name)
		}
	}
	return left
}

func (a *app) namesToRecover(ctx context.Context, st store.Store, shared *flags.Shared) ([]string, error) {
	if shared.NamespaceNamed() {
		return []string{shared.Namespace()}, nil
	}
	names, err := a.namespaceNames(ctx, st, shared)
	if err == nil && len(names) == 0 {
		err = fmt.Errorf("%s has no namespace; check --store, or if it has lost them all, "+
			"create each with `firn namespace create NAME --floor` above every ID in use", storeName(shared))
	}
	return names, err
}
