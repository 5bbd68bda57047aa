package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/idlist"
	"github.com/firnid/firn/internal/text/rows"
)

const (
	stdinName = "stdin"
	scanFlag  = "scan"
	// maxComplaints is how many bad lines of one list are shown.
	maxComplaints = 100
)

// input feeds a command with IDs of type T. It reports what it cannot read,
// and goes on with the rest.
type input[T any] struct {
	app    *app
	out    *bufio.Writer
	column rows.Column
	parse  func([]byte) (T, error)
	// use gets each ID. An error from it ends the command, unless it is a rejection.
	use func(id T, line int64) error

	// scan is nil for a command that has no --scan.
	scan *bool
	// allowNull counts a NULL. Otherwise it is a bad line, since the output
	// would no longer match the input line for line.
	allowNull bool

	ids, nulls, badLines, badFiles int64
}

// rejection is an error that concerns one ID only.
type rejection struct{ error }

func addColumnFlag(cmd *cobra.Command, column *rows.Column) {
	cmd.Flags().Var(flags.Value(column, "COLUMN", rows.ParseColumn), "column",
		"read one column of a table, by name or by number from 1, or one field of JSON")
	flags.Complete(cmd, "column")
}

func (in *input[T]) addScanFlag(cmd *cobra.Command) {
	in.scan = cmd.Flags().Bool(scanFlag, false, "find the IDs in log lines, URLs or sentences")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !*in.scan {
			return nil
		}
		return flags.Refuse(cmd, "with --scan", "column")
	}
}

func (in *input[T]) scanning() bool { return in.scan != nil && *in.scan }

// argsOrStdin reads the arguments, or standard input if there are none, and
// ends the command.
func (in *input[T]) argsOrStdin(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || len(args) == 1 && args[0] == "-" {
		return in.finish(in.file("-"))
	}
	if err := flags.Refuse(cmd, "on arguments; give the table on standard input", "column"); err != nil {
		return err
	}
	if in.scanning() {
		return in.finish(in.list("arguments", strings.NewReader(strings.Join(args, "\n"))))
	}
	for _, arg := range args {
		id, err := in.parse(decode.Clean([]byte(arg)))
		if err == nil {
			err = in.use(id, 0)
			if err != nil && !errors.As(err, new(rejection)) {
				return in.finish(err)
			}
		} else if info, statErr := os.Stat(arg); statErr == nil && !info.IsDir() {
			err = fmt.Errorf("%w; to read that file, give it on standard input with <", err)
		} else if in.scan != nil && decode.Scan([]byte(arg)) != nil && strings.ContainsAny(arg, " =/") {
			err = fmt.Errorf("%w; --scan finds the IDs in a text", err)
		}
		if err != nil {
			in.badLines++
			in.complain(err.Error())
		}
	}
	return in.finish(nil)
}

// file reads one file, where "-" is standard input.
func (in *input[T]) file(name string) error {
	if name == "-" {
		return in.list(stdinName, in.app.stdin)
	}
	f, err := os.Open(name)
	if err != nil {
		in.badFiles++
		in.complain(err.Error())
		return nil
	}
	defer f.Close()
	return in.list(name, f)
}

// list reads one list to its end.
func (in *input[T]) list(name string, r io.Reader) error {
	if f, ok := r.(*os.File); ok && isTerminal(f) {
		in.app.console.say("waiting for IDs on standard input, one a line")
	}
	var fatal error
	idsBefore, badBefore := in.ids, in.badLines
	visit := func(id T, line int64, bad error) error {
		if bad == nil {
			in.ids++
			bad = in.use(id, line)
			if bad != nil && !errors.As(bad, new(rejection)) {
				fatal = bad
				return fatal
			}
		}
		if bad != nil {
			in.refuseLine(name, line, bad, in.badLines-badBefore)
		}
		return nil
	}
	var err error
	r = flushingReader{r, in.out}
	if in.scanning() {
		err = idlist.Scan(r, in.parse, visit)
		if err == nil && in.ids == idsBefore && in.badLines == badBefore {
			err = errors.New("--scan found no ID; it takes a number for one only from 15 digits on")
		}
	} else {
		err = idlist.Each(r, in.column, in.parse, visit)
	}
	if bad := in.badLines - badBefore; bad > maxComplaints {
		in.complain(name + ": " + plural(bad, "bad line") + " in all")
	}
	if fatal == nil {
		fatal = in.out.Flush() // A failed write ends the reading too, and is no fault of the list.
	}
	if err != nil && fatal == nil {
		in.badFiles++
		in.complain(name + ": " + err.Error())
	}
	return fatal
}

// refuseLine counts a line that gave no ID, and reports it unless too many of its list came before it.
func (in *input[T]) refuseLine(name string, line int64, bad error, earlier int64) {
	if in.allowNull && errors.Is(bad, idlist.ErrNull) {
		in.nulls++
		return
	}
	if in.scan != nil && errors.Is(bad, idlist.ErrAmongText) {
		bad = fmt.Errorf("%w, which --scan finds", bad)
	}
	in.badLines++
	switch {
	case earlier < maxComplaints:
		in.complain(fmt.Sprintf("%s: line %d: %v", name, line, bad))
	case earlier == maxComplaints:
		in.complain(name + ": further bad lines are only counted")
	}
}

// complain keeps a message in its place among the output.
func (in *input[T]) complain(message string) {
	in.out.Flush() // its error stays for finish
	in.app.console.say(printable(message))
}

func (in *input[T]) finish(err error) error {
	if flushErr := in.out.Flush(); err == nil {
		err = flushErr
	}
	if err == nil && in.badLines+in.badFiles > 0 {
		return exitFailed
	}
	return err
}

// flushingReader sends what is ready before it waits for more, so that the
// command can follow a log.
type flushingReader struct {
	io.Reader
	out *bufio.Writer
}

func (r flushingReader) Read(p []byte) (int, error) {
	if err := r.out.Flush(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
