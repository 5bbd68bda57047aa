// Package backfill is the command `firn backfill`.
package backfill

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/rows"
	"github.com/firnid/firn/internal/text/times"
)

const (
	kindSnowflake = "snowflake"
	kindUUID7     = "uuid7"
	kindULID      = "ulid"

	maxShiftFlag   = "max-shift"
	afterBreakFlag = "after-break"
)

// options are the command's flags.
type options struct {
	shared     *flags.Shared
	column     rows.Column
	times      times.Reader
	kind, add  string
	maxShift   time.Duration
	afterBreak bool
}

// Command returns the command. It writes its rows to what output returns, which passes on only whole lines.
func Command(output func() *bufio.Writer) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backfill [FILE]",
		Short: "Make IDs for times in the past",
		Long: `Read times, one a line or from a column, and write an ID for each in the same
order. The IDs carry those times, and collide with no other ID of the namespace.
Nothing is written unless every row is good.

Each run takes the past of one worker that has never been used, and a namespace
has only so many, so give one run all the rows. Times before the namespace's
epoch, which is 2026 by default, need a new namespace with an earlier one.

Rows that do not fit their tick go to the next with room: by default, a million
rows of one midnight get times from 00:00:00.000 to 00:00:00.244.`,
		Example: `  firn backfill --store etcd://etcd-0 --column created_at --add new_id orders.csv
  echo 2024-03-01 | firn backfill --kind uuid7 --zone UTC`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 {
				return flags.Usagef("backfill reads one file, or standard input")
			}
			return nil
		},
	}
	o := &options{shared: flags.Add(cmd, flags.Store, flags.Namespace), kind: kindSnowflake}
	set := cmd.Flags()
	set.Var(flags.Value(&o.column, "COLUMN", rows.ParseColumn), "column",
		"read one column of a table, by name or by number from 1, or one field of JSON")
	set.Var(flags.Value(&o.add, "NAME", parseName), "add",
		"write the table, with the IDs in a last column of this name")
	set.Var(flags.Value(&o.times.Zone, "ZONE", times.ParseZone), "zone",
		"the zone of times that have none, such as UTC, +02:00 or Europe/Berlin")
	set.Var(flags.Value(&o.maxShift, "DURATION", parseShift), maxShiftFlag,
		"how much later than its row an ID's time may be (default: 1m)")
	set.BoolVar(&o.afterBreak, afterBreakFlag, false,
		"go on although the store may have lost writes, so that the IDs may repeat earlier ones")
	for _, name := range []string{"column", "add", "zone", maxShiftFlag} {
		flags.Complete(cmd, name)
	}
	addChoice(cmd, &o.kind, "kind", "KIND", "snowflake, or uuid7 or ulid, which need no store (default: snowflake)",
		kindSnowflake, kindUUID7, kindULID)
	addChoice(cmd, &o.times.Order, "dates", "ORDER", "dmy or mdy, for dates such as 01/02/2024",
		times.DayFirst, times.MonthFirst)
	addChoice(cmd, &o.times.Unit, "unit", "UNIT",
		"s, ms, us or ns, for numbers that count from 1970, or spreadsheet, for serial numbers of days", times.Units...)
	addChoice(cmd, &o.times.Repeated, "repeated-hour", "WHICH",
		"first or second, for times that showed twice as clocks went back (default: refuse them)",
		times.First, times.Second)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := flags.ApplyEnv(cmd); err != nil {
			return err
		}
		return o.run(cmd, args, output())
	}
	return cmd
}

// addChoice adds a flag that takes one of some words.
func addChoice[T ~string](cmd *cobra.Command, dst *T, name, placeholder, usage string, choices ...T) {
	var words []string
	for _, choice := range choices {
		words = append(words, string(choice))
	}
	parse := func(text string) (T, error) {
		text = strings.ToLower(text)
		if !slices.Contains(words, text) {
			return "", fmt.Errorf("want one of %s", strings.Join(words, ", "))
		}
		return T(text), nil
	}
	cmd.Flags().Var(flags.Value(dst, placeholder, parse), name, usage)
	flags.Complete(cmd, name, words...)
}

func parseName(text string) (string, error) {
	if strings.ContainsAny(text, "\t\r\n;|,\"") {
		return "", errors.New("want a column's name without quotes or delimiters")
	}
	return text, nil
}

func parseShift(text string) (time.Duration, error) {
	d, err := time.ParseDuration(strings.ToLower(text))
	if err != nil || d < 0 {
		return 0, errors.New("want a duration with a unit, such as 10m, or 0s")
	}
	return max(d, time.Nanosecond), nil // To the library, zero is the default.
}
