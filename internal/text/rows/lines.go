package rows

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/firnid/firn/internal/text/plain"
)

// MaxLineLen is the limit, in bytes, of a line, of a row of a table and of a value in JSON.
const MaxLineLen = 1 << 20

// byteOrderMark stands inside the text where files were joined.
var byteOrderMark = []byte("\ufeff")

var (
	errLineTooLong = fmt.Errorf("is longer than the limit of %d bytes, so the rest is not read", MaxLineLen)
	errNotText     = errors.New("it has a NUL byte, so it is not text, and the rest is not read; " +
		"unpack an archive, save a workbook as CSV, and save text as UTF-8, or as UTF-16 with a byte order mark")
)

// lines splits text into lines, and can look ahead. A line is valid until the next call.
type lines struct {
	text *bufio.Reader
	// ahead holds the lines that were peeked at. If err is set, it comes after them.
	ahead [][]byte
	err   error
	// tooLong is the start of the line that err is about, if that line passed the limit.
	tooLong []byte
	// number is that of the last line that next returned.
	number int64
}

func newLines(r io.Reader) *lines {
	const readLen = 64 << 10 // The decoder alone would read 4 KiB at a time.
	decoded := plain.NewReader(bufio.NewReaderSize(r, readLen))
	return &lines{text: bufio.NewReaderSize(&lineFeeds{r: decoded}, MaxLineLen+1)}
}

// next returns the next line, without its end.
func (l *lines) next() ([]byte, error) {
	if len(l.ahead) > 0 {
		line := l.ahead[0]
		l.skip(1)
		return line, nil
	}
	line, err := l.read()
	if err == nil {
		l.number++
	}
	return line, err
}

// peek returns the line that comes n lines after the next one, if there is one. It stays valid.
func (l *lines) peek(n int) ([]byte, bool) {
	for len(l.ahead) <= n {
		line, err := l.read()
		if err != nil {
			return nil, false
		}
		l.ahead = append(l.ahead, bytes.Clone(line))
	}
	return l.ahead[n], true
}

// sample returns up to n of the next lines.
func (l *lines) sample(n int) [][]byte {
	l.peek(n - 1)
	return l.ahead[:min(n, len(l.ahead))]
}

// skip consumes n lines that were peeked at.
func (l *lines) skip(n int) {
	l.ahead = l.ahead[n:]
	l.number += int64(n)
}

func (l *lines) read() ([]byte, error) {
	if l.err != nil {
		return nil, l.err
	}
	line, err := l.text.ReadSlice('\n')
	switch {
	case err == nil:
		return bytes.TrimPrefix(line[:len(line)-1], byteOrderMark), nil
	case errors.Is(err, io.EOF) && len(line) > 0 && len(line) <= MaxLineLen:
		l.err = io.EOF
		return bytes.TrimPrefix(line, byteOrderMark), nil
	case len(line) > MaxLineLen:
		l.tooLong = bytes.Clone(line)
		err = fmt.Errorf("line %d %w", l.number+int64(len(l.ahead))+1, errLineTooLong)
	}
	l.err = err
	return nil, err
}

// unsplit returns all the text that next has not returned, for a format whose lines may be of any length.
func (l *lines) unsplit() io.Reader {
	var peeked []byte
	for _, line := range l.ahead {
		peeked = append(append(peeked, line...), '\n')
	}
	return io.MultiReader(bytes.NewReader(peeked), bytes.NewReader(l.tooLong), l.text)
}

// lineFeeds turns CRLF and a lone CR into LF, and ends with errNotText at a NUL byte. Other bytes that are not UTF-8
// pass, because the legacy encodings in which spreadsheets save agree with it on every ID.
type lineFeeds struct {
	r       io.Reader
	afterCR bool
	err     error
}

func (l *lineFeeds) Read(p []byte) (int, error) {
	if l.err != nil {
		return 0, l.err
	}
	var n int
	n, l.err = l.r.Read(p)
	text, _, hasNUL := bytes.Cut(p[:n], []byte{0})
	if hasNUL {
		l.err = errNotText
	}
	if !l.afterCR && bytes.IndexByte(text, '\r') < 0 {
		return len(text), l.err
	}
	converted := p[:0]
	for _, c := range text {
		switch {
		case c == '\r':
			converted = append(converted, '\n')
		case c != '\n' || !l.afterCR:
			converted = append(converted, c)
		}
		l.afterCR = c == '\r'
	}
	return len(converted), l.err
}
