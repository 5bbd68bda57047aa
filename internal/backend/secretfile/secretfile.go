// Package secretfile reads token, key and password files as editors and shells
// save them. Its errors name the file and never quote the content.
package secretfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/firnid/firn/internal/text/human"
	"github.com/firnid/firn/internal/text/plain"
)

// MaxSize bounds a file, in bytes.
const MaxSize = 1 << 20

// ErrNotText is matched by the error for a file that is not text.
var ErrNotText = errors.New("is not UTF-8 text, or UTF-16 with a byte order mark; save it as UTF-8")

// Read returns a file's text as it stands, but in UTF-8 and without a byte
// order mark. With [ErrNotText] it still returns what it could make of it.
func Read(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(plain.NewReader(f), MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxSize {
		return "", fmt.Errorf("%s is larger than %d bytes; is it the right file?", path, MaxSize)
	}
	text := string(data)
	// Searching for RuneError finds invalid UTF-8, and also what the decoder put in place of invalid UTF-16.
	if strings.ContainsRune(text, utf8.RuneError) || strings.ContainsRune(text, 0) {
		return text, fmt.Errorf("%s %w", path, ErrNotText)
	}
	return text, nil
}

// Lines returns the lines that are not blank, without the space around them.
// A file with no such line is an error.
func Lines(path string) ([]string, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	lines := Split(text)
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return lines, nil
}

// Text returns what [Lines] does, joined by newlines.
func Text(path string) (string, error) {
	lines, err := Lines(path)
	return strings.Join(lines, "\n"), err
}

// Split is [Lines] for text that came from elsewhere, such as the environment.
func Split(text string) []string {
	var lines []string
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		// Files that were joined with cat have a byte order mark on later lines too.
		if line = human.Trim(line); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}
