package rows

import (
	"bytes"
	"encoding/csv"
	"io"
	"slices"
)

// delimiters are the column separators that are recognised. On a tie the
// earlier wins, being the less likely to stand inside a value.
const delimiters = "\t;|,"

// record is one row as encoding/csv read it.
type record struct {
	cells [][]byte
	// text is the row as it came. It took extraLines lines after its first.
	text       []byte
	extraLines int
	// open says that the first line ended within quotes.
	open bool
	// err says that the row breaks the rules of CSV.
	err error
}

// csvReader hands encoding/csv one line at a time, and only peeks at the further lines of a row. So a row has a
// bounded size, and one with a stray quote does not swallow the rows after it.
type csvReader struct {
	parser *csv.Reader
	lines  *lines
	// ahead is where in lines the next line of the record is, and unread what the parser has yet to get of the last.
	ahead  int
	unread bytes.Buffer
	record record
}

func newCSVReader(l *lines) *csvReader {
	c := &csvReader{lines: l}
	c.parser = csv.NewReader(c)
	c.parser.FieldsPerRecord, c.parser.ReuseRecord = -1, true
	return c
}

// read parses the row that starts with a line that is not blank, and may go on at lines.peek(ahead).
// The result is valid until the next call.
func (c *csvReader) read(first []byte, ahead int, delimiter byte) *record {
	setDelimiter(c.parser, delimiter)
	c.ahead = ahead
	c.record = record{text: append(c.record.text[:0], first...), cells: c.record.cells}
	c.offer(first)
	fields, err := c.parser.Read()
	c.record.cells, c.record.err = toCells(c.record.cells, fields), err
	return &c.record
}

func (c *csvReader) offer(line []byte) {
	c.unread.Write(bytes.TrimRight(line, " "))
	c.unread.WriteByte('\n')
}

// Read feeds the parser, which asks for a further line only within quotes.
func (c *csvReader) Read(p []byte) (int, error) {
	if c.unread.Len() == 0 {
		r := &c.record
		r.open = true
		line, ok := c.lines.peek(c.ahead + r.extraLines)
		if !ok || len(r.text)+len(line) >= MaxLineLen {
			return 0, io.EOF
		}
		r.text = append(append(r.text, '\n'), line...)
		r.extraLines++
		c.offer(line)
	}
	return c.unread.Read(p)
}

func setDelimiter(parser *csv.Reader, delimiter byte) {
	parser.Comma = rune(delimiter)
	parser.TrimLeadingSpace = delimiter != '\t' // To the parser, a tab is space too.
}

// toCells copies fields into the memory of cells.
func toCells(cells [][]byte, fields []string) [][]byte {
	cells = slices.Grow(cells[:0], len(fields))[:len(fields)]
	for i, field := range fields {
		cells[i] = append(cells[i][:0], field...)
	}
	return cells
}

// splitLeniently cuts one line into cells, and takes a quote that CSV forbids for text, as in 3" nail or ="0042".
func splitLeniently(line []byte, delimiter byte) [][]byte {
	if bytes.IndexByte(line, '"') < 0 {
		return splitPlain(line, delimiter)
	}
	parser := csv.NewReader(bytes.NewReader(line))
	setDelimiter(parser, delimiter)
	parser.LazyQuotes = true
	fields, _ := parser.Read() // With lazy quotes, any line is a record.
	return toCells(nil, fields)
}

// splitPlain cuts a line in which quotes mean nothing.
func splitPlain(line []byte, delimiter byte) [][]byte { return bytes.Split(line, []byte{delimiter}) }

// guessDelimiter returns the delimiter that gives the most rows the same
// number of cells, and how many rows those are.
func guessDelimiter(rows [][]byte) (delimiter byte, agreeing int) {
	delimiter = ','
	for _, candidate := range []byte(delimiters) {
		rowsOfWidth := map[int]int{}
		for _, row := range rows {
			if isAside(row) {
				continue
			}
			width := len(splitLeniently(row, candidate))
			rowsOfWidth[width]++
			if width > 1 && rowsOfWidth[width] > agreeing {
				delimiter, agreeing = candidate, rowsOfWidth[width]
			}
		}
	}
	return delimiter, agreeing
}
