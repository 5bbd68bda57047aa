package idlist

import (
	"bytes"
	"errors"
	"regexp"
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

// matches ignores letter case, and whether words are joined by a space, a
// hyphen or an underscore.
func (c Column) matches(cell []byte) bool {
	join := func(r rune) rune {
		if r == '_' || r == '-' || unicode.IsSpace(r) {
			return -1
		}
		return r
	}
	return strings.EqualFold(strings.Map(join, c.name), string(bytes.Map(join, decode.Clean(cell))))
}

var (
	// unlikeName matches what a damaged ID has and a column's name has not.
	unlikeName     = regexp.MustCompile(`^[\d{\[<+-]|(\d.*){5}|[[:alnum:]]{26}|(?i)^(null|nan|none|nil|undefined|\\N)$`)
	startsWithWord = regexp.MustCompile(`^\pL{2}`)
	likeID         = regexp.MustCompile(`\d{5}|[[:xdigit:]]{8}-|\d[[:alnum:]]{12}`)
	// rowCount matches the last line of psql's and mysql's tables.
	rowCount = regexp.MustCompile(`^(\(\d+ rows?\)|\d+ rows? in set.*)$`)
)

// isName reports whether a cell that is no ID may pass for a header.
func isName(cell []byte) bool {
	return len(cell) <= 200 && !unlikeName.Match(cell) &&
		bytes.ContainsFunc(cell, func(r rune) bool { return unicode.IsLetter(r) || r > unicode.MaxASCII })
}

// isTitle reports whether a line above the first ID is words for people, with
// no ID among them.
func isTitle(line []byte) bool {
	return bytes.Contains(line, []byte(" ")) && startsWithWord.Match(line) && !likeID.Match(line)
}

// isAside reports whether a line that holds no ID is a normal part of a list.
func isAside(line []byte) bool {
	line = decode.TrimSpace(line)
	return isRule(line) || rowCount.Match(line) || isComment(line) || isDelimiterHint(line)
}

// isComment does not take a spreadsheet's #N/A or #VALUE! for a comment.
func isComment(line []byte) bool {
	return string(line) == "#" || bytes.HasPrefix(line, []byte("# ")) || bytes.HasPrefix(line, []byte("#TYPE "))
}

// isDelimiterHint matches Excel's "sep=;".
func isDelimiterHint(line []byte) bool {
	line = decode.Clean(line)
	return len(line) <= len("sep=;") && bytes.HasPrefix(bytes.ToLower(line), []byte("sep="))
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
			s.split(row)
			n := len(s.cells)
			if rowsWith[n]++; n > 1 && rowsWith[n] > agreeing {
				delimiter, agreeing = d, rowsWith[n]
			}
		}
	}
	return delimiter, agreeing
}

func quoteCells(cells [][]byte) string {
	const limit = 20
	var names []string
	for _, cell := range cells[:min(len(cells), limit)] {
		names = append(names, decode.Quote(decode.Clean(cell)))
	}
	if len(cells) > limit {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}
