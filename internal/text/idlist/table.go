package idlist

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/firnid/firn/internal/text/decode"
)

// table picks one column out of each row of a CSV or the like.
type table struct {
	splitter
	lines *lines
	index int
	width int    // the header's number of cells, or 0
	joint []byte // a row of several lines

	// searched is the last line that was searched in vain for a closing
	// quote. No search starts before it, which keeps the time linear.
	searched int64
}

// openTable finds the delimiter and the column. For a named column it consumes
// the header and any titles above it, and returns the header's cell.
func openTable(l *lines, column Column) (*table, []byte, error) {
	t := &table{lines: l, index: column.number - 1}
	rows := l.sample(sampleLines)
	t.framed = isFramed(rows)
	if column.name == "" {
		t.delimiter, _ = guessDelimiter(rows)
		return t, nil, nil
	}
	t.delimiter = headerDelimiter(rows, column)
	var widest int
	var found string
	for l.number < sampleLines {
		line, err := l.next()
		if errors.Is(err, io.EOF) {
			if widest == 0 {
				return t, nil, nil // an empty file
			}
			break
		}
		if err != nil {
			return nil, nil, err
		}
		line, cells, _ := t.row(line)
		if t.index = slices.IndexFunc(cells, column.matches); t.index >= 0 {
			if other := slices.IndexFunc(cells[t.index+1:], column.matches); other >= 0 {
				return nil, nil, fmt.Errorf("columns %d and %d are both named %q; give --column a number", t.index+1, t.index+other+2, column.name)
			}
			t.width = len(t.cells)
			return t, bytes.Clone(decode.Clean(cells[t.index])), nil
		}
		if len(cells) > widest && !isAside(line) {
			widest, found = len(cells), fmt.Sprintf("; line %d has %s", l.number, quoteCells(cells))
		}
	}
	return nil, nil, fmt.Errorf("no column is named %q%s", column.name, found)
}

// headerDelimiter returns the delimiter that sets the column's name apart.
func headerDelimiter(rows [][]byte, column Column) byte {
	guess, _ := guessDelimiter(rows)
	for _, row := range rows {
		for _, d := range append([]byte{guess}, delimiters...) {
			s := splitter{delimiter: d}
			if cells, _ := s.split(row); slices.ContainsFunc(cells, column.matches) {
				return d
			}
		}
	}
	return guess
}

// guessWidth takes the last row for the header of a column chosen by number,
// so that a shifted row is refused as it is for a named column.
func (t *table) guessWidth() { t.width = len(t.cells) }

// row returns the whole row that starts with line, and its cells. If a quote
// is never closed, the cells from sure on are guesses.
func (t *table) row(line []byte) (row []byte, cells [][]byte, sure int) {
	cells, open := t.split(line)
	if open < 0 {
		return line, cells, len(cells)
	}
	t.joint = append(t.joint[:0], line...)
	if t.lines.number > t.searched {
		if rest, count := t.continuation(t.lines); rest == nil {
			t.searched = t.lines.number + count - 1
		} else {
			t.joint = append(append(t.joint, '\n'), rest...)
			t.lines.advance(len(rest), count)
		}
	}
	if cells, open = t.split(t.joint); open < 0 {
		return t.joint, cells, len(cells)
	}
	t.split(t.joint[:open])
	sure = len(t.cells) - 1
	cells, _ = t.split(t.joint)
	return t.joint, cells, sure
}

// cell returns the row that starts with line, and the chosen cell of it. With
// an error, it returns a cell only if that may be a title or a header.
func (t *table) cell(line []byte) (row, cell []byte, err error) {
	row, cells, sure := t.row(line)
	switch {
	case t.index >= len(t.cells):
		err = fmt.Errorf("the row ends before column %d", t.index+1)
	case t.index >= len(cells) || len(decode.Clean(cells[t.index])) == 0:
		err = fmt.Errorf("column %d is empty", t.index+1)
	case t.index >= sure:
		err = errors.New("a quote is not closed")
	case t.width > 0 && sure > t.width:
		// The cell may be the true header, below a narrower title.
		return row, cells[t.index], fmt.Errorf("the row has %d columns and the header %d, so a value with %q in it lacks its quotes", len(cells), t.width, t.delimiter)
	default:
		return row, cells[t.index], nil
	}
	if len(cells) == 1 && isTitle(decode.Clean(cells[0])) {
		cell = cells[0]
	}
	return row, cell, err
}
