package backfill

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/firnid/firn/internal/extsort"
)

const bufferLen = 64 << 10

// spool holds the start of each row of the output in a temporary file.
type spool struct {
	file *os.File
	w    *bufio.Writer
}

func (s *spool) add(text []byte) (err error) {
	if s.file == nil {
		s.file, err = extsort.CreateTemp("")
		if err != nil {
			return err
		}
		s.w = bufio.NewWriterSize(s.file, bufferLen)
	}
	length := binary.AppendUvarint(s.w.AvailableBuffer(), uint64(len(text)))
	_, _ = s.w.Write(length) // The error stays for the next write.
	_, err = s.w.Write(text)
	return err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
	}
}

// output writes the rows that a spool has held, each with its ID.
type output struct {
	held *bufio.Reader // nil if there are only IDs
	w    *bufio.Writer
	// line starts as the header, which is so held back until a row follows it.
	line []byte
}

func (s *spool) replay(w *bufio.Writer, header []byte) (*output, error) {
	out := &output{w: w, line: header}
	if s.file == nil {
		return out, nil
	}
	if err := s.w.Flush(); err != nil {
		return nil, err
	}
	out.held = bufio.NewReaderSize(s.file, bufferLen)
	_, err := s.file.Seek(0, io.SeekStart)
	return out, err
}

func (o *output) row(id []byte) error {
	if o.held != nil {
		if err := o.appendHeld(); err != nil {
			return fmt.Errorf("reading a temporary file: %w", err)
		}
	}
	o.line = append(append(o.line, id...), '\n')
	_, err := o.w.Write(o.line)
	o.line = o.line[:0]
	return err
}

func (o *output) appendHeld() error {
	n, err := binary.ReadUvarint(o.held)
	if err != nil {
		return err
	}
	start := len(o.line)
	o.line = slices.Grow(o.line, int(n))[:start+int(n)]
	_, err = io.ReadFull(o.held, o.line[start:])
	return err
}

func (o *output) flush() error {
	_, _ = o.w.Write(o.line) // It is the header, if no row followed. Flush reports any error.
	return o.w.Flush()
}
