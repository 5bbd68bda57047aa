// Package idlist reads lists of IDs as people export them: in UTF-8 or UTF-16,
// with any line ending, with blank lines, quotes and a header, or as one column
// of a table. It streams, in memory that does not grow with the list.
package idlist

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/firnid/firn/internal/text/decode"
)

// LineError reports a line that holds no ID. Reading can go on after it.
type LineError struct {
	Line int64
	Err  error
}

func (e *LineError) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Err) }
func (e *LineError) Unwrap() error { return e.Err }

// Reader reads IDs of type T.
type Reader[T any] struct {
	source io.Reader
	parse  func([]byte) (T, error)
	lines  lines
	line   int64

	column Column
	table  *table // nil for a plain list

	header    []byte     // the header's cell, which comes again where files were joined
	headerErr *LineError // stands if nothing follows what was taken for a header
	seenID    bool
	seenAny   bool
	notTable  bool
}

// NewReader returns a reader of the list in r, or of one column of it. Parse
// gets each value after [decode.Clean], and must not keep it.
func NewReader[T any](r io.Reader, column Column, parse func([]byte) (T, error)) *Reader[T] {
	return &Reader[T]{source: r, column: column, parse: parse}
}

// Line returns the number, from 1, of the line where the last ID stood.
func (r *Reader[T]) Line() int64 { return r.line }

// Next returns the next ID, or [io.EOF] after the last. Any error but a
// [*LineError] ends the list.
func (r *Reader[T]) Next() (id T, err error) {
	if r.lines.r == nil {
		if err := r.start(); err != nil {
			return id, err
		}
	}
	for {
		line, err := r.lines.next()
		if err != nil {
			return id, r.readError(err)
		}
		r.line = r.lines.number
		cell := line
		if r.table != nil {
			line, cell, err = r.table.cell(line)
			if err == nil && r.movedLeft(cell) {
				err = fmt.Errorf("the row has %d columns and the header %d, and its ID stands before column %d", len(r.table.cells), r.table.width, r.table.index+1)
			}
		}
		if err == nil {
			if id, err = r.parse(decode.Clean(cell)); err == nil {
				r.seenID, r.seenAny, r.headerErr = true, true, nil
				return id, nil
			}
		}
		if isAside(line) {
			continue
		}
		if bare := trimFrame(line); r.table == nil && len(bare) < len(line) {
			cell = bare
			if id, err = r.parse(decode.Clean(cell)); err == nil {
				r.seenID, r.seenAny, r.headerErr = true, true, nil
				return id, nil
			}
		}
		if err := r.reject(cell, err); err != nil {
			return id, err
		}
	}
}

func (r *Reader[T]) start() (err error) {
	if r.lines.r, err = asText(r.source); err != nil || r.column == (Column{}) {
		return err
	}
	r.table, r.header, err = openTable(&r.lines, r.column)
	r.seenAny = r.header != nil
	return err
}

func (r *Reader[T]) readError(err error) error {
	switch {
	case errors.Is(err, errLineTooLong):
		r.seenAny, r.headerErr = true, nil
		return &LineError{r.lines.number, err}
	case errors.Is(err, io.EOF) && r.headerErr != nil:
		err = &LineError{r.headerErr.Line, fmt.Errorf("%w; if it is a header, no ID follows it", r.headerErr.Err)}
		r.headerErr = nil
	}
	return err
}

// reject returns the error for a cell that is no ID, or nil for a header.
func (r *Reader[T]) reject(cell []byte, cause error) error {
	if r.header != nil && bytes.EqualFold(decode.Clean(cell), r.header) {
		return nil
	}
	cell = bytes.Clone(cell) // looking ahead moves the buffer
	if r.table == nil && !r.seenID && !r.notTable && bytes.ContainsAny(cell, delimiters) && !errors.Is(cause, decode.ErrReformatted) {
		if err := refuseTable(cell, &r.lines); err != nil {
			return err
		}
		r.notTable = true
	}
	bad := &LineError{r.line, cause}
	if !r.seenAny && r.table != nil && slices.ContainsFunc(r.table.cells, r.isLongID) {
		r.seenAny = true // a shifted row, not a header
	}
	if cell = decode.Clean(cell); !r.seenAny && r.line <= sampleLines && isTitle(cell) {
		r.header, r.headerErr = cell, bad
		if r.table != nil && len(r.table.cells) > 1 {
			r.table.guessWidth()
		}
		return nil
	}
	first := !r.seenAny
	r.seenAny, r.headerErr = true, nil
	if first && isName(cell) {
		r.header, r.headerErr = cell, bad
		if r.table != nil {
			r.table.guessWidth()
		}
		return nil
	}
	return bad
}

// isLongID reports whether cell is an ID, and too long for a year or a date
// that heads a column.
func (r *Reader[T]) isLongID(cell []byte) bool {
	cell = decode.Clean(cell)
	_, err := r.parse(cell)
	return err == nil && len(cell) > len("20260301")
}

// movedLeft reports whether a short row lacks a cell before its ID, so that the
// chosen cell is another column's. Mostly it lacks only empty cells at its end.
func (r *Reader[T]) movedLeft(cell []byte) bool {
	t := r.table
	return len(t.cells) < t.width && !r.isLongID(cell) && slices.ContainsFunc(t.cells[:t.index], r.isLongID)
}

// trimFrame strips the empty columns after a lone value, and a table's frame.
func trimFrame(line []byte) []byte {
	return bytes.TrimRight(bytes.TrimLeft(line, "| "), delimiters+" ")
}

// refuseTable spares the user one error a line when a table is read as a list.
func refuseTable(first []byte, l *lines) error {
	rows := [][]byte{first}
	for _, row := range l.sample(sampleLines) {
		if !isAside(row) {
			rows = append(rows, trimFrame(row))
		}
	}
	delimiter, agreeing := guessDelimiter(rows)
	s := splitter{delimiter: delimiter}
	if cells, _ := s.split(first); len(cells) > 1 && 2*agreeing > len(rows) {
		return fmt.Errorf("line %d has %d columns (%s); choose one with --column NAME or --column NUMBER", l.number, len(cells), quoteCells(cells))
	}
	return nil
}
