package cli

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/internal/text/report"
	"github.com/firnid/firn/ulid"
	"github.com/firnid/firn/uuid"
)

// maxPartitions is above what MySQL allows a table, and what PostgreSQL plans well.
const maxPartitions = 10_000

type boundsJSON struct {
	Lowest  string `json:"lowest"`
	Highest string `json:"highest"`
	// Below is where the next partition starts, unless the layout ends first.
	Below  string `json:"below,omitempty"`
	From   string `json:"from"`
	To     string `json:"to"`
	Layout string `json:"layout,omitempty"`
}

func (a *app) boundsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bounds --from TIME --to TIME",
		Short: "Turn a time range into the lowest and highest ID",
		Long: `Print the lowest and the highest ID from one time up to, but not including,
another: for WHERE id BETWEEN, and for partition boundaries.

A time is a year, a month, a date, an RFC 3339 time or "now". Without a zone it
is UTC.

The bounds of 64-bit IDs depend on their layout. It comes from --layout, or from
a store or a server, and then the range may cross changes of layout. By default
that is the server or the local store that gen uses.`,
		Example: `  firn bounds --from 2026-03-01 --to 2026-04-01 --layout default
  firn bounds --from 2026 --to 2027 --every month --kind uuid7
  firn bounds --from 2026-03-01T09:00:00+01:00 --to now --layout twitter --json`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var from, to moment
	var every period
	b := bounder{kind: kindSnowflake}
	cmd.Flags().Var(flags.Value(&from, "TIME", parseMoment), "from", "the start of the range")
	cmd.Flags().Var(flags.Value(&to, "TIME", parseMoment), "to", "the end of the range, which is not included")
	cmd.Flags().Var(flags.Value(&every, "PERIOD", parsePeriod), "every",
		"print a partition for each hour, day, week, month, quarter or year")
	cmd.Flags().Var(flags.Value(&b.kind, "KIND", parseTimedKind), "kind",
		"snowflake, uuid7 or ulid (default: snowflake)")
	flags.Complete(cmd, "from")
	flags.Complete(cmd, "to", "now")
	flags.Complete(cmd, "every", periods...)
	flags.Complete(cmd, "kind", kindSnowflake, kindUUID7, kindULID)
	asJSON := cmd.Flags().Bool("json", false, "print one JSON object a line")
	shared := addDecoderFlags(cmd)
	server := addServerFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if !cmd.Flags().Changed("from") || !cmd.Flags().Changed("to") {
			return flags.Usagef("both --from and --to are required")
		}
		if b.kind == kindSnowflake {
			b.decoder, err = a.boundsDecoder(cmd, server, shared)
		} else {
			err = flags.Refuse(cmd, "with --kind "+b.kind, flags.Store, flags.Namespace, flags.Layout, "server")
		}
		if err != nil {
			return err
		}
		whole, err := b.between(from.Time, to.Time)
		ranges := []boundsJSON{whole}
		if err == nil && every != "" {
			ranges, err = b.partitions(from.Time, to.Time, every)
		}
		switch {
		case err != nil:
			return flags.Usage(err)
		case *asJSON:
			return printJSON(a.stdout, ranges...)
		case every != "":
			t := table{{"FROM", "TO", "SQL"}}
			for _, r := range ranges {
				t.add(r.From, r.To,
					fmt.Sprintf("FOR VALUES FROM (%s) TO (%s)", b.literal(r.Lowest), b.literal(r.Below)))
			}
			return t.print(a.stdout)
		}
		t := table{
			{"lowest", whole.Lowest}, {"highest", whole.Highest},
			{"from", from.describe("included")}, {"to", to.describe("not included")},
		}
		if whole.Layout != "" {
			t.add("layout", whole.Layout)
		}
		t.add("sql", fmt.Sprintf("id BETWEEN %s AND %s", b.literal(whole.Lowest), b.literal(whole.Highest)))
		return t.print(a.stdout)
	}
	return cmd
}

// boundsDecoder never guesses the layout, because wrong bounds would exclude real rows.
func (a *app) boundsDecoder(cmd *cobra.Command, server *serverFlags, shared *flags.Shared) (decode.Decoder, error) {
	service, err := openLayoutServer(cmd, server, shared)
	if err != nil {
		return decode.Decoder{}, err
	}
	if service != nil {
		defer service.Close()
		return serverDecoder(cmd.Context(), service)
	}
	decoder, err := a.decoder(cmd, shared)
	switch {
	case err != nil || !decoder.Guess:
	case decoder.Namespace == nil:
		err = flags.Usagef("the bounds depend on the layout of the IDs; give --store, --server or --layout")
	default:
		a.console.say(fmt.Sprintf("using the layout of namespace %q in this user's local store, as gen would",
			decoder.Namespace.Name))
	}
	return decoder, err
}

func parseTimedKind(s string) (string, error) {
	kind, err := parseKind(s)
	if err != nil || kind == kindUUID4 {
		return "", errors.New("want a kind that holds a time: snowflake, uuid7 or ulid")
	}
	return kind, nil
}

// bounder finds the bounds of one kind of ID.
type bounder struct {
	kind    string
	decoder decode.Decoder
}

func (b bounder) between(from, to time.Time) (r boundsJSON, err error) {
	var lowest, highest fmt.Stringer
	switch b.kind {
	case kindUUID7:
		lowest, highest, err = uuid.BoundsV7(from, to)
	case kindULID:
		lowest, highest, err = ulid.Bounds(from, to)
	default:
		r.Layout = layoutNames(b.decoder.LayoutAt(from), b.decoder.LayoutAt(to.Add(-time.Nanosecond)))
		lowest, highest, err = b.decoder.Bounds(from, to)
	}
	r.Lowest, r.Highest, r.From, r.To = lowest.String(), highest.String(), report.Time(from), report.Time(to)
	return r, err
}

// partitions returns the whole periods that cover a range.
func (b bounder) partitions(from, to time.Time, every period) ([]boundsJSON, error) {
	if every.start(from, maxPartitions).Before(to) {
		return nil, fmt.Errorf("that is over the limit of %s partitions; choose a longer --every or a shorter range",
			human.Grouped(maxPartitions))
	}
	var all []boundsJSON
	var eras firn.Eras
	if b.decoder.Namespace != nil {
		eras = b.decoder.Namespace.Eras
	}
	n := 0
	for ; every.start(from, n).Before(to); n++ {
		r, err := b.between(every.start(from, n), every.start(from, n+1))
		switch {
		case err != nil && len(eras) > 1:
			continue // No ID has a time between the last use of one layout and the change to the next.
		case err != nil:
			return nil, err
		case len(all) > 0:
			all[len(all)-1].Below = r.Lowest
		}
		all = append(all, r)
	}
	beyond := every.start(from, n+1)
	if len(eras) > 1 {
		beyond = eras[len(eras)-1].Layout.End()
	}
	if next, err := b.between(every.start(from, n), beyond); err == nil && len(all) > 0 {
		all[len(all)-1].Below = next.Lowest
	}
	return all, nil
}

// literal returns an ID as SQL has it. No ID stands for one above all others.
func (b bounder) literal(id string) string {
	switch {
	case id == "":
		return "MAXVALUE"
	case b.kind == kindSnowflake:
		return id
	}
	return "'" + id + "'"
}
