// Package rows reads one column of a list, a table or JSON, as people export
// them. It streams, in memory that does not grow with the input, and leaves the
// meaning of the values to its caller.
//
// No row is dropped or shifted in silence: one that does not fit its table is
// passed on with an error.
package rows

import (
	"bytes"
	"errors"
	"io"
)

// exportAdvice names the forms in which any text survives.
const exportAdvice = "export that column alone, or the table as CSV or JSON (psql --csv, sqlite3 -csv, mysql --batch)"

// Row is one row. It and its slices are valid only during the visit.
type Row struct {
	// Line is where the row starts, counted from 1.
	Line int64
	// Value is the chosen cell, without the spaces and quotes round it.
	Value []byte
	// Null says that the cell is empty, or a database's NULL.
	Null bool
	// Header says that the row names the columns. Only the first header is visited.
	Header bool
	// Err says why the row has no Value. The rows after it are still read.
	Err error

	// Text is the whole row with its quotes, in UTF-8 if it came in UTF-16,
	// and with a line feed for any line break in a cell. JSON has none.
	Text []byte
	// Delimiter is what another cell would follow Text with. It is 0 for a
	// list, a single column, a drawn table and JSON.
	Delimiter byte
}

// reader is what the formats share.
type reader struct {
	*lines
	isValue func([]byte) bool
	visit   func(*Row) error
	row     Row
}

// Each visits the rows of r in order, until visit or the input fails. IsValue
// tells the values that the caller wants from headers and titles.
func Each(r io.Reader, column Column, isValue func([]byte) bool, visit func(*Row) error) error {
	in := &reader{lines: newLines(r), isValue: isValue, visit: visit}
	switch {
	case isJSON(in.firstLine(), column):
		return in.readJSON(column)
	case column == Column{}:
		return in.readList()
	}
	return in.readTable(column)
}

// Lines visits each line of r with its number. A line is valid only during the visit.
func Lines(r io.Reader, visit func(line []byte, number int64) error) error {
	in := &reader{lines: newLines(r)}
	return in.eachLine(func(line []byte) error { return visit(line, in.number) })
}

// firstLine consumes blank lines, and peeks at the next, or at its start if it is too long.
func (in *reader) firstLine() []byte {
	for {
		line, ok := in.peek(0)
		if !ok {
			return in.tooLong
		}
		if !isBlank(line) {
			return line
		}
		in.skip(1)
	}
}

func (in *reader) eachLine(use func(line []byte) error) error {
	for {
		line, err := in.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := use(line); err != nil {
			return err
		}
	}
}

func (in *reader) emit(row Row) error {
	in.row = row
	return in.visit(&in.row)
}

func isNull(value []byte) bool {
	switch string(value) {
	case "", `\N`, "(nil)":
		return true
	}
	return len(value) == len("null") && bytes.EqualFold(value, []byte("null"))
}
