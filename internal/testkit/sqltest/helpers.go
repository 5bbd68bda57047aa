package sqltest

import (
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
)

// Statements splits a script at the semicolons that end a line.
func Statements(script string) []string {
	var statements []string
	for statement := range strings.SplitSeq(strings.ReplaceAll(script, "\r\n", "\n")+"\n", ";\n") {
		if strings.TrimSpace(statement) != "" {
			statements = append(statements, statement)
		}
	}
	return statements
}

// Documented returns the statements of the SQL block in a Markdown file that
// starts with the given comment.
func Documented(tb testing.TB, path, comment string) []string {
	tb.Helper()
	page, err := os.ReadFile(path)
	Must(tb, err)
	_, rest, found := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), "```sql\n-- "+comment+"\n")
	if !found {
		tb.Fatalf("%s has no SQL block that starts with %q", path, "-- "+comment)
	}
	script, _, _ := strings.Cut(rest, "```")
	return Statements(script)
}

// WantError fails the test unless err has each of the parts, and no password.
func WantError(tb testing.TB, err error, parts ...string) {
	tb.Helper()
	if err == nil {
		tb.Fatalf("no error; want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			tb.Errorf("error lacks %q: %v", part, err)
		}
	}
	if strings.Contains(err.Error(), "-password") {
		tb.Errorf("error shows a password: %v", err)
	}
}

// Log collects what its Logger is given.
type Log struct {
	mu   sync.Mutex
	text strings.Builder
}

// Logger writes to l.
func (l *Log) Logger() *slog.Logger { return slog.New(slog.NewTextHandler(l, nil)) }

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
