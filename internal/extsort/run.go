package extsort

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
)

// A run on disk holds each entry as its difference from the one before, in
// varints. IDs that were issued in bulk then take two bytes each.

const maxEntryLen = 3 * binary.MaxVarintLen64

func writeRun(w io.Writer, sorted []Entry, wide bool) error {
	buf := make([]byte, 0, min(64<<10, maxEntryLen*len(sorted)))
	var prev Entry
	for _, e := range sorted {
		if cap(buf)-len(buf) < maxEntryLen {
			if _, err := w.Write(buf); err != nil {
				return err
			}
			buf = buf[:0]
		}
		buf = binary.AppendUvarint(buf, e.Hi-prev.Hi)
		buf = binary.AppendVarint(buf, int64(e.Value-prev.Value))
		if wide {
			buf = binary.AppendUvarint(buf, e.Lo-prev.Lo)
		}
		prev = e
	}
	_, err := w.Write(buf)
	return err
}

// runReader reads one run. Its head is the entry last read.
type runReader struct {
	head  Entry
	r     io.Reader
	wide  bool
	buf   []byte // unread bytes, within space
	space []byte
	ended bool // r has no more
}

func newRunReader(r io.Reader, wide bool, bufLen int) *runReader {
	return &runReader{r: r, wide: wide, space: make([]byte, bufLen)}
}

// next moves to the next entry, and reports whether there was one.
func (r *runReader) next() (bool, error) {
	if len(r.buf) < maxEntryLen {
		if err := r.fill(); err != nil || len(r.buf) == 0 {
			return false, err
		}
	}
	hi, a := binary.Uvarint(r.buf)
	value, b := binary.Varint(r.buf[max(a, 0):])
	if a <= 0 || b <= 0 {
		return false, errDamaged
	}
	r.buf = r.buf[a+b:]
	r.head.Hi += hi
	r.head.Value += uint64(value)
	if r.wide {
		lo, n := binary.Uvarint(r.buf)
		if n <= 0 {
			return false, errDamaged
		}
		r.buf = r.buf[n:]
		r.head.Lo += lo
	}
	return true, nil
}

var errDamaged = errors.New("the temporary file is damaged")

func (r *runReader) fill() error {
	if r.ended {
		return nil
	}
	kept := copy(r.space, r.buf)
	n, err := io.ReadFull(r.r, r.space[kept:])
	r.buf = r.space[:kept+n]
	r.ended = errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if err != nil && !r.ended {
		return fmt.Errorf("cannot read the temporary file: %w", err)
	}
	return nil
}
