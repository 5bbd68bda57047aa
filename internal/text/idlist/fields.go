package idlist

import (
	"bytes"
	"regexp"

	"github.com/firnid/firn/internal/text/decode"
)

// delimiters are the column separators that are recognised. On a tie the
// earlier wins, being the less likely to stand inside a value.
const delimiters = "\t;|,"

// splitter cuts a row into cells. Unlike encoding/csv it works on a bounded
// row, and tells a quoted line break from a stray quote, so that one damaged
// row does not swallow those after it.
type splitter struct {
	delimiter byte
	framed    bool // a bar that starts a row is a frame, not the end of an empty cell
	cells     [][]byte
}

// split returns the cells of row, with their quotes and without the empty ones
// at the end. If a quote is still open, open is its offset in row, else -1.
func (s *splitter) split(row []byte) (cells [][]byte, open int) {
	cells, open = s.cells[:0], -1
	rest := row
	if s.framed && s.delimiter == '|' {
		rest = bytes.TrimPrefix(rest, []byte("|"))
	}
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
	for len(cells) > 0 && len(decode.Clean(cells[len(cells)-1])) == 0 {
		cells = cells[:len(cells)-1]
	}
	return cells, open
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

// isFramed tells MySQL's and Markdown's tables from the output of sqlite3 and
// psql -A, where a row starts with a bar if its first cell is empty.
func isFramed(rows [][]byte) bool {
	votes := 0
	for _, row := range rows {
		switch {
		case isAside(row) || bytes.IndexByte(row, '|') < 0:
		case row[0] == '|' && (bytes.HasPrefix(row, []byte("| ")) || bytes.HasSuffix(decode.TrimSpace(row), []byte("|"))):
			votes++
		default:
			votes--
		}
	}
	return votes > 0
}

var codeFence = regexp.MustCompile("^```[a-z]*$")

// isRule reports whether line is blank, an empty row, or a line that a SQL
// shell or Markdown draws in a table.
func isRule(line []byte) bool {
	line = decode.TrimSpace(line)
	return len(bytes.Trim(line, delimiters+`" `)) == 0 || codeFence.Match(line) ||
		len(bytes.Trim(line, "-+|: ")) == 0 && bytes.Contains(line, []byte("--"))
}
