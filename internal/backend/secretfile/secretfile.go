// Package secretfile reads token, key and password files as editors and shells
// save them. Its errors name the file and never quote the content.
package secretfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/firnid/firn/internal/text/human"
)

// MaxSize bounds a file, in bytes.
const MaxSize = 1 << 20

// ErrNotText is matched by the error for a file that is not text.
var ErrNotText = errors.New("is not UTF-8 or UTF-16 text; save it as UTF-8")

// Read returns a file's text as it stands, but in UTF-8 and without a byte
// order mark. With [ErrNotText] it still returns what it could make of it.
func Read(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if err != nil {
		return "", err
	}
	if len(data) > MaxSize {
		return "", fmt.Errorf("%s is larger than %d bytes; is it the right file?", path, MaxSize)
	}
	text, clean := decode(data)
	if !clean {
		err = fmt.Errorf("%s %w", path, ErrNotText)
	}
	return strings.TrimPrefix(text, "\ufeff"), err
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

func decode(data []byte) (text string, clean bool) {
	order := utf16Order(data)
	if order == nil {
		return string(data), utf8.Valid(data) && bytes.IndexByte(data, 0) < 0
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	text = string(utf16.Decode(units))
	return text, len(data)%2 == 0 && !strings.ContainsAny(text, "\ufffd\x00")
}

// utf16Order recognises UTF-16 by its byte order mark or, without one, by the
// zero half of an ASCII first character. It returns nil for anything else.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case data[0] == 0xff && data[1] == 0xfe, data[1] == 0:
		return binary.LittleEndian
	case data[0] == 0xfe && data[1] == 0xff, data[0] == 0:
		return binary.BigEndian
	}
	return nil
}
