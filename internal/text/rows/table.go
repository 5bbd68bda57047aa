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
	drawing
	csv       *csvReader
	delimiter byte
	// index is the chosen column's, from 0, and width the number of columns.
	index, width int
	// headerLine is 0 without a header. The chosen column's name comes again where files were joined.
	headerLine int64
	name       []byte
}

func (in *reader) readTable(column Column) error {
	t := &table{reader: in, csv: newCSVReader(in.lines)}
	if err := t.open(column); err != nil {
		return err
	}
	return in.eachLine(t.readRow)
}

func (t *table) readRow(line []byte) error {
	if t.drawn && isRule(line) {
		t.measure(line)
		return nil
	}
	if t.number < t.headerLine || isBlank(line) {
		return nil
	}
	row := Row{Line: t.number, Text: line, Header: t.number == t.headerLine}
	if !t.drawn && !t.framed && t.width > 1 {
		row.Delimiter = t.delimiter
	}
	continuesLastRow := t.wrapped
	cells, err := t.cut(&row)
	switch {
	case err != nil:
		row.Err = err
	case len(cells) != t.width:
		row.Err = fmt.Errorf("the row has %d columns and the table %d, so its cells may be out of place; %s",
			len(cells), t.width, exportAdvice)
	default:
		row.Value = decode.Clean(cells[t.index])
		row.Null = isNull(row.Value)
	}
	if !row.Header && (t.holdsNoData(&row) || continuesLastRow && row.Null) {
		return nil
	}
	return t.emit(row)
}

// holdsNoData reports whether a row is empty, a comment, a repeat of the header or a part of the table's frame.
func (t *table) holdsNoData(row *Row) bool {
	switch {
	case row.Err != nil:
		// A damaged row whose first cell starts with "# " is no comment.
		looksLikeRow := bytes.IndexByte(row.Text, t.delimiter) >= 0 && hasNumber(row.Text)
		return isAside(row.Text) || isComment(row.Text) && !looksLikeRow
	case len(t.name) > 0 && bytes.EqualFold(row.Value, t.name):
		return true
	case isBare(row.Value), t.drawn && row.Null && t.width > 1:
		return false
	}
	return (isAside(row.Text) || t.width == 1 && isComment(row.Text)) && !t.isValue(row.Value)
}

// quotesAlways reports whether a quote that starts a cell is CSV's. With tabs and bars,
// spreadsheets quote and the SQL shells do not.
func (t *table) quotesAlways() bool { return t.delimiter == ',' || t.delimiter == ';' }

var errOpenQuote = errors.New("a quote is not closed; " + exportAdvice)

// cut returns the cells of a row, after adding to its Text any further lines that belong to it.
func (t *table) cut(row *Row) ([][]byte, error) {
	switch {
	case t.drawn || t.framed:
		return t.drawnCells(row.Text)
	case t.width == 1:
		return [][]byte{trimFrame(row.Text)}, nil
	}
	firstLen := len(row.Text)
	r := t.csv.read(row.Text, 0, t.delimiter)
	row.Text = r.text[:firstLen] // Looking ahead may have overwritten the line.
	switch {
	case t.fits(r):
		row.Text = r.text
		t.skip(r.extraLines)
		return r.cells, t.refuseSwallowedRows(r)
	case r.open && t.quotesAlways():
		return nil, errOpenQuote
	}
	// The quotes are a part of the text.
	if cells := splitPlain(row.Text, t.delimiter); len(cells) == t.width {
		return cells, nil
	}
	return splitLeniently(row.Text, t.delimiter), nil
}

// fits reports whether reading a row as CSV was right.
func (t *table) fits(r *record) bool {
	switch {
	case r.err != nil:
		return false
	case t.quotesAlways():
		return true
	case r.open: // A delimiter within the quotes may be another row's.
		return len(r.cells) == t.width && bytes.Count(r.text, []byte{t.delimiter}) == t.width-1
	}
	return len(r.cells) == t.width
}

// refuseSwallowedRows finds the CSV that was written without quoting, where two stray quotes make one row of several.
func (t *table) refuseSwallowedRows(r *record) error {
	if r.extraLines == 0 {
		return nil
	}
	var values, lastLen int
	for line := range bytes.Lines(r.text) {
		var value []byte
		if cells := splitPlain(line, t.delimiter); len(cells) >= t.width {
			value = decode.Clean(cells[t.index])
		}
		// A small number in a text is unlike the values of the rows round it.
		alike := values == 0 || len(value) >= lastLen-1 && len(value) <= lastLen+1
		if len(value) > 0 && alike && t.isValue(value) {
			values, lastLen = values+1, len(value)
		} else if values == 0 {
			break
		}
	}
	if values > 1 {
		return fmt.Errorf("the lines up to %d are one row with a quoted text, or %d rows with stray quotes; "+
			"export that column alone, or the table as JSON", t.number, values)
	}
	return nil
}
