package rows

import (
	"bytes"
	"regexp"
	"strings"
	"unicode"

	"github.com/firnid/firn/internal/text/decode"
)

var (
	// unlikeLabel matches what a damaged value has, and a header or a title has not.
	unlikeLabel = regexp.MustCompile(`^[\d{\[<+-]|[[:alnum:]]{26}|[:=#] *\d+$|` +
		`(?i)^(null|nan|none|nil|undefined|\\N|#N/A|#[A-Z/0]+[!?])$`)
	// date matches the numbers that a title may have.
	date = regexp.MustCompile(`\b(\d\d?[./]\d\d?[./]|\d\d? \pL+ |\pL{3,} \d\d?, )?` +
		`(19|20)\d\d(-\d\d){0,2}([T ]\d\d?(:\d\d)+Z?)?\b`)
	number = regexp.MustCompile(`\b\d+\b|\d{3}|\d[[:alnum:]]{12}|[[:xdigit:]]{8}-`)
	// furniture matches a count of rows, a code fence, and Excel's "sep=;".
	furniture = regexp.MustCompile(`^(\(\d+ rows?\)|\d+ rows? in set( \(.*\))?|` +
		"```[a-z]*" + `|(?i)"?sep=.?"?)$`)
)

// isLabel reports whether text may pass for a header or a title: it has words,
// and no number but a date.
func isLabel(text []byte) bool {
	return !unlikeLabel.Match(text) && !hasNumber(text) &&
		bytes.ContainsFunc(text, func(r rune) bool { return unicode.IsLetter(r) || r > unicode.MaxASCII })
}

func hasNumber(text []byte) bool { return number.Match(date.ReplaceAll(text, nil)) }

func isBlank(line []byte) bool { return len(decode.TrimSpace(line)) == 0 }

// isAside reports whether line is blank, an empty row, or a part of what a SQL
// shell or Markdown draws round a table.
func isAside(line []byte) bool {
	line = decode.TrimSpace(line)
	if len(bytes.Trim(line, delimiters+`"│ `)) == 0 || isRule(line) {
		return true
	}
	// Few rows have any of these, so most are spared the slow match.
	mayBeFurniture := line[0] == '`' || bytes.IndexByte(line, '=') >= 0 || bytes.Contains(line, []byte(" row"))
	return mayBeFurniture && furniture.Match(line)
}

// joints are where the lines of a drawn table meet.
const joints = "+|┌┬┐├┼┤└┴┘╭╮╰╯╞╪╡"

func isRule(line []byte) bool {
	hasStroke := bytes.Contains(line, []byte("--")) ||
		bytes.Contains(line, []byte("──")) ||
		bytes.Contains(line, []byte("══"))
	return hasStroke && len(bytes.Trim(decode.TrimSpace(line), joints+"-─═: ")) == 0
}

// isComment does not take a spreadsheet's #N/A or #VALUE! for a comment.
func isComment(line []byte) bool {
	line = decode.TrimSpace(line)
	return string(line) == "#" || bytes.HasPrefix(line, []byte("# ")) || bytes.HasPrefix(line, []byte("#TYPE "))
}

// unbox turns the upright lines of a box into bars.
func unbox(line []byte) []byte {
	if !bytes.Contains(line, []byte("│")) {
		return line
	}
	return bytes.ReplaceAll(line, []byte("│"), []byte("|"))
}

func quoteCells(cells [][]byte) string {
	var names []string
	for _, cell := range cells[:min(len(cells), maxNames)] {
		names = append(names, decode.Quote(decode.Clean(cell)))
	}
	if len(cells) > maxNames {
		names = append(names, "...")
	}
	return strings.Join(names, ", ")
}

// maxNames is how many columns or fields an error lists.
const maxNames = 20
