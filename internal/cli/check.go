package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/audit"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
)

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [FILE...]",
		Short: "Find duplicates and gaps in lists of IDs",
		Long: `Find every ID that stands more than once in the files, or in standard input,
and say where. It reads 64-bit IDs, UUIDs, ULIDs, formatted numbers such as
INV/2026/0042, and with their keys public IDs.

The last digits of a formatted number count, and the text before them names its
series. Give --format for numbers of any other shape.

The exit status is 1 if there is a duplicate, a gap under --gaps, a file with no
IDs, or anything that could not be read.

The check is exact, in bounded memory. Past two million IDs it uses temporary
space in TMPDIR, which is freed however the command ends.`,
		Example: `  firn gen -n 1000000 | firn check
  firn check --column id orders.csv refunds.csv
  firn check --column name --gaps invoices.csv`,
	}
	c := &checker{app: a}
	c.in = input[checked]{app: a, parse: c.parse, use: c.add, allowNull: true}
	shared := addDecoderFlags(cmd)
	addColumnFlag(cmd, &c.in.column)
	c.in.addScanFlag(cmd)
	set := cmd.Flags()
	set.BoolVar(&c.gaps, "gaps", false, "also list the numbers that are missing in each series")
	set.Var(flags.Value(&c.format, "FORMAT", audit.ParseFormat), "format",
		"read numbers of this format, such as {N:4}/{YYYY} (default: the last digits count)")
	set.BoolVar(&c.allowEmpty, "allow-empty", false, "accept a file that has no rows")
	flags.Complete(cmd, "format")
	var public codecFlags
	public.addKeyFile(cmd)

	cmd.RunE = func(cmd *cobra.Command, files []string) (err error) {
		if c.in.scanning() {
			if err := flags.Refuse(cmd, "with --scan", "format"); err != nil {
				return err
			}
		}
		if len(files) == 0 {
			files = []string{"-"}
		}
		// A typo in the last name must not cost the wait for the others.
		for _, name := range files {
			if _, err := os.Stat(name); err != nil && name != "-" {
				return err
			}
		}
		c.decoder, err = a.spanDecoder(cmd, shared)
		if err != nil {
			return err
		}
		c.decoder.Keys, err = a.optionalKeys(cmd, &public)
		if err != nil {
			return err
		}
		c.auditor = audit.New("", 0)
		defer c.auditor.Close()
		c.in.out = a.bufferedOutput()
		for _, file := range files {
			if err := c.readFile(file); err != nil {
				return c.in.finish(err)
			}
		}
		return c.in.finish(c.report(cmd.Context()))
	}
	return cmd
}

// spanDecoder is [app.decoder], except that an audit needs no store, so one
// that only a variable names cannot stop it.
func (a *app) spanDecoder(cmd *cobra.Command, shared *flags.Shared) (decode.Decoder, error) {
	decoder, err := a.decoder(cmd, shared)
	storeTyped := slices.ContainsFunc([]string{flags.Store, flags.Witness, flags.Namespace}, cmd.Flags().Changed)
	if err != nil && !storeTyped {
		a.console.say("the time span does not use FIRN_STORE: " + err.Error())
		return decode.Decoder{Layout: shared.Layout(), Guess: true}, nil
	}
	return decoder, err
}

// checker is one run of check.
type checker struct {
	app              *app
	in               input[checked]
	gaps, allowEmpty bool
	format           *audit.Format
	decoder          decode.Decoder
	auditor          *audit.Auditor

	// names holds the files so far. The last is being read, and zeros is about that one.
	names []string
	zeros rounding
	seen  span
	// emptyFiles had no IDs, and roundedFiles had IDs that seem to have lost digits.
	emptyFiles, roundedFiles int64
}

// checked is a formatted number, or else an ID.
type checked struct {
	number *audit.Number
	id     decode.ID
}

func (c *checker) parse(text []byte) (checked, error) {
	if c.format != nil {
		number, err := c.format.Read(text)
		return checked{number: number}, err
	}
	id, err := c.decoder.Parse(text)
	switch {
	case err == nil && id.IsForeign():
		return checked{}, fmt.Errorf("%s is of the kind %s, which only firn decode reads", id, id.Kind())
	case err == nil:
		return checked{id: id}, nil
	case !errors.Is(err, decode.ErrUnknownForm):
		return checked{}, err
	}
	if number := audit.Infer(text); number != nil {
		return checked{number: number}, nil
	}
	return checked{}, fmt.Errorf("%w; if it is a formatted number, give --format", err)
}

func (c *checker) add(value checked, line int64) (err error) {
	if line%(1<<14) == 0 {
		c.app.console.progress("read", c.in.ids, 0)
	}
	place := audit.Place{Source: len(c.names) - 1, Line: line}
	if value.number != nil {
		err = c.auditor.AddNumber(value.number, place)
	} else {
		c.zeros.add(value.id)
		c.seen.add(value.id)
		err = c.auditor.Add(value.id, place)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, audit.ErrAmbiguous):
		return rejection{err}
	case errors.As(err, new(*os.PathError)):
		return fmt.Errorf("%w; set TMPDIR to a directory with room", err)
	}
	return err
}

func (c *checker) readFile(file string) error {
	name := printable(file)
	if file == "-" {
		name = stdinName
	}
	c.names, c.zeros = append(c.names, name), rounding{}
	in := &c.in
	seenBefore, nullsBefore := in.ids+in.badLines+in.badFiles, in.nulls
	if err := in.file(file); err != nil {
		return err
	}
	noIDs := in.ids+in.badLines+in.badFiles == seenBefore
	switch {
	case noIDs && in.nulls > nullsBefore:
		c.emptyFiles++
		in.complain(name + " holds no IDs, only NULLs; is it the right column?")
	case noIDs && !c.allowEmpty:
		c.emptyFiles++
		in.complain(name + " holds no IDs, as after a failed export; --allow-empty accepts that")
	case c.zeros.suspect():
		c.roundedFiles++
		in.complain("every ID in " + name + " ends in zeros, so a spreadsheet or JavaScript may have rounded them; " +
			"export them again as text")
	}
	return nil
}

// rounding watches for IDs that went through a floating-point number.
type rounding struct {
	zeros int  // at the ends of all the IDs
	exact bool // some ID shows no sign of it
}

func (r *rounding) add(id decode.ID) {
	const exactBelow = 1e15 // a spreadsheet keeps 15 digits
	if r.exact || id.Form != decode.Int64 || id.Hi < exactBelow || id.Hi%10 != 0 {
		r.exact = true
		return
	}
	for n := id.Hi; n%10 == 0; n /= 10 {
		r.zeros++
	}
}

// suspect wants more zeros than a few IDs have by chance.
func (r *rounding) suspect() bool { return !r.exact && r.zeros >= 6 }
