package rows

import (
	"bytes"
	"errors"
	"fmt"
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

// open learns the table's shape from its first lines, and consumes none. It
// returns the number of the header's line, or 0.
func (t *table) open(column Column) (headerLine int64, err error) {
	sample := t.sample(sampleLines)
	for _, line := range sample {
		if isRule(line) && bytes.ContainsAny(line, joints) {
			t.drawn = true
			t.measure(line)
		}
		if t.drawn || !isAside(line) && hasNumber(line) {
			break
		}
	}
	if t.delimiter = '|'; !t.drawn {
		t.delimiter, _ = guessDelimiter(sample)
	}
	find := t.findNamed
	if column.number > 0 {
		find = t.findNumbered
	}
	at, err := find(sample, column)
	if at < 0 || err != nil {
		return 0, err
	}
	cells := t.shape(t.wholeRow(sample[at:]))
	t.header, t.wrapped = bytes.Clone(decode.Clean(cells[t.index])), false
	return t.number + int64(at) + 1, nil
}

// wholeRow returns the first row of a CSV's lines, which may span several.
func (t *table) wholeRow(lines [][]byte) []byte {
	row := lines[0]
	for n := 1; t.alwaysQuotes() && len(row) < readLen; n++ {
		if _, open := t.split(row); open < 0 {
			return row
		}
		if n == len(lines) {
			break
		}
		row = slices.Concat(row, []byte("\n"), lines[n])
	}
	return lines[0]
}

// shape takes line for the table's first row, and returns its cells.
func (t *table) shape(line []byte) [][]byte {
	bare := decode.TrimSpace(line)
	if t.drawn {
		bare = unbox(bare)
	}
	// In the output of sqlite3 and psql -A, a bar may follow an empty first cell.
	t.framed = t.delimiter == '|' && len(bare) > 1 && bare[0] == '|' && bare[len(bare)-1] == '|' && (t.drawn || bare[1] == ' ')
	cells, open := t.split(bytes.TrimPrefix(line, []byte("\ufeff")))
	switch {
	case t.drawn || t.framed:
		cells, _ = t.drawnCells(line) // framed was just found to fit
	case open >= 0:
		cells = t.splitPlain(line)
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
	var widest int
	var found string
	for at, line := range sample {
		for _, t.delimiter = range candidates {
			cells := t.shape(t.wholeRow(sample[at:]))
			if t.index = slices.IndexFunc(cells, column.matches); t.index < 0 {
				if len(cells) > widest && !isAside(line) {
					widest, found = len(cells), fmt.Sprintf("; line %d has %s", t.number+int64(at)+1, quoteCells(cells))
				}
				continue
			}
			if other := slices.IndexFunc(cells[t.index+1:], column.matches); other >= 0 {
				return 0, fmt.Errorf("columns %d and %d are both named %q; give --column a number", t.index+1, t.index+other+2, column.name)
			}
			return at, t.refuseRowsAbove(sample[:at], t.width)
		}
	}
	if t.index, t.width = 0, 1; widest == 0 {
		return -1, nil // an empty file
	}
	if at := slices.IndexFunc(sample, func(line []byte) bool { return isJSON(line, column) }); at >= 0 {
		return 0, fmt.Errorf("no column is named %q; if line %d starts JSON, remove the lines round that", column.name, t.number+int64(at)+1)
	}
	if widest == 1 {
		found += "; if that is a table, " + exportAdvice
	}
	return 0, fmt.Errorf("no column is named %q%s", column.name, found)
}

// refuseRowsAbove makes sure that what stands above the header is only titles.
func (t *table) refuseRowsAbove(above [][]byte, width int) error {
	for at, line := range above {
		if cells := t.shape(line); len(cells) == width && t.isValue(decode.Clean(cells[t.index])) {
			return fmt.Errorf("line %d looks like a row, but the header is on line %d; remove one of them, or give --column a number",
				t.number+int64(at)+1, t.number+int64(len(above))+1)
		}
	}
	return nil
}

// findNumbered returns the place in sample of the header, or -1. A title above
// it has fewer cells in use.
func (t *table) findNumbered(sample [][]byte, column Column) (int, error) {
	t.index = column.number - 1
	first, header, used := -1, -1, 0
	for at, line := range sample {
		if isAside(line) {
			continue
		}
		line = t.wholeRow(sample[at:])
		cells := t.shape(line)
		var chosen []byte
		if t.index < len(cells) {
			chosen = decode.Clean(cells[t.index])
		}
		if isComment(line) && !t.isValue(chosen) {
			continue
		}
		words := !t.isValue(chosen) && !hasNumber(line) && (len(chosen) == 0 || isLabel(chosen))
		n := len(slices.DeleteFunc(cells, isBlank))
		if !words || header >= 0 && n <= used && (used > 1 || !bytes.Contains(decode.TrimSpace(sample[header]), []byte(" "))) {
			if first < 0 {
				first = at
			}
			break
		}
		first, header, used = at, at, n
	}
	if first < 0 {
		t.width = column.number
		return -1, nil
	}
	if cells := t.shape(t.wholeRow(sample[first:])); t.index >= len(cells) {
		return 0, fmt.Errorf("there is no column %d: line %d has %s", column.number, t.number+int64(first)+1, quoteCells(cells))
	}
	t.wrapped = false
	return header, nil
}
