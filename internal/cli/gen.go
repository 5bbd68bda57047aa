package cli

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
)

const (
	kindSnowflake = "snowflake"
	kindUUID7     = "uuid7"
	kindUUID4     = "uuid4"
	kindULID      = "ulid"
)

var kinds = []string{kindSnowflake, kindUUID7, kindUUID4, kindULID}

// genRequest is what gen's flags ask for.
type genRequest struct {
	count       int64
	kind        string
	counter     string
	document    counter.Document
	tickets     string
	ticketFloor firn.ID
	server      serverFlags
	shared      *flags.Shared
	// serverNamespace is empty for the server's own.
	serverNamespace string
}

func (a *app) genCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "gen",
		Short: "Print new IDs, one a line",
		Long: `Print new IDs, one a line. By default they are 64-bit and time-ordered, made on
a worker that is leased from the store and released when gen ends.

IDs are unique within one namespace of one store. The default store belongs to
this user on this host: several hosts need --store or --server, and in a
Kubernetes pod gen refuses to run without one of them.`,
		Example: `  firn gen -n 5
  firn gen -n 100000000 --max-lanes 16 > ids.txt
  firn gen --store etcd://127.0.0.1:2379 --namespace orders
  firn gen --kind uuid7
  firn gen --counter orders -n 3
  firn gen --counter tickets --scope acme
  firn gen --server 127.0.0.1:8471`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	req := genRequest{count: 1, kind: kindSnowflake}
	set := cmd.Flags()
	set.SortFlags = false
	set.VarP(flags.Value(&req.count, "N", flags.Number[int64](0, math.MaxInt64)), "count", "n",
		"how many IDs (default: 1)")
	set.Var(flags.Value(&req.kind, "KIND", parseKind), "kind", "snowflake, uuid7, uuid4 or ulid (default: snowflake)")
	set.Var(flags.Value(&req.counter, "NAME", record.CounterName), "counter", "take the next numbers of this counter")
	addDocumentFlags(cmd, &req.document)
	req.shared = flags.Add(cmd, flags.All()...)
	flags.Describe(cmd, flags.TTL, "length of a lease (default: 5s; 3s on a local store)")
	req.server.add(cmd)
	set.Var(flags.Value(&req.tickets, "URLS", flags.Text), "tickets",
		"take the IDs from these ticket databases, URL,URL")
	set.Var(flags.Value(&req.ticketFloor, "ID", parseID), "ticket-floor", "take only tickets above this ID")
	flags.Complete(cmd, "kind", kinds...)
	for _, name := range []string{"count", "counter", "tickets", "ticket-floor"} {
		flags.Complete(cmd, name)
	}

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := req.weighServerVariable(cmd); err != nil {
			return err
		}
		if err := req.refuseUnused(cmd); err != nil || req.count == 0 {
			return err
		}
		// FIRN_NAMESPACE goes with FIRN_STORE, and must not move a script's gen --server.
		if cmd.Flags().Changed(flags.Namespace) {
			req.serverNamespace = req.shared.Namespace()
		}
		ctx, stop := interruptible(cmd.Context())
		defer stop()
		err := a.gen(ctx, &req)
		switch {
		case err == nil, isClosedPipe(err):
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		}
		return err
	}
	return cmd
}

func parseKind(s string) (string, error) {
	kind := strings.Replace(strings.ToLower(s), "uuidv", "uuid", 1)
	if !slices.Contains(kinds, kind) {
		return "", fmt.Errorf("unknown kind %s: use one of %s", quoteArg(s), strings.Join(kinds, ", "))
	}
	return kind, nil
}

func parseID(s string) (firn.ID, error) { return decode.ParseInt64([]byte(s)) }

// weighServerVariable lets a flag that names another source outrank FIRN_SERVER.
func (r *genRequest) weighServerVariable(cmd *cobra.Command) error {
	typed := cmd.Flags().Changed
	switch {
	case r.server.addrs == nil || typed("server"):
	case typed(flags.Store) || typed("tickets"):
		r.server.addrs = nil
	case r.shared.StoreNamed() && r.kind == kindSnowflake:
		return flags.Usagef("both FIRN_SERVER and FIRN_STORE are set, and their IDs may collide; " +
			"unset one, or choose with --server or --store")
	default:
		return flags.Refuse(cmd, "while FIRN_SERVER is set, since the server has its own settings", serverSettings()...)
	}
	return nil
}

// refuseUnused refuses each flag that the chosen source of IDs would ignore.
func (r *genRequest) refuseUnused(cmd *cobra.Command) error {
	inProcess := r.kind != kindSnowflake && r.server.addrs == nil
	for _, rule := range []struct {
		applies bool
		reason  string
		unused  []string
	}{
		{r.tickets != "", "with --tickets", append(flags.All(), "kind", "counter", "server")},
		{r.tickets == "", "without --tickets", []string{"ticket-floor"}},
		{r.server.addrs != nil, "with --server, which has its own settings", serverSettings()},
		{r.server.addrs == nil, "without --server", serverAccessFlags},
		{r.counter != "", "with --counter", append(flags.Generator(), "kind")},
		{r.counter == "", "without --counter", []string{flags.OnBreak, scopeFlag, dateFlag}},
		{inProcess, "with --kind " + r.kind + ", which needs no store or worker", flags.All()},
	} {
		if err := flags.Refuse(cmd, rule.reason, rule.unused...); err != nil && rule.applies {
			return err
		}
	}
	return nil
}

// writeGrace is how long an interrupted gen lets a write finish.
const writeGrace = time.Second

func (a *app) gen(ctx context.Context, req *genRequest) error {
	source, err := a.openSource(ctx, req)
	if err != nil {
		return err
	}
	defer func() {
		// The IDs are good all the same, and the lease will run out.
		if err := source.close(); err != nil {
			a.console.say(err.Error())
		}
	}()

	// A write to a full pipe cannot be cancelled, and must not keep the worker.
	done := make(chan error, 1)
	go func() { done <- a.stream(ctx, source, req.count) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(writeGrace):
		return ctx.Err()
	}
}

// batchLen is one tick of the default layout, and keeps a batch in the cache.
const batchLen = 4096

func (a *app) stream(ctx context.Context, source *idSource, count int64) error {
	out := newLineWriter(a.stdout)
	redirected := !isTerminal(a.stdout)
	var lines []byte
	for done := int64(0); done < count; {
		n := min(count-done, batchLen)
		err := ctx.Err()
		if err == nil {
			lines, err = source.appendLines(ctx, lines[:0], int(n))
		}
		if err != nil {
			err = explainWrongPort(err)
			if done > 0 {
				err = fmt.Errorf("stopped after %s of %s IDs: %w", human.Grouped(done), human.Grouped(count), err)
			}
			return err
		}
		if err := out.write(lines); err != nil {
			return err
		}
		if done += n; redirected {
			a.console.progress("wrote", done, count)
		}
	}
	return nil
}
