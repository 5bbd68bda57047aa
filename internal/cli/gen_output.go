package cli

import (
	"bytes"
	"encoding"
	"io"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
)

// lineWriter writes whole lines. A line that was cut short, or mixed with
// another process's, would read as another ID.
type lineWriter struct {
	w     io.Writer
	limit int // of one write
}

func newLineWriter(w io.Writer) lineWriter {
	if f, ok := w.(*os.File); ok && runtime.GOOS != "windows" {
		if info, err := f.Stat(); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
			// A write to a pipe is atomic up to PIPE_BUF.
			if runtime.GOOS == "linux" {
				return lineWriter{w, 4096}
			}
			return lineWriter{w, 512}
		}
	}
	return lineWriter{wholeLines(w), math.MaxInt}
}

func (l lineWriter) write(lines []byte) error {
	for len(lines) > 0 {
		end := bytes.LastIndexByte(lines[:min(len(lines), l.limit)], '\n') + 1
		if end == 0 { // No write of a line that long is atomic.
			end = bytes.IndexByte(lines, '\n') + 1
		}
		if _, err := l.w.Write(lines[:end]); err != nil {
			return err
		}
		lines = lines[end:]
	}
	return nil
}

// digitPairs holds "00" to "99".
var digitPairs = func() (pairs [100][2]byte) {
	for i := range pairs {
		pairs[i] = [2]byte{'0' + byte(i/10), '0' + byte(i%10)}
	}
	return pairs
}()

// appendDecimalLines appends one line for each ID. Neighbouring IDs share all
// but their last four digits, so it formats the rest only when that changes.
// With strconv for each ID, formatting alone would take twice as long as all of gen.
func appendDecimalLines[ID ~int64](b []byte, ids []ID) []byte {
	const (
		tailSpan = 10000
		maxLine  = len("-9223372036854775808\n")
	)
	var (
		head    [16]byte
		headLen int
		base    ID // what head stands for, if headLen > 0
	)
	end := len(b)
	b = slices.Grow(b, len(ids)*maxLine)
	b = b[:cap(b)]
	for _, id := range ids {
		if id < tailSpan {
			end += len(append(strconv.AppendInt(b[end:end], int64(id), 10), '\n'))
			continue
		}
		if uint64(id-base) >= tailSpan {
			base = id - id%tailSpan
			headLen = len(strconv.AppendInt(head[:0], int64(id/tailSpan), 10))
		}
		line := (*[maxLine]byte)(b[end:])
		*(*[len(head)]byte)(line[:]) = head
		tail, low := (*[5]byte)(line[headLen:]), uint32(id-base)
		*(*[2]byte)(tail[:]), *(*[2]byte)(tail[2:]), tail[4] = digitPairs[low/100], digitPairs[low%100], '\n'
		end += headLen + len(tail)
	}
	return b[:end]
}

func appendTextLines[ID encoding.TextAppender](b []byte, ids []ID) []byte {
	for _, id := range ids {
		b, _ = id.AppendText(b) // never fails for a UUID or a ULID
		b = append(b, '\n')
	}
	return b
}
