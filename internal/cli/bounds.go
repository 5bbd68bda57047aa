package cli

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
)

type boundsJSON struct {
	Lowest  firn.ID `json:"lowest"`
	Highest firn.ID `json:"highest"`
	From    string  `json:"from"`
	To      string  `json:"to"`
	Layout  string  `json:"layout"`
}

func (a *app) boundsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bounds --from TIME --to TIME",
		Short: "Turn a time range into the lowest and highest ID",
		Long: `Print the lowest and the highest ID from one time up to, but not including,
another: for WHERE id BETWEEN, and for partition boundaries.

A time is a date, an RFC 3339 time or "now". Without a zone it is UTC.`,
		Example: `  firn bounds --from 2026-03-01 --to 2026-04-01
  firn bounds --from 2026-03-01T09:00:00+01:00 --to now --layout twitter --json`,
		Args:              arguments(0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var from, to moment
	cmd.Flags().Var(flags.Value(&from, "TIME", parseMoment), "from", "the start of the range")
	cmd.Flags().Var(flags.Value(&to, "TIME", parseMoment), "to", "the end of the range, which is not included")
	flags.Complete(cmd, "from")
	flags.Complete(cmd, "to", "now")
	asJSON := cmd.Flags().Bool("json", false, "print a JSON object")
	shared := addDecoderFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("from") || !cmd.Flags().Changed("to") {
			return flags.Usagef("both --from and --to are required")
		}
		decoder, err := a.decoder(cmd, shared)
		if err != nil {
			return err
		}
		lowest, highest, err := decoder.Layout.Bounds(from.Time, to.Time)
		if err != nil {
			return flags.Usage(err)
		}
		layout := decode.LayoutName(decoder.Layout)
		if *asJSON {
			return printJSON(a.stdout, boundsJSON{lowest, highest, formatTime(from.Time), formatTime(to.Time), layout})
		}
		return table{
			{"lowest", lowest.String()},
			{"highest", highest.String()},
			{"from", from.describe("included")},
			{"to", to.describe("not included")},
			{"layout", layout},
			{"sql", fmt.Sprintf("id BETWEEN %d AND %d", lowest, highest)},
		}.print(a.stdout)
	}
	return cmd
}

// moment is a time as it was typed.
type moment struct {
	time.Time
	zoned bool
}

func (m moment) describe(note string) string {
	if !m.zoned {
		note += "; no zone given, so UTC"
	}
	return fmt.Sprintf("%s (%s)", formatTime(m.Time), note)
}

// parseMoment reads RFC 3339, and its relatives that databases and logs print.
func parseMoment(text string) (moment, error) {
	text = strings.ToUpper(string(decode.Clean([]byte(text))))
	if text == "NOW" {
		return moment{time.Now(), true}, nil
	}
	const (
		date  = `(\d{4}-\d\d-\d\d)`
		clock = `(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)?`
		zone  = `(Z|UTC|GMT|([+-]\d\d):?(\d\d)?(?: [A-Z]+)?)`
	)
	parts := regexp.MustCompile(`^` + date + `(?:(?:T| +)` + clock + ` *` + zone + `?)?$`).FindStringSubmatch(text)
	if parts == nil {
		return moment{}, errors.New("want a date such as 2026-03-01, or a time such as 2026-03-01T09:30:00+01:00, with the year first and any zone as an offset")
	}
	offset := cmp.Or(parts[5], "+00") + ":" + cmp.Or(parts[6], "00")
	t, err := time.Parse(time.RFC3339, parts[1]+"T"+cmp.Or(parts[2], "00:00")+cmp.Or(parts[3], ":00")+offset)
	if err != nil {
		return moment{}, fmt.Errorf("there is no such time as %s", text)
	}
	return moment{t, parts[4] != ""}, nil
}
