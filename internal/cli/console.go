package cli

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/term"

	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/internal/text/report"
)

const (
	// progressDelay keeps a short job silent.
	progressDelay    = 500 * time.Millisecond
	progressInterval = 200 * time.Millisecond
)

// console is standard error: messages, and on a terminal a line of progress
// that gives way to them.
type console struct {
	w        io.Writer
	terminal bool

	mu    sync.Mutex
	due   time.Time // of the next line of progress
	shown int       // the width of the line that stands
}

func newConsole(w io.Writer) *console {
	return &console{w: w, terminal: isTerminal(w), due: time.Now().Add(progressDelay)}
}

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// say prints a message, which may have several lines.
func (c *console) say(message string) {
	lines := strings.Split(message, "\n")
	for i := range lines {
		lines[i] = printable(lines[i])
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
	fmt.Fprintf(c.w, "firn: %s\n", strings.Join(lines, "\n"))
}

// progress shows how far a job has come, if that is due. A total of 0 is unknown.
func (c *console) progress(verb string, done, total int64) {
	if !c.terminal {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Before(c.due) {
		return
	}
	line := fmt.Sprintf("%s %s IDs", verb, human.Grouped(done))
	if total > 0 {
		line = fmt.Sprintf("%s %s of %s IDs (%d%%)", verb, human.Grouped(done), human.Grouped(total), int(100*float64(done)/float64(total)))
	}
	fmt.Fprintf(c.w, "\r%-*s", c.shown, line)
	c.due, c.shown = now.Add(progressInterval), max(c.shown, len(line))
}

func (c *console) clearProgress() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.erase()
}

func (c *console) erase() {
	if c.shown > 0 {
		fmt.Fprintf(c.w, "\r%*s\r", c.shown, "")
		c.shown = 0
	}
}

// logger prints warnings and errors as plain messages.
func (c *console) logger() *slog.Logger { return slog.New(messages{console: c, level: slog.LevelWarn}) }

// progressLogger also prints the steps of a change that takes a while.
func (c *console) progressLogger() *slog.Logger {
	return slog.New(messages{console: c, level: slog.LevelInfo})
}

type messages struct {
	console *console
	level   slog.Level
	attrs   []slog.Attr
}

func (h messages) Enabled(_ context.Context, level slog.Level) bool { return level >= h.level }

func (h messages) WithGroup(string) slog.Handler { return h }

func (h messages) WithAttrs(attrs []slog.Attr) slog.Handler {
	return messages{h.console, h.level, slices.Concat(h.attrs, attrs)}
}

func (h messages) Handle(_ context.Context, r slog.Record) error {
	line := strings.TrimPrefix(r.Message, "firn: ")
	r = r.Clone()
	r.AddAttrs(h.attrs...)
	r.Attrs(func(attr slog.Attr) bool {
		value := attr.Value.Resolve().String()
		if attr.Value.Kind() == slog.KindTime {
			value = report.Time(attr.Value.Time())
		}
		if strings.ContainsAny(value, ` "`) {
			value = strconv.Quote(value)
		}
		line += " " + attr.Key + "=" + value
		return true
	})
	h.console.say(printable(line))
	return nil
}

// printable escapes whatever in s would act on a terminal instead of showing.
func printable(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsGraphic(r) || r == unicode.ReplacementChar }) {
		return s
	}
	quoted := strconv.QuoteToGraphic(s)
	return strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}
