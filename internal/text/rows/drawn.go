package rows

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/firnid/firn/internal/text/decode"
)

// drawing describes a table that psql, mysql, sqlite3 or Markdown drew with
// bars. Nothing in it is quoted.
type drawing struct {
	drawn  bool // it has a rule
	framed bool // each row starts and ends with a bar
	// stops are the places of the bars on the screen, and length is that of
	// the rule that showed them.
	stops  []int
	length int
	// wrapped says that psql marked the last line as going on in the next.
	wrapped bool
}

func (d *drawing) measure(rule []byte) {
	d.stops, d.length = d.stops[:0], 0
	for _, r := range string(decode.TrimSpace(rule)) {
		if strings.ContainsRune(joints, r) {
			d.stops = append(d.stops, d.length)
		}
		d.length++
	}
}

// hasFrame reports whether a line starts and ends with a bar. In the output of sqlite3 and psql -A, which has no rule,
// it may do so because its outer cells are empty. A frame is told from that by the space after it.
func hasFrame(line []byte, drawn bool) bool {
	line = decode.TrimSpace(line)
	if drawn {
		line = unbox(line)
	}
	return len(line) > 1 && line[0] == '|' && line[len(line)-1] == '|' && (drawn || line[1] == ' ')
}

var errBrokenFrame = errors.New("the line is not a whole row of the table, as when a text has a line break; " +
	exportAdvice)

func (t *table) drawnCells(line []byte) ([][]byte, error) {
	line = unbox(line)
	if t.framed {
		line = decode.TrimSpace(line)
	}
	cells := splitPlain(line, '|')
	if len(cells) > len(t.stops)+1 && t.drawn {
		cells = t.cutAtStops(line, cells)
	}
	if !t.framed {
		last := len(cells) - 1
		marked := func(cell []byte) bool { return bytes.HasSuffix(cell, []byte("+")) }
		t.wrapped = slices.ContainsFunc(cells[:last], marked) || marked(cells[last]) && screenWidth(line) == t.length
		return cells, nil
	}
	if len(cells) < 3 || len(cells[0]) > 0 || len(cells[len(cells)-1]) > 0 {
		return nil, errBrokenFrame
	}
	return cells[1 : len(cells)-1], nil
}

// cutAtStops joins the pieces that a bar in a text set apart. It returns them
// as they are unless a bar stands at each stop.
func (t *table) cutAtStops(line []byte, pieces [][]byte) [][]byte {
	var cells [][]byte
	var start, end, place int
	for _, piece := range pieces[:len(pieces)-1] {
		end, place = end+len(piece), place+screenWidth(piece)
		if len(cells) < len(t.stops) && place == t.stops[len(cells)] {
			cells, start = append(cells, line[start:end]), end+1
		}
		end, place = end+1, place+1
	}
	if len(cells) < len(t.stops) {
		return pieces
	}
	return append(cells, line[start:])
}

func screenWidth(text []byte) (n int) {
	for _, r := range string(text) {
		switch kind := width.LookupRune(r).Kind(); {
		case unicode.In(r, unicode.Mn, unicode.Me, unicode.Cf):
		case kind == width.EastAsianWide, kind == width.EastAsianFullwidth:
			n += 2
		default:
			n++
		}
	}
	return n
}
