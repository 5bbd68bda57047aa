package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/counter"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/core/block"
	"github.com/firnid/firn/internal/core/record"
	"github.com/firnid/firn/internal/text/numfmt"
)

func addFormatFlags(cmd *cobra.Command, f *counter.Format) {
	set := cmd.Flags()
	set.Var(flags.Value(&f.Pattern, "PATTERN", flags.Text), "format", "spell the numbers so, as in 'ORD-{YYYY}-{N:4}'")
	set.Var(flags.Value(&f.Zone, "ZONE", flags.Text), "zone", "the time zone of the format's dates (default: UTC)")
	set.Var(flags.Value(&f.FiscalStart, "MONTH", parseMonth), "fiscal-start",
		"the first month of the format's fiscal year, such as 4 or April")
	for _, name := range []string{"format", "zone", "fiscal-start"} {
		flags.Complete(cmd, name)
	}
}

// parseMonth reads a month's number, its English name, or the first three letters of that.
func parseMonth(text string) (time.Month, error) {
	number, _ := strconv.Atoi(text)
	for month := time.January; month <= time.December; month++ {
		name := month.String()
		if number == int(month) || strings.EqualFold(text, name) || strings.EqualFold(text, name[:3]) {
			return month, nil
		}
	}
	return 0, fmt.Errorf("%s is not a month, such as 4 or April", quoteArg(text))
}

// checkDefinition refuses what is wrong whatever the store holds.
func checkDefinition(cmd *cobra.Command, name string, def counter.Definition) error {
	if f := def.Format; f.Pattern != "" {
		_, err := numfmt.Parse(numfmt.Spec{Pattern: f.Pattern, Zone: f.Zone, FiscalStart: int(f.FiscalStart)})
		return err
	}
	if err := flags.Refuse(cmd, "without --format", "zone", "fiscal-start"); err != nil || record.IsFamily(name) {
		return err
	}
	return flags.Refuse(cmd, `on a counter; a family's name ends in ":*"`, "max-keys")
}

// raiseCounter raises a plain counter, or one series of a formatted one.
func raiseCounter(
	ctx context.Context, keeper counterKeeper, name string, doc counter.Document, next int64,
) (counter.Info, error) {
	if doc == (counter.Document{}) {
		info, err := keeper.Raise(ctx, name, next)
		if !errors.Is(err, counter.ErrFormatted) {
			return info, err
		}
	}
	info, err := keeper.Inspect(ctx, name)
	if err != nil {
		return info, err
	}
	if info.Format == (counter.Format{}) {
		return info, flags.Usagef("counter %q has no format, so it takes neither --scope nor --date", name)
	}
	series, err := info.Format.SeriesName(name, doc)
	if err != nil {
		return info, flags.Usage(err)
	}
	return keeper.Raise(ctx, series, next)
}

func (a *app) counterLimitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "limit NAME MAX_KEYS",
		Short: "Let a family start more keys",
		Long: `Raise how many keys a family may start, or how many series a formatted counter
may have, up to 1000000. No number moves. The limit is never lowered.`,
		Example: "  firn counter limit 'visits:*' 500000",
		Args:    arguments(0, "NAME", "MAX_KEYS"),
	}
	return a.onCounters(cmd, func(args []string) (counterJob, error) {
		name, err := record.CounterName(args[0])
		if err != nil {
			return nil, err
		}
		maxKeys, err := flags.Number(1, block.MostKeys)(args[1])
		if err != nil {
			return nil, fmt.Errorf("MAX_KEYS: %w", err)
		}
		return func(ctx context.Context, keeper counterKeeper) ([]counter.Info, error) {
			info, err := keeper.RaiseKeyLimit(ctx, name, maxKeys)
			return []counter.Info{info}, err
		}, nil
	})
}
