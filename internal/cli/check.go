package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/audit"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/report"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE...]",
		Short: "Find duplicates in lists of IDs",
		Long: `Find every ID that stands more than once in the files, or in standard input,
and say where. The exit status is 1 if there is a duplicate, or anything that
could not be read.

The check is exact, in bounded memory. Past two million IDs it uses temporary
space in TMPDIR, which is freed however the command ends.`,
		Example: `  firn gen -n 1000000 | firn check
  firn check --column id orders.csv refunds.csv`,
	}
	in := input[decode.ID]{app: a, parse: decode.ParseOwn, allowNull: true}
	shared := addDecoderFlags(cmd)
	flags.Describe(cmd, flags.Layout, "a preset's name or a spec, for the time span of 64-bit IDs (default: the default layout)")
	addColumnFlag(cmd, &in.column)
	in.addScanFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		if len(files) == 0 {
			files = []string{"-"}
		}
		// A typo in the last name must not cost the wait for the others.
		for _, name := range files {
			if _, err := os.Stat(name); err != nil && name != "-" {
				return err
			}
		}
		decoder, err := a.spanDecoder(cmd, shared)
		if err != nil {
			return err
		}
		auditor := audit.New(audit.Options{Progress: func(done, total int64) { a.console.progress("compared", done, total) }})
		defer auditor.Close()
		in.out = a.bufferedOutput()

		var source int
		var seen span
		var zeros rounding
		in.use = func(id decode.ID, line int64) error {
			zeros.add(id)
			if seen.add(id); line%(1<<14) == 0 {
				a.console.progress("read", seen.narrow+seen.wide, 0)
			}
			if err := auditor.Add(id, audit.Place{Source: source, Line: line}); err != nil {
				return fmt.Errorf("%w; set TMPDIR to a directory with room", err)
			}
			return nil
		}
		names := make([]string, len(files))
		for source = range files {
			names[source] = printable(files[source])
			if files[source] == "-" {
				names[source] = stdinName
			}
			before := seen.narrow + seen.wide + in.badLines + in.badFiles
			nullsBefore := in.nulls
			zeros = rounding{}
			if err := in.file(files[source]); err != nil {
				return in.finish(err)
			}
			// A failed export leaves an empty file, which would pass in silence.
			if seen.narrow+seen.wide+in.badLines+in.badFiles == before {
				a.console.say(names[source] + " holds no IDs")
				if in.nulls > nullsBefore {
					in.badFiles++ // most likely the wrong column
				}
			}
			if zeros.suspect() {
				a.console.say("every ID in " + names[source] + " ends in zeros, so a spreadsheet or JavaScript may have rounded them; export them again as text")
			}
		}

		sum, err := auditor.Finish(cmd.Context(), func(d audit.Duplicate) error { return printDuplicate(in.out, d, names) })
		if err != nil {
			return in.finish(err)
		}
		if sum.Duplicated > 0 {
			fmt.Fprintln(in.out)
		}
		summary := summaryTable(sum, in.badLines, in.badFiles)
		if in.nulls > 0 {
			summary.add("NULL or empty", plural(in.nulls, "row"))
		}
		seen.describe(&summary, decoder)
		if err = summary.print(in.out); err == nil && sum.Duplicated > 0 {
			err = exitFailed
		}
		return in.finish(err)
	}
	return cmd
}

// spanDecoder is [app.decoder], except that an audit needs no store, so one
// that only a variable names cannot stop it.
func (a *app) spanDecoder(cmd *cobra.Command, shared *flags.Shared) (decode.Decoder, error) {
	decoder, err := a.decoder(cmd, shared)
	if err != nil && !slices.ContainsFunc([]string{flags.Store, flags.Witness, flags.Namespace}, cmd.Flags().Changed) {
		a.console.say("the time span does not use FIRN_STORE: " + err.Error())
		return decode.Decoder{Layout: shared.Layout()}, nil
	}
	return decoder, err
}

func printDuplicate(out *bufio.Writer, d audit.Duplicate, names []string) error {
	fmt.Fprintf(out, "%s stands %d times:", d.ID, d.Count)
	for _, place := range d.Places {
		fmt.Fprintf(out, " %s:%d", names[place.Source], place.Line)
	}
	if more := d.Count - int64(len(d.Places)); more > 0 {
		fmt.Fprintf(out, " and %d more", more)
	}
	return out.WriteByte('\n')
}

func summaryTable(sum audit.Summary, badLines, badFiles int64) table {
	t := table{{"checked", plural(sum.IDs, "ID")}, {"duplicates", "none"}}
	if sum.Duplicated > 0 {
		t[1][1] = fmt.Sprintf("%s, with %s", plural(sum.Duplicated, "ID"), plural(sum.IDs-sum.Distinct, "repeat"))
	}
	var skipped []string
	if badLines > 0 {
		skipped = append(skipped, plural(badLines, "bad line"))
	}
	if badFiles > 0 {
		skipped = append(skipped, plural(badFiles, "unreadable file"))
	}
	if skipped != nil {
		t.add("not checked", strings.Join(skipped, ", "))
	}
	return t
}

// rounding watches for IDs that went through a floating-point number.
type rounding struct {
	zeros int  // at the ends of all the IDs
	exact bool // some ID shows no sign of it
}

func (r *rounding) add(id decode.ID) {
	const exactBelow = 1e15 // a spreadsheet keeps 15 digits
	if r.exact = r.exact || id.Form != decode.Int64 || id.Hi < exactBelow || id.Hi%10 != 0; r.exact {
		return
	}
	for n := id.Hi; n%10 == 0; n /= 10 {
		r.zeros++
	}
}

// suspect wants more zeros than a few IDs have by chance.
func (r *rounding) suspect() bool { return !r.exact && r.zeros >= 6 }

// span is the range of the IDs seen, and of their times.
type span struct {
	narrow, wide    int64 // counts of 64-bit and 128-bit IDs
	lowest, highest decode.ID
	first, last     time.Time // of the 128-bit IDs that have a time
}

func (s *span) add(id decode.ID) {
	if id.Form == decode.Int64 {
		if s.narrow++; s.narrow == 1 {
			s.lowest = id
		}
		s.lowest.Hi, s.highest.Hi = min(s.lowest.Hi, id.Hi), max(s.highest.Hi, id.Hi)
		return
	}
	s.wide++
	if t := id.Time(); !t.IsZero() {
		if s.first.IsZero() || t.Before(s.first) {
			s.first = t
		}
		if t.After(s.last) {
			s.last = t
		}
	}
}

func (s *span) describe(t *table, decoder decode.Decoder) {
	if s.narrow > 0 {
		t.add("64-bit", fmt.Sprintf("%s, from %s to %s", plural(s.narrow, "ID"), s.lowest, s.highest))
		first, firstErr := decoder.Decode(s.lowest)
		last, err := decoder.Decode(s.highest)
		err = cmp.Or(err, firstErr)
		note := "layout " + layoutNames(decoder.LayoutOf(s.lowest.Int64()), decoder.LayoutOf(s.highest.Int64()))
		if last.Implausible {
			note += ": " + implausibleNote(&last)
		}
		if err != nil {
			t.add("time span", "unknown: "+err.Error())
		} else {
			t.add("time span", fmt.Sprintf("%s to %s (%s)", report.Time(first.Time), report.Time(last.Time), note))
		}
	}
	if s.wide > 0 {
		t.add("128-bit", plural(s.wide, "ID"))
	}
	if !s.first.IsZero() {
		t.add("time span", report.Time(s.first)+" to "+report.Time(s.last))
	}
}
