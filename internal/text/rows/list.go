package rows

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/firnid/firn/internal/text/decode"
)

// redisItem matches what redis-cli puts before a value on a terminal.
var redisItem = regexp.MustCompile(`^\d+\) +(\(integer\) )?|^\(integer\) `)

// readList reads one value a line. It looks ahead only before it refuses a
// table, so that each line that is typed gets its answer at once.
func (in *reader) readList() error {
	var (
		header   []byte // it comes again where files were joined
		skipped  *Row   // the last header or title, until a row follows it
		named    bool   // the header is past, and no title can follow
		anyValue bool
	)
	err := in.eachLine(func(line []byte) error {
		row := Row{Line: in.number, Text: line}
		if row.Value = decode.Clean(line); anyValue && isBare(row.Value) && !bytes.EqualFold(row.Value, header) {
			return in.emit(row)
		}
		if isAside(line) || isComment(line) {
			return nil
		}
		row.Value = decode.Clean(redisItem.ReplaceAll(trimFrame(line), nil))
		row.Null = isNull(row.Value)
		switch {
		case header != nil && bytes.EqualFold(row.Value, header):
			return nil
		case anyValue || row.Null:
		case in.isValue(row.Value):
			anyValue = true
		default:
			row.Text, row.Value = bytes.Clone(line), bytes.Clone(row.Value) // looking ahead moves the buffer
			if in.number > sampleLines {
				break
			}
			if err := in.refuseTable(row.Text); err != nil {
				return err
			}
			if !named && isLabel(row.Value) {
				kept := row
				header, skipped, named = row.Value, &kept, !bytes.Contains(row.Value, []byte(" "))
				return nil
			}
		}
		if skipped != nil {
			skipped.Header = true
			if err := in.emit(*skipped); err != nil {
				return err
			}
		}
		skipped, named = nil, true
		return in.emit(row)
	})
	if err == nil && skipped != nil {
		return in.emit(*skipped) // with nothing under it, it is no header
	}
	return err
}

// isBare reports whether line is a value with nothing round it, as nearly every
// line of a long list is.
func isBare(line []byte) bool {
	if len(line) == 0 {
		return false
	}
	const longestWord = len(`"sep=x"`) // of those that mean something else, such as NULL
	return (line[0]-'0' < 10 || isAlnum(line[0]) && len(line) > longestWord) && isAlnum(line[len(line)-1]) && bytes.IndexByte(line, ' ') < 0
}

func isAlnum(c byte) bool { return c-'0' < 10 || (c|0x20)-'a' < 26 }

// trimFrame strips the empty columns after a lone value, and a table's frame.
func trimFrame(line []byte) []byte {
	return bytes.TrimRight(bytes.TrimLeft(decode.TrimSpace(line), "|│ "), delimiters+"│ ")
}

// reformatted matches a number whose commas a spreadsheet put in.
var reformatted = regexp.MustCompile(`^(\d,\d+[eE][+-]?\d+|\d{1,3}(,\d{2,3})*,\d{3}(\.0+)?|\d+,0+)$`)

// refuseTable spares the user one error a line when a table is read as a list.
func (in *reader) refuseTable(first []byte) error {
	first = unbox(trimFrame(first))
	if !bytes.ContainsAny(first, delimiters) || reformatted.Match(first) {
		return nil
	}
	sample := [][]byte{first}
	for _, line := range in.sample(sampleLines) {
		if !isAside(line) && !isComment(line) {
			sample = append(sample, unbox(trimFrame(line)))
		}
	}
	delimiter, agreeing := guessDelimiter(sample)
	s := splitter{delimiter: delimiter}
	if cells, _ := s.split(first); len(cells) > 1 && 2*agreeing > len(sample) {
		return fmt.Errorf("line %d has %d columns (%s); choose one with --column NAME or --column NUMBER", in.number, len(cells), quoteCells(cells))
	}
	return nil
}
