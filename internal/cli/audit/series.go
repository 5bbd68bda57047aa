package audit

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/internal/text/numfmt"
)

const (
	// MaxSeries is the limit of one audit. Each series takes about 400 bytes of memory.
	MaxSeries = 1_000_000
	// maxNumberLen is above the length of any number that a format can spell.
	maxNumberLen = numfmt.MaxPatternLen + numfmt.MaxScopeLen + len("9223372036854775807")
	// maxInferredDigits keeps a damaged 64-bit ID, such as x129791953081090705, from passing for a formatted number.
	maxInferredDigits = 14
)

// ErrAmbiguous is matched by the error for a number that may or may not belong to an earlier one's series.
var ErrAmbiguous = errors.New("say with --format whether they are one series")

// Number is a formatted number, such as INV/2026/0042.
type Number struct {
	key seriesKey
	n   int64
	// digits is the width of a number without a format.
	digits int
}

// seriesKey is what the numbers of one series share. Without a format, Scope is all the text before the number.
type seriesKey struct {
	format *Format
	numfmt.Series
}

// Format reads the numbers of a pattern.
type Format struct {
	format *numfmt.Format
	reader *numfmt.Reader
}

// ParseFormat takes a pattern as a counter does.
func ParseFormat(pattern string) (*Format, error) {
	spec := numfmt.Spec{Pattern: pattern}
	if strings.Contains(strings.ToUpper(pattern), "{FY") {
		spec.FiscalStart = 1 // A fiscal field needs one, and reading does not use it.
	}
	format, err := numfmt.Parse(spec)
	if err != nil {
		return nil, err
	}
	return &Format{format, format.Reader()}, nil
}

// Read returns the number in text, or an error if text does not fit the format.
func (f *Format) Read(text []byte) (*Number, error) {
	if !utf8.Valid(text) {
		return nil, fmt.Errorf("%s is not UTF-8; save the file as UTF-8", decode.Quote(text))
	}
	if len(text) <= maxNumberLen {
		if series, n, ok := f.reader.Read(string(text)); ok {
			return &Number{key: seriesKey{f, series}, n: n}, nil
		}
	}
	return nil, fmt.Errorf("%s does not fit the format %s", decode.Quote(text), f.format.Spec().Pattern)
}

// Infer reads a formatted number whose format is not known. Its last digits count, and all before them is its series.
// It returns nil for text that is more likely something else: a damaged ID, a date, a sentence, or a header like id2.
func Infer(text []byte) *Number {
	prefix := bytes.TrimRight(text, "0123456789")
	digits := text[len(prefix):]
	if len(prefix) == 0 || len(digits) == 0 || len(digits) > maxInferredDigits || len(text) > maxNumberLen {
		return nil
	}
	first, _ := utf8.DecodeRune(prefix)
	last, _ := utf8.DecodeLastRune(prefix)
	separated := strings.ContainsRune("-/.#:", last)
	// Without a separator it must look like INV0042, with a word first and padding.
	padded := len(digits) >= 3 && unicode.IsLetter(first) && !bytes.ContainsAny(prefix[len(prefix)/2:], "0123456789")
	if !separated && !padded || bytes.ContainsFunc(prefix, isOutsideNumbers) || isDate(text) {
		return nil
	}
	n, _ := strconv.ParseInt(string(digits), 10, 64) // So few digits cannot overflow.
	return &Number{key: seriesKey{Series: numfmt.Series{Scope: string(prefix)}}, n: n, digits: len(digits)}
}

func isOutsideNumbers(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("-/.#:_", r)
}

func isDate(text []byte) bool {
	if len(text) != len(time.DateOnly) || text[len("2006")] != '-' {
		return false
	}
	_, err := time.Parse(time.DateOnly, string(text))
	return err == nil
}

// Series is the range of one series' numbers.
type Series struct {
	Lowest, Highest int64

	key seriesKey
	// digits is the least width among the numbers of a series without a format.
	digits int
}

// Spell returns a number of the series as text.
func (s *Series) Spell(n int64) string {
	if s.key.format != nil {
		return s.key.format.format.Render(s.key.Series, n)
	}
	return fmt.Sprintf("%s%0*d", s.key.Scope, s.digits, n)
}

// seriesTable numbers the series in the order in which they first came.
type seriesTable struct {
	list    []Series
	indexes map[seriesKey]int
}

func (t *seriesTable) add(n *Number) (index int, err error) {
	lookup := n.key
	if n.key.format == nil {
		lookup.Scope = strings.ToUpper(lookup.Scope)
	}
	index, known := t.indexes[lookup]
	if !known {
		if len(t.list) == MaxSeries {
			return 0, fmt.Errorf("there are over %s series; check the column, give --format, or split the input",
				human.Grouped(MaxSeries))
		}
		if t.indexes == nil {
			t.indexes = map[seriesKey]int{}
		}
		index = len(t.list)
		t.indexes[lookup] = index
		t.list = append(t.list, Series{Lowest: n.n, Highest: n.n, key: n.key, digits: n.digits})
	}
	s := &t.list[index]
	if s.key != n.key { // Two scopes may differ only in case, and so may two typings of one prefix.
		return 0, fmt.Errorf("%q and %q differ only in letter case; %w", n.key.Scope, s.key.Scope, ErrAmbiguous)
	}
	s.Lowest, s.Highest, s.digits = min(s.Lowest, n.n), max(s.Highest, n.n), min(s.digits, n.digits)
	return index, nil
}

// Series returns the series of the formatted numbers, in the order in which they first came.
func (a *Auditor) Series() []Series { return a.series.list }

// DoubtsCounter reports whether the last digits of the inferred numbers may not be what counts. In 0042/2026 they are
// a year: that makes many series, which share few numbers and do not start at 1.
func (a *Auditor) DoubtsCounter() bool {
	lowest, highest := int64(math.MaxInt64), int64(0)
	for _, s := range a.series.list {
		if s.key.format != nil {
			return false
		}
		lowest, highest = min(lowest, s.Lowest), max(highest, s.Highest)
	}
	count := int64(len(a.series.list))
	return count > 1 && lowest > 1 && count > highest-lowest+1
}
