package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"text/tabwriter"

	"github.com/firnid/firn/internal/text/human"
)

// bufferedOutput returns standard output for a long stream of lines. The caller flushes it.
func (a *app) bufferedOutput() *bufio.Writer {
	return bufio.NewWriterSize(&lineStream{out: newLineWriter(a.stdout), console: a.console}, 64<<10)
}

// lineStream passes on only whole lines, so that a command that is interrupted leaves no half of an ID.
type lineStream struct {
	out     lineWriter
	console *console
	pending []byte // the start of a line
}

func (s *lineStream) Write(p []byte) (int, error) {
	s.pending = append(s.pending, p...)
	end := bytes.LastIndexByte(s.pending, '\n') + 1
	s.console.clearProgress()
	err := s.writeLines(s.pending[:end])
	s.pending = append(s.pending[:0], s.pending[end:]...)
	return len(p), err
}

func (s *lineStream) writeLines(lines []byte) error {
	// A fatal signal can cut a write to a file short. A write to a pipe is atomic, and may wait for ever.
	if _, toFile := s.out.w.(*wholeLineFile); toFile {
		return uninterrupted(func() error { return s.out.write(lines) })
	}
	return s.out.write(lines)
}

// outputFile is what [wholeLines] needs of an [os.File].
type outputFile interface {
	io.WriteSeeker
	Stat() (fs.FileInfo, error)
	Truncate(size int64) error
}

// wholeLines makes a failed write to a file, as on a full disk, take back the
// line that it cut short. That would read as another ID.
func wholeLines(w io.Writer) io.Writer {
	if f, ok := w.(outputFile); ok {
		if info, err := f.Stat(); err == nil && info.Mode().IsRegular() {
			return &wholeLineFile{file: f}
		}
	}
	return w
}

type wholeLineFile struct {
	file    outputFile
	partial int64 // bytes written since the last line end
}

func (w *wholeLineFile) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if end := bytes.LastIndexByte(p[:n], '\n'); end >= 0 {
		w.partial = int64(n - end - 1)
	} else {
		w.partial += int64(n)
	}
	if err != nil && w.partial > 0 && !w.takeBack() {
		err = fmt.Errorf("%w; a line of the output is cut short, and must not be used", err)
	}
	return n, err
}

// takeBack leaves the file alone if another process has written after the line.
func (w *wholeLineFile) takeBack() bool {
	end, seekErr := w.file.Seek(0, io.SeekCurrent)
	info, statErr := w.file.Stat()
	if seekErr != nil || statErr != nil || info.Size() != end || w.file.Truncate(end-w.partial) != nil {
		return false
	}
	// The shell may hand this offset to the next command.
	_, err := w.file.Seek(end-w.partial, io.SeekStart)
	w.partial = 0
	return err == nil
}

// table is a short report in aligned columns.
type table [][]string

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) print(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	aligned := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	for _, row := range t {
		for i := range row {
			row[i] = printable(row[i])
		}
		fmt.Fprintln(aligned, strings.Join(row, "\t"))
	}
	aligned.Flush() // its error stays in buffered
	return buffered.Flush()
}

// printJSON prints one object a line.
func printJSON[T any](w io.Writer, objects ...T) error {
	encoder := json.NewEncoder(w)
	for _, object := range objects {
		if err := encoder.Encode(object); err != nil {
			return err
		}
	}
	return nil
}

// plural returns a count and its noun.
func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return human.Grouped(n) + " " + noun + "s"
}
