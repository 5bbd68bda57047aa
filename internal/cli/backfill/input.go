package backfill

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"github.com/firnid/firn/backfill"
	"github.com/firnid/firn/internal/cli/flags"
	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/internal/text/rows"
)

// maxComplaints is how many bad rows are shown.
const maxComplaints = 10

// input reads the rows, and holds back what is to be written before each ID.
type input struct {
	*options
	source io.Reader
	stderr io.Writer

	held spool
	// header is the first line of the output, with its line feed.
	header    []byte
	rows, bad int64
	// nextLine is where a row follows the last, and passed the first line that was none.
	nextLine, passed int64

	// Of the rows that are too early only the earliest is shown, since a layout must fit it.
	early    int64
	earliest time.Time
	earlyErr error
}

func (in *input) say(format string, args ...any) {
	fmt.Fprintf(in.stderr, "firn: "+format+"\n", args...)
}

// read gives each row's time to use, with the cells that go before its ID, and
// holds what use returns. It fails unless every row is good.
func (in *input) read(use func(t time.Time, cells []byte) ([]byte, error)) error {
	var cells []byte
	err := rows.Each(in.source, in.column, in.isTime, func(row *rows.Row) (err error) {
		if in.add != "" && row.Err == nil {
			if cells, err = appendCells(cells[:0], row); err != nil {
				return err
			}
		}
		if row.Header {
			return in.takeHeader(row, cells)
		}
		if in.nextLine > 0 && row.Line > in.nextLine && in.passed == 0 {
			in.passed = in.nextLine
		}
		in.rows, in.nextLine = in.rows+1, row.Line+1+int64(bytes.Count(row.Text, []byte("\n")))
		t, err := in.timeOf(row)
		var text []byte
		if err == nil {
			text, err = use(t, cells)
		}
		switch {
		case errors.As(err, new(*fs.PathError)):
			return err
		case err != nil:
			in.refuse(row.Line, t, err)
		case len(text) > 0 && in.bad == 0:
			cells = text[:0]
			return in.held.add(text)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return in.conclude()
}

func (in *input) timeOf(row *rows.Row) (time.Time, error) {
	switch {
	case row.Err != nil:
		return time.Time{}, row.Err
	case row.Null:
		return time.Time{}, errors.New("the row has no time; give it one, as with COALESCE, or leave it out")
	}
	return in.readTime(row.Value)
}

func (in *input) takeHeader(row *rows.Row, cells []byte) error {
	if bytes.ContainsAny(row.Value, "0123456789") {
		in.say("line %d, %s, is taken for a header and gets no ID", row.Line, decode.Quote(row.Value))
	}
	if in.add == "" || row.Err != nil {
		return row.Err
	}
	for name := range bytes.SplitSeq(cells, cells[len(cells)-1:]) {
		if bytes.EqualFold(decode.Clean(name), []byte(in.add)) {
			return flags.Usagef("the table has a column %q already; give --add another name", in.add)
		}
	}
	in.header = fmt.Appendf(nil, "%s%s\n", cells, in.add)
	return nil
}

// appendCells appends a row as it came, and the delimiter for one more cell.
func appendCells(b []byte, row *rows.Row) ([]byte, error) {
	switch {
	case row.Delimiter != 0:
		return append(append(b, row.Text...), row.Delimiter), nil
	case row.Text == nil || bytes.ContainsAny(row.Text, "|│"):
		return nil, flags.Usagef("--add cannot write JSON or a drawn table back; " +
			"export the table as CSV, or leave --add out")
	case bytes.ContainsAny(row.Value, `,"`):
		return fmt.Appendf(b, `"%s",`, bytes.ReplaceAll(row.Value, []byte(`"`), []byte(`""`))), nil
	}
	return append(append(b, row.Value...), ','), nil
}

func (in *input) refuse(line int64, t time.Time, err error) {
	in.bad++
	if !errors.Is(err, backfill.ErrTooEarly) {
		if in.bad-in.early <= maxComplaints {
			in.say("line %d: %v", line, err)
		}
		return
	}
	in.early++
	if in.earlyErr == nil || t.Before(in.earliest) {
		in.earliest, in.earlyErr = t, fmt.Errorf("line %d: %w", line, err)
	}
}

func (in *input) conclude() error {
	if in.early == 1 {
		in.say("%v", in.earlyErr)
	} else if in.early > 1 {
		in.say("%s rows are too early; the earliest is on %v", human.Grouped(in.early), in.earlyErr)
	}
	if in.bad > 0 {
		return fmt.Errorf("no IDs were made, because %s of %s rows cannot have one",
			human.Grouped(in.bad), human.Grouped(in.rows))
	}
	if in.rows == 0 {
		in.say("the input has no rows")
	}
	if in.passed > 0 && in.add == "" && in.column == (rows.Column{}) {
		in.say("line %d is no row and gets no ID, so the output does not match the input line for line; "+
			"--add keeps each ID with its row", in.passed)
	}
	return nil
}
