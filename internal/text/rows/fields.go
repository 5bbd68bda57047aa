package rows

import "bytes"

// delimiters are the column separators that are recognised. On a tie the
// earlier wins, being the less likely to stand inside a value.
const delimiters = "\t;|,"

// splitter cuts a row into cells. Unlike encoding/csv it works on a bounded
// row, and tells a quoted line break from a stray quote, so that one damaged
// row does not swallow those after it.
type splitter struct {
	delimiter byte
	cells     [][]byte
}

// split returns the cells of row, with their quotes. If a quote is still open,
// open is its offset in row, else -1.
func (s *splitter) split(row []byte) (cells [][]byte, open int) {
	cells, open = s.cells[:0], -1
	rest := row
	for {
		end := 0
		for end < len(rest) && rest[end] == ' ' {
			end++
		}
		if end < len(rest) && rest[end] == '"' {
			n := closingQuote(rest[end+1:])
			if n < 0 {
				open = len(row) - len(rest) + end
			}
			end += 1 + n
		}
		n := bytes.IndexByte(rest[end:], s.delimiter)
		if n < 0 {
			cells = append(cells, rest)
			break
		}
		cells, rest = append(cells, rest[:end+n]), rest[end+n+1:]
	}
	s.cells = cells
	return cells, open
}

// splitPlain is split for a row in which quotes mean nothing.
func (s *splitter) splitPlain(row []byte) [][]byte {
	s.cells = s.cells[:0]
	for n := bytes.IndexByte(row, s.delimiter); n >= 0; n = bytes.IndexByte(row, s.delimiter) {
		s.cells, row = append(s.cells, row[:n]), row[n+1:]
	}
	s.cells = append(s.cells, row)
	return s.cells
}

// closingQuote returns the offset of the first quote that is not doubled, or -1.
func closingQuote(text []byte) int {
	for i := 0; ; i += 2 {
		n := bytes.IndexByte(text[i:], '"')
		if n < 0 {
			return -1
		}
		if i += n; i+1 == len(text) || text[i+1] != '"' {
			return i
		}
	}
}

// continuation looks for the end of a quoted cell that runs over a line end.
// It returns the unread text up to the end of the row, or else nil. Either
// way it says how many lines it looked at.
func (s *splitter) continuation(l *lines) (text []byte, count int64) {
	for offset := 0; ; offset = len(text) + 1 {
		var err error
		if text, err = l.peek(offset); err != nil {
			return nil, count
		}
		count++
		n := closingQuote(text[offset:])
		if n < 0 {
			continue
		}
		after := bytes.TrimLeft(text[offset+n+1:], " ")
		if len(after) > 0 && after[0] != s.delimiter {
			return nil, count
		}
		if _, open := s.split(after); open < 0 {
			return text, count
		}
	}
}

// guessDelimiter returns the delimiter that gives the most rows the same
// number of cells, and how many rows those are.
func guessDelimiter(rows [][]byte) (delimiter byte, agreeing int) {
	delimiter = ','
	for _, d := range []byte(delimiters) {
		s, rowsWith := splitter{delimiter: d}, map[int]int{}
		for _, row := range rows {
			if isAside(row) || bytes.IndexByte(row, d) < 0 {
				continue
			}
			cells, _ := s.split(row)
			n := len(cells)
			if rowsWith[n]++; n > 1 && rowsWith[n] > agreeing {
				delimiter, agreeing = d, rowsWith[n]
			}
		}
	}
	return delimiter, agreeing
}
