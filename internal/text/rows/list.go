package rows

import (
	"bytes"
	"fmt"
	"regexp"

	"github.com/firnid/firn/internal/text/ascii"
	"github.com/firnid/firn/internal/text/decode"
)

// redisItem matches what redis-cli puts before a value on a terminal.
var redisItem = regexp.MustCompile(`^\d+\) +(\(integer\) )?|^\(integer\) `)

// list reads one value a line. It looks ahead only before it refuses a table, so that each line that is typed gets
// its answer at once.
type list struct {
	*reader
	// name is the header's text, which comes again where files were joined.
	name []byte
	// heading is the last title or header. It is held back until a row under it shows that it is one.
	heading *Row
	// pastHeader says that no title can follow, and anyValue that a row had a value.
	pastHeader, anyValue bool
}

func (in *reader) readList() error {
	l := &list{reader: in}
	err := in.eachLine(l.readRow)
	if err == nil && l.heading != nil {
		return in.emit(*l.heading) // With nothing under it, it is no header.
	}
	return err
}

func (l *list) readRow(line []byte) error {
	row := Row{Line: l.number, Text: line, Value: decode.Clean(line)}
	if !l.anyValue || !isBare(row.Value) {
		if isAside(line) || isComment(line) {
			return nil
		}
		value := trimFrame(line)
		if bytes.IndexByte(value, ')') >= 0 { // Most lines are spared the slow match.
			value = redisItem.ReplaceAll(value, nil)
		}
		row.Value = decode.Clean(value)
		row.Null = isNull(row.Value)
	}
	if len(l.name) > 0 && bytes.EqualFold(row.Value, l.name) {
		return nil
	}
	if !l.anyValue && !row.Null {
		l.anyValue = l.isValue(row.Value)
		if !l.anyValue && l.number <= sampleLines {
			return l.readOpening(row)
		}
	}
	return l.emitRow(row)
}

// readOpening reads a line above the first value: a title, the header, or a row that is damaged.
func (l *list) readOpening(row Row) error {
	row.Text, row.Value = bytes.Clone(row.Text), bytes.Clone(row.Value) // Looking ahead may overwrite the line.
	if err := l.refuseTable(row.Text); err != nil {
		return err
	}
	if l.pastHeader || !isLabel(row.Value) {
		return l.emitRow(row)
	}
	l.name, l.heading = row.Value, &row
	l.pastHeader = !bytes.Contains(row.Value, []byte(" ")) // Several words may be a title.
	return nil
}

func (l *list) emitRow(row Row) error {
	if l.heading != nil {
		l.heading.Header = true
		if err := l.emit(*l.heading); err != nil {
			return err
		}
	}
	l.heading, l.pastHeader = nil, true
	return l.emit(row)
}

// isBare reports whether line is a value with nothing round it, as nearly every
// line of a long list is.
func isBare(line []byte) bool {
	if len(line) == 0 {
		return false
	}
	const longestWord = len(`"sep=x"`) // of those that mean something else, such as NULL
	startsAsValue := ascii.IsDigit(line[0]) || ascii.IsAlnum(line[0]) && len(line) > longestWord
	return startsAsValue && ascii.IsAlnum(line[len(line)-1]) && bytes.IndexByte(line, ' ') < 0
}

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
	cells := splitLeniently(first, delimiter)
	if len(cells) > 1 && 2*agreeing > len(sample) {
		return fmt.Errorf("line %d has %d columns (%s); choose one with --column NAME or --column NUMBER",
			in.number, len(cells), quoteCells(cells))
	}
	return nil
}
