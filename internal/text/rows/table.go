package rows

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/firnid/firn/internal/text/decode"
)

// table picks one column out of each row. Every row must be as wide as the
// first, since nothing else shows that its cells are in their places.
type table struct {
	*reader
	splitter
	drawing
	index, width int
	header       []byte // the chosen column's, which comes again where files were joined

	joint []byte // a row of several lines
	// searched is the last line that was searched in vain for a closing
	// quote. No search starts before it, which keeps the time linear.
	searched int64
}

func (in *reader) readTable(column Column) error {
	t := &table{reader: in}
	headerLine, err := t.open(column)
	if err != nil {
		return err
	}
	return in.eachLine(func(line []byte) error {
		row := Row{Line: in.number, Text: line, Header: in.number == headerLine}
		if t.drawn && isRule(line) {
			t.measure(line)
			return nil
		}
		if row.Line < headerLine {
			return nil
		}
		if !t.drawn && !t.framed && t.width > 1 {
			row.Delimiter = t.delimiter
		}
		continues := t.wrapped
		cells, err := t.cellsOf(&row)
		if err == nil && len(cells) != t.width {
			err = fmt.Errorf("the row has %d columns and the table %d, so its cells may be out of place; %s", len(cells), t.width, exportAdvice)
		}
		if row.Err = err; err == nil {
			row.Value = decode.Clean(cells[t.index])
			row.Null = isNull(row.Value)
		}
		if !row.Header && (t.skips(&row) || continues && row.Null) {
			return nil
		}
		return in.emit(row)
	})
}

// skips reports whether a line is no row of data.
func (t *table) skips(row *Row) bool {
	switch {
	case row.Err != nil:
		// A row whose first text starts with "# " is no comment.
		return isAside(row.Text) || isComment(row.Text) && (bytes.IndexByte(row.Text, t.delimiter) < 0 || !hasNumber(row.Text))
	case isBare(row.Value) && !bytes.EqualFold(row.Value, t.header):
		return false
	case len(t.header) > 0 && bytes.EqualFold(row.Value, t.header):
		return true
	case t.drawn && row.Null && t.width > 1:
		return false
	}
	return !t.isValue(row.Value) && (isAside(row.Text) || t.width == 1 && isComment(row.Text))
}

// cellsOf cuts a row into cells, after adding to its Text any further lines
// that belong to it.
func (t *table) cellsOf(row *Row) ([][]byte, error) {
	switch {
	case t.drawn || t.framed:
		return t.drawnCells(row.Text)
	case t.width == 1:
		t.cells = append(t.cells[:0], trimFrame(row.Text))
		return t.cells, nil
	}
	cells, open := t.split(row.Text)
	if open >= 0 {
		if t.join(row) {
			cells, _ = t.split(row.Text)
			return cells, t.refuseSwallowed(row.Text)
		}
		if before, _ := t.split(row.Text[:open]); t.alwaysQuotes() && len(before) <= t.index+1 {
			return nil, errors.New("a quote is not closed")
		}
	}
	if open >= 0 || !t.alwaysQuotes() && len(cells) < t.width {
		cells = t.splitPlain(row.Text) // the quotes are a part of the text
	}
	return cells, nil
}

// alwaysQuotes reports whether a quote that starts a cell is CSV's. With tabs
// and bars, spreadsheets quote and the SQL shells do not.
func (t *table) alwaysQuotes() bool { return t.delimiter == ',' || t.delimiter == ';' }

// join adds the lines up to the end of a quoted cell to row, if there is one.
func (t *table) join(row *Row) bool {
	t.joint = append(t.joint[:0], row.Text...)
	row.Text = t.joint // looking ahead moves the buffer
	if t.number <= t.searched {
		return false
	}
	rest, count := t.continuation(&t.lines)
	// Where quotes may be text, a delimiter within them may be another row's.
	sep := []byte{t.delimiter}
	if rest == nil || !t.alwaysQuotes() && bytes.Count(t.joint, sep)+bytes.Count(rest, sep) != t.width-1 {
		t.searched = t.number + count - 1
		return false
	}
	t.joint = append(append(t.joint, '\n'), rest...)
	row.Text = t.joint
	t.advance(len(rest), count)
	return true
}

// refuseSwallowed finds the CSV that was written without quoting, where two
// stray quotes make one row of several.
func (t *table) refuseSwallowed(text []byte) error {
	plain := splitter{delimiter: t.delimiter}
	var count, length int
	for line := range bytes.Lines(text) {
		var value []byte
		if cells := plain.splitPlain(line); len(cells) >= t.width {
			value = decode.Clean(cells[t.index])
		}
		// A small number in a text is unlike the values of the rows round it.
		if len(value) > 0 && (count == 0 || max(len(value)-length, length-len(value)) <= 1) && t.isValue(value) {
			count, length = count+1, len(value)
		} else if count == 0 {
			break
		}
	}
	if count > 1 {
		return fmt.Errorf("the lines up to %d are one row with a quoted text, or %d rows with stray quotes; export that column alone, or the table as JSON", t.number, count)
	}
	return nil
}
