package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/firnid/firn/internal/text/decode"
	"github.com/firnid/firn/internal/text/human"
)

// bufferedOutput returns standard output for a long stream. The caller flushes it.
func (a *app) bufferedOutput() *bufio.Writer {
	return bufio.NewWriterSize(clearingWriter{a.stdout, a.console}, 64<<10)
}

// clearingWriter keeps output from landing on a line of progress.
type clearingWriter struct {
	io.Writer
	console *console
}

func (w clearingWriter) Write(p []byte) (int, error) {
	w.console.clearProgress()
	return w.Writer.Write(p)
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

// formatTime returns "" for the zero time.
func formatTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return string(decode.AppendTime(nil, t))
}

// plural returns a count and its noun.
func plural(n int64, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return human.Grouped(n) + " " + noun + "s"
}
