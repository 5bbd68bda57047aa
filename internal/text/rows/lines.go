package rows

import (
	"bytes"
	"errors"
	"fmt"
	"io"
)

const (
	// MaxLineLen is the limit, in bytes, of a line or of a row of a table.
	MaxLineLen = 1 << 20
	// maxSkip is how far to look for the end of a line that is too long.
	maxSkip = 1 << 30
	// readLen keeps the unread input within the processor's cache.
	readLen = 64 << 10
)

var errLineTooLong = fmt.Errorf("the line is longer than the limit of %d bytes", MaxLineLen)

// lines splits text into lines in bounded memory, and can look ahead. What it
// returns is valid until the next call.
type lines struct {
	r      io.Reader
	buf    []byte // read, and not yet returned
	space  []byte // what buf lies in
	err    error  // from r, for when buf is used up
	number int64  // of the last line returned
	skip   bool   // the last line was too long, and its rest is unread
}

// next returns the next line. After errLineTooLong it can go on.
func (l *lines) next() ([]byte, error) {
	if l.skip {
		if err := l.skipLine(); err != nil {
			return nil, err
		}
	}
	line, err := l.peek(0)
	if err != nil {
		if l.skip = errors.Is(err, errLineTooLong); l.skip {
			l.number++
		}
		return nil, err
	}
	l.advance(len(line), 1)
	return line, nil
}

// peek returns the unread text up to the first line end at or after offset.
func (l *lines) peek(offset int) ([]byte, error) {
	for searched := offset; ; l.fill() {
		if searched < len(l.buf) {
			if i := bytes.IndexByte(l.buf[searched:], '\n'); i >= 0 && searched+i <= MaxLineLen {
				return l.buf[:searched+i], nil
			}
			searched = len(l.buf)
		}
		switch {
		case len(l.buf) > MaxLineLen:
			return nil, errLineTooLong
		case errors.Is(l.err, io.EOF) && len(l.buf) > offset:
			return l.buf, nil
		case l.err != nil:
			return nil, l.err
		}
	}
}

// advance consumes n bytes that span count lines, and the line end after them.
func (l *lines) advance(n int, count int64) {
	l.buf = l.buf[min(n+1, len(l.buf)):]
	l.number += count
}

func (l *lines) fill() {
	if cap(l.buf)-len(l.buf) < readLen/2 {
		if need := 2*len(l.buf) + readLen; len(l.space) < need {
			l.space = make([]byte, 2*need)
		}
		l.buf = l.space[:copy(l.space, l.buf)]
	}
	var n int
	n, l.err = l.r.Read(l.buf[len(l.buf):min(cap(l.buf), len(l.buf)+readLen)])
	l.buf = l.buf[:len(l.buf)+n]
}

func (l *lines) skipLine() error {
	for skipped := 0; skipped <= maxSkip; l.fill() {
		if i := bytes.IndexByte(l.buf, '\n'); i >= 0 {
			l.advance(i, 0)
			l.skip = false
			return nil
		}
		skipped += len(l.buf)
		l.buf = l.space[:0]
		if l.err != nil {
			return l.err
		}
	}
	return fmt.Errorf("line %d has no end within %d bytes", l.number, maxSkip)
}

// sample returns up to n of the next lines without consuming them.
func (l *lines) sample(n int) [][]byte {
	var text []byte
	for offset := 0; n > 0; n-- {
		more, err := l.peek(offset)
		if err != nil {
			break
		}
		text, offset = more, len(more)+1
	}
	// A failed peek may have moved the buffer.
	return bytes.Split(bytes.Clone(l.buf[:len(text)]), []byte("\n"))
}
