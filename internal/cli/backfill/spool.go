package backfill

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"slices"
)

const bufferLen = 64 << 10

// spool holds the start of each row of the output in a temporary file.
type spool struct {
	file *os.File
	w    *bufio.Writer
}

func (s *spool) add(text []byte) (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "firn-rows-"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // Windows refuses while it is open.
		s.w = bufio.NewWriterSize(s.file, bufferLen)
	}
	_, _ = s.w.Write(binary.AppendUvarint(s.w.AvailableBuffer(), uint64(len(text)))) // The error stays for the next write.
	_, err = s.w.Write(text)
	return err
}

func (s *spool) close() {
	if s.file != nil {
		_ = s.file.Close()
		_ = os.Remove(s.file.Name())
	}
}

// output writes the rows that a spool has held, each with its ID.
type output struct {
	held *bufio.Reader // nil if there are only IDs
	w    *bufio.Writer
	line []byte
}

func (s *spool) replay(w io.Writer, header []byte) (*output, error) {
	// The buffer keeps the header back until a row follows it.
	out := &output{w: bufio.NewWriterSize(w, bufferLen+len(header))}
	_, err := out.w.Write(header)
	if s.file != nil && err == nil {
		if err = s.w.Flush(); err == nil {
			_, err = s.file.Seek(0, io.SeekStart)
		}
		out.held = bufio.NewReaderSize(s.file, bufferLen)
	}
	return out, err
}

func (o *output) row(id []byte) error {
	if o.line = o.line[:0]; o.held != nil {
		n, err := binary.ReadUvarint(o.held)
		if err == nil {
			o.line = slices.Grow(o.line, int(n))[:n]
			_, err = io.ReadFull(o.held, o.line)
		}
		if err != nil {
			return fmt.Errorf("reading a temporary file: %w", err)
		}
	}
	o.line = append(append(o.line, id...), '\n')
	_, err := o.w.Write(o.line)
	return err
}

func (o *output) flush() error { return o.w.Flush() }
