package rows

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/firnid/firn/internal/text/decode"
)

// sampleLines is how far down a file its header may stand, below any titles.
const sampleLines = 30

// Column selects one column of a table. The zero Column selects none.
type Column struct {
	name   string
	number int // from 1
}

// ParseColumn reads a column's name, or its number counted from 1.
func ParseColumn(s string) (Column, error) {
	s = string(decode.Clean([]byte(s)))
	n, err := strconv.Atoi(s)
	switch {
	case s == "" || err == nil && n < 1:
		return Column{}, errors.New("want a column's name, or its number counted from 1")
	case err == nil:
		return Column{number: n}, nil
	}
	return Column{name: s}, nil
}

// sameName ignores letter case, and whether words are joined by a space, a
// hyphen or an underscore.
func sameName(a, b string) bool {
	join := func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return r
	}
	return strings.EqualFold(strings.Map(join, a), strings.Map(join, b))
}

func (c Column) matches(cell []byte) bool { return sameName(c.name, string(decode.Clean(cell))) }

// open learns the table's shape from its first lines, and consumes none.
func (t *table) open(column Column) error {
	sample := t.sample(sampleLines)
	t.findRule(sample)
	t.delimiter = '|'
	if !t.drawn {
		t.delimiter, _ = guessDelimiter(sample)
	}
	findHeader := t.findNamed
	if column.number > 0 {
		findHeader = t.findNumbered
	}
	at, err := findHeader(sample, column)
	if at != noHeader && err == nil {
		t.name = bytes.Clone(decode.Clean(t.tryAsFirstRow(at)[t.index]))
		t.headerLine = t.lineOf(at)
	}
	t.wrapped = false
	if err != nil && t.err != nil && !errors.Is(t.err, io.EOF) {
		return t.err // That is why the header was not found.
	}
	return err
}

// noHeader is returned in place of a header's place in the sample.
const noHeader = -1

// lineOf turns a place in the sample into the number of its line.
func (t *table) lineOf(at int) int64 { return t.number + int64(at) + 1 }

// findRule looks for the rule that a drawn table has above its first number.
func (t *table) findRule(sample [][]byte) {
	for _, line := range sample {
		if isRule(line) && bytes.ContainsAny(line, joints) {
			t.drawn = true
			t.measure(line)
			return
		}
		if !isAside(line) && hasNumber(line) {
			return
		}
	}
}

// tryAsFirstRow gives the table the width and the frame of a row of the sample, and returns that row's cells.
func (t *table) tryAsFirstRow(at int) [][]byte {
	line, _ := t.peek(at)
	t.framed = t.delimiter == '|' && hasFrame(line, t.drawn)
	var cells [][]byte
	switch {
	case t.drawn || t.framed:
		cells, _ = t.drawnCells(line) // It fails only for a line without the frame.
	case isBlank(line):
		cells = splitPlain(line, t.delimiter)
	default:
		r := t.csv.read(line, at+1, t.delimiter)
		switch {
		case r.err == nil && (t.quotesAlways() || !r.open):
			cells = r.cells
		case errors.Is(r.err, csv.ErrBareQuote) && !r.open:
			cells = splitLeniently(line, t.delimiter)
		default:
			cells = splitPlain(line, t.delimiter)
		}
	}
	t.width = len(cells)
	return cells
}

// findNamed returns the place in sample of the header that has the column.
func (t *table) findNamed(sample [][]byte, column Column) (int, error) {
	candidates := []byte{t.delimiter}
	if !t.drawn {
		candidates = append(candidates, delimiters...)
	}
	// The widest row is most likely the header, so an error shows that one.
	var widest int
	var shown string
	for at, line := range sample {
		for _, t.delimiter = range candidates {
			cells := t.tryAsFirstRow(at)
			t.index = slices.IndexFunc(cells, column.matches)
			if t.index >= 0 {
				return at, t.checkHeader(at, cells, column)
			}
			if len(cells) > widest && !isAside(line) {
				widest, shown = len(cells), fmt.Sprintf("line %d has %s", t.lineOf(at), quoteCells(cells))
			}
		}
	}
	jsonAt := slices.IndexFunc(sample, func(line []byte) bool { return isJSON(line, column) })
	switch {
	case widest == 0: // The file is empty.
		t.index, t.width = 0, 1
		return noHeader, nil
	case jsonAt >= 0:
		shown = fmt.Sprintf("if line %d starts JSON, remove the lines round that", t.lineOf(jsonAt))
	case widest == 1:
		shown += "; if that is a table, " + exportAdvice
	}
	return noHeader, fmt.Errorf("no column is named %q; %s", column.name, shown)
}

// checkHeader makes sure that only one column has the name, and that only titles stand above the header.
func (t *table) checkHeader(at int, header [][]byte, column Column) error {
	if other := slices.IndexFunc(header[t.index+1:], column.matches); other >= 0 {
		return fmt.Errorf("columns %d and %d are both named %q; give --column a number",
			t.index+1, t.index+other+2, column.name)
	}
	for above := range at {
		cells := t.tryAsFirstRow(above)
		if len(cells) == len(header) && t.isValue(decode.Clean(cells[t.index])) {
			return fmt.Errorf("line %d looks like a row, but the header is on line %d; "+
				"remove one of them, or give --column a number", t.lineOf(above), t.lineOf(at))
		}
	}
	return nil
}

// findNumbered returns the place in sample of the header, which is the last row of words above the data.
func (t *table) findNumbered(sample [][]byte, column Column) (int, error) {
	t.index = column.number - 1
	header, headerCells := noHeader, 0
	for at, line := range sample {
		if isAside(line) {
			continue
		}
		cells := t.tryAsFirstRow(at)
		var chosen []byte
		if t.index < len(cells) {
			chosen = decode.Clean(cells[t.index])
		}
		isValue := t.isValue(chosen)
		if isComment(line) && !isValue {
			continue
		}
		isWords := !isValue && !slices.ContainsFunc(cells, hasNumber) && (len(chosen) == 0 || isLabel(chosen))
		filled := countFilled(cells)
		switch {
		case isWords && (header == noHeader || isTitle(sample[header], headerCells, filled)):
			header, headerCells = at, filled
		case header == noHeader:
			return noHeader, t.checkWidth(at)
		default:
			return header, t.checkWidth(header)
		}
	}
	if header == noHeader { // The file is empty.
		t.width = column.number
		return noHeader, nil
	}
	return header, t.checkWidth(header)
}

// isTitle reports whether a row of words is a title above the next such row: it fills fewer cells, or it is one phrase.
func isTitle(line []byte, filled, filledInNext int) bool {
	return filled < filledInNext || filled <= 1 && bytes.Contains(decode.TrimSpace(line), []byte(" "))
}

func countFilled(cells [][]byte) (n int) {
	for _, cell := range cells {
		if !isBlank(cell) {
			n++
		}
	}
	return n
}

// checkWidth takes a row for the table's first, and makes sure that it has the chosen column.
func (t *table) checkWidth(at int) error {
	if cells := t.tryAsFirstRow(at); t.index >= len(cells) {
		return fmt.Errorf("there is no column %d: line %d has %s", t.index+1, t.lineOf(at), quoteCells(cells))
	}
	return nil
}
