package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/idlist"
)

const stdinName = "stdin"

// input feeds a command with IDs of type T. It reports what it cannot read,
// and goes on with the rest.
type input[T any] struct {
	app    *app
	out    *bufio.Writer
	column idlist.Column
	parse  func([]byte) (T, error)
	// use gets each ID. An error from it ends the command, unless it is a rejection.
	use func(id T, line int64) error

	badLines, badFiles int64
}

// rejection is an error that concerns one ID only.
type rejection struct{ error }

func addColumnFlag(cmd *cobra.Command, column *idlist.Column) {
	cmd.Flags().Var(flags.Value(column, "COLUMN", idlist.ParseColumn), "column", "read one column of a CSV or TSV, by name or by number from 1")
	flags.Complete(cmd, "column")
}

// argsOrStdin reads the arguments, or standard input if there are none, and
// ends the command.
func (in *input[T]) argsOrStdin(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || len(args) == 1 && args[0] == "-" {
		return in.finish(in.file("-"))
	}
	if err := flags.Refuse(cmd, "on arguments; give the table on standard input", "column"); err != nil {
		return err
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
	list := idlist.NewReader(flushingReader{r, in.out}, in.column, in.parse)
	for {
		id, err := list.Next()
		if err == nil {
			if err = in.use(id, list.Line()); err == nil {
				continue
			}
			if !errors.As(err, new(rejection)) {
				return err
			}
			err = &idlist.LineError{Line: list.Line(), Err: err}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		in.complain(name + ": " + err.Error())
		if !errors.As(err, new(*idlist.LineError)) {
			in.badFiles++
			return nil
		}
		in.badLines++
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
	r.out.Flush() // its error stays for the next write
	return r.Reader.Read(p)
}
