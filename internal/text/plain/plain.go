// Package plain turns the bytes of a file into text.
package plain

import (
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader drops a byte order mark, and converts to UTF-8 if the mark says UTF-16. Without a mark the bytes pass
// through unchanged, and the caller refuses what it cannot use.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}
